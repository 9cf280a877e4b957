//! Plans over the devices as they are now, and leases the ones that the plan uses.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::lease::{self, Lease};
use crate::matching::{Choice, Plan, Wish};
use crate::{Binary, Config, Device, Error, Family, Inventory, State};

const RETRY: Duration = Duration::from_millis(50);

/// Which of the chosen devices to lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    Nothing,
    /// Those whose binary will change.
    Changed,
    /// All of them; and a device that another process uses is not chosen.
    Exclusive,
}

pub(crate) struct Task<'a> {
    pub binaries: &'a [Binary],
    pub wish: Wish,
    pub config: &'a Config,
    pub claim: Claim,
    /// Leave out the devices that xclmatch does not program.
    pub programmable_only: bool,
}

pub(crate) struct Reservation {
    pub devices: Vec<Device>,
    pub plan: Plan,
    /// By device id. Dropping the reservation ends them.
    pub leases: HashMap<String, Lease>,
    /// The devices whose lease could not be had, with the cause.
    taken: HashMap<String, String>,
}

impl Task<'_> {
    /// Why a device is left out whatever fits it.
    pub(super) fn exclusion(&self, device: &Device, reservation: &Reservation) -> Option<String> {
        if self.programmable_only && !device.is_xocl() {
            let why = match device.family {
                _ if device.emulation.is_some() => {
                    "an emulated device lives inside each host program"
                }
                Family::Npu => {
                    "an NPU takes a binary for each process's context, not through OpenCL"
                }
                _ => "xclmatch programs only PCIe cards",
            };
            return Some(format!(
                "{why}; select the binary, as `xclmatch find` and `run` do, and let the host program load it"
            ));
        }
        if self.claim == Claim::Exclusive
            && device.state == State::InUse
            && !lease::is_inherited(device)
        {
            return device.trouble("").map(|(cause, _)| cause);
        }
        reservation.taken.get(&device.id).cloned()
    }

    /// Plans and leases until the plan was made from what `look` saw with its leases already held.
    pub(crate) fn reserve(
        &self,
        look: &dyn Fn() -> Result<Inventory, Error>,
    ) -> Result<Reservation, Error> {
        let mut held = Reservation {
            devices: Vec::new(),
            plan: Plan::default(),
            leases: HashMap::new(),
            taken: HashMap::new(),
        };
        loop {
            held.devices = look()?.devices;
            let rank = |device: &Device| {
                self.exclusion(device, &held)
                    .is_none()
                    .then(|| u8::from(!lease::is_inherited(device)))
            };
            held.plan =
                Plan::new(self.binaries, &held.devices, &self.wish, &self.config.catalog, rank);
            let needs_lease = |choice: &&Choice| match self.claim {
                Claim::Nothing => false,
                Claim::Changed => {
                    !held.devices[choice.device].holds(self.binaries[choice.binary].uuid)
                }
                Claim::Exclusive => true,
            };
            let needed: Vec<&Device> = held
                .plan
                .choices
                .iter()
                .filter(needs_lease)
                .map(|choice| &held.devices[choice.device])
                .collect();
            let missing: Vec<&Device> = needed
                .iter()
                .copied()
                .filter(|device| !held.leases.contains_key(&device.id))
                .collect();
            if missing.is_empty() {
                held.leases.retain(|id, _| needed.iter().any(|device| device.id == *id));
                return Ok(held);
            }
            for device in missing {
                match Lease::take(device, self.config) {
                    Ok(lease) => drop(held.leases.insert(device.id.clone(), lease)),
                    Err(cause) => drop(held.taken.insert(device.id.clone(), cause)),
                }
            }
        }
    }

    /// A reservation that serves every wanted kernel, waiting up to `wait` for busy devices.
    pub(crate) fn reserve_all(
        &self,
        look: &dyn Fn() -> Result<Inventory, Error>,
        wait: Duration,
    ) -> Result<Reservation, Error> {
        let started = Instant::now();
        loop {
            let mut reservation = self.reserve(look)?;
            if reservation.plan.is_complete() {
                return Ok(reservation);
            }
            // Holding some cards while waiting for others could deadlock two jobs.
            reservation.leases.clear();
            if started.elapsed() >= wait || !self.may_come_free(&reservation) {
                return Err(Error::NoFit(self.shortfall(&reservation)));
            }
            std::thread::sleep(RETRY.min(wait.saturating_sub(started.elapsed())));
        }
    }

    /// Whether the wish would be served once every lease, job and reset has ended.
    fn may_come_free(&self, reservation: &Reservation) -> bool {
        let mut idle = reservation.devices.clone();
        for device in
            idle.iter_mut().filter(|device| matches!(device.state, State::InUse | State::NotReady))
        {
            device.state = State::Ready;
        }
        let rank = |device: &Device| (device.is_xocl() || !self.programmable_only).then_some(0);
        Plan::new(self.binaries, &idle, &self.wish, &self.config.catalog, rank).is_complete()
    }
}
