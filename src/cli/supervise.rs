//! Runs a command as if this process were it, while this process keeps the lease.
//!
//! Replacing the process would hand the lease to the command, which may close it, or pass it on
//! to a daemon that never ends.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{self, Pid};

use super::{Status, render};

/// Ends as the command did: with its status, or by its signal.
pub(super) fn supervise(mut command: Command) -> Status {
    let status = match wait_for(&mut command) {
        Ok(status) => status,
        Err(error) => {
            let name =
                crate::text::printable(&command.get_program().to_string_lossy()).into_owned();
            render::error(&format!(
                "cannot run {name}: {error}\nfix: check its path and its mode; no shell is involved"
            ));
            // The statuses that shells give.
            return Status(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    if let Some(fatal) = status.signal().and_then(|number| Signal::try_from(number).ok()) {
        let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        restore_default(fatal);
        let _ = (signal::raise(fatal), SigSet::from(fatal).thread_unblock());
    }
    Status(status.code().or(status.signal().map(|number| 128 + number)).unwrap_or(1) as u8)
}

fn restore_default(which: Signal) {
    // SAFETY: this installs no handler.
    let _ = unsafe { signal::signal(which, SigHandler::SigDfl) };
}

fn wait_for(command: &mut Command) -> io::Result<ExitStatus> {
    // Job control stops and resumes the whole process group by itself.
    let mut passed = SigSet::all();
    [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU]
        .into_iter()
        .for_each(|stop| passed.remove(stop));
    restore_default(Signal::SIGCHLD);
    let original = passed.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let signals = SignalFd::with_flags(&passed, SfdFlags::SFD_CLOEXEC)?;

    let supervisor = unistd::getpid();
    let prepare = move || {
        // The lease ends with this process, so the command must not outlive it.
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        if unistd::getppid() != supervisor {
            return Err(io::ErrorKind::Interrupted.into());
        }
        Ok(original.thread_set_mask()?)
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    let mut child = unsafe { command.pre_exec(prepare) }.spawn()?;
    let pid = Pid::from_raw(child.id().cast_signed());
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let Ok(Some(info)) = signals.read_signal() else { continue };
        match Signal::try_from(info.ssi_signo.cast_signed()) {
            Ok(Signal::SIGCHLD) | Err(_) => {}
            // The terminal has sent these to the command too.
            Ok(Signal::SIGINT | Signal::SIGQUIT | Signal::SIGWINCH)
                if info.ssi_code == nix::libc::SI_KERNEL => {}
            Ok(other) => drop(signal::kill(pid, other)),
        }
    }
}
