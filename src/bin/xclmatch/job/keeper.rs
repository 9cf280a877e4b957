//! The process between `run` and its command. It keeps the leases until the last process of the
//! job has ended, also after `run` itself has gone.
//!
//! Every orphan of the job becomes its child. It leaves the job's process group, so that a SIGKILL
//! for that group spares it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{self, ForkResult, Pid};
use serde::{Deserialize, Serialize};
use xclmatch::load::Grant;

use super::Job;
use super::confine::Confinement;
use super::process::{self, receive, send};
use super::process_tree::{self, reap};
use super::signals::{Received, Witness};
use super::time_limit::TimeLimit;

/// What the keeper tells `run`.
#[derive(Serialize, Deserialize)]
pub(super) enum KeeperEvent {
    Unconfined {
        message: String,
        fix: Option<String>,
    },
    Unstarted {
        errno: i32,
    },
    /// `status` is the command's, as `wait` gives it.
    Ended {
        status: i32,
        has_left_processes: bool,
    },
    TimedOut,
}

/// What `run` tells the keeper.
#[derive(Serialize, Deserialize)]
pub(super) enum RunEvent {
    Signal(Received),
    /// `run` ends of its own accord, and what the command has left behind may go on.
    Leaving,
}

/// `mask` is the signal mask that the command is to have.
pub(super) fn keep(mut job: Job, channel: &UnixStream, mask: SigSet) {
    if let Some(Err(problem)) = job.confinement.as_ref().map(Confinement::enter) {
        let fix = problem.fix().map(str::to_owned);
        let _ = send(channel, &KeeperEvent::Unconfined { message: problem.message().into(), fix });
        return;
    }
    let grant = match Grant::new(&job.values.ids) {
        Ok(grant) => grant,
        Err(error) => return report_unstarted(&error, channel),
    };
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    let child_signals = match SignalFd::with_flags(&SigSet::from(Signal::SIGCHLD), flags) {
        Ok(signals) => signals,
        Err(errno) => return report_unstarted(&errno.into(), channel),
    };
    let mut watch = Watch { child_signals, limit: TimeLimit::starting_now(job.time_limit) };
    match run_command(&job, &grant, channel, mask, &mut watch) {
        Err(error) => return report_unstarted(&error, channel),
        Ok(None) => process_tree::kill_all(&[]),
        Ok(Some(_)) if watch.limit.has_expired => {
            watch.until_all_have_ended(None);
            release(&job, &grant);
            let _ = send(channel, &KeeperEvent::TimedOut);
        }
        Ok(Some(status)) => {
            let has_left_processes = has_living_children();
            if has_left_processes {
                for lease in &mut job.leases {
                    lease.adopt();
                }
            } else {
                release(&job, &grant);
            }
            let _ = send(channel, &KeeperEvent::Ended { status, has_left_processes });
            watch.until_all_have_ended(Some(channel));
        }
    }
    release(&job, &grant);
}

/// Watches a job's processes and its time.
struct Watch {
    child_signals: SignalFd,
    limit: TimeLimit,
}

impl Watch {
    /// Sleeps until something happens. Returns true if `run` has sent an event, or has gone.
    fn sleep(&mut self, channel: Option<&UnixStream>) -> bool {
        let longest = self.limit.time_to_next_signal();
        let has_event = process::wait_for(channel, &self.child_signals, longest);
        let _ = self.child_signals.read_signal();
        self.limit.enforce();
        has_event
    }

    /// Waits for what the command has left behind. That is killed if `run` dies before it has left of
    /// its own accord, since a SIGKILL for the whole group may end the command a moment before `run`.
    fn until_all_have_ended(&mut self, mut channel: Option<&UnixStream>) {
        while has_living_children() {
            if self.sleep(channel) {
                match channel.and_then(receive) {
                    Some(RunEvent::Signal(_)) => {}
                    Some(RunEvent::Leaving) => channel = None,
                    None => process_tree::kill_all(&[]),
                }
            }
        }
    }
}

fn has_living_children() -> bool {
    while let Ok(Some(_)) = reap() {}
    process_tree::has_children()
}

fn release(job: &Job, grant: &Grant) {
    grant.withdraw();
    for lease in &job.leases {
        lease.release();
    }
}

fn report_unstarted(error: &io::Error, channel: &UnixStream) {
    let errno = error.raw_os_error().unwrap_or(libc::EINVAL);
    let _ = send(channel, &KeeperEvent::Unstarted { errno });
}

/// Gives the command's status, or `None` if `run` dies first.
fn run_command(
    job: &Job,
    grant: &Grant,
    channel: &UnixStream,
    mask: SigSet,
    watch: &mut Watch,
) -> io::Result<Option<i32>> {
    prctl::set_child_subreaper(true)?;
    for descriptor in job.leases.iter().flat_map(|lease| lease.descriptors()) {
        // The job holds its leases itself too, in case this process is killed along with `run`.
        // SAFETY: the lease keeps its descriptors open.
        let lock = unsafe { BorrowedFd::borrow_raw(descriptor) };
        fcntl(lock, FcntlArg::F_SETFD(FdFlag::empty()))?;
    }
    let arguments = job.values.fill(&job.command).map_err(io::Error::other)?;
    let mut command = Command::new(&arguments[0]);
    command.args(&arguments[1..]).envs(job.values.variables()).envs([grant.variable.clone()]);

    let mut witness = Witness::start()?;
    let command = start(command, channel, mask)?;
    loop {
        while let Ok(Some((pid, status))) = reap() {
            if pid == command {
                return Ok(Some(status));
            }
        }
        if watch.sleep(Some(channel)) {
            match receive(channel) {
                Some(RunEvent::Signal(signal)) => signal.pass_on(command, &mut witness),
                _ => return Ok(None),
            }
        }
    }
}

/// Starts the command in `run`'s process group, once this process has left that group. No signal
/// for the group then reaches both of them.
fn start(mut command: Command, channel: &UnixStream, mask: SigSet) -> io::Result<Pid> {
    let ((mut gate, mut opener), keeper) = (io::pipe()?, unistd::getpid());
    // SAFETY: there is no other thread, and the child never returns.
    let ForkResult::Parent { child } = unsafe { unistd::fork() }? else {
        let ready = process::end_with(keeper).and_then(|()| gate.read_exact(&mut [0]));
        let _ = mask.thread_set_mask();
        report_unstarted(&ready.err().unwrap_or_else(|| command.exec()), channel);
        process::exit_at_once();
    };
    // From another group of the same session, the command's end could leave its group newly
    // orphaned, and the kernel would then hang up on that group if any process in it is stopped.
    let _ = unistd::setsid();
    opener.write_all(&[0])?;
    // A reader of the job's output must not have to wait for this process.
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (unistd::dup2_stdin(&null), unistd::dup2_stdout(&null), unistd::dup2_stderr(&null));
    }
    Ok(child)
}
