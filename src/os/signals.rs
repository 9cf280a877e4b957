//! Holds back the signals that ask a process to end, during work that must not be left half done.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};

use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use nix::{libc, unistd};

const ENDING: [Signal; 4] = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];

/// The signals that are held back, one bit each.
static PENDING: AtomicU32 = AtomicU32::new(0);
static TURN: Mutex<()> = Mutex::new(());

/// While this lives, such a signal is only noted. It takes effect when this is dropped.
///
/// Blocking would not do, since any other thread of a host program could then take the signal.
pub(crate) struct HeldSignals {
    earlier: Vec<(Signal, SigAction)>,
    _turn: MutexGuard<'static, ()>,
}

extern "C" fn note(signal: libc::c_int) {
    PENDING.fetch_or(1 << signal, Ordering::SeqCst);
}

impl HeldSignals {
    pub(crate) fn new() -> Self {
        let turn = super::locked(&TURN);
        let noting =
            SigAction::new(SigHandler::Handler(note), SaFlags::SA_RESTART, SigSet::empty());
        let mut earlier = Vec::new();
        for signal in ENDING {
            // SAFETY: the handler only stores a number.
            if let Ok(action) = unsafe { signal::sigaction(signal, &noting) } {
                earlier.push((signal, action));
            }
        }
        Self { earlier, _turn: turn }
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        for (signal, action) in &self.earlier {
            // SAFETY: this puts back what the process had.
            let _ = unsafe { signal::sigaction(*signal, action) };
        }
        let pending = PENDING.swap(0, Ordering::SeqCst);
        for signal in ENDING {
            if pending & (1 << signal as i32) != 0 {
                let _ = signal::kill(unistd::getpid(), signal);
            }
        }
    }
}

/// Makes a command ignore those signals, since Ctrl-C and service managers reach children too.
pub(crate) fn shield(command: &mut Command) {
    let ignore_all = || {
        for signal in ENDING {
            // SAFETY: this installs no handler.
            unsafe { signal::signal(signal, SigHandler::SigIgn) }?;
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    unsafe { command.pre_exec(ignore_all) };
}
