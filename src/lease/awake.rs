//! Tells whether a waiting job could take its turn. One that could not is passed over.
//!
//! The kernel says whether a process is stopped, but not whether it is frozen, as by `docker pause`, and
//! nothing of one in another pid namespace. So each waiter also keeps a socket whose name has the time
//! in it. Others find that by its name, and need not read the list of all notices.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;

use super::notice::Notices;
use crate::os::{self, process::Status};
use crate::plan::queue::Ticket;

/// A name lasts for this many seconds, and counts for two such periods more.
const PERIOD: u64 = 3;

fn address(job: Ticket, period: u64) -> std::io::Result<SocketAddr> {
    let Ticket { pid, serial, namespace, .. } = job;
    SocketAddr::from_abstract_name(format!("xclmatch-awake/{namespace}/{pid}/{serial}/{period}"))
}

/// Returns the socket that shows a job to be awake now, unless the job has that one already.
pub(super) fn heartbeat(job: Ticket) -> Option<UnixDatagram> {
    UnixDatagram::bind_addr(&address(job, os::now() / PERIOD).ok()?).ok()
}

pub(super) fn is_stopped(job: Ticket, notices: &Notices) -> bool {
    let folder = Path::new("/proc").join(job.pid.to_string());
    let is_visible = job.namespace == os::pid_namespace();
    if is_visible && Status::read(&folder).is_some_and(|process| process.is_stopped()) {
        return true;
    }
    let Ok(socket) = UnixDatagram::unbound() else { return false };
    let is_bound = |period| address(job, period).and_then(|to| socket.connect_addr(&to)).is_ok();
    // The oldest name is tried first, because a waiter binds the next before it drops the last.
    let period = os::now() / PERIOD;
    if (period.saturating_sub(2)..=period + 1).any(is_bound) {
        return false;
    }
    // Under `nice` on a busy host, a job may get no processor for seconds. A forked child may also keep
    // the notices of a job that has left the queue, but those can no longer be watched.
    let is_starved =
        is_visible && Status::read_all(&folder.join("task")).iter().any(Status::is_running);
    !(is_starved && notices.request_of(job).is_some_and(|request| request.watch().is_ok()))
}
