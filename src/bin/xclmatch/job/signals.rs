//! Gets each signal that `run` receives to the command exactly once.
//!
//! A signal for the whole process group looks the same to `run` as one for `run` alone, but the
//! command has had the first already. Two more processes keep their signals blocked, and what they
//! have had shows who was meant. The witness is in the group, and the keeper is not.
//!
//! | Witness | Keeper | Sent to | Passed on |
//! |---|---|---|---|
//! | no | either | `run` | yes |
//! | yes | no | the process group | if the command has left the group, as `timeout` does |
//! | yes | yes | every xclmatch process, as by `pkill` | yes |

use std::ffi::c_void;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, SystemTime};
use std::{mem, ptr, thread};

use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::sys::signalfd::siginfo;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{self, ForkResult, Pid};
use serde::{Deserialize, Serialize};

use super::process;

/// A sender that goes from one process to the next is given this long to reach them all.
const SENDING_TIME: Duration = Duration::from_millis(50);

/// A signal that `run` has received.
#[derive(Serialize, Deserialize)]
pub(super) struct Received {
    number: i32,
    /// The value that `sigqueue` sent with it.
    value: Option<u64>,
    time: SystemTime,
}

impl Received {
    pub(super) fn new(info: &siginfo) -> Self {
        let value = (info.ssi_code == libc::SI_QUEUE).then_some(info.ssi_ptr);
        Self { number: info.ssi_signo.cast_signed(), value, time: SystemTime::now() }
    }

    /// Runs in the keeper.
    pub(super) fn pass_on(&self, command: Pid, witness: &mut Witness) {
        thread::sleep(SENDING_TIME.saturating_sub(self.time.elapsed().unwrap_or_default()));
        let witness_had_it = witness.has_had(self.number);
        let keeper_had_it = take_pending(self.number);
        let is_in_group = unistd::getpgid(Some(command)) == unistd::getpgid(Some(witness.pid));
        if witness_had_it && !keeper_had_it && is_in_group {
            return;
        }
        // SAFETY: neither call touches memory; the value is only carried along.
        unsafe {
            match self.value {
                None => libc::kill(command.as_raw(), self.number),
                Some(value) => {
                    let value = libc::sigval { sival_ptr: value as *mut c_void };
                    libc::sigqueue(command.as_raw(), self.number, value)
                }
            }
        };
    }
}

/// A process in the job's group that only says which signals it has had. It ends when dropped.
pub(super) struct Witness {
    pid: Pid,
    channel: UnixStream,
}

impl Witness {
    /// The caller has one thread, and has blocked its signals.
    pub(super) fn start() -> io::Result<Self> {
        let ((channel, mut own_end), parent) = (UnixStream::pair()?, unistd::getpid());
        // SAFETY: there is no other thread, and the child never returns.
        if let ForkResult::Parent { child } = unsafe { unistd::fork() }? {
            return Ok(Self { pid: child, channel });
        }
        let is_watched = process::end_with(parent).is_ok();
        let mut number = [0];
        while is_watched && own_end.read_exact(&mut number).is_ok() {
            let _ = own_end.write_all(&[take_pending(number[0].into()).into()]);
        }
        process::exit_at_once()
    }

    fn has_had(&mut self, signal: i32) -> bool {
        let mut answer = [0];
        let asked = self.channel.write_all(&[signal as u8]);
        asked.and_then(|()| self.channel.read_exact(&mut answer)).is_ok() && answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // If it was killed and reaped earlier, its pid may be another process's by now.
        if waitpid(self.pid, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive) {
            let _ = kill(self.pid, Signal::SIGKILL);
            let _ = waitpid(self.pid, None);
        }
    }
}

/// Returns the set of one signal. nix's own sets cannot hold a real-time signal.
pub(super) fn set_of(signal: i32) -> libc::sigset_t {
    // SAFETY: the set is plain data that is emptied before use.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        set
    }
}

/// Takes one blocked signal of this number. Returns false if none is pending.
fn take_pending(signal: i32) -> bool {
    let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both structures live through the call, and no details are asked for.
    unsafe { libc::sigtimedwait(&set_of(signal), ptr::null_mut(), &now) == signal }
}
