//! The second stage: devices that are chosen and leased.
//!
//! `plan::decide` makes every decision. The loop here only takes its snapshots, and then leases or
//! sleeps as it is told.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::candidates::Candidates;
use super::error::LoadError;
use crate::device::Device;
use crate::device::inventory::Inventory;
use crate::device::state::State;
use crate::error::Error;
use crate::launch::storage;
use crate::lease::Lease;
use crate::lease::client::{HEARTBEAT, LeaseClient};
use crate::plan::choice::Choice;
use crate::plan::decide::{Allocation, AwaitedCard, Decision, Snapshot, decide};
use crate::plan::shortfall::Shortfall;
use crate::plan::standing::Exclusion;
use crate::xclbin::Binary;

/// A change in sysfs gives no signal. A job that waits for one looks soon, and then ever less often.
const SHORTEST_POLL: Duration = Duration::from_millis(4);
const LONGEST_POLL: Duration = Duration::from_millis(250);

pub(crate) struct Reserved<'a> {
    pub candidates: &'a Candidates,
    /// All the selected devices, as they were read with the leases held.
    pub devices: Vec<Device>,
    pub allocation: Allocation,
    /// The leases, by device id.
    pub leases: HashMap<String, Arc<Lease>>,
}

impl<'a> Reserved<'a> {
    pub(crate) fn new(candidates: &'a Candidates) -> Result<Self, LoadError> {
        Reserver::new(candidates).reserve()
    }

    pub(crate) fn choices(&self) -> &[Choice] {
        &self.allocation.plan.choices
    }

    pub(crate) fn pair(&self, choice: &Choice) -> (&Device, &'a Binary) {
        (&self.devices[choice.device], &self.candidates.scan.binaries[choice.binary])
    }

    /// Returns what is left unserved. Only a policy that accepts a shortfall gets this far with
    /// one.
    pub(crate) fn shortfall(&self) -> Option<LoadError> {
        let is_short = !self.allocation.plan.is_complete();
        is_short.then(|| unserved(self.candidates, &self.devices, &self.allocation))
    }
}

fn unserved(candidates: &Candidates, devices: &[Device], allocation: &Allocation) -> LoadError {
    let shortfall = Box::new(Shortfall::new(candidates.planner(), devices, allocation));
    LoadError::Unserved { shortfall, is_busy: allocation.is_busy }
}

/// Makes reservations for one query. It keeps its place in the queue from one to the next.
pub(super) struct Reserver<'a> {
    candidates: &'a Candidates,
    client: LeaseClient<'a>,
    /// What the job has learnt of devices, by id. The temporary ones are forgotten after a sleep.
    pub own_exclusions: HashMap<String, Exclusion>,
    /// When the job began to wait.
    pub since: Instant,
    /// The cards that the job waits for, as it last saw them.
    awaited: Vec<Device>,
    poll: Duration,
}

impl<'a> Reserver<'a> {
    pub(super) fn new(candidates: &'a Candidates) -> Self {
        Self {
            candidates,
            client: LeaseClient::new(candidates.config.root(), &candidates.policy),
            own_exclusions: HashMap::new(),
            since: Instant::now(),
            awaited: Vec::new(),
            poll: SHORTEST_POLL,
        }
    }

