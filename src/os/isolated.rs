//! Runs a closure in a forked child, so that a library which aborts or hangs takes only the
//! child with it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{self, SigHandler, Signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{self, ForkResult, Pid};
use serde::Serialize;
use serde::de::DeserializeOwned;

const LONGEST_LOG: usize = 64 * 1024;

/// A closure at work in a child process.
pub(crate) struct Isolated<T> {
    pid: Pid,
    answer: File,
    log: File,
    started: Instant,
    result: std::marker::PhantomData<T>,
}

/// How the child ended.
pub(crate) struct Ended<T> {
    /// The closure's value, or what happened in its place, worded to follow a subject.
    pub result: Result<T, String>,
    /// What the child printed.
    pub log: String,
}

impl<T> Ended<T> {
    /// The value, or the failure together with the child's last words.
    pub(crate) fn explained(self) -> Result<T, String> {
        // A C++ exception that reaches Rust leaves only the runtime's remark, which names no cause.
        let last = self
            .log
            .lines()
            .map(str::trim)
            .rfind(|line| !line.is_empty())
            .filter(|line| !line.contains("foreign exceptions"));
        self.result.map_err(|fate| match last {
            Some(line) => format!("{fate} ({:.300})", line.trim_start_matches("what():").trim()),
            None => fate,
        })
    }
}

impl<T: Serialize + DeserializeOwned> Isolated<T> {
    pub(crate) fn spawn(work: impl FnOnce() -> T) -> io::Result<Self> {
        let (answer, reply) = unistd::pipe2(OFlag::O_CLOEXEC)?;
        let log = File::from(memfd_create("xclmatch-log", MFdFlags::MFD_CLOEXEC)?);
        // SAFETY: the child never returns into the caller's code. Where the caller has threads, a
        // lock that one of them held stays held in the child; glibc resets those of malloc, stdio
        // and the dynamic loader, and a wait on any other ends at the time limit.
        match unsafe { unistd::fork() }? {
            ForkResult::Parent { child: pid } => Ok(Self {
                pid,
                answer: answer.into(),
                log,
                started: Instant::now(),
                result: Default::default(),
            }),
            ForkResult::Child => {
                let _ = (unistd::dup2_stdout(&log), unistd::dup2_stderr(&log));
                let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
                for crash in [Signal::SIGABRT, Signal::SIGSEGV, Signal::SIGBUS] {
                    // SAFETY: this installs no handler. It keeps the host's crash reporter out.
                    let _ = unsafe { signal::signal(crash, SigHandler::SigDfl) };
                }
                if let Ok(Ok(mut line)) =
                    catch_unwind(AssertUnwindSafe(|| serde_json::to_vec(&work())))
                {
                    line.push(b'\n');
                    let _ = File::from(reply).write_all(&line);
                }
                // SAFETY: `_exit` runs none of the exit handlers, which belong to the parent.
                unsafe { nix::libc::_exit(0) }
            }
        }
    }

    /// Waits until `limit` after the start. The child is gone afterwards.
    pub(crate) fn finish(mut self, limit: Duration) -> Ended<T> {
        let answer = self.read_answer(limit);
        let status = self.reap();
        let result = match (answer.as_deref().map(serde_json::from_slice), status) {
            (Some(Ok(value)), _) => Ok(value),
            (None, _) => Err(format!("did not answer within {} s", limit.as_secs_f64())),
            (_, Some(WaitStatus::Signaled(_, Signal::SIGABRT, _))) => Err("aborted".into()),
            (_, Some(WaitStatus::Signaled(_, signal, _))) => Err(format!("crashed with {signal}")),
            _ => Err("ended its process".into()),
        };
        let mut log = vec![0; LONGEST_LOG];
        let length = self.log.read_at(&mut log, 0).unwrap_or(0);
        Ended { result, log: String::from_utf8_lossy(&log[..length]).into_owned() }
    }

    /// The child's line, as much of it as came before it died, or `None` at the time limit.
    fn read_answer(&mut self, limit: Duration) -> Option<Vec<u8>> {
        let (mut answer, mut chunk) = (Vec::new(), [0; 4096]);
        while !answer.ends_with(b"\n") {
            let left = limit.saturating_sub(self.started.elapsed());
            let timeout = PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX);
            match poll(&mut [PollFd::new(self.answer.as_fd(), PollFlags::POLLIN)], timeout) {
                Ok(0) => return None,
                Err(nix::Error::EINTR) => {}
                _ => match self.answer.read(&mut chunk) {
                    Ok(0) | Err(_) => break,
                    Ok(length) => answer.extend(&chunk[..length]),
                },
            }
        }
        Some(answer)
    }

    fn reap(&self) -> Option<WaitStatus> {
        // A child stuck inside a driver ignores even SIGKILL, so this wait is bounded too.
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(2) {
            match waitpid(self.pid, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::StillAlive) => {
                    let _ = signal::kill(self.pid, Signal::SIGKILL);
                    std::thread::sleep(Duration::from_micros(100));
                }
                status => return status.ok(),
            }
        }
        None
    }
}
