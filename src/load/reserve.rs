//! Chooses devices and leases them, if need be after a wait.
//!
//! `plan::decide` makes every decision. The loop here only takes its snapshots, and then leases or
//! sleeps as it is told.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::candidates::Candidates;
use super::reserved::Reserved;
use super::waiting::Waiting;
use crate::device::{Device, Inventory, State};
use crate::error::{Error, ErrorKind};
use crate::lease::Lease;
use crate::lease::client::{HEARTBEAT, LeaseClient};
use crate::plan::decide::{Allocation, AwaitedCard, Decision, Snapshot, decide};
use crate::plan::standing::Exclusion;

/// A change in sysfs gives no signal. A job that waits for one looks soon, and then ever less often.
const SHORTEST_POLL: Duration = Duration::from_millis(4);
const LONGEST_POLL: Duration = Duration::from_millis(250);

/// After a wait, a file that cannot be used may be in the middle of a copy. The job gives up on it
/// once it has stayed the same for this long.
const COPY_PAUSE: Duration = Duration::from_secs(5);

/// Makes reservations for one query. It keeps its place in the queue from one to the next.
pub(crate) struct Reserver {
    /// What the job found when it began.
    first_scan: Arc<Candidates>,
    candidates: Arc<Candidates>,
    /// Whether the job has slept since the binaries were found.
    is_scan_stale: bool,
    /// Why the binaries last could not be used, and since when that has been the reason.
    last_trouble: Option<(String, Instant)>,
    client: LeaseClient,
    /// What the job has learnt of devices, by id. The temporary ones are forgotten after a sleep.
    pub(super) own_exclusions: HashMap<String, Exclusion>,
    /// When the job began to wait.
    pub(super) since: Instant,
    /// The cards that the job waits for, as it last saw them.
    awaited: Vec<Device>,
    poll: Duration,
}

impl Reserver {
    pub(crate) fn new(candidates: &Arc<Candidates>) -> Self {
        Self {
            first_scan: Arc::clone(candidates),
            candidates: Arc::clone(candidates),
            is_scan_stale: false,
            last_trouble: None,
            client: LeaseClient::new(candidates.config.root(), &candidates.policy),
            own_exclusions: HashMap::new(),
            since: Instant::now(),
            awaited: Vec::new(),
            poll: SHORTEST_POLL,
        }
    }

    pub(crate) fn reserve(&mut self) -> Result<Reserved, Error> {
        let mut leases = HashMap::new();
        loop {
            let candidates = Arc::clone(&self.candidates);
            let snapshot = self.snapshot(&leases)?;
            let (allocation, is_taken) =
                match decide(candidates.planner(), &candidates.policy, &snapshot) {
                    Decision::Take(allocation) => (allocation, true),
                    Decision::GiveUp(allocation) => (allocation, false),
                    Decision::Wait(allocation, cards) => {
                        if self.awaited.is_empty() {
                            refuse_drift(&candidates, &allocation)?;
                        }
                        leases.clear();
                        self.wait(&snapshot, &allocation, &cards)?;
                        continue;
                    }
                };
            // A card may change before its lease is taken, so a new lease means a new look.
            if is_taken && self.lease(&snapshot, &allocation, &mut leases) {
                continue;
            }
            // The job holds its cards while it looks at the files again, and so keeps its place.
            if self.is_scan_stale && (snapshot.has_time_left || !allocation.plan.choices.is_empty())
            {
                self.rescan()?;
                continue;
            }
            refuse_drift(&candidates, &allocation)?;

            let devices = snapshot.devices;
            let mut reserved = Reserved { candidates, devices, allocation, leases: HashMap::new() };
            let is_in_vain =
                !reserved.allocation.plan.is_complete() && !reserved.allocation.is_busy;
            if let Some(problem) = reserved.suspect().filter(|_| is_taken) {
                self.allow_for_copy(problem)?;
            } else if is_in_vain && reserved.choices().is_empty() && self.may_be_copying(&reserved)
            {
                self.allow_for_copy(reserved.unserved())?;
            } else if is_taken {
                self.client.leave_queue();
                for &index in &reserved.allocation.to_lease {
                    reserved.leases.extend(leases.remove_entry(&reserved.devices[index].id));
                }
                return Ok(reserved);
            } else {
                return Err(reserved.unserved());
            }
        }
    }

    /// Notes that a card has gone down under this job, so that it waits for the card as it last was.
    pub(super) fn expect_back(&mut self, card: &Device) {
        self.own_exclusions.insert(card.id.clone(), Exclusion::Away);
        self.awaited.retain(|other| other.id != card.id);
        self.awaited.push(card.clone());
    }

    /// Returns true if the job has waited, and some file has been damaged or removed.
    fn may_be_copying(&self, reserved: &Reserved) -> bool {
        !self.awaited.is_empty() && !reserved.candidates.scan.damaged.is_empty()
    }

