//! The process between `run` and its command. It keeps the leases until the last process of the
//! job has ended, also after `run` itself has gone.
//!
//! Every orphan of the job becomes its child. It leaves the job's process group, so that a SIGKILL
//! for that group spares it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{self, SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{self, Pid};
use serde::{Deserialize, Serialize};

use super::confine::Confinement;
use super::{Job, witness};
use crate::lease::Lease;
use crate::os;
use crate::os::helper::send;

/// What the keeper tells `run`.
#[derive(Serialize, Deserialize)]
pub(super) enum News {
    Unconfined(String),
    Unstarted {
        errno: i32,
    },
    Started {
        pid: i32,
    },
    /// With the command's status as `wait` gives it.
    Ended {
        status: i32,
        has_left_processes: bool,
    },
}

/// `mask` is the signal mask that the command is to have.
pub(super) fn keep(mut job: Job, channel: &UnixStream, mask: SigSet) {
    if let Some(Err(problem)) = job.confinement.as_ref().map(Confinement::enter) {
        return drop(send(channel, &News::Unconfined(problem.to_string())));
    }
    // This process outlives the whole job, and shares its namespaces.
    job.image.iter().for_each(|image| job.values.point_to(image));
    let (command, child_signals) = match start(&job, mask) {
        Ok(started) => started,
        Err(error) => {
            return drop(send(
                channel,
                &News::Unstarted { errno: error.raw_os_error().unwrap_or(libc::EINVAL) },
            ));
        }
    };
    let _ = send(channel, &News::Started { pid: command.as_raw() });
    let Some(status) = wait_for(command, channel, &child_signals) else {
        let _ = signal::kill(command, Signal::SIGKILL);
        return end_every_process();
    };
    let has_left_processes = reap_until_none_has_ended();
    if has_left_processes {
        job.leases.iter_mut().for_each(Lease::adopt);
    } else {
        job.leases.clear();
    }
    let _ = send(channel, &News::Ended { status, has_left_processes });
    // A SIGKILL for the whole group may end the command a moment before it ends `run`.
    if has_left_processes && !(&mut &*channel).read(&mut [0]).is_ok_and(|length| length > 0) {
        end_every_process();
    }
    while reap(0).is_ok() {}
}

fn start(job: &Job, mask: SigSet) -> io::Result<(Pid, SignalFd)> {
    prctl::set_child_subreaper(true)?;
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    let child_signals = SignalFd::with_flags(&SigSet::from(Signal::SIGCHLD), flags)?;
    for lease in &job.leases {
        // The job holds its leases itself too, in case this process is killed along with `run`.
        // SAFETY: the lease keeps its descriptor open.
        let lock = unsafe { BorrowedFd::borrow_raw(lease.descriptor()) };
        fcntl(lock, FcntlArg::F_SETFD(FdFlag::empty()))?;
    }
    let words = job.values.fill(&job.command).map_err(io::Error::other)?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(job.values.variables());
    command.envs(job.inherited.variables_below(&job.ids));
    let keeper = unistd::getpid();
    let prepare = move || {
        os::end_with(keeper)?;
        Ok(mask.thread_set_mask()?)
    };
    // What the group was sent before the command existed, `run` will not pass on.
    let is_early = |&number: &i32| number != libc::SIGCHLD && witness::take_pending(number);
    let early: Vec<i32> = (1..=libc::SIGRTMAX()).filter(is_early).collect();
    // SAFETY: the closure makes only system calls, and allocates nothing.
    let pid = unsafe { command.pre_exec(prepare) }.spawn()?.id().cast_signed();
    for number in early {
        // SAFETY: this touches no memory.
        unsafe { libc::kill(pid, number) };
    }
    // From another group of the same session, the command's end could leave its group newly
    // orphaned, and the kernel would then hang up on that group if any process in it is stopped.
    let _ = unistd::setsid();
    // A reader of the job's output must not have to wait for this process.
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (unistd::dup2_stdin(&null), unistd::dup2_stdout(&null), unistd::dup2_stderr(&null));
    }
    Ok((Pid::from_raw(pid), child_signals))
}

/// The command's status, or `None` if `run` dies first.
fn wait_for(command: Pid, channel: &UnixStream, child_signals: &SignalFd) -> Option<i32> {
    loop {
        while let Ok(Some((pid, status))) = reap(libc::WNOHANG) {
            if pid == command {
                return Some(status);
            }
        }
        let mut watched =
            [channel.as_fd(), child_signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let _ = poll(&mut watched, PollTimeout::NONE);
        // `run` has nothing to say yet, so anything there is its end.
        if watched[0].any() == Some(true) {
            return None;
        }
        let _ = child_signals.read_signal();
    }
}

/// A child that has ended, with its status. It is an error when there is no child at all.
fn reap(flags: i32) -> Result<Option<(Pid, i32)>, Errno> {
    let mut status = 0;
    // SAFETY: `status` is writable. nix's own call fails on a real-time signal.
    let pid = Errno::result(unsafe { libc::waitpid(-1, &mut status, flags) })?;
    Ok((pid > 0).then_some((Pid::from_raw(pid), status)))
}

/// Gives whether any child is left.
fn reap_until_none_has_ended() -> bool {
    loop {
        match reap(libc::WNOHANG) {
            Ok(Some(_)) => {}
            result => return result.is_ok(),
        }
    }
}

/// Each child that dies hands its own children to this process, until there are none.
fn end_every_process() {
    while reap_until_none_has_ended() {
        for child in children() {
            let _ = signal::kill(child, Signal::SIGKILL);
        }
        let _ = reap(0);
    }
}

fn children() -> Vec<Pid> {
    let own = unistd::getpid().to_string();
    let child = |folder: PathBuf| {
        let pid = os::file_name(&folder).parse().ok()?;
        let stat = fs::read(folder.join("stat")).ok()?;
        // The parent comes second after the name, which may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        (stat.rsplit_once(") ")?.1.split(' ').nth(1)? == own).then(|| Pid::from_raw(pid))
    };
    os::children("/proc".as_ref()).into_iter().filter_map(child).collect()
}
