//! Who holds a card, for people to read.

use std::cell::LazyCell;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Uid, User};

use super::lock::Lock;
use super::node_lock;
use super::notice::{Notice, Notices, Role};
use crate::device::Device;
use crate::device::holder::Holder;
use crate::os;
use crate::plan::standing::Exclusion;

/// Sets the `lease` of each device that has one.
pub(crate) fn mark(devices: &mut [Device], root: &Path) {
    let notices = LazyCell::new(Notices::read);
    for device in devices {
        if let Ok(Some(lock)) = Lock::open(device, root)
            && lock.is_held(0).unwrap_or(false)
        {
            device.lease = Some(of_card(&notices, &lock.key, 0));
        }
    }
}

/// Adds the leases of xclmatch 0.1.0, which take some 10 ms to look up.
pub(crate) fn mark_node_locks(devices: &mut [Device], root: &Path) {
    let listing = LazyCell::new(node_lock::listing);
    let notices = LazyCell::new(Notices::read);
    for device in devices.iter_mut().filter(|device| device.lease.is_none()) {
        if let (Ok(Some(lock)), Some(node)) = (Lock::open(device, root), &device.node)
            && let Some(pid) = node_lock::holder(&listing, &os::under(root, node))
        {
            let waiting = notices.queue(&lock.key, 0).waiters.len();
            device.lease = Some(Holder { waiting, ..of_pid(pid) });
        }
    }
}

/// Returns what the lease on a card means for a job of this process.
pub(super) fn exclusion(notices: &Notices, card: &str, depth: u8) -> Exclusion {
    let holder = of_card(notices, card, depth);
    if holder.pid == Some(std::process::id()) {
        Exclusion::OwnLease
    } else {
        Exclusion::Leased(holder)
    }
}

fn of_card(notices: &Notices, card: &str, depth: u8) -> Holder {
    let waiting = notices.queue(card, depth).waiters.len();
    let Some(&Notice { role: Role::Holds { uid }, ticket, time, .. }) = notices.holder(card, depth)
    else {
        return Holder { waiting, ..Holder::default() };
    };
    // A pid of another namespace would name some other process here.
    let pid = [0, os::pid_namespace()].contains(&ticket.namespace).then_some(ticket.pid);
    Holder { since: Some(time), waiting, ..of_process(pid, uid) }
}

pub(super) fn of_pid(pid: u32) -> Holder {
    owner(pid).map(|uid| of_process(Some(pid), uid)).unwrap_or_default()
}

fn owner(pid: u32) -> Option<u32> {
    Some(fs::metadata(format!("/proc/{pid}")).ok()?.uid())
}

fn of_process(pid: Option<u32>, uid: u32) -> Holder {
    let user = match User::from_uid(Uid::from_raw(uid)) {
        Ok(Some(user)) => user.name,
        _ => uid.to_string(),
    };
    let command = pid.filter(|&pid| owner(pid) == Some(uid)).and_then(command_line);
    Holder { pid, user: Some(user), command, ..Holder::default() }
}

fn command_line(pid: u32) -> Option<String> {
    let words = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    let line = String::from_utf8_lossy(&words).replace('\0', " ").trim().to_owned();
    (!line.is_empty()).then_some(line)
}
