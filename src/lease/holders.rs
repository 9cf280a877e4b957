//! Who holds a card and who waits for one, for people to read.

use std::cell::LazyCell;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Uid, User};
use serde::Serialize;

use super::awake;
use super::lock::Lock;
use super::notice::{Notice, Notices, Role};
use crate::config::Config;
use crate::device::{Device, Holder};
use crate::plan::queue::Ticket;
use crate::plan::standing::Exclusion;
use crate::{os, text};

/// A job in the queue. What this process may not see of it is missing.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct WaitingJob {
    /// Its process.
    pub pid: Option<u32>,
    /// Its user's name, or else the number.
    pub user: String,
    /// The name of its program, without any argument.
    pub command: Option<String>,
    /// The name that `run --name` has given it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The path of its binary. A long one lacks its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binary: Option<String>,
    /// The ids of the devices that would serve it.
    pub devices: Vec<String>,
    /// How many of them it wants.
    pub count: usize,
    /// When it began to wait, in Unix seconds.
    pub since: u64,
    /// How many seconds its command may run, if there is a limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_limit: Option<u32>,
}

/// Returns the jobs that wait for any of this host's devices, in the order of the queue.
pub fn waiting_jobs(devices: &[Device], config: &Config) -> Vec<WaitingJob> {
    let notices = Notices::read();
    let mut queues = Vec::new();
    for device in devices {
        if let Ok(Some(lock)) = Lock::open(device, config.root()) {
            queues.push((&device.id, notices.waiters(lock.key, 0)));
        }
    }
    let mut jobs = Vec::new();
    for request @ &Notice { ticket, role, time, .. } in notices.requests() {
        let Role::Asks { uid, time_limit, cards } = role else { continue };
        let mut devices = Vec::new();
        for (id, waiters) in &queues {
            if waiters.binary_search_by_key(&ticket, |waiter| waiter.ticket).is_ok() {
                devices.push(id.to_string());
            }
        }
        if !devices.is_empty() && !awake::is_stopped(ticket, &notices) {
            let (pid, user, command) = identify(ticket, uid);
            let count = if cards == 0 { devices.len() } else { cards as usize };
            let [name, binary] = notices.labels_of(request);
            jobs.push(WaitingJob {
                pid,
                user,
                command,
                name,
                binary,
                devices,
                count,
                since: time,
                time_limit,
            });
        }
    }
    jobs
}

/// Returns the programs that the driver names as a device's users, whether or not they have a lease.
pub fn users_of(device: &Device) -> Vec<Holder> {
    let mut users = Vec::new();
    for &pid in &device.clients {
        let mut user = Holder { pid: Some(pid), ..Holder::default() };
        // The driver gives the host's pids.
        if os::is_in_hosts_pid_namespace()
            && let Ok(process) = fs::metadata(format!("/proc/{pid}"))
        {
            user.user = Some(user_name(process.uid()));
            user.command = program_name(pid, process.uid());
        }
        users.push(user);
    }
    users
}

/// Adds each card's usage, and sets the `lease` and the state of each device that a job holds.
pub(crate) fn mark(devices: &mut [Device], root: &Path) {
    super::add_usage(&mut *devices, root);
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
        Exclusion::Leased(holder.into())
    }
}

fn of_card(notices: &Notices, card: u64, depth: u8) -> Holder {
    let waiting = notices.waiters(card, depth).len();
    let holder = notices.holder(card, depth);
    let Some(notice @ &Notice { role: Role::Holds { uid, time_limit }, ticket, time, .. }) = holder
    else {
        return Holder { waiting, ..Holder::default() };
    };
    let (pid, user, command) = identify(ticket, uid);
    let [name, binary] = notices.labels_of(notice);
    Holder { pid, user: Some(user), command, name, binary, since: Some(time), time_limit, waiting }
}

/// Returns a job's pid, its user and its program.
fn identify(ticket: Ticket, uid: u32) -> (Option<u32>, String, Option<String>) {
    // A pid of another namespace would name some other process here.
    let pid = (ticket.namespace == os::pid_namespace()).then_some(ticket.pid);
    (pid, user_name(uid), pid.and_then(|pid| program_name(pid, uid)))
}

pub(crate) fn user_name(uid: u32) -> String {
    match User::from_uid(Uid::from_raw(uid)) {
        Ok(Some(user)) => user.name,
        _ => uid.to_string(),
    }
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
