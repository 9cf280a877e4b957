//! What the processes of a job need of the system, and how they talk to each other.

use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signalfd::SignalFd;
use nix::sys::socket::{self, MsgFlags};
use nix::unistd::{self, ForkResult, Pid};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Runs `child` in a copy of this process, which then ends. A shortage of processes often passes, as
/// when many jobs start at once, so this tries again for a few seconds.
pub(super) fn fork(child: impl FnOnce()) -> io::Result<Pid> {
    let mut pause = Duration::from_millis(10);
    loop {
        match xclmatch::process::fork() {
            Ok(ForkResult::Parent { child }) => return Ok(child),
            Ok(ForkResult::Child) => {
                child();
                // SAFETY: this ends the process, without the exit handlers and buffers of its parent.
                unsafe { libc::_exit(0) }
            }
            Err(error) if error.raw_os_error() == Some(libc::EAGAIN) && pause.as_secs() < 2 => {
                thread::sleep(pause);
                pause *= 2;
            }
            Err(error) => return Err(error),
        }
    }
}

/// Like `fork`, for a child that dies with this process.
pub(super) fn fork_dependent(child: impl FnOnce()) -> io::Result<Pid> {
    let parent = unistd::getpid();
    fork(|| xclmatch::process::end_with(parent).map_or((), |()| child()))
}

/// Sleeps until `channel` or `signals` has something to read or has been closed, or for `longest`.
/// Returns true if that is the channel.
pub(super) fn wait_for(
    channel: Option<&UnixStream>,
    signals: &SignalFd,
    longest: Option<Duration>,
) -> bool {
    let mut watched = vec![PollFd::new(signals.as_fd(), PollFlags::POLLIN)];
    watched.extend(channel.map(|channel| PollFd::new(channel.as_fd(), PollFlags::POLLIN)));
    let _ = ppoll(&mut watched, longest.map(Into::into), None);
    watched.get(1).is_some_and(|channel| channel.any() == Some(true))
}

/// Sends one line. A SIGPIPE for a reader that has gone would be taken for one to pass on.
pub(super) fn send(channel: &UnixStream, message: &impl Serialize) {
    if let Ok(line) = serde_json::to_string(message) {
        let _ = socket::send(channel.as_raw_fd(), (line + "\n").as_bytes(), MsgFlags::MSG_NOSIGNAL);
    }
}

/// Reads one line, and nothing beyond it, so that a later `poll` still sees the next. It gives
/// `None` once the other end has gone.
pub(super) fn receive<T: DeserializeOwned>(channel: &UnixStream) -> Option<T> {
    let mut line = String::new();
    BufReader::with_capacity(1, channel).read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}
