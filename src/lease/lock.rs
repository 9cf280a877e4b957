//! What makes a lease exclusive: a lock on one byte of a folder in sysfs.
//!
//! Every user can open that folder, nobody can remove it, and it outlives a rescan of the bus,
//! which replaces the card's own folder and node. The kernel ends the lock when its last holder
//! dies, however that dies.
//!
//! A folder opens for reading only, and so takes only shared locks. A card is therefore had by
//! locking its byte and then finding no other lock on it.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use crate::device::Device;
use crate::ids::Family;
use crate::os;

/// Each card has a byte for every depth of nested `run`.
const DEPTHS: i64 = 256;
const CARDS: &str = "sys/bus/pci/devices";
const EDGE_BOARDS: &str = "sys/class/drm";
const FIRST_RENDER_NODE: u64 = 128;

/// The place of one card's locks.
#[derive(Debug)]
pub(super) struct Lock {
    folder: File,
    /// Tells the card from all others, those of other sysroots included.
    pub key: String,
    first_byte: i64,
}

impl Lock {
    /// `None` for what is not leased: an NPU is made to be shared, and an emulated device has no
    /// node.
    pub(super) fn open(device: &Device, root: &Path) -> io::Result<Option<Self>> {
        if device.is_zocl() {
            // zocl's node comes and goes with an app, so a board has its usual node's number.
            let number = FIRST_RENDER_NODE + device.number_in_id().unwrap_or(0) as u64;
            // The folder is missing until the kernel has loaded its first driver of that class.
            let lock = Self::at(&root.join(EDGE_BOARDS), number);
            return lock.or_else(|_| Self::at(&root.join("sys"), number)).map(Some);
        }
        match device.address {
            Some(address) if device.node.is_some() && device.family != Family::Npu => {
                Ok(Some(Self::at(&root.join(CARDS), address.number())?))
            }
            _ => Ok(None),
        }
    }

    /// Returns the places of a process's own locks, which lie above those of all cards. A container
    /// may share either folder with its host.
    pub(super) fn of_process(namespace: u32, pid: u32, root: &Path) -> Vec<Self> {
        const PID_BITS: u32 = 22;
        let number = 1 << 54 | u64::from(namespace) << PID_BITS | u64::from(pid % (1 << PID_BITS));
        [CARDS, EDGE_BOARDS]
            .iter()
            .flat_map(|folder| Self::at(&root.join(folder), number))
            .collect()
    }

    fn at(folder: &Path, number: u64) -> io::Result<Self> {
        let folder = File::open(folder)?;
        let identity = folder.metadata()?;
        let key = format!("{:x}.{:x}.{number:x}", identity.dev(), identity.ino());
        Ok(Self { folder, key, first_byte: number.cast_signed() * DEPTHS })
    }

    /// Whether anyone else has the card at `depth` or deeper.
    pub(super) fn is_held(&self, depth: u8) -> io::Result<bool> {
        let mut range = self.range(libc::F_WRLCK, depth, DEPTHS - i64::from(depth));
        fcntl(&self.folder, FcntlArg::F_OFD_GETLK(&mut range))?;
        Ok(i32::from(range.l_type) != libc::F_UNLCK)
    }

    /// Locks the card at `own_depth`, unless anyone has it at `depth` or deeper. Returns false
    /// if anyone has.
    pub(super) fn take(&self, depth: u8, own_depth: u8) -> io::Result<bool> {
        // Two takers at one moment would each see the other and give up, so they go in turn. One
        // that was stopped in here is not waited for.
        for _ in 0..200 {
            match os::try_lock(&self.folder) {
                Ok(()) => break,
                Err(_) => thread::sleep(Duration::from_micros(500)),
            }
        }
        fcntl(&self.folder, FcntlArg::F_OFD_SETLK(&self.range(libc::F_RDLCK, own_depth, 1)))?;
        let is_alone = !self.is_held(depth)?;
        if !is_alone {
            self.release();
        }
        os::unlock(&self.folder);
        Ok(is_alone)
    }

    /// Closing the folder would not do, since a forked child may have it open too.
    pub(super) fn release(&self) {
        let _ = fcntl(&self.folder, FcntlArg::F_OFD_SETLK(&self.range(libc::F_UNLCK, 0, DEPTHS)));
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.folder.as_raw_fd()
    }

    fn range(&self, kind: i32, depth: u8, length: i64) -> libc::flock {
        libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: (self.first_byte + i64::from(depth)) as _,
            l_len: length as _,
            l_pid: 0,
        }
    }
}
