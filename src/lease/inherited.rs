//! The lease that a `run` above this process holds for it.

use std::env;

use nix::errno::Errno;
use nix::unistd::Pid;

use crate::device::Device;

/// The ids of the devices, with commas between, then a space and the pid of their holder.
const DEVICES: &str = "XCLMATCH_LEASE";
/// How many `run`s there are above, where there are several.
const DEPTH: &str = "XCLMATCH_LEASE_DEPTH";

#[derive(Debug, Default)]
pub(crate) struct Inherited {
    ids: Vec<String>,
    pub(super) depth: u8,
}

impl Inherited {
    /// Empty unless the holder still lives.
    pub(crate) fn read() -> Self {
        let value = env::var(DEVICES).unwrap_or_default();
        let Some((ids, pid)) = value.split_once(' ') else { return Self::default() };
        let holder = pid.parse().ok().filter(|&pid| pid > 0).map(Pid::from_raw);
        let lives = |pid| nix::sys::signal::kill(pid, None) != Err(Errno::ESRCH);
        if !holder.is_some_and(lives) {
            return Self::default();
        }
        let depth = env::var(DEPTH).ok().and_then(|depth| depth.parse().ok());
        Self { ids: ids.split(',').map(str::to_owned).collect(), depth: depth.unwrap_or(1) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub(crate) fn covers(&self, device: &Device) -> bool {
        self.ids.contains(&device.id)
    }

    /// The variables that hand the devices `ids`, which this process holds, on to a command.
    pub(crate) fn variables_below(&self, ids: &str) -> [(&'static str, String); 2] {
        [
            (DEVICES, format!("{ids} {}", std::process::id())),
            (DEPTH, self.depth.saturating_add(1).to_string()),
        ]
    }
}
