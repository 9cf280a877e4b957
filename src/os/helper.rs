//! A fresh process that does what might abort or hang, and answers in lines of JSON.
//!
//! The lines go over a socket on its standard input, since XRT prints on the other two streams.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use nix::sys::signal::Signal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::text;

const LONGEST_LOG: usize = 64 * 1024;
/// A process that is stuck inside a driver ignores even SIGKILL.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// The running process. It is gone once this is dropped.
pub(crate) struct Helper {
    child: Child,
    channel: BufReader<UnixStream>,
    log: File,
    started: Instant,
    /// How long to wait for its end, once it has been killed.
    patience: Duration,
}

/// Why a helper gave no answer, worded to follow a subject.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum HelperFailure {
    Silent(Duration),
    Ended { signal: Option<i32>, last_log_line: Option<String> },
}

impl fmt::Display for HelperFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (signal, last_log_line) = match self {
            Self::Silent(limit) => {
                return write!(f, "did not answer within {} s", limit.as_secs_f64());
            }
            Self::Ended { signal, last_log_line } => (signal, last_log_line),
        };
        match signal.and_then(|number| Signal::try_from(number).ok()) {
            Some(Signal::SIGABRT) => write!(f, "aborted")?,
            Some(signal) => write!(f, "crashed with {signal}")?,
            None => write!(f, "ended its process")?,
        }
        if let Some(line) = last_log_line {
            write!(f, " ({:.300})", text::printable(line))?;
        }
        Ok(())
    }
}

impl Helper {
    pub(crate) fn spawn(mut command: Command) -> io::Result<Self> {
        let (channel, far_end) = UnixStream::pair()?;
        let log = super::memory_file(c"xclmatch-log")?;
        command.stdin(OwnedFd::from(far_end)).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let child = command.spawn()?;
        Ok(Self {
            child,
            channel: BufReader::new(channel),
            log,
            started: Instant::now(),
            patience: KILL_TIMEOUT,
        })
    }

    /// A helper that has died shows that in `receive`.
    pub(crate) fn send(&mut self, message: &impl Serialize) {
        let _ = send(self.channel.get_ref(), message);
    }

    /// Makes the limits of `receive` count from now.
    pub(crate) fn restart_clock(&mut self) {
        self.started = Instant::now();
    }

    /// Returns the next answer, if it comes within `limit` of the start.
    pub(crate) fn receive<T: DeserializeOwned>(
        &mut self,
        limit: Duration,
    ) -> Result<T, HelperFailure> {
        let left = limit.saturating_sub(self.started.elapsed()).max(Duration::from_millis(1));
        let mut line = String::new();
        let _ = self.channel.get_ref().set_read_timeout(Some(left));
        match self.channel.read_line(&mut line) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                Err(HelperFailure::Silent(limit))
            }
            _ => serde_json::from_str(&line).map_err(|_| HelperFailure::Ended {
                signal: self.end().and_then(|status| status.signal()),
                last_log_line: self.last_log_line(),
            }),
        }
    }

    /// Returns what it has printed.
    pub(crate) fn log(&self) -> String {
        let mut log = vec![0; LONGEST_LOG];
        let length = self.log.read_at(&mut log, 0).unwrap_or(0);
        String::from_utf8_lossy(&log[..length]).into_owned()
    }

    /// Says that it is stuck, so that its end is waited for only for a moment.
    pub(crate) fn expect_no_end(&mut self) {
        self.patience = KILL_TIMEOUT / 20;
    }

    fn last_log_line(&self) -> Option<String> {
        let log = self.log();
        // A C++ exception that reaches Rust leaves only the runtime's remark, which names no cause.
        let last = log.lines().map(str::trim).rfind(|line| !line.is_empty())?;
        if last.contains("foreign exceptions") {
            return None;
        }
        Some(last.trim_start_matches("what():").trim().to_owned())
    }

    fn end(&mut self) -> Option<ExitStatus> {
        let _ = self.child.kill();
        let started = Instant::now();
        while started.elapsed() < self.patience {
            match self.child.try_wait() {
                Ok(None) => thread::sleep(Duration::from_micros(100)),
                status => return status.ok().flatten(),
            }
        }
        None
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.end();
    }
}

/// Writes one line.
pub(crate) fn send(mut channel: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    channel.write_all(&line)
}
