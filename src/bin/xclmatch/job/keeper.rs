//! The process between `run` and its command. It keeps the leases until the last process of the
//! job has ended, also after `run` itself has gone.
//!
//! Every orphan of the job becomes its child. It leaves the job's process group, so that a SIGKILL
//! for that group spares it.

use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{self, Pid};
use serde::{Deserialize, Serialize};
use xclmatch::load::{Grant, Lease};

use super::process::{self, receive, send};
use super::process_tree::{self, reap};
use super::signals::{self, Received};
use super::time_limit::TimeLimit;
use super::{Job, inheritance};

/// How a job's command ended, as the keeper tells `run`.
#[derive(Serialize, Deserialize)]
pub(crate) enum End {
    /// `status` is the command's, as `wait` gives it.
    Ran { status: i32, has_left_processes: bool },
    /// Its time was up, and all its processes have been ended.
    TimedOut,
    /// It could not be confined, for this errno.
    Unconfined(i32),
    /// It could not be started, for this errno.
    Unstarted(i32),
}

/// What `run` tells the keeper.
#[derive(Serialize, Deserialize)]
pub(super) enum RunEvent {
    Signal(Received),
    /// `run` ends of its own accord, and what the command has left behind may go on.
    Leaving,
}

/// `mask` is the signal mask that the command is to have.
pub(super) fn keep(job: &mut Job, channel: &UnixStream, witness: UnixStream, mask: SigSet) {
    if let Some(Err(error)) = job.confinement.as_ref().map(|confinement| confinement.enter()) {
        job.record.end("unstarted");
        send(channel, &End::Unconfined(errno_of(&error)));
    } else if let Err(error) = Keeper::new(job, channel).and_then(|it| it.run(witness, mask)) {
        job.record.end("unstarted");
        send(channel, &End::Unstarted(errno_of(&error)));
    }
}

/// These are the statuses that shells give.
pub(crate) fn status_of_unstarted(errno: i32) -> u8 {
    if errno == libc::ENOENT { 127 } else { 126 }
}

/// Returns the code that a command has ended with, or the name of its signal.
pub(crate) fn spelled(status: i32) -> String {
    match ExitStatus::from_raw(status).signal() {
        Some(number) => {
            Signal::try_from(number).map_or(format!("SIG{number}"), |signal| signal.to_string())
        }
        None => libc::WEXITSTATUS(status).to_string(),
    }
}

fn errno_of(error: &io::Error) -> i32 {
    error.raw_os_error().unwrap_or(libc::EINVAL)
}

struct Keeper<'a> {
    job: &'a mut Job,
    grant: Grant,
    channel: &'a UnixStream,
    child_signals: SignalFd,
    limit: TimeLimit,
}

impl<'a> Keeper<'a> {
    fn new(job: &'a mut Job, channel: &'a UnixStream) -> io::Result<Self> {
        prctl::set_child_subreaper(true)?;
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        let child_signals = SignalFd::with_flags(&SigSet::from(Signal::SIGCHLD), flags)?;
        let limit = TimeLimit::starting_now(job.time_limit);
        Ok(Self { grant: Grant::new(&job.values.ids)?, job, channel, child_signals, limit })
    }

    fn run(mut self, witness: UnixStream, mask: SigSet) -> io::Result<()> {
        match self.run_command(witness, mask)? {
            None => {
                process_tree::kill_all(&[]);
                self.job.record.end(Signal::SIGKILL);
            }
            Some(_) if self.limit.has_expired => {
                self.wait_for_the_rest(None, None);
                self.job.record.end("time-limit");
                self.release();
                send(self.channel, &End::TimedOut);
            }
            Some(status) => {
                self.job.record.end(spelled(status));
                while let Ok(Some(_)) = reap() {}
                let has_left_processes = process_tree::has_children();
                let listed = if has_left_processes { self.start_listed_process() } else { None };
                if !has_left_processes {
                    self.release();
                }
                send(self.channel, &End::Ran { status, has_left_processes });
                self.wait_for_the_rest(Some(self.channel), listed);
            }
        }
        self.release();
        Ok(())
    }

