//! The lease that a `run` above this process holds for it.
//!
//! The environment names the devices and their holder. It may outlive the job, so it counts only
//! while that holder lives.

use std::env;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::Pid;

use super::lock::Lock;
use crate::device::Device;
use crate::os;

/// The ids of the devices, with commas between, then a space and the pid of their holder.
const DEVICES: &str = "XCLMATCH_LEASE";
/// The pid namespace that this pid belongs to.
const NAMESPACE: &str = "XCLMATCH_LEASE_NAMESPACE";
/// How many `run`s there are above, where there are several.
const DEPTH: &str = "XCLMATCH_LEASE_DEPTH";

#[derive(Debug, Default)]
pub(crate) struct Inherited {
    ids: Vec<String>,
    pub(super) depth: u8,
}

/// Shows to other pid namespaces that this process lives, for as long as it is kept.
pub(crate) struct SignOfLife {
    _locks: Vec<Lock>,
}

impl Inherited {
    pub(crate) fn read(root: &Path) -> Self {
        let value = env::var(DEVICES).unwrap_or_default();
        let Some((ids, pid)) = value.split_once(' ') else { return Self::default() };
        if !pid.parse().is_ok_and(|pid| holder_lives(pid, root)) {
            return Self::default();
        }
        Self { ids: ids.split(',').map(str::to_owned).collect(), depth: number(DEPTH).unwrap_or(1) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub(crate) fn covers(&self, device: &Device) -> bool {
        self.ids.contains(&device.id)
    }

    /// Returns the variables that hand the devices `ids`, which this process holds, on to a
    /// command.
    pub(crate) fn hand_on(
        &self,
        ids: &str,
        root: &Path,
    ) -> ([(&'static str, String); 3], SignOfLife) {
        let namespace = os::pid_namespace();
        let pid = std::process::id();
        let mut locks = Lock::of_process(namespace, pid, root);
        locks.retain(|lock| lock.take(0, 0).unwrap_or(false));
        let variables = [
            (DEVICES, format!("{ids} {pid}")),
            (NAMESPACE, namespace.to_string()),
            (DEPTH, self.depth.saturating_add(1).to_string()),
        ];
        (variables, SignOfLife { _locks: locks })
    }
}

fn number<T: std::str::FromStr>(variable: &str) -> Option<T> {
    env::var(variable).ok()?.parse().ok()
}

fn holder_lives(pid: u32, root: &Path) -> bool {
    match number::<u32>(NAMESPACE) {
        Some(namespace) if namespace != os::pid_namespace() => {
            let locks = Lock::of_process(namespace, pid, root);
            locks.iter().any(|lock| lock.is_held(0).unwrap_or(false))
        }
        _ => {
            let pid = Pid::from_raw(pid.cast_signed());
            pid.as_raw() > 0 && nix::sys::signal::kill(pid, None) != Err(Errno::ESRCH)
        }
    }
}
