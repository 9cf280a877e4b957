//! The operating system: files opened so that they cannot block, and small facts about this host.

pub(crate) mod isolated;

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::sys::statfs;
use nix::unistd::{self, AccessFlags};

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

/// Takes an exclusive `flock` without waiting. It ends by closing alone: an explicit unlock, as
/// lock guards do it, would also end it when a forked child of the host drops its copy.
pub(crate) fn try_lock(file: &File) -> io::Result<()> {
    // SAFETY: the descriptor is open, and `flock` touches no memory.
    let result = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) };
    Ok(Errno::result(result).map(drop)?)
}

/// Whether a folder is one of the kernel's own, as under /proc and /sys.
pub(crate) fn is_kernel_folder(path: &Path) -> bool {
    let kernel = [
        statfs::PROC_SUPER_MAGIC,
        statfs::SYSFS_MAGIC,
        statfs::DEBUGFS_MAGIC,
        statfs::TRACEFS_MAGIC,
    ];
    statfs::statfs(path).is_ok_and(|info| kernel.contains(&info.filesystem_type()))
}

/// Whether this user is refused reading and writing, by the file's mode or a device cgroup.
pub(crate) fn is_denied(path: &Path) -> bool {
    let access = unistd::access(path, AccessFlags::R_OK | AccessFlags::W_OK);
    matches!(access, Err(Errno::EACCES | Errno::EPERM))
}

pub(crate) fn hostname() -> Option<String> {
    unistd::gethostname().ok()?.into_string().ok()
}

/// An environment variable as a path, unless it is unset or empty.
pub(crate) fn env_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The paths in a folder, sorted. A folder that cannot be read has none.
pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().map_while(Result::ok);
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The last part of a path; empty if it is not UTF-8.
pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Where a node such as `/dev/dri/renderD128` is under `root`.
pub(crate) fn under(root: &Path, node: &Path) -> PathBuf {
    root.join(node.strip_prefix("/").unwrap_or(node))
}