    /// Gives the command's status, or `None` if `run` dies first.
    fn run_command(&mut self, witness: UnixStream, mask: SigSet) -> io::Result<Option<i32>> {
        let Job { values, command, .. } = &*self.job;
        let arguments = values.fill(command).map_err(io::Error::other)?;
        let mut command = Command::new(&arguments[0]);
        command.args(&arguments[1..]).envs(values.variables()).envs([self.grant.variable.clone()]);
        // The command starts in `run`'s process group, once this process has left that group.
        let (mut gate, mut opener) = io::pipe()?;
        let command = process::fork_dependent(|| {
            let error = gate.read_exact(&mut [0]).and_then(|()| self.become_command(command, mask));
            let errno = error.map_or_else(|error| errno_of(&error), |()| 0);
            send(self.channel, &End::Unstarted(errno));
            // SAFETY: this ends the process, without the exit handlers and buffers of its parent.
            unsafe { libc::_exit(status_of_unstarted(errno).into()) }
        })?;
        inheritance::leave_files_to_command(false);
        let witness = process::fork_dependent(move || signals::be_witness(&witness))?;
        let group = unistd::getpgrp();
        // From another group of the same session, the command's end could leave its group newly
        // orphaned, and the kernel would then hang up on that group if any process in it is stopped.
        let _ = unistd::setsid();
        opener.write_all(&[0])?;
        loop {
            while let Ok(Some((pid, status))) = reap() {
                if pid == command {
                    process_tree::kill_child(witness);
                    return Ok(Some(status));
                }
            }
            if self.sleep(Some(self.channel)) {
                let Some(RunEvent::Signal(signal)) = receive(self.channel) else { return Ok(None) };
                signal.pass_on(command, group);
            }
        }
    }

    /// Returns only if the command cannot be started.
    fn become_command(&self, mut command: Command, mask: SigSet) -> io::Result<()> {
        for descriptor in self.job.leases.iter().flat_map(Lease::descriptors) {
            // SAFETY: the lease keeps its descriptors open.
            let lock = unsafe { BorrowedFd::borrow_raw(descriptor) };
            // The job holds its leases itself too, in case the keeper is killed along with `run`.
            fcntl(lock, FcntlArg::F_SETFD(FdFlag::empty()))?;
        }
        let restore_signals = move || {
            inheritance::ignore_signals_as_before();
            Ok(mask.thread_set_mask()?)
        };
        // SAFETY: the closure makes only system calls.
        Err(unsafe { command.pre_exec(restore_signals) }.exec())
    }

    /// `run` is about to end, and `jobs` must list a pid whose end is the job's. The keeper's will not
    /// do, since nobody would be left to end the job after a SIGKILL.
    fn start_listed_process(&mut self) -> Option<Pid> {
        let listed = process::fork_dependent(|| {
            for ending in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM] {
                xclmatch::process::restore_default(ending as i32);
                let _ = SigSet::from(ending).thread_unblock();
            }
            unistd::pause();
        });
        let holder = listed.as_ref().map_or(unistd::getpid(), |&pid| pid);
        for lease in &mut self.job.leases {
            lease.transfer(holder.as_raw().cast_unsigned());
        }
        listed.ok()
    }

    /// Waits for what the command has left behind. That is killed if `run` dies before it has left of
    /// its own accord, since a SIGKILL for the whole group may end the command a moment before `run`.
    fn wait_for_the_rest(&mut self, mut channel: Option<&UnixStream>, listed: Option<Pid>) {
        loop {
            while let Ok(Some((pid, _))) = reap() {
                if Some(pid) == listed {
                    self.limit.expire();
                }
            }
            if process_tree::children().into_iter().all(|child| Some(child) == listed) {
                return;
            }
            if self.sleep(channel) {
                match channel.and_then(receive) {
                    Some(RunEvent::Signal(_)) => {}
                    Some(RunEvent::Leaving) => channel = None,
                    None => process_tree::kill_all(&[]),
                }
            }
        }
    }

    /// Sleeps until something happens. Returns true if `run` has sent an event, or has gone.
    fn sleep(&mut self, channel: Option<&UnixStream>) -> bool {
        let longest = self.limit.time_to_next_signal();
        let has_event = process::wait_for(channel, &self.child_signals, longest);
        let _ = self.child_signals.read_signal();
        self.limit.enforce();
        has_event
    }

    fn release(&self) {
        self.grant.withdraw();
        self.job.leases.iter().for_each(Lease::release);
    }
}
