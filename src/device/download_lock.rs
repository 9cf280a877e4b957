//! Reads the attributes that a card's driver keeps locked for as long as the card downloads.
//!
//! Such a read sleeps in the kernel, where no signal ends it, and a process cannot exit while one of
//! its threads does that. So `cat` reads them, with none of this process's files open. If it falls
//! asleep, the card is downloading, and `cat` is left behind to end with the download.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs};

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use super::sysfs;
use crate::{os, text};

/// The driver takes the same locks for a moment at other times, as when a kernel is opened.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);
/// A reader that takes this long is given up on, whatever keeps it.
const LONGEST_READ: Duration = Duration::from_secs(10);
const CHECK_EVERY_MS: u8 = 10;
/// `cat` prints this file around each attribute. It is one line that no attribute has.
const SEPARATOR: &str = "/proc/sys/kernel/random/boot_id";

/// The readers that were left behind, by their first attribute. While one is still asleep, its card
/// gets no other, so a job that polls a hung card does not fill the host with them.
static LEFT_BEHIND: Mutex<BTreeMap<PathBuf, Pid>> = Mutex::new(BTreeMap::new());

/// The attributes of one card, on their way.
pub(super) struct Reading {
    attributes: Vec<PathBuf>,
    progress: Progress,
}

enum Progress {
    Running(Cat),
    StillLocked,
    /// This system has no `cat`, or this process may start no other.
    Unstarted,
}

struct Cat {
    pid: Pid,
    output: PipeReader,
    started: Instant,
}

impl Reading {
    pub(super) fn start(attributes: Vec<PathBuf>) -> Self {
        let mut left_behind = os::locked(&LEFT_BEHIND);
        left_behind.retain(|_, &mut pid| {
            waitpid(pid, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive)
        });
        let is_locked = left_behind.get(&attributes[0]).is_some_and(|&pid| is_asleep(pid));
        drop(left_behind);
        let progress = if is_locked {
            Progress::StillLocked
        } else {
            Cat::start(&attributes).map_or(Progress::Unstarted, Progress::Running)
        };
        Self { attributes, progress }
    }

    /// Returns each attribute with its content, or `None` if the card is downloading.
    pub(super) fn finish(self) -> Option<Vec<(PathBuf, io::Result<Vec<u8>>)>> {
        let Self { attributes, progress } = self;
        let mut contents = match progress {
            Progress::StillLocked => return None,
            Progress::Unstarted => Vec::new(),
            Progress::Running(mut cat) => {
                let Some(output) = cat.collect(attributes.len()) else {
                    os::locked(&LEFT_BEHIND).insert(attributes[0].clone(), cat.pid);
                    return None;
                };
                split(&String::from_utf8_lossy(&output))
            }
        };
        if contents.len() != attributes.len() {
            contents = attributes.iter().map(|path| sysfs::read(path)).collect();
        }
        Some(attributes.into_iter().zip(contents).collect())
    }
}

impl Cat {
    /// `Command` would have to fork in order to close the files, and so copy all a host's page tables.
    fn start(attributes: &[PathBuf]) -> io::Result<Self> {
        let mut arguments = vec![c"cat".to_owned(), c"--".to_owned(), CString::new(SEPARATOR)?];
        for path in attributes {
            arguments
                .extend([CString::new(path.as_os_str().as_bytes())?, CString::new(SEPARATOR)?]);
        }
        let mut variables = vec![c"LC_ALL=C".to_owned()];
        for (name, value) in env::vars_os().filter(|(name, _)| name != "LC_ALL") {
            variables.push(CString::new([name.into_vec(), value.into_vec()].join(&b'='))?);
        }

        let (output, writer) = io::pipe()?;
        let mut files = PosixSpawnFileActions::init()?;
        files.add_dup2(writer.as_raw_fd(), libc::STDOUT_FILENO)?;
        files.add_dup2(writer.as_raw_fd(), libc::STDERR_FILENO)?;
        for open in os::children("/proc/self/fd".as_ref()) {
            if let Ok(descriptor @ (0 | 3..)) = text::file_name(&open).parse() {
                files.add_close(descriptor)?;
            }
        }
        // In a process group of its own, it gets none of the signals that are meant for this program.
        let mut settings = PosixSpawnAttr::init()?;
        settings.set_flags(PosixSpawnFlags::POSIX_SPAWN_SETPGROUP)?;
        let pid = posix_spawn(Path::new("/bin/cat"), &files, &settings, &arguments, &variables)?;
        Ok(Self { pid, output, started: Instant::now() })
    }

    /// Returns all that it prints, or `None` if it falls asleep first.
    fn collect(&mut self, attributes: usize) -> Option<Vec<u8>> {
        let mut last_awake = self.started;
        let mut output = Vec::new();
        loop {
            let mut pipe = [PollFd::new(self.output.as_fd(), PollFlags::POLLIN)];
            if poll(&mut pipe, CHECK_EVERY_MS) == Ok(1) {
                let mut chunk = [0; 4096];
                let length = self.output.read(&mut chunk).unwrap_or(0);
                output.extend(&chunk[..length]);
                if length == 0 {
                    break;
                }
                if output.len() > attributes * sysfs::LONGEST as usize {
                    let _ = kill(self.pid, Signal::SIGKILL);
                    break;
                }
                continue;
            }
            // Until its first line it may only be waiting for the disk.
            if output.is_empty() || !is_asleep(self.pid) {
                last_awake = Instant::now();
            }
            if last_awake.elapsed() > LONGEST_SLEEP || self.started.elapsed() > LONGEST_READ {
                let _ = kill(self.pid, Signal::SIGKILL);
                return None;
            }
        }
        while waitpid(self.pid, None) == Err(Errno::EINTR) {}
        Some(output)
    }
}

/// Returns false for a process that only waits for a processor, as it may on a loaded host.
fn is_asleep(pid: Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    status.contains("(cat) D") || status.contains("(cat) S")
}

/// Returns what lies between the separators. The last line is one of them.
fn split(output: &str) -> Vec<io::Result<Vec<u8>>> {
    let Some(separator) = output.split_inclusive('\n').next_back() else { return Vec::new() };
    output.split_terminator(separator).skip(1).map(content_or_error).collect()
}

/// `cat` reports an error in the C library's words.
fn content_or_error(text: &str) -> io::Result<Vec<u8>> {
    if !text.starts_with("cat: ") {
        return Ok(text.into());
    }
    let words = text.rsplit(": ").next().unwrap_or_default().trim();
    Err(os::errno_described_as(words).map_or(io::Error::other(words), io::Error::from_raw_os_error))
}
