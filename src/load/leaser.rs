//! Takes snapshots of the devices, and leases or sleeps as `plan::decide` says.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::candidates::Candidates;
use super::waiting::Waiting;
use crate::device::{Device, Inventory, State};
use crate::error::{Error, ErrorKind};
use crate::lease::client::LeaseClient;
use crate::lease::{self, Lease};
use crate::plan::decide::{Allocation, AwaitedCard, Decision, Snapshot};
use crate::plan::policy::Leasing;
use crate::plan::standing::Exclusion;

/// A change in sysfs gives no signal. A job that waits for one looks soon, and then ever less often.
const SHORTEST_POLL: Duration = Duration::from_millis(4);
pub(super) const LONGEST_POLL: Duration = Duration::from_millis(250);
/// A waiter wakes this often, to show that it is awake and to see that the job before it is.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// A job that nothing wakes looks again after this long for each of its places in the queue. So all the
/// jobs of a long queue together look hardly more often than those of a short one.
const LOOK_PER_PLACE: Duration = Duration::from_secs(5);

/// The leases, by device id.
pub(super) type Leases = HashMap<String, Arc<Lease>>;

/// Gets the leases of one request. It keeps its place in the queue from one try to the next.
pub(super) struct Leaser {
    /// What the job found when it began.
    pub request: Arc<Candidates>,
    client: LeaseClient,
    leases: Leases,
    /// What the job has learnt of devices, by id. The temporary ones are forgotten after a sleep.
    own_exclusions: HashMap<String, Exclusion>,
    /// When the job began to wait.
    since: Instant,
    /// The cards that the job waits for, as it last saw them.
    awaited: Vec<Device>,
    poll: Duration,
}

impl Leaser {
    pub(super) fn new(request: &Arc<Candidates>) -> Self {
        Self {
            request: Arc::clone(request),
            client: LeaseClient::new(request.config.root(), &request.policy),
            leases: Leases::new(),
            own_exclusions: HashMap::new(),
            since: Instant::now(),
            awaited: Vec::new(),
            poll: SHORTEST_POLL,
        }
    }

    /// Leaves a card out, unless it is left out already.
    pub(super) fn exclude(&mut self, card: &Device, why: Exclusion) {
        if why == Exclusion::Away {
            self.awaited.retain(|other| other.id != card.id);
            self.awaited.push(card.clone());
        }
        self.own_exclusions.entry(card.id.clone()).or_insert(why);
    }

    /// Forgets which cards have been loaded, because there is a newer build for them.
    pub(super) fn start_over(&mut self) {
        self.own_exclusions.retain(|_, why| !matches!(why, Exclusion::Done(_)));
    }

    /// Returns true if a driver has refused this job as busy since it last slept.
    pub(super) fn is_refused(&self) -> bool {
        self.own_exclusions.values().any(|why| *why == Exclusion::DriverBusy)
    }

    pub(super) fn has_waited(&self) -> bool {
        !self.awaited.is_empty()
    }

    pub(super) fn time_left(&self) -> Duration {
        self.request.query.wait.saturating_sub(self.since.elapsed())
    }

    pub(super) fn do_not_count(&mut self, download: Duration) {
        self.since += download;
    }

