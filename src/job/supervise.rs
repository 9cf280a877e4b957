//! Stands in for a job's command: signals go on to it, and its end becomes this process's own.

use std::ffi::{OsString, c_void};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{mem, ptr};

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::sys::wait::waitpid;
use nix::unistd::{self, ForkResult};

use super::Job;
use super::keeper::{self, News};
use super::witness::Witness;
use crate::error::Error;
use crate::os;

/// How a job's command ended.
pub(crate) enum End {
    Ran { status: ExitStatus, has_left_processes: bool },
    Unstarted { program: OsString, error: io::Error },
}

impl Job {
    /// Runs the command to its end. This process must have one thread.
    pub(crate) fn run(self) -> Result<End, Error> {
        let program = self.command[0].clone();
        match supervise(self) {
            Ok(News::Unconfined(message)) => Err(Error::Setup(message)),
            Ok(News::Ended { status, has_left_processes }) => {
                Ok(End::Ran { status: ExitStatus::from_raw(status), has_left_processes })
            }
            Ok(News::Unstarted { errno }) => {
                Ok(End::Unstarted { program, error: io::Error::from_raw_os_error(errno) })
            }
            // The keeper was killed, and took the command with it.
            Ok(News::Started { .. }) => Ok(End::Ran {
                status: ExitStatus::from_raw(libc::SIGKILL),
                has_left_processes: false,
            }),
            Err(error) => Ok(End::Unstarted { program, error }),
        }
    }
}

/// Gives the keeper's last news.
fn supervise(mut job: Job) -> io::Result<News> {
    // Job control stops and resumes the whole process group by itself.
    let mut passed = SigSet::all();
    for stop in [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU] {
        passed.remove(stop);
    }
    os::restore_default(libc::SIGCHLD);
    let mask = passed.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let mut witness = Witness::start(|| job.leases.clear())?;
    let (channel, keepers_end) = UnixStream::pair()?;
    // SAFETY: there is no other thread, and the child never returns.
    let ForkResult::Parent { child: keeper } = unsafe { unistd::fork() }? else {
        drop(channel);
        witness.disown();
        keeper::keep(job, &keepers_end, mask);
        os::exit_at_once();
    };
    drop((job, keepers_end));

    let signals = SignalFd::with_flags(&passed, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    // Unbuffered, so that no line is read ahead of the `poll` that waits for it.
    let mut reader = BufReader::with_capacity(1, &channel);
    let mut next_news = || {
        let mut line = String::new();
        reader.read_line(&mut line).and_then(|_| Ok(serde_json::from_str::<News>(&line)?))
    };
    let mut news = next_news()?;
    if let News::Started { pid } = news {
        pass_signals_on(pid, &signals, &mut witness, &channel);
        news = next_news().unwrap_or(news);
    }
    match news {
        // Any byte tells the keeper that this process ends of its own accord.
        News::Ended { has_left_processes: true, .. } => drop((&channel).write_all(b"\n")),
        _ => drop(waitpid(keeper, None)),
    }
    Ok(news)
}

/// Until the keeper has more news.
fn pass_signals_on(command: i32, signals: &SignalFd, witness: &mut Witness, channel: &UnixStream) {
    loop {
        let mut watched =
            [channel.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let _ = poll(&mut watched, PollTimeout::NONE);
        if watched[0].any() == Some(true) {
            return;
        }
        while let Ok(Some(info)) = signals.read_signal() {
            let number = info.ssi_signo.cast_signed();
            if number != libc::SIGCHLD && !witness.has_had(number) {
                send(command, &info);
            }
        }
    }
}

fn send(command: i32, info: &siginfo) {
    let (number, value) = (info.ssi_signo.cast_signed(), info.ssi_ptr as *mut c_void);
    // SAFETY: neither call touches memory; the value is only carried along.
    unsafe {
        match info.ssi_code {
            libc::SI_QUEUE => libc::sigqueue(command, number, libc::sigval { sival_ptr: value }),
            _ => libc::kill(command, number),
        }
    };
}

/// Ends this process by the signal that ended the command, if one did. Otherwise gives its code.
pub(crate) fn mirror(status: ExitStatus) -> u8 {
    if let Some(fatal) = status.signal() {
        let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        os::restore_default(fatal);
        // SAFETY: the set is plain data that is emptied before use.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, fatal);
            libc::raise(fatal);
            libc::sigprocmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        }
    }
    status.code().or(status.signal().map(|number| 128 + number)).unwrap_or(1) as u8
}
