//! What makes a lease exclusive: a lock on one byte of an eventfd, and on one of a folder in sysfs.
//!
//! All the eventfds of a kernel share one inode, so a lock on one is seen by every user and in
//! every container. That is how Linux is built, and it is not promised, so the folder is locked
//! too. The folder is shared by all who share a mount of sysfs, and it outlives a rescan of the bus.
//!
//! Neither lock opens the card, which would hang an AWS load, and get the holder a SIGBUS at a reset. The
//! kernel ends both when their last holder dies, however that dies.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::eventfd::{EfdFlags, EventFd};
use xclbin::Family;

use crate::device::{Device, State};
use crate::os;
use crate::pci::PciAddress;

/// Each card has a byte for every depth of nested `run`.
const DEPTHS: i64 = 256;
/// A file has room for this many cards.
const PLACES: u64 = 1 << 54;
const CARDS: &str = "sys/bus/pci/devices";
/// The folders below this one may come and go with an app.
const EDGE_BOARDS: &str = "sys";
const FIRST_RENDER_NODE: u64 = 128;

/// The place of one card's locks.
#[derive(Debug)]
pub(super) struct Lock {
    pub in_eventfd: Bytes,
    in_folder: Bytes,
    /// Tells the card from all others, those of made-up hosts included.
    pub key: u64,
}

impl Lock {
    /// Returns `None` for what is not leased: an NPU is made to be shared, and an emulated device
    /// has no node.
    pub(super) fn open(device: &Device, root: &Path) -> io::Result<Option<Self>> {
        if device.is_zocl() {
            // zocl's node comes and goes with an app, so a board has its usual node's number.
            let number = FIRST_RENDER_NODE + device.number_in_id().unwrap_or(0) as u64;
            return Self::of_card(root, EDGE_BOARDS, number).map(Some);
        }
        // A card has no node during a reset, and jobs may queue for it all the same.
        let has_node = device.node.is_some() || device.state == State::Offline;
        match device.address {
            Some(address) if has_node && device.family != Family::Npu => {
                Self::of_card(root, CARDS, address.number()).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn of_card(root: &Path, folder: &str, number: u64) -> io::Result<Self> {
        let folder = root.join(folder);
        // Each mount of sysfs has a device number of its own, and they all agree on the inode. Two
        // made-up hosts may have one inode number too, if they lie on different file systems.
        let metadata = folder.metadata()?;
        let is_made_up = root != Path::new("/") && !os::is_kernel_folder(&folder);
        let file_system = if is_made_up { metadata.dev() } else { 0 };
        let host = key_of(&format!("{file_system} {}", metadata.ino()));
        Self::new(host ^ number, &folder, number)
    }

    /// Returns the lock that is held for as long as xclmatch downloads to a card.
    pub(super) fn of_download(card: PciAddress, root: &Path) -> io::Result<Self> {
        Self::named(&format!("download {}", Self::of_card(root, CARDS, card.number())?.key))
    }

    /// Returns a lock that stands for no card, and is known only by its name.
    pub(super) fn named(name: &str) -> io::Result<Self> {
        let key = key_of(name);
        Self::new(key, Path::new("/proc"), key)
    }

    fn new(key: u64, folder: &Path, place_in_folder: u64) -> io::Result<Self> {
        Ok(Self {
            in_eventfd: Bytes::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?.into(), key),
            in_folder: Bytes::new(File::open(folder)?.into(), place_in_folder),
            key,
        })
    }

    /// Returns true if anyone else has the card at `depth` or deeper.
    pub(super) fn is_held(&self, depth: u8) -> io::Result<bool> {
        Ok(self.in_eventfd.are_locked_from(depth)? || self.in_folder.are_locked_from(depth)?)
    }

    /// Locks the card at `own_depth`. Returns false if anyone has it at `depth` or deeper.
    pub(super) fn take(&self, depth: u8, own_depth: u8) -> io::Result<bool> {
        let own = i64::from(own_depth);
        match self.in_eventfd.set(libc::F_WRLCK, i64::from(depth)..DEPTHS) {
            Err(Errno::EAGAIN | Errno::EACCES) => return Ok(false),
            result => result?,
        }
        // A folder opens for reading only, and so takes only shared locks. The card is therefore had
        // by locking its byte, and then finding no other lock on it.
        self.in_folder.set(libc::F_RDLCK, own..own + 1)?;
        if self.is_held(depth)? {
            self.release();
            return Ok(false);
        }
        // The deeper bytes are for the jobs that this one starts.
        self.in_eventfd.set(libc::F_UNLCK, own + 1..DEPTHS)?;
        Ok(true)
    }

    /// Closing the files would not do, since a forked child may have them open too.
    pub(super) fn release(&self) {
        for bytes in [&self.in_folder, &self.in_eventfd] {
            let _ = bytes.set(libc::F_UNLCK, 0..DEPTHS);
        }
    }

    pub(super) fn descriptors(&self) -> [RawFd; 2] {
        [self.in_eventfd.file.as_raw_fd(), self.in_folder.file.as_raw_fd()]
    }
}

/// Hashes with FNV-1a, because every release on a host must arrive at the same byte.
fn key_of(name: &str) -> u64 {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for byte in name.bytes() {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    }
    hash % PLACES
}

/// One card's bytes in a file.
#[derive(Debug)]
pub(super) struct Bytes {
    file: OwnedFd,
    first: i64,
}

impl Bytes {
    fn new(file: OwnedFd, place: u64) -> Self {
        Self { file, first: place.cast_signed() * DEPTHS }
    }

    pub(super) fn are_locked_from(&self, depth: u8) -> io::Result<bool> {
        let mut request = self.request(libc::F_WRLCK, i64::from(depth)..DEPTHS);
        fcntl(&self.file, FcntlArg::F_OFD_GETLK(&mut request))?;
        Ok(i32::from(request.l_type) != libc::F_UNLCK)
    }

    fn set(&self, kind: i32, depths: Range<i64>) -> nix::Result<()> {
        // To the kernel, a length of 0 means all the bytes that follow.
        if !depths.is_empty() {
            fcntl(&self.file, FcntlArg::F_OFD_SETLK(&self.request(kind, depths)))?;
        }
        Ok(())
    }

    fn request(&self, kind: i32, depths: Range<i64>) -> libc::flock {
        libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: (self.first + depths.start) as _,
            l_len: (depths.end - depths.start) as _,
            l_pid: 0,
        }
    }
}
