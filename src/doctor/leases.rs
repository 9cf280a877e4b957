//! Whether this process sees the leases and the queue of the host.
//!
//! A lease is a lock on a folder of sysfs, and each network namespace that mounts sysfs gets
//! folders of its own. The queue is a list of sockets, which belongs to the namespace itself.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::os;

pub(super) fn visibility() -> &'static str {
    // The kernel shows this setting in the host's network namespace and in no other.
    let core = Path::new("/proc/sys/net/core");
    if core.join("netdev_max_backlog").exists() || !core.exists() {
        "this process sees the host's leases and queue"
    } else if has_own_sysfs() {
        "this process cannot see the host's leases, since it has its own network and its own \
         sysfs, as in a container; to share cards with jobs outside, start the container with \
         `--network host`, or bind the host's /sys/bus/pci into it, or /sys/class/drm on an edge board"
    } else {
        "this process sees the host's leases, but not their holders or the queue, since it has its \
         own network; start the container with `--network host` to take turns in order"
    }
}

/// A sysfs lists the network interfaces of the namespace that mounted it.
fn has_own_sysfs() -> bool {
    let interfaces = Path::new("/sys/class/net");
    let mount_of = |folder: &Path| os::identity(folder).ok().map(|(mount, _)| mount);
    let lock_folders = ["/sys/bus/pci", "/sys/class/drm"].map(Path::new);
    if lock_folders
        .into_iter()
        .filter_map(mount_of)
        .any(|mount| Some(mount) != mount_of(interfaces))
    {
        return false;
    }
    let table = fs::read_to_string("/proc/net/dev").unwrap_or_default();
    let own: BTreeSet<&str> =
        table.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
    let mut listed = os::children(interfaces);
    listed.retain(|entry| entry.is_dir());
    listed.iter().map(|entry| os::file_name(entry)).eq(own)
}
