//! Holding a card, and standing in its queue. There is no daemon and no file.
//!
//! A lock keeps two jobs off one card. Notices tell other jobs who holds it and who waits, and wake
//! them when that changes. The rules of the queue are in `plan::queue`.

mod awake;
pub(crate) mod client;
pub(crate) mod holders;
pub(crate) mod inherited;
mod label;
mod lock;
mod notice;

use std::os::fd::RawFd;
use std::path::Path;
use std::process;
use std::sync::OnceLock;

use self::label::Label;
use self::lock::Lock;
use self::notice::{Notice, Posted};
use crate::device::{Device, usage};
use crate::os;
use crate::pci::PciAddress;

/// Holds a card until it is dropped. If its process dies first, the card stays held for as long as
/// any child has inherited its descriptors.
#[derive(Debug)]
pub struct Lease {
    lock: Lock,
    notice: Option<Posted>,
    _name: Label,
    binary: OnceLock<Label>,
    /// The process that took it. A forked copy that is dropped must not end its parent's lease.
    owner: u32,
}

impl Lease {
    fn new(lock: Lock, notice: Option<Notice>, name: Option<&str>) -> Self {
        let name = notice
            .as_ref()
            .zip(name)
            .and_then(|(notice, name)| label::post(&notice.label_keys()[0], name));
        let notice = notice.and_then(|notice| notice.post().ok());
        Self { lock, notice, _name: name, binary: OnceLock::new(), owner: process::id() }
    }

    /// Tells other jobs which binary the card is for.
    pub(crate) fn tell_binary(&self, file: &Path) {
        self.binary
            .get_or_init(|| label::post_path(&self.notice.as_ref()?.notice.label_keys()[1], file));
    }

    /// Returns true if this kernel lets containers see each other's leases.
    pub fn is_shared_by_containers() -> std::io::Result<bool> {
        let name = format!("probe {} {}", os::pid_namespace(), process::id());
        let holder = Lock::named(&name)?;
        holder.take(0, 0)?;
        Lock::named(&name)?.in_eventfd.are_locked_from(0)
    }

    /// Returns the descriptors of its locks. A child that inherits them keeps the card leased too.
    pub fn descriptors(&self) -> [RawFd; 2] {
        self.lock.descriptors()
    }

    /// Ends the lease, also for every process that has a copy of its descriptors.
    pub fn release(&self) {
        self.lock.release();
        if let Some(notice) = &self.notice {
            notice.withdraw();
        }
    }

    /// Names another process of this user as the holder.
    pub fn transfer(&mut self, holder: u32) {
        if let Some(Posted { mut notice, .. }) = self.notice.take() {
            notice.ticket.pid = holder;
            self.notice = notice.post().ok();
        }
    }
}

/// Tells every process that a card of this host downloads, until the result is dropped. None of them
/// then reads an attribute that the download locks.
pub(crate) fn announce_download(card: PciAddress) -> Option<Lease> {
    let lock = Lock::of_download(card, "/".as_ref()).ok()?;
    lock.take(0, 0).ok()?.then(|| Lease::new(lock, None, None))
}

/// Adds what each card holds and who uses it.
pub(crate) fn add_usage<'a>(devices: impl IntoIterator<Item = &'a mut Device>, root: &Path) {
    usage::add(devices, root, |card| {
        Lock::of_download(card, root).and_then(|lock| lock.is_held(0)).unwrap_or(false)
    });
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.owner == process::id() {
            self.release();
        }
    }
}