    fn rescan(&mut self) -> Result<(), Error> {
        let fresh = match self.first_scan.rescan() {
            Ok(fresh) => fresh,
            Err(error) => return self.allow_for_copy(error),
        };
        // A rollout must not leave its first cards with an older build than its last.
        let builds =
            |of: &Candidates| of.scan.binaries.iter().map(|one| one.uuid).collect::<Vec<_>>();
        if builds(&fresh) != builds(&self.candidates) {
            self.own_exclusions.retain(|_, cause| !matches!(cause, Exclusion::Done(_)));
        }
        self.candidates = Arc::new(fresh);
        self.is_scan_stale = false;
        Ok(())
    }

    /// Pauses before another scan, or fails with `trouble` if that is not going away.
    fn allow_for_copy(&mut self, trouble: Error) -> Result<(), Error> {
        // The message of a file that is being copied tells its size, and so it keeps changing.
        let state = trouble.to_string();
        self.last_trouble.take_if(|(earlier, _)| *earlier != state);
        let (_, since) = self.last_trouble.get_or_insert((state, Instant::now()));
        if since.elapsed() > COPY_PAUSE || self.awaited.is_empty() || self.time_left().is_zero() {
            return Err(trouble);
        }
        thread::sleep(LONGEST_POLL);
        self.is_scan_stale = true;
        self.check_interrupt()
    }

    fn check_interrupt(&self) -> Result<(), Error> {
        match &self.candidates.query.interrupt {
            Some(is_interrupted) if is_interrupted.0() => {
                Err(Error::new(ErrorKind::Interrupted, "the wait for a device was interrupted"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn time_left(&self) -> Duration {
        self.candidates.query.wait.saturating_sub(self.since.elapsed())
    }

    fn snapshot(&mut self, leases: &HashMap<String, Arc<Lease>>) -> Result<Snapshot, Error> {
        let Inventory { mut devices, mut warnings, .. } = self.candidates.list_devices();
        warnings.retain(|warning| !self.candidates.device_warnings.contains(warning));
        if let Some(problem) = warnings.pop() {
            // The first look went well, so this process has run out of something since.
            return Err(problem.with_kind(ErrorKind::Setup));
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
            // Whoever used the card then has lost it in the reset.
            let state = if last_seen.state.is_busy() { State::Ready } else { last_seen.state };
            let last_seen = Device { state, clients: Vec::new(), ..last_seen.clone() };
            let is_up = |now: &Device| {
                let is_plain = matches!(now.state, State::Ready | State::BadState);
                let is_as_before = now.state == last_seen.state
                    && now.hides_its_shell() == last_seen.hides_its_shell();
                now.id == last_seen.id && (is_plain || now.state.is_busy() || is_as_before)
            };
            // A card that is down shows no shell, so it is judged as it was last seen.
            if !devices.iter().any(is_up) {
                devices.retain(|now| now.id != last_seen.id);
                own_exclusions.entry(last_seen.id.clone()).or_insert(Exclusion::Away);
                devices.push(last_seen);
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
        // A rollout's place must be behind the jobs that wait for its later cards too.
        if self.candidates.policy.is_rollout {
            self.client.draw_ticket(snapshot.claims.iter().map(|claims| &claims.queue));
        }
        let mut has_tried = false;
        for choice in &allocation.plan.choices {
            let device = &snapshot.devices[choice.device];
            if !allocation.to_lease.contains(&choice.device) || leases.contains_key(&device.id) {
                continue;
            }
            match self.client.take(device) {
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

    fn wait(
        &mut self,
        snapshot: &Snapshot,
        allocation: &Allocation,
        cards: &[AwaitedCard],
    ) -> Result<(), Error> {
        self.awaited = cards.iter().map(|card| snapshot.devices[card.device].clone()).collect();
        // A job that has just joined a queue looks again at once, since it may now overtake.
        let query = &self.candidates.query;
        if self.client.stand_in_queue(snapshot, cards, query.count) {
            return Ok(());
        }
        if let Some(tell) = &query.while_waiting {
            tell.0(&Waiting::new(snapshot, &allocation.standings, cards, self.since.elapsed()));
        }
        let mut longest = HEARTBEAT;
        if !self.client.watch(snapshot, cards) {
            // Only another download shows that a driver is no longer busy, and that costs more.
            let is_costly =
                self.own_exclusions.values().any(|cause| *cause == Exclusion::DriverBusy);
            longest = self.poll.min(if is_costly { HEARTBEAT } else { LONGEST_POLL });
            self.poll = longest * 2;
        }
        if self.candidates.query.interrupt.is_some() {
            longest = longest.min(LONGEST_POLL);
        }
        if self.client.sleep(longest.min(self.time_left())) {
            self.poll = SHORTEST_POLL;
        }
        self.is_scan_stale = true;
        self.check_interrupt()?;
        if !self.time_left().is_zero() {
            self.own_exclusions.retain(|_, cause| !cause.is_temporary());
        }
        Ok(())
    }
}

/// Fails if no one host program could call a kernel on all the devices that might be chosen.
fn refuse_drift(candidates: &Candidates, allocation: &Allocation) -> Result<(), Error> {
    for drift in candidates.drifts(&allocation.plan) {
        if let Some(refusal) = drift.refusal(candidates.planner().demand) {
            return Err(refusal);
        }
    }
    Ok(())
}