    pub(super) fn reserve(&mut self) -> Result<Reserved<'a>, LoadError> {
        let candidates = self.candidates;
        let mut leases = HashMap::new();
        loop {
            storage::release_abandoned();
            let snapshot = self.snapshot(&leases)?;
            match decide(candidates.planner(), &candidates.policy, &snapshot) {
                Decision::GiveUp(allocation) => {
                    return Err(unserved(candidates, &snapshot.devices, &allocation));
                }
                Decision::Wait(cards) => {
                    leases.clear();
                    self.wait(&snapshot, &cards)?;
                }
                // A card may change before its lease is taken, so a new lease means a new look.
                Decision::Take(allocation) if self.lease(&snapshot, &allocation, &mut leases) => {}
                Decision::Take(allocation) => {
                    self.client.leave_queue();
                    let devices = snapshot.devices;
                    leases
                        .retain(|id, _| allocation.to_lease.iter().any(|&i| devices[i].id == *id));
                    return Ok(Reserved { candidates, devices, allocation, leases });
                }
            }
        }
    }

    fn time_left(&self) -> Duration {
        self.candidates.query.wait.saturating_sub(self.since.elapsed())
    }

    fn snapshot(&mut self, leases: &HashMap<String, Arc<Lease>>) -> Result<Snapshot, Error> {
        let Inventory { mut devices, mut warnings, .. } = self.candidates.list_devices();
        warnings.retain(|warning| !self.candidates.device_warnings.contains(warning));
        if let Some(problem) = warnings.pop() {
            // The first look went well, so this process has run out of something since.
            return Err(Error::Setup(problem.to_string()));
        }
        let mut own_exclusions = self.own_exclusions.clone();
        if !self.awaited.is_empty() {
            self.account_for_wait(&mut devices, &mut own_exclusions);
        }
        let mut snapshot = self.client.snapshot(devices);
        for (device, claims) in snapshot.devices.iter().zip(&mut snapshot.claims) {
            claims.is_taken = leases.contains_key(&device.id);
            claims.own_exclusion = own_exclusions.remove(&device.id);
        }
        snapshot.has_time_left = !self.time_left().is_zero();
        Ok(snapshot)
    }

    /// Allows for what may have happened during a wait: a reset of a card, or a new ban.
    fn account_for_wait(
        &self,
        devices: &mut Vec<Device>,
        own_exclusions: &mut HashMap<String, Exclusion>,
    ) {
        for last_seen in &self.awaited {
            let is_up = |now: &Device| {
                let is_plain = matches!(now.state, State::Ready | State::BadState);
                now.id == last_seen.id
                    && (is_plain || now.state.is_busy() || now.state == last_seen.state)
            };
            // A card that is down shows no shell, so it is judged as it was last seen.
            if !devices.iter().any(is_up) {
                devices.retain(|now| now.id != last_seen.id);
                devices.push(last_seen.clone());
                own_exclusions.entry(last_seen.id.clone()).or_insert(Exclusion::Away);
            }
        }
        devices.sort_by(|a, b| a.id.cmp(&b.id));
        let lists = self.candidates.config.current_lists();
        for device in devices {
            match &lists {
                Ok(lists) => device.apply_bans(lists),
                Err(problem) => {
                    let broken = Exclusion::BrokenConfig(problem.clone());
                    own_exclusions.entry(device.id.clone()).or_insert(broken);
                }
            }
        }
    }

    /// Takes the leases that the allocation still lacks. Returns true if it tried any.
    fn lease(
        &mut self,
        snapshot: &Snapshot,
        allocation: &Allocation,
        leases: &mut HashMap<String, Arc<Lease>>,
    ) -> bool {
        let mut has_tried = false;
        for choice in &allocation.plan.choices {
            let device = &snapshot.devices[choice.device];
            if !allocation.to_lease.contains(&choice.device) || leases.contains_key(&device.id) {
                continue;
            }
            let is_loaded = device.holds(self.candidates.scan.binaries[choice.binary].uuid);
            match self.client.take(device, is_loaded) {
                Ok(None) => continue,
                Ok(Some(lease)) => {
                    leases.insert(device.id.clone(), Arc::new(lease));
                }
                Err(refusal) => {
                    self.own_exclusions.insert(device.id.clone(), refusal);
                }
            }
            has_tried = true;
        }
        has_tried
    }

    fn wait(&mut self, snapshot: &Snapshot, cards: &[AwaitedCard]) -> Result<(), Error> {
        self.awaited = cards.iter().map(|card| snapshot.devices[card.device].clone()).collect();
        // A job that has just joined a queue looks again at once, since it may now overtake.
        if self.client.stand_in_queue(snapshot, cards) {
            return Ok(());
        }
        let mut longest = HEARTBEAT;
        if !self.client.watch(snapshot, cards) {
            // Only another download shows that a driver is no longer busy, and that costs more.
            let is_costly =
                self.own_exclusions.values().any(|cause| *cause == Exclusion::DriverBusy);
            longest = self.poll.min(if is_costly { HEARTBEAT } else { LONGEST_POLL });
            self.poll = longest * 2;
        }
        let interrupt = self.candidates.query.interrupt.as_ref();
        if interrupt.is_some() {
            longest = longest.min(LONGEST_POLL);
        }
        if self.client.sleep(longest.min(self.time_left())) {
            self.poll = SHORTEST_POLL;
        }
        if interrupt.is_some_and(|is_interrupted| is_interrupted.0()) {
            return Err(Error::Interrupted);
        }
        if !self.time_left().is_zero() {
            self.own_exclusions.retain(|_, cause| !cause.is_temporary());
        }
        Ok(())
    }
}
