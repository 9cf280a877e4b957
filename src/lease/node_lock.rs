//! The leases of xclmatch 0.1.0, which are an `flock` on the card's node. They are honoured, and
//! never taken: a node that stays open hangs a rescan of the bus, and draws SIGBUS on a reset.

use std::path::Path;
use std::{fs, io};

use nix::sys::stat::{major, minor};

use crate::os;

/// The kernel's list of locks. Reading it takes some 10 ms, and opens no card.
pub(super) fn listing() -> String {
    fs::read_to_string("/proc/locks").unwrap_or_default()
}

/// Returns the process that has the lock on a node, where `listing` shows one.
pub(super) fn holder(listing: &str, node: &Path) -> Option<u32> {
    let (device, inode) = os::identity(node).ok()?;
    let file = format!("{:02x}:{:02x}:{inode}", major(device), minor(device));
    listing.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>().as_slice() {
        [_, "FLOCK", _, "WRITE", pid, locked, ..] if *locked == file => pid.parse().ok(),
        _ => None,
    })
}

/// Tries the lock, for a moment. Unlike the listing, this also sees into other containers.
pub(super) fn is_held(node: &Path) -> io::Result<bool> {
    let file = os::open(node)?;
    // A shared lock, so that two that only try it do not see each other.
    match os::try_shared_lock(&file) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
        Err(error) => Err(error),
        Ok(()) => {
            os::unlock(&file);
            Ok(false)
        }
    }
}
