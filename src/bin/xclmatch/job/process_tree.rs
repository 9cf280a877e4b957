//! The children of a process that inherits every orphan below it.

use std::fs;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::{self, Pid};
use xclmatch::text;

/// Returns a child that has ended, with its status. It is an error when there is no child at all.
pub(super) fn reap(flags: i32) -> Result<Option<(Pid, i32)>, Errno> {
    let mut status = 0;
    // SAFETY: `status` is writable. nix's own call fails on a real-time signal.
    let pid = Errno::result(unsafe { libc::waitpid(-1, &mut status, flags) })?;
    Ok((pid > 0).then_some((Pid::from_raw(pid), status)))
}

pub(super) fn has_children() -> bool {
    let only_look = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    waitid(Id::All, only_look) != Err(Errno::ECHILD)
}

pub(super) fn children() -> Vec<Pid> {
    let own = unistd::getpid().to_string();
    let mut children = Vec::new();
    if has_children() {
        for folder in
            fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path())
        {
            let stat = fs::read(folder.join("stat")).unwrap_or_default();
            // The parent comes second after the name, which may hold anything.
            if let Some((_, fields)) = String::from_utf8_lossy(&stat).rsplit_once(") ")
                && fields.split(' ').nth(1) == Some(&own)
            {
                children.extend(text::file_name(&folder).parse().map(Pid::from_raw));
            }
        }
    }
    children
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
