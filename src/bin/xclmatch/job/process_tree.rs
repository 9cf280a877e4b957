//! The children of a process that inherits every orphan below it.

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::{self, Pid};
use xclmatch::process::Status;

/// Returns a child that has ended, with its status. It is an error when there is no child at all.
pub(super) fn reap() -> Result<Option<(Pid, i32)>, Errno> {
    let mut status = 0;
    // SAFETY: `status` is writable. nix's own call fails on a real-time signal.
    let pid = Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) })?;
    Ok((pid > 0).then_some((Pid::from_raw(pid), status)))
}

/// Kills a child, unless it has been reaped already and its pid may be another's.
pub(super) fn kill_child(child: Pid) {
    if waitpid(child, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive) {
        let _ = kill(child, Signal::SIGKILL);
        let _ = waitpid(child, None);
    }
}

pub(super) fn has_children() -> bool {
    let only_look = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    waitid(Id::All, only_look) != Err(Errno::ECHILD)
}

/// Returns every process with its parent, unless this one has no child.
fn parents() -> Vec<(Pid, Pid)> {
    let processes = if has_children() { Status::read_all("/proc".as_ref()) } else { Vec::new() };
    processes.into_iter().map(|process| (process.pid, process.parent)).collect()
}

pub(super) fn children() -> Vec<Pid> {
    let own = unistd::getpid();
    parents().into_iter().filter(|&(_, parent)| parent == own).map(|(child, _)| child).collect()
}

pub(super) fn descendants() -> Vec<Pid> {
    let mut others = parents();
    let mut found = vec![unistd::getpid()];
    let mut next = 0;
    while let Some(&ancestor) = found.get(next) {
        found.extend(
            others.extract_if(.., |(_, parent)| *parent == ancestor).map(|(child, _)| child),
        );
        next += 1;
    }
    found.split_off(1)
}

/// Each child that dies hands its own children to this process, until only `spared` are left.
pub(super) fn kill_all(spared: &[Pid]) {
    loop {
        let mut children = children();
        children.retain(|child| !spared.contains(child));
        if children.is_empty() {
            return;
        }
        for &child in &children {
            let _ = kill(child, Signal::SIGKILL);
        }
        for &child in &children {
            let _ = waitpid(child, None);
        }
    }
}
