//! The operating system: files opened so that they cannot block, and small facts about this host.

pub(crate) mod blocking;
pub(crate) mod helper;
pub mod process;
pub(crate) mod sealed;
pub(crate) mod shortage;
pub(crate) mod signals;

use std::ffi::CStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::ScopedJoinHandle;
use std::time::UNIX_EPOCH;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::sys::statfs;
use nix::unistd::{self, AccessFlags};

use crate::text;

/// Opens for reading without waiting, even if the path has just become a pipe or a terminal.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    let flags = OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    OpenOptions::new().read(true).custom_flags(flags.bits()).open(path)
}

/// Opens a file or a pipe. Reads wait for a pipe's writer; a pipe without one reads as empty.
pub(crate) fn open_stream(path: &Path) -> io::Result<File> {
    let file = open(path)?;
    fcntl(&file, FcntlArg::F_SETFL(OFlag::empty()))?;
    Ok(file)
}

/// Creates an empty file that lives in memory, and can be sealed. The C library has a function for this
/// only from glibc 2.27, and the packages run on older ones.
pub(crate) fn memory_file(name: &CStr) -> io::Result<File> {
    let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
    // SAFETY: the name is a string, and a descriptor that the call returns has no other owner.
    unsafe {
        let descriptor =
            Errno::result(libc::syscall(libc::SYS_memfd_create, name.as_ptr(), flags))?;
        Ok(File::from_raw_fd(descriptor as RawFd))
    }
}

/// A panic in another thread is that thread's to report.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits until these threads have ended. Their scope would wait only until their work is done, and
/// they would then still be running their thread-local destructors.
pub(crate) fn join_all(threads: Vec<ScopedJoinHandle<()>>) {
    for thread in threads {
        if let Err(panic) = thread.join() {
            std::panic::resume_unwind(panic);
        }
    }
}

/// Returns what tells a file from all others: its device and inode.
pub(crate) fn identity(path: &Path) -> io::Result<(u64, u64)> {
    path.metadata().map(|file| (file.dev(), file.ino()))
}

/// Returns true if this process has a file open.
pub(crate) fn is_open(path: &Path) -> bool {
    has_open("/proc/self".as_ref(), path)
}

/// Returns the processes that have a file open, among those whose files this user may see.
pub(crate) fn processes_with_open(path: &Path) -> Vec<u32> {
    let mut pids = Vec::new();
    for process in children("/proc".as_ref()) {
        if let Ok(pid) = text::file_name(&process).parse()
            && has_open(&process, path)
        {
            pids.push(pid);
        }
    }
    pids
}

fn has_open(process: &Path, path: &Path) -> bool {
    let mut open = children(&process.join("fd")).into_iter();
    identity(path).is_ok_and(|wanted| open.any(|file| identity(&file).ok() == Some(wanted)))
}

/// Returns true if a folder is one of the kernel's own, as under /proc and /sys.
pub(crate) fn is_kernel_folder(path: &Path) -> bool {
    let kernel = [
        statfs::PROC_SUPER_MAGIC,
        statfs::SYSFS_MAGIC,
        statfs::DEBUGFS_MAGIC,
        statfs::TRACEFS_MAGIC,
    ];
    statfs::statfs(path).is_ok_and(|info| kernel.contains(&info.filesystem_type()))
}

/// Returns true if this user is refused reading and writing, by the file's mode or a device cgroup.
pub(crate) fn is_denied(path: &Path) -> bool {
    let access = unistd::access(path, AccessFlags::R_OK | AccessFlags::W_OK);
    matches!(access, Err(Errno::EACCES | Errno::EPERM))
}

/// Returns how many cores this process may use. Finding out takes a dozen system calls, so it is
/// done once.
pub fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Returns the time in Unix seconds.
pub(crate) fn now() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

pub(crate) fn hostname() -> Option<String> {
    unistd::gethostname().ok()?.into_string().ok()
}

/// Returns an environment variable as a path, unless it is unset or empty.
pub(crate) fn env_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Returns the paths in a folder, sorted.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths =
        folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Like `list`, where a folder that cannot be read has none.
pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    list(folder).unwrap_or_default()
}

/// Returns true if a file's extension is one of these, in upper or lower case.
pub(crate) fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

/// Returns where a node such as `/dev/dri/renderD128` is under `root`.
pub(crate) fn under(root: &Path, node: &Path) -> PathBuf {
    root.join(node.strip_prefix("/").unwrap_or(node))
}

/// Returns the number that tells this process's pid namespace from all others, or 0 without /proc.
pub(crate) fn pid_namespace() -> u32 {
    identity("/proc/self/ns/pid".as_ref()).map_or(0, |(_, inode)| inode as u32)
}

pub(crate) fn is_in_hosts_pid_namespace() -> bool {
    /// The kernel gives its first pid namespace this fixed number.
    const FIRST: u32 = 0xefff_fffc;
    matches!(pid_namespace(), 0 | FIRST)
}

/// Returns the error that the C library describes in these words.
pub(crate) fn errno_described_as(words: &str) -> Option<i32> {
    let start = format!("{words} (");
    let is_it = |&errno: &i32| io::Error::from_raw_os_error(errno).to_string().starts_with(&start);
    (1..=libc::EHWPOISON).find(is_it)
}
