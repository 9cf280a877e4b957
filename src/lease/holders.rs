//! Who holds a card, for people to read.

use std::cell::OnceCell;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Uid, User};

use super::lock::Lock;
use super::notice::{self, Notice, Role};
use super::{node_lock, queue};
use crate::device::Device;
use crate::device::holder::Holder;
use crate::os;

/// Sets the `lease` of each device that has one.
pub(crate) fn mark(devices: &mut [Device], root: &Path) {
    let notices = OnceCell::new();
    for device in devices {
        let Some(Ok(lock)) = Lock::open(device, root) else { continue };
        if lock.is_held(0).unwrap_or(false) {
            device.lease = Some(of_card(notices.get_or_init(notice::read), &lock.key, 0));
        }
    }
}

/// Adds the leases of xclmatch 0.1, which take some 10 ms to look up.
pub(crate) fn mark_node_locks(devices: &mut [Device], root: &Path) {
    let (listing, notices) = (OnceCell::new(), OnceCell::new());
    for device in devices.iter_mut().filter(|device| device.lease.is_none()) {
        let (Some(Ok(lock)), Some(node)) = (Lock::open(device, root), &device.node) else {
            continue;
        };
        if let Some(pid) =
            node_lock::holder(listing.get_or_init(node_lock::listing), &os::under(root, node))
        {
            let waiting = queue::waiters(notices.get_or_init(notice::read), &lock.key, 0).len();
            device.lease = Some(Holder { waiting, ..of_pid(pid) });
        }
    }
}

/// The outermost holder of a card at `depth` or deeper.
pub(super) fn of_card(notices: &[Notice], card: &str, depth: u8) -> Holder {
    let holding = |notice: &Notice| match notice.role {
        Role::Holds { uid, since } => Some((notice.depth, notice.ticket.pid, uid, since)),
        Role::Waits { .. } => None,
    };
    let on_card = notices.iter().filter(|notice| notice.card == card && notice.depth >= depth);
    let holder = on_card
        .filter_map(holding)
        .min()
        .map(|(_, pid, uid, since)| Holder { since: Some(since), ..of_process(pid, uid) });
    Holder { waiting: queue::waiters(notices, card, depth).len(), ..holder.unwrap_or_default() }
}

pub(super) fn of_pid(pid: u32) -> Holder {
    owner(pid).map(|uid| of_process(pid, uid)).unwrap_or_default()
}

fn owner(pid: u32) -> Option<u32> {
    Some(fs::metadata(format!("/proc/{pid}")).ok()?.uid())
}

fn of_process(pid: u32, uid: u32) -> Holder {
    let user = User::from_uid(Uid::from_raw(uid)).ok().flatten();
    // In another pid namespace the number is some other process's.
    let line = fs::read(format!("/proc/{pid}/cmdline")).ok().filter(|_| owner(pid) == Some(uid));
    let command =
        line.map(|line| String::from_utf8_lossy(&line).replace('\0', " ").trim().to_owned());
    Holder {
        pid: Some(pid),
        user: Some(user.map_or_else(|| uid.to_string(), |user| user.name)),
        command: command.filter(|command| !command.is_empty()),
        ..Holder::default()
    }
}
