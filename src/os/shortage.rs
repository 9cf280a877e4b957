//! Reaching one of the process's limits, which otherwise looks like any other fault.

use std::fs::File;
use std::sync::Mutex;
use std::{io, thread};

use nix::libc;
use nix::sys::resource::{Resource, getrlimit};
use serde::{Deserialize, Serialize};

/// XRT needs about this many descriptors, and threads, for a card.
const SPARE: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Shortage {
    Descriptors,
    Processes,
    FileSize,
}

impl Shortage {
    /// Returns the shortage behind an error from opening or copying a file.
    pub(crate) fn of_open(error: &io::Error) -> Option<Self> {
        match error.raw_os_error()? {
            libc::EMFILE | libc::ENFILE => Some(Self::Descriptors),
            libc::EFBIG => Some(Self::FileSize),
            _ => None,
        }
    }

    /// Returns the shortage behind an error from starting a process or a thread.
    pub(crate) fn of_spawn(error: &io::Error) -> Option<Self> {
        let is_limit = error.raw_os_error() == Some(libc::EAGAIN);
        Self::of_open(error).or(is_limit.then_some(Self::Processes))
    }

    /// Returns what this process is close to running out of. It explains failures that came without
    /// an errno, as those inside XRT and the dynamic loader do.
    pub(crate) fn now() -> Option<Self> {
        let files: io::Result<Vec<File>> = (0..SPARE).map(|_| File::open("/")).collect();
        if let Some(shortage) = files.err().as_ref().and_then(Self::of_open) {
            return Some(shortage);
        }
        let gate = Mutex::new(());
        thread::scope(|scope| {
            // The gate keeps the threads alive until all have been started.
            let closed = gate.lock();
            let mut threads = Vec::new();
            let mut shortage = None;
            while threads.len() < SPARE {
                match thread::Builder::new().spawn_scoped(scope, || drop(gate.lock())) {
                    Ok(thread) => threads.push(thread),
                    Err(error) => {
                        shortage = Self::of_spawn(&error);
                        break;
                    }
                }
            }
            drop(closed);
            super::join_all(threads);
            shortage
        })
    }

    pub(crate) fn cause_and_fix(self) -> (String, &'static str) {
        let (cause, resource, unit, fix) = match self {
            Self::Descriptors => (
                "this process has run out of file descriptors",
                Resource::RLIMIT_NOFILE,
                "",
                "close some files, or raise the limit with `ulimit -n`",
            ),
            Self::Processes => (
                "this process has run out of processes and threads",
                Resource::RLIMIT_NPROC,
                "",
                "end some, or raise the limit with `ulimit -u` or the cgroup's pids.max",
            ),
            Self::FileSize => (
                "its checked copy in memory would pass this process's limit on the size of files",
                Resource::RLIMIT_FSIZE,
                " bytes",
                "raise the limit with `ulimit -f`",
            ),
        };
        match getrlimit(resource) {
            Ok((libc::RLIM_INFINITY, _)) | Err(_) => (cause.into(), fix),
            Ok((limit, _)) => (format!("{cause} (the limit is {limit}{unit})"), fix),
        }
    }
}
