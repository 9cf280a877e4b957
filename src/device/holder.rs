//! Who has a device.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text;

/// The holder of a device's lease. What this process may not see of it is missing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Holder {
    /// Its process.
    pub pid: Option<u32>,
    /// Its user's name, or else the number.
    pub user: Option<String>,
    /// The name of its program, without any argument.
    pub command: Option<String>,
    /// The name that `run --name` has given it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The path of its binary. A long one lacks its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binary: Option<String>,
    /// When it took the lease, in Unix seconds.
    pub since: Option<u64>,
    /// How many seconds its command may run, if there is a limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_limit: Option<u32>,
    /// How many jobs wait for the device.
    pub waiting: usize,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pid {
            Some(pid) => write!(f, "process {pid}")?,
            None => write!(f, "a process that cannot be seen from here")?,
        }
        if let Some(user) = &self.user {
            write!(f, " of {user}")?;
        }
        if let Some(since) = self.since.and_then(text::time) {
            write!(f, ", since {since}")?;
        }
        if let Some(command) = self.name.as_ref().or(self.command.as_ref()) {
            write!(f, " (`{command:.200}`)")?;
        }
        if let Some(seconds) = self.time_limit {
            write!(f, ", for {} at most", text::duration(Duration::from_secs(seconds.into())))?;
        }
        match self.waiting {
            0 => Ok(()),
            1 => write!(f, "; 1 job waits"),
            jobs => write!(f, "; {jobs} jobs wait"),
        }
    }
}
