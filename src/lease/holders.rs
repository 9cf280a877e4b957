//! Who holds a card, for people to read.

use std::cell::LazyCell;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Uid, User};

use super::lock::Lock;
use super::notice::{Notice, Notices, Role};
use crate::device::{Device, Holder};
use crate::plan::standing::Exclusion;
use crate::{os, text};

/// Sets the `lease` and the state of each device that a job holds.
pub(crate) fn mark(devices: &mut [Device], root: &Path) {
    let notices = LazyCell::new(Notices::read);
    for device in devices {
        if let Ok(Some(lock)) = Lock::open(device, root)
            && lock.is_held(0).unwrap_or(false)
        {
            device.set_lease(of_card(&notices, lock.key, 0));
        }
    }
}

/// Returns what the lease on a card means for a job of this process.
pub(super) fn exclusion(notices: &Notices, card: u64, depth: u8) -> Exclusion {
    let holder = of_card(notices, card, depth);
    if holder.pid == Some(std::process::id()) {
        Exclusion::OwnLease
    } else {
        Exclusion::Leased(holder)
    }
}

fn of_card(notices: &Notices, card: u64, depth: u8) -> Holder {
    let waiting = notices.queue(card, depth).waiters.len();
    let Some(&Notice { role: Role::Holds { uid }, ticket, time, .. }) = notices.holder(card, depth)
    else {
        return Holder { waiting, ..Holder::default() };
    };
    // A pid of another namespace would name some other process here.
    let pid = (ticket.namespace == os::pid_namespace()).then_some(ticket.pid);
    let user = match User::from_uid(Uid::from_raw(uid)) {
        Ok(Some(user)) => user.name,
        _ => uid.to_string(),
    };
    let command = pid.and_then(|pid| program_name(pid, uid));
    Holder { pid, user: Some(user), command, since: Some(time), waiting }
}

/// Returns the name of a process's program, or for `xclmatch run` that of its command. Arguments
/// may hold secrets, so none is ever told.
fn program_name(pid: u32, uid: u32) -> Option<String> {
    let process = Path::new("/proc").join(pid.to_string());
    if process.metadata().ok()?.uid() != uid {
        return None;
    }
    let own_name = fs::read(process.join("comm")).ok()?;
    let own_name = String::from_utf8_lossy(&own_name).trim().to_owned();
    if own_name == "xclmatch" {
        let line = fs::read(process.join("cmdline")).ok()?;
        if let Some((_, command)) = String::from_utf8_lossy(&line).split_once("\0--\0") {
            // A whole command line may have been quoted as one word by mistake.
            let program = command.split(['\0', ' ', '=']).next()?;
            return Some(text::file_name(program.as_ref()).to_owned());
        }
    }
    Some(own_name)
}
