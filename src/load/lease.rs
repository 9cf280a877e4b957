//! A card's lease: an exclusive `flock` on its node.
//!
//! Whoever may use the card may lock its node, so the lease holds across users with no lock
//! folder to set up, and the kernel ends it with its holder however that dies.

use std::fs::File;
use std::io;

use crate::{Config, Device, Family, os, text};

/// `run` sets this to `<device id> <its own pid>`, so that its command can use the library on the
/// card that is already leased for it.
pub(crate) const LEASE_VARIABLE: &str = "XCLMATCH_LEASE";

/// Holds a device until it is dropped.
#[derive(Debug, Default)]
pub(crate) struct Lease {
    _lock: Option<File>,
}

impl Lease {
    /// Takes the lease, or says why it cannot be had now.
    pub(super) fn take(device: &Device, config: &Config) -> Result<Self, String> {
        // An NPU is made to be shared, and an emulated device has no node.
        let node =
            device.node.as_ref().filter(|_| device.family != Family::Npu && !is_inherited(device));
        let Some(node) = node else { return Ok(Self::default()) };
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::WouldBlock => "another job holds its lease".to_owned(),
            _ => format!("{} cannot be leased: {error}", text::path(node)),
        };
        let file = os::open(&os::under(config.root(), node)).map_err(failed)?;
        os::try_lock(&file).map_err(failed)?;
        Ok(Self { _lock: Some(file) })
    }
}

/// Whether a living `run` above this process holds the device for it.
pub(super) fn is_inherited(device: &Device) -> bool {
    let value = std::env::var(LEASE_VARIABLE).unwrap_or_default();
    let pid = value
        .split_once(' ')
        .filter(|(id, _)| *id == device.id)
        .and_then(|(_, pid)| pid.parse().ok());
    pid.is_some_and(|pid| {
        pid > 0 && nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), None).is_ok()
    })
}
