//! Tells a signal that was sent to the whole process group from one sent to `run` alone.
//!
//! The two look the same to their receiver, but the command has had the first already. So another
//! process of the group keeps its signals blocked, and is asked whether it has had this one too.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::{mem, ptr};

use nix::libc;
use nix::sys::signal::Signal;
use nix::sys::wait::waitpid;
use nix::unistd::{self, ForkResult, Pid};

use crate::os;

pub(super) struct Witness {
    pid: Option<Pid>,
    channel: UnixStream,
}

impl Witness {
    /// The caller has one thread, and has blocked its signals. `let_go` runs in the new process.
    pub(super) fn start(let_go: impl FnOnce()) -> io::Result<Self> {
        let (channel, own_end) = UnixStream::pair()?;
        // SAFETY: there is no other thread, and the child never returns.
        match unsafe { unistd::fork() }? {
            ForkResult::Parent { child } => Ok(Self { pid: Some(child), channel }),
            ForkResult::Child => {
                drop(channel);
                let_go();
                let mut number = [0];
                while (&own_end).read_exact(&mut number).is_ok() {
                    let _ = (&own_end).write_all(&[take_pending(number[0].into()).into()]);
                }
                os::exit_at_once();
            }
        }
    }

    /// Lets go of it without ending it, in a forked copy of its parent.
    pub(super) fn disown(mut self) {
        self.pid = None;
    }

    pub(super) fn has_had(&mut self, signal: i32) -> bool {
        let mut answer = [0];
        let asked = self.channel.write_all(&[signal as u8]);
        asked.and_then(|()| self.channel.read_exact(&mut answer)).is_ok() && answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(pid) = self.pid {
            let _ = nix::sys::signal::kill(pid, Signal::SIGKILL);
            let _ = waitpid(pid, None);
        }
    }
}

/// Takes one blocked signal of this number, if one is pending.
pub(super) fn take_pending(signal: i32) -> bool {
    let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the set is plain data that is emptied before use, and no details are asked for.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::sigtimedwait(&set, ptr::null_mut(), &now) == signal
    }
}