    pub(super) fn snapshot(&mut self) -> Result<Snapshot, Error> {
        let Inventory { mut devices, mut warnings, .. } = self.request.list_devices();
        warnings.retain(|warning| !self.request.device_warnings.contains(warning));
        if let Some(problem) = warnings.pop() {
            // The first look went well, so this process has run out of something since.
            return Err(problem.with_kind(ErrorKind::Setup));
        }
        let mut own_exclusions = self.own_exclusions.clone();
        if self.has_waited() {
            self.account_for_wait(&mut devices, &mut own_exclusions);
        }
        if self.leases.is_empty() {
            self.client.read_notices();
        }
        let mut snapshot = self.client.snapshot(devices);
        snapshot.has_time_left = !self.time_left().is_zero();
        let Candidates { policy, config, .. } = &*self.request;
        let mut to_look_at = Vec::new();
        for (device, claims) in snapshot.devices.iter_mut().zip(&mut snapshot.claims) {
            claims.is_taken = self.leases.contains_key(&device.id);
            claims.own_exclusion = own_exclusions.remove(&device.id);
            // What another job's card holds matters only to a caller that would share it.
            let is_anothers =
                !claims.is_taken && matches!(claims.lease, Some(Exclusion::Leased(_)));
            let is_out_of_reach = (is_anothers && policy.leasing != Leasing::ForDownload)
                || claims.own_exclusion == Some(Exclusion::Away);
            if policy.leasing != Leasing::Never && !is_out_of_reach {
                to_look_at.push(device);
            }
        }
        lease::add_usage(to_look_at, config.root());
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
        let lists = self.request.config.current_lists();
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

    /// Returns true if the decision stands. After a wait it does not, and nor after a new lease, since
    /// the card may have changed just before that was taken.
    pub(super) fn carry_out(
        &mut self,
        snapshot: &Snapshot,
        allocation: &Allocation,
        decision: &Decision,
    ) -> Result<bool, Error> {
        match decision {
            Decision::Take => Ok(!self.lease(snapshot, &allocation.to_lease)),
            Decision::Wait(cards) => self.wait(snapshot, allocation, cards).map(|()| false),
            Decision::GiveUp => Ok(true),
        }
    }

    /// Leaves the queue, and hands out the leases on these devices.
    pub(super) fn finish(&mut self, devices: &[Device], taken: &[usize]) -> Leases {
        self.client.leave_queue();
        let mut leases = mem::take(&mut self.leases);
        leases.retain(|id, _| taken.iter().any(|&index| devices[index].id == *id));
        leases
    }

    /// Takes those of these leases that the job still lacks. Returns true if it tried any.
    fn lease(&mut self, snapshot: &Snapshot, wanted: &[usize]) -> bool {
        // A rollout's place must allow for the jobs that wait for its later cards too.
        if self.request.policy.goes_card_by_card {
            self.client.draw_ticket(snapshot.claims.iter().map(|claims| &claims.queue));
        }
        let mut has_tried = false;
        for &index in wanted.iter().filter(|&&index| !snapshot.claims[index].is_taken) {
            let device = &snapshot.devices[index];
            match self.client.take(device, &snapshot.claims[index].queue) {
                Ok(None) => continue,
                Ok(Some(lease)) => drop(self.leases.insert(device.id.clone(), Arc::new(lease))),
                Err(refusal) => self.exclude(device, refusal),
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
        self.leases.clear();
        self.awaited = cards.iter().map(|card| snapshot.devices[card.device].clone()).collect();
        // A job that has just joined a queue looks again at once, since it may now overtake.
        if self.client.stand_in_queue(snapshot, cards, self.request.query.count) {
            return Ok(());
        }
        let mut waiting = Waiting::new(snapshot, &allocation.standings, cards);
        let mut longest = LOOK_PER_PLACE.saturating_mul(waiting.place as u32);
        if !self.client.watch(snapshot, cards) {
            // Only another download shows that a driver is no longer busy, and that costs more.
            longest = self.poll.min(if self.is_refused() { HEARTBEAT / 2 } else { LONGEST_POLL });
            self.poll = longest * 2;
        }
        let until = Instant::now() + longest.min(self.time_left());
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            if let Some(tell) = &self.request.query.while_waiting {
                waiting.waited = self.since.elapsed();
                tell(&waiting);
            }
            if self.sleep(left.min(HEARTBEAT))? {
                self.poll = SHORTEST_POLL;
                break;
            }
        }
        if !self.time_left().is_zero() {
            self.own_exclusions.retain(|_, why| !why.is_temporary());
        }
        Ok(())
    }

    /// Returns true if a job that was in the way has left.
    pub(super) fn sleep(&mut self, longest: Duration) -> Result<bool, Error> {
        let Some(is_interrupted) = &self.request.query.interrupt else {
            return Ok(self.client.sleep(longest));
        };
        let was_woken = self.client.sleep(longest.min(LONGEST_POLL));
        if is_interrupted() {
            let message = "the wait for a device was interrupted";
            return Err(Error::new(ErrorKind::Interrupted, message));
        }
        Ok(was_woken)
    }
}
