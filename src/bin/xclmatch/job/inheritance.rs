//! What the command would have inherited without `run`, and what it must find and leave as it would then.

use std::fs::{self, File};
use std::mem;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::libc;
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::termios::{self, SetArg, Termios};
use nix::unistd;
use xclmatch::text;

/// Rust's runtime ignores the first of these, and `run` needs the second.
const CHANGED: [i32; 2] = [libc::SIGPIPE, libc::SIGCHLD];
static WAS_IGNORED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// The C library calls this before Rust's runtime starts.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_IGNORED_SIGNALS: extern "C" fn() = {
    extern "C" fn note() {
        for (signal, was_ignored) in CHANGED.into_iter().zip(&WAS_IGNORED) {
            // SAFETY: the action is plain data, and is only read.
            unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                was_ignored.store(action.sa_sigaction == libc::SIG_IGN, Relaxed);
            }
        }
    }
    note
};

pub(super) fn ignore_signals_as_before() {
    for (signal, was_ignored) in CHANGED.into_iter().zip(&WAS_IGNORED) {
        if was_ignored.load(Relaxed) {
            // SAFETY: this installs no handler.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
    }
}

/// Lets go of the files that were inherited, so that the other end of a pipe notices when the command
/// closes it. They are those that stay open in an `exec`, which none of this program's own does.
pub(super) fn leave_files_to_command(keeps_stderr: bool) {
    let Ok(null) = File::options().read(true).write(true).open("/dev/null") else { return };
    for entry in fs::read_dir("/proc/self/fd").into_iter().flatten().flatten() {
        let descriptor = text::file_name(&entry.path()).parse().unwrap_or(-1);
        // SAFETY: each descriptor stays valid, and only leads elsewhere afterwards.
        unsafe {
            let is_kept = keeps_stderr && descriptor == libc::STDERR_FILENO;
            if !is_kept && libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::dup2(null.as_raw_fd(), descriptor);
            }
        }
    }
}

/// The terminal of a job that runs in the foreground, as it was at the start.
pub(super) struct Terminal {
    file: File,
    settings: Termios,
}

impl Terminal {
    pub(super) fn in_foreground() -> Option<Self> {
        let file = File::open("/dev/tty").ok()?;
        let settings = termios::tcgetattr(&file).ok()?;
        (unistd::tcgetpgrp(&file) == Ok(unistd::getpgrp())).then_some(Self { file, settings })
    }

    /// Undoes what a shell or an editor that was killed could not. If the job has been sent to the
    /// background meanwhile, the terminal is somebody else's.
    pub(super) fn restore(&self) {
        let own = unistd::getpgrp();
        let is_left = |group| group == own || killpg(group, None).is_err();
        if unistd::tcgetpgrp(&self.file).is_ok_and(is_left) {
            let _ = SigSet::from(Signal::SIGTTOU).thread_block();
            let _ = unistd::tcsetpgrp(&self.file, own);
            let _ = termios::tcsetattr(&self.file, SetArg::TCSANOW, &self.settings);
        }
    }
}
