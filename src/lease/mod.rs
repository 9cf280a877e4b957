//! Holding a card, and standing in its queue. There is no daemon and no file.
//!
//! A lock keeps two jobs off one card. Notices tell other jobs who holds it and who waits, and wake
//! them when that changes. The rules of the queue are in `plan::queue`.

pub(crate) mod client;
pub(crate) mod holders;
pub(crate) mod inherited;
mod lock;
mod notice;

use std::os::fd::RawFd;
use std::process;

use self::lock::Lock;
use self::notice::Posted;

/// Holds a card until it is dropped. If its process dies first, the card stays held for as long as
/// any child has inherited its descriptors.
#[derive(Debug)]
pub struct Lease {
    lock: Lock,
    notice: Option<Posted>,
    /// The process that took it. A forked copy that is dropped must not end its parent's lease.
    owner: u32,
}

impl Lease {
    /// Returns true if this kernel lets containers see each other's leases.
    ///
    /// # Errors
    /// It fails if this process has run out of descriptors.
    pub fn is_shared_by_containers() -> std::io::Result<bool> {
        lock::is_shared_by_containers()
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

    /// Names this process as the holder, in place of the one that took the lease.
    pub fn adopt(&mut self) {
        self.owner = process::id();
        if let Some(Posted { mut notice, .. }) = self.notice.take() {
            notice.ticket.pid = self.owner;
            self.notice = notice.post().ok();
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.owner == process::id() {
            self.release();
        }
    }
}
