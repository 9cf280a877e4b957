//! `run` stands in for its command: signals go on to it, and its end becomes this process's own.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{io, mem, ptr};

use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::waitpid;
use nix::unistd;
use xclmatch::process::restore_default;

use super::inheritance::{self, Terminal};
use super::keeper::{self, End, RunEvent};
use super::process::{self, receive, send};
use super::signals::{self, Received};
use super::{Job, process_tree};

/// Runs the command to its end.
pub(crate) fn run(job: Job) -> io::Result<End> {
    let terminal = Terminal::in_foreground();
    let end = supervise(job)?;
    if let (Some(terminal), End::TimedOut | End::Ran { status: libc::SIGKILL, .. }) =
        (terminal, &end)
    {
        terminal.restore();
    }
    Ok(end)
}

fn supervise(mut job: Job) -> io::Result<End> {
    // Job control stops and resumes the whole process group by itself.
    let mut passed = SigSet::all();
    for stop in [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU] {
        passed.remove(stop);
    }
    restore_default(libc::SIGCHLD);
    let mask = passed.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let signals = SignalFd::with_flags(&passed, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    // If the keeper is killed, the job's processes come to this one. A shell that became `run`
    // through `exec` may have left it other children, which are no part of the job.
    prctl::set_child_subreaper(true)?;
    let earlier_children = process_tree::children();
    let (channel, keepers_end) = UnixStream::pair()?;
    let (witness, witnesses_end) = UnixStream::pair()?;
    let keeper = process::fork(|| {
        // The keeper notices the end of `run` only if it has no copy of `run`'s end of the channel.
        let _ = unistd::close(channel.as_raw_fd());
        keeper::keep(&mut job, &keepers_end, witnesses_end, mask);
        job.unpacked = None;
    })?;
    drop(keepers_end);
    inheritance::leave_files_to_command(true);

    while !process::wait_for(Some(&channel), &signals, None) {
        while let Ok(Some(info)) = signals.read_signal() {
            if info.ssi_signo.cast_signed() != libc::SIGCHLD {
                send(&channel, &RunEvent::Signal(Received::new(&info, &witness)));
            }
        }
    }
    let Some(event) = receive(&channel) else {
        process_tree::kill_all(&earlier_children);
        job.record.end(Signal::SIGKILL);
        return Ok(End::Ran { status: libc::SIGKILL, has_left_processes: false });
    };
    if let End::Ran { has_left_processes: true, .. } = event {
        // The leases are now the keeper's to end.
        mem::forget(job);
        send(&channel, &RunEvent::Leaving);
    } else {
        let _ = waitpid(keeper, None);
    }
    Ok(event)
}

/// Ends this process by the signal that ended the command, if one did. Otherwise gives its code.
pub(crate) fn mirror(status: i32) -> u8 {
    let status = ExitStatus::from_raw(status);
    let Some(fatal) = status.signal() else { return status.code().unwrap_or(1) as u8 };
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    restore_default(fatal);
    // SAFETY: the set lives through the call, and the old mask is not asked for.
    unsafe {
        libc::raise(fatal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &signals::set_of(fatal), ptr::null_mut());
    }
    128 + fatal as u8
}
