//! What the processes of a job need of the system, and how they talk to each other.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::signalfd::SignalFd;
use nix::unistd::{self, Pid};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Makes a forked child die with `parent`, and fails if that has died already.
pub(super) fn end_with(parent: Pid) -> io::Result<()> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    if unistd::getppid() == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
}

/// Ends a forked child, without the exit handlers and the buffers that are its parent's.
pub(super) fn exit_at_once() -> ! {
    // SAFETY: this only ends the process.
    unsafe { libc::_exit(0) }
}

pub(super) fn restore_default(signal: i32) {
    // SAFETY: this installs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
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

pub(super) fn send(mut channel: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    channel.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())
}

/// Reads one line, and nothing beyond it, so that a later `poll` still sees the next. It gives
/// `None` once the other end has gone.
pub(super) fn receive<T: DeserializeOwned>(channel: &UnixStream) -> Option<T> {
    let mut line = String::new();
    BufReader::with_capacity(1, channel).read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}
