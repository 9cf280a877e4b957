//! Gets each signal that `run` receives to the command exactly once.
//!
//! A signal for the whole process group looks the same to `run` as one for `run` alone, but the
//! command has had the first already. So a witness stands in the group with its signals blocked, and a
//! signal is passed on unless the witness has had it too. The kernel signals a group's youngest process
//! first, so the witness can be asked at once.

use std::ffi::c_void;
use std::os::unix::net::UnixStream;
use std::{mem, ptr};

use nix::libc;
use nix::sys::signalfd::siginfo;
use nix::unistd::{self, Pid};
use serde::{Deserialize, Serialize};

use super::process::{receive, send};

/// A signal that `run` has received.
#[derive(Serialize, Deserialize)]
pub(super) struct Received {
    number: i32,
    /// The value that `sigqueue` sent with it.
    value: Option<u64>,
    witness_had_it: bool,
}

impl Received {
    /// Runs in `run`.
    pub(super) fn new(info: &siginfo, witness: &UnixStream) -> Self {
        let number = info.ssi_signo.cast_signed();
        let ask = || {
            send(witness, &number);
            receive(witness) == Some(true)
        };
        let witness_had_it = ask();
        // Two that the witness has merged into one must not count as two here.
        while witness_had_it && number < libc::SIGRTMIN() && take_pending(number) {
            ask();
        }
        Self {
            number,
            value: (info.ssi_code == libc::SI_QUEUE).then_some(info.ssi_ptr),
            witness_had_it,
        }
    }

    /// Runs in the keeper, which is outside the group. A signal that it has had too was sent to each
    /// xclmatch process, as by `pkill`. A command may also leave the group, as `timeout` does.
    pub(super) fn pass_on(&self, command: Pid, group: Pid) {
        if self.witness_had_it
            && !take_pending(self.number)
            && unistd::getpgid(Some(command)) == Ok(group)
        {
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

/// Answers the number of a signal with whether this process has had it.
pub(super) fn be_witness(channel: &UnixStream) {
    while let Some(number) = receive(channel) {
        send(channel, &take_pending(number));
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
