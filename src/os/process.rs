//! Processes and threads, as the kernel shows them and as a forked child needs them.

use std::path::Path;
use std::{fs, io};

use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{self, ForkResult, Pid};

/// The name of the threads that read a card's locked attributes.
pub(super) const READER_THREAD: &str = "xclmatch-sysfs";

/// What `/proc` says of a process or a thread.
pub struct Status {
    /// Its id.
    pub pid: Pid,
    /// The id of its parent.
    pub parent: Pid,
    pub(crate) name: String,
    state: char,
    flags: u32,
}

impl Status {
    /// Reads a folder such as `/proc/1`. Returns `None` if there is no such process.
    pub fn read(folder: &Path) -> Option<Self> {
        let stat = fs::read(folder.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name may hold anything, even brackets.
        let (pid, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.splitn(8, ' ').collect();
        Some(Self {
            pid: Pid::from_raw(pid.parse().ok()?),
            parent: Pid::from_raw(fields.get(1)?.parse().ok()?),
            name: name.into(),
            state: fields[0].parse().ok()?,
            flags: fields.get(6)?.parse().ok()?,
        })
    }

    /// Reads each process in `/proc`, or each thread in a process's `task`.
    pub fn read_all(folder: &Path) -> Vec<Self> {
        let mut folders = super::children(folder);
        folders.retain(|folder| !folder.is_symlink());
        folders.iter().filter_map(|folder| Self::read(folder)).collect()
    }

    /// Returns true if it has a processor, or waits for nothing but one.
    pub(crate) fn is_running(&self) -> bool {
        self.state == 'R'
    }

    /// Returns true if a signal or a debugger has stopped it.
    pub(crate) fn is_stopped(&self) -> bool {
        matches!(self.state, 'T' | 't')
    }
}

/// Forks this process. It refuses if there is another thread, whose locks the child would find taken
/// for ever. A reader of a card that was left behind holds none that a child needs.
pub fn fork() -> io::Result<ForkResult> {
    /// A thread that has been joined may be listed for a moment longer, with this flag.
    const EXITING: u32 = 0x4;
    let mut threads = Status::read_all("/proc/self/task".as_ref());
    threads.retain(|thread| thread.flags & EXITING == 0 && thread.name != READER_THREAD);
    if threads.len() > 1 {
        let cause = "this process has other threads, perhaps those of a library in LD_PRELOAD";
        return Err(io::Error::other(cause));
    }
    // SAFETY: there is no other thread that could hold a lock.
    Ok(unsafe { unistd::fork() }?)
}

/// Makes a forked child die with `parent`, and fails if that has died already.
pub fn end_with(parent: Pid) -> io::Result<()> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    if unistd::getppid() == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
}

/// Gives a signal its default action.
pub fn restore_default(signal: i32) {
    // SAFETY: this installs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_process_with_another_thread_is_not_forked() {
        let (_running, ended) = std::sync::mpsc::channel::<()>();
        std::thread::spawn(move || ended.recv());
        assert!(super::fork().unwrap_err().to_string().contains("other threads"));
    }
}
