//! Hides the devices that a job has not leased.
//!
//! XRT lists no device whose node is missing. So the job gets a mount namespace in which each
//! folder of nodes is a copy that lacks the other devices' nodes. A user namespace makes that
//! possible without privilege.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::errno::Errno;
use nix::libc;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::wait::waitpid;
use nix::unistd;
use xclmatch::device::nodes;
use xclmatch::{Device, Error, text};

use super::process;

const NODE_FOLDERS: [&str; 3] = ["/dev/dri", "/dev/accel", "/dev/xfpga"];
const NONE: Option<&str> = None;

/// The nodes to hide.
pub(super) struct Confinement {
    names: HashSet<String>,
    /// A card's further nodes are named like `icap.u15105.0`, with the number of its address.
    slots: Vec<u64>,
}

impl Confinement {
    pub(super) fn to(leased: &[Device]) -> Self {
        let mut hidden = Self { names: HashSet::new(), slots: Vec::new() };
        for (address, names) in nodes::of_every_device("/".as_ref()) {
            // A card is known by its address, since a reset may have given it another node.
            let is_leased = |device: &Device| match device.address {
                Some(_) => device.address == address,
                None => device.node.as_deref().is_some_and(|node| names == [text::file_name(node)]),
            };
            if !leased.iter().any(is_leased) {
                hidden.slots.extend(address.map(|address| address.slot().number()));
                hidden.names.extend(names);
            }
        }
        hidden
    }

    fn hides(&self, entry: &Path) -> bool {
        let target = entry.read_link().unwrap_or_else(|_| entry.to_owned());
        let name = text::file_name(&target);
        let number = name.split('.').nth(1).and_then(|word| word.get(1..)?.parse::<u64>().ok());
        self.names.contains(name)
            || number.is_some_and(|number| self.slots.contains(&(number & !7)))
    }

    /// Confines this process, which must have one thread, and all that it starts.
    pub(super) fn enter(&self) -> io::Result<()> {
        in_own_mounts(|| {
            for folder in NODE_FOLDERS.map(Path::new) {
                if folder.is_dir() {
                    self.replace(folder)?;
                }
            }
            Ok(())
        })
    }

    fn replace(&self, folder: &Path) -> io::Result<()> {
        let original = File::open(folder)?;
        cover(folder)?;
        self.copy(format!("/proc/self/fd/{}", original.as_raw_fd()).as_ref(), folder)
    }

    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        for entry in fs::read_dir(from)? {
            let entry = entry?.path();
            if self.hides(&entry) {
                continue;
            }
            let copy = to.join(entry.file_name().unwrap_or_default());
            if let Ok(target) = entry.read_link() {
                symlink(target, copy)?;
            } else if entry.is_dir() {
                fs::create_dir(&copy)?;
                self.copy(&entry, &copy)?;
            } else {
                File::create(&copy)?;
                mount(Some(&entry), &copy, NONE, MsFlags::MS_BIND, NONE)?;
            }
        }
        Ok(())
    }
}

fn cover(folder: &Path) -> io::Result<()> {
    Ok(mount(Some("tmpfs"), folder, Some("tmpfs"), MsFlags::empty(), Some("mode=755"))?)
}

/// Does `change` in a new mount namespace, and keeps no capability that was gained for it.
fn in_own_mounts(change: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let is_privileged = unshare(CloneFlags::CLONE_NEWNS).is_ok();
    if !is_privileged {
        let user = unistd::geteuid();
        let group = unistd::getegid();
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    // Mounts still come in from the host, as an automounter's do, and none goes out.
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
    change()?;
    if is_privileged { Ok(()) } else { drop_capabilities() }
}

fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let header = [VERSION_3, 0];
    let none = [0u32; 6];
    // SAFETY: these are the header and the two sets of three masks that this version takes.
    Ok(Errno::result(unsafe { libc::syscall(libc::SYS_capset, &header, &none) }).map(drop)?)
}

/// Returns the error for a failure to confine, and whether the system refuses for good. A shortage is
/// no refusal.
pub(crate) fn explain(errno: i32) -> (Error, bool) {
    let error = io::Error::from_raw_os_error(errno);
    let is = |setting: &str, value: &str| {
        fs::read_to_string(format!("/proc/sys/{setting}")).is_ok_and(|text| text.trim() == value)
    };
    let has_no_namespaces = is("user/max_user_namespaces", "0");
    let is_short = matches!(errno, libc::ENOMEM | libc::ENOSPC) && !has_no_namespaces;
    let (cause, fix) = if let Some(shortage) = Error::of_shortage(&error) {
        let problem = Error::setup(format!("cannot confine a command: {}", shortage.message()));
        return (problem.with_fix(shortage.fix().unwrap_or_default()), false);
    } else if errno == libc::ENOMEM {
        ("the kernel is short of memory", "try again, or raise the limit of this cgroup")
    } else if has_no_namespaces || errno == libc::ENOSPC {
        (
            "the limit on user namespaces is reached",
            "raise it, as with `sudo sysctl user.max_user_namespaces=10000`",
        )
    } else if is("kernel/unprivileged_userns_clone", "0") {
        ("user namespaces are turned off", "run `sudo sysctl kernel.unprivileged_userns_clone=1`")
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        (
            "AppArmor restricts user namespaces",
            "give xclmatch an AppArmor profile with the rule `userns,`, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`",
        )
    } else {
        (
            "this process may not make a namespace, as in a container or under chroot",
            "let the container call `unshare` and `mount`, or pass it only its own card",
        )
    };
    (Error::setup(format!("cannot confine a command: {cause} ({error})")).with_fix(fix), !is_short)
}

/// Tries confinement in a child, and returns the system's refusal if there is one. It fails if the try
/// itself does.
pub(crate) fn refusal() -> Result<Option<Error>, Error> {
    let attempt = || {
        let (answer, reply) = UnixStream::pair()?;
        let child = process::fork(move || {
            let fault = in_own_mounts(|| cover("/dev".as_ref())).err();
            process::send(&reply, &fault.and_then(|error| error.raw_os_error()));
        })?;
        let _ = waitpid(child, None);
        // A filter of system calls may refuse by killing the process.
        io::Result::Ok(process::receive(&answer).unwrap_or(Some(libc::EPERM)))
    };
    match attempt() {
        Ok(None) => Ok(None),
        Ok(Some(errno)) => match explain(errno) {
            (refusal, true) => Ok(Some(refusal)),
            (shortage, false) => Err(shortage),
        },
        Err(error) => {
            Err(error.raw_os_error().map_or(Error::setup(&error), |errno| explain(errno).0))
        }
    }
}
