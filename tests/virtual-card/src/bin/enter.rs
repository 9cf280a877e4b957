//! `enter HOST SYSTEM USER PROGRAM [ARGUMENT…]`: becomes PROGRAM on a made-up host.
//!
//! In a mount namespace of its own, PROGRAM sees the software under SYSTEM, which is `/` or the
//! root of another Debian release, and the `sys/`, `dev/dri` and `dev/accel` of the tree HOST.
//! USER is a uid to drop to, or `-`. The root is entered with `pivot_root`, since a process under
//! `chroot` cannot make a user namespace.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{getegid, geteuid, pivot_root};

const NONE: Option<&str> = None;

fn main() {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [host, system, user, program, arguments @ ..] = words.as_slice() else {
        panic!("usage: enter HOST SYSTEM USER PROGRAM [ARGUMENT…]");
    };
    let host = Path::new(host);
    let folder = std::env::current_dir().unwrap();
    let root = host.join("root");
    leave_shared_mounts();
    mount(Some("tmpfs"), &root, Some("tmpfs"), MsFlags::empty(), Some("mode=755")).unwrap();
    // The new root lies inside a folder that is about to be bound into it.
    set_propagation(&root, MsFlags::MS_UNBINDABLE);
    add_software(&root, system.as_ref(), host);
    add_devices(&root, host);
    set_propagation(&root, MsFlags::MS_PRIVATE);

    std::env::set_current_dir(&root).unwrap();
    pivot_root(".", ".").unwrap();
    umount2(".", MntFlags::MNT_DETACH).unwrap();
    let mut command = Command::new(program);
    if let Some(id) = user.to_str().and_then(|id| id.parse().ok()) {
        command.uid(id).gid(id);
    }
    let error = command.args(arguments).current_dir(folder).exec();
    eprintln!("error: cannot run {program:?}: {error}");
    std::process::exit(127);
}

fn leave_shared_mounts() {
    let user = geteuid();
    let group = getegid();
    if user.is_root() {
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
    } else {
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS).unwrap();
        fs::write("/proc/self/setgroups", "deny").unwrap();
        fs::write("/proc/self/uid_map", format!("{user} {user} 1")).unwrap();
        fs::write("/proc/self/gid_map", format!("{group} {group} 1")).unwrap();
    }
    set_propagation("/".as_ref(), MsFlags::MS_REC | MsFlags::MS_PRIVATE);
}

fn set_propagation(path: &Path, flags: MsFlags) {
    mount(NONE, path, NONE, flags, NONE).unwrap();
}

fn bind(source: &Path, target: &Path) {
    if let Ok(link) = source.read_link() {
        return symlink(link, target).unwrap();
    }
    if source.is_dir() {
        fs::create_dir_all(target).unwrap();
    } else {
        fs::write(target, "").unwrap();
    }
    mount(Some(source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE).unwrap();
}

/// Binds the system's programs, and this machine's folders that hold the project and the tests' files.
fn add_software(root: &Path, system: &Path, host: &Path) {
    let [home, corpus] = ["HOME", "XCLMATCH_CORPUS"]
        .map(|name| PathBuf::from(std::env::var_os(name).unwrap_or_default()));
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let shared = ["/proc".as_ref(), "/tmp".as_ref(), package, host, &home, &corpus];
    let tops =
        shared.into_iter().filter_map(|path| path.iter().nth(1)).map(|top| (Path::new("/"), top));
    let own = ["bin", "etc", "lib", "lib64", "opt", "sbin", "usr", "var"];
    for (origin, name) in own.into_iter().map(|name| (system, name.as_ref())).chain(tops) {
        if origin.join(name).exists() && root.join(name).symlink_metadata().is_err() {
            bind(&origin.join(name), &root.join(name));
        }
    }
}

fn add_devices(root: &Path, host: &Path) {
    bind(&host.join("sys"), &root.join("sys"));
    // Programs count the processors in the first, and Slurm's daemon needs the second.
    for folder in ["sys/devices/system", "sys/fs/cgroup"] {
        let real = Path::new("/").join(folder);
        if real.exists() {
            bind(&real, &root.join(folder));
        }
    }
    let dev = root.join("dev");
    for name in ["dri", "accel"] {
        bind(&host.join("dev").join(name), &dev.join(name));
    }
    for name in ["null", "zero", "full", "random", "urandom", "tty", "pts", "shm"] {
        bind(&Path::new("/dev").join(name), &dev.join(name));
    }
    symlink("/proc/self/fd", dev.join("fd")).unwrap();
    for (number, name) in ["stdin", "stdout", "stderr"].into_iter().enumerate() {
        symlink(format!("/proc/self/fd/{number}"), dev.join(name)).unwrap();
    }
}
