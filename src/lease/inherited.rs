//! The lease that a `run` above this process holds for it.
//!
//! The environment names the devices, and it may outlive the job. So it also has a random token, and
//! `run` holds a lock that is named after the token and the device. A device counts only while that
//! lock is held.

use std::hash::{BuildHasher, RandomState};
use std::{env, io};

use super::lock::Lock;
use crate::device::Device;

/// It has three words: the ids of the devices with commas between, the token, and the depth.
const VARIABLE: &str = "XCLMATCH_LEASE";

#[derive(Debug, Default)]
pub(crate) struct Inherited {
    ids: Vec<String>,
    /// How many `run`s there are above.
    pub(super) depth: u8,
}

/// Lets a command use some devices, for as long as it is kept.
pub struct Grant {
    /// The name and the value of the variable that the command needs.
    pub variable: (&'static str, String),
    locks: Vec<Lock>,
}

impl Inherited {
    pub(crate) fn read() -> Self {
        let value = env::var(VARIABLE).unwrap_or_default();
        let words: Vec<&str> = value.split(' ').collect();
        let &[listed, token, depth] = words.as_slice() else { return Self::default() };
        let Ok(depth) = depth.parse() else { return Self::default() };
        let mut ids = Vec::new();
        for id in listed.split(',') {
            if grant_lock(id, token, depth).and_then(|lock| lock.is_held(0)).unwrap_or(false) {
                ids.push(id.to_owned());
            }
        }
        if ids.is_empty() { Self::default() } else { Self { ids, depth } }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub(crate) fn covers(&self, device: &Device) -> bool {
        self.ids.contains(&device.id)
    }
}

impl Grant {
    /// Hands on devices that this process holds. `ids` has commas between them.
    pub fn new(ids: &str) -> io::Result<Self> {
        let token = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        let depth = Inherited::read().depth.saturating_add(1);
        let mut locks = Vec::new();
        for id in ids.split(',') {
            let lock = grant_lock(id, &token, depth)?;
            lock.take(0, 0)?;
            locks.push(lock);
        }
        Ok(Self { variable: (VARIABLE, format!("{ids} {token} {depth}")), locks })
    }

    /// Ends the grant. That must come before the end of the leases that it stands on.
    pub fn withdraw(&self) {
        for lock in &self.locks {
            lock.release();
        }
    }
}

fn grant_lock(id: &str, token: &str, depth: u8) -> io::Result<Lock> {
    Lock::named(&format!("{id} {token} {depth}"))
}
