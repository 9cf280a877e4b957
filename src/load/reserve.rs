//! Plans over the devices as they are now, leases those that the plan uses, and waits for them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::pipeline::{Pipeline, Purpose};
use crate::device::Device;
use crate::device::holder::Holder;
use crate::device::inventory::Inventory;
use crate::device::state::State;
use crate::error::Error;
use crate::lease::{Bidder, Lease};
use crate::plan::choose::{Choice, Plan};
use crate::plan::shortfall::Shortfall;
use crate::plan::standing::{Exclusion, Rank, Standing};
use crate::text;
use crate::xclbin::Binary;

/// A waiting job looks at the devices this soon after a lease has changed hands, and then ever less
/// often, since only its leases can be watched cheaply.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// A plan, with the leases that it needs.
#[derive(Default)]
pub(crate) struct Reservation {
    pub devices: Vec<Device>,
    pub standings: Vec<Standing>,
    pub plan: Plan,
    /// By device id.
    pub leases: HashMap<String, Arc<Lease>>,
}

impl Reservation {
    pub(crate) fn device(&self, choice: &Choice) -> &Device {
        &self.devices[choice.device]
    }
}

/// Makes reservations for one request. It keeps its place in the queue from one to the next.
pub(crate) struct Reserver<'a> {
    pipeline: &'a Pipeline<'a>,
    pub bidder: Bidder<'a>,
    /// The ids of the cards whose download has failed.
    pub failed: Vec<String>,
    /// Whether the job will start no XRT if its cards hold their binary.
    pub in_a_hurry: bool,
    wait_left: Duration,
}

impl Pipeline<'_> {
    pub(crate) fn reserver(&self) -> Reserver<'_> {
        Reserver {
            pipeline: self,
            bidder: Bidder::new(self.config.root(), self.purpose == Purpose::Run),
            failed: Vec::new(),
            in_a_hurry: false,
            wait_left: self.request.wait,
        }
    }

    pub(crate) fn shortfall<'a>(&'a self, reservation: &'a Reservation) -> Shortfall<'a> {
        let Reservation { devices, standings, plan, .. } = reservation;
        Shortfall { planner: self.planner(), devices, standings, plan }
    }

    fn no_fit(&self, reservation: &Reservation) -> Error {
        // A damaged file, or a missing emconfig.json, may be the very reason that nothing fits.
        // The command has shown those already.
        let problems = self.device_warnings.iter().chain(&self.scan.problems);
        let hints = problems.take(if self.purpose.is_library() { 3 } else { 0 });
        let lines = [self.shortfall(reservation).of_demand()].into_iter();
        let words = text::join(lines.chain(hints.map(|problem| format!("note: {problem}"))), "\n");
        // To the commands, a kernel that is needed and not named is a missing argument.
        let lacks_a_kernel = !reservation.plan.undecided.is_empty() && !self.purpose.is_library();
        if lacks_a_kernel { Error::Usage(words) } else { Error::NoFit(words) }
    }
}

impl Reserver<'_> {
    fn takes_leases(&self) -> bool {
        self.pipeline.request.lease && self.pipeline.request.inventory.is_none()
    }

    /// `load` leaves alone a card that holds its binary, and so needs no lease for that one.
    fn needs_lease(&self, device: &Device, binary: &Binary) -> bool {
        self.takes_leases()
            && (self.pipeline.purpose != Purpose::Load || !device.holds(binary.uuid))
    }

    /// What keeps a device out of the plan, before any lease is tried.
    fn exclusion(&self, device: &Device, is_own: bool) -> Option<Exclusion> {
        let Pipeline { purpose, request, .. } = self.pipeline;
        let inherited = &self.bidder.inherited;
        let is_confined =
            purpose.is_library() && request.inventory.is_none() && !inherited.is_empty();
        if purpose.takes_only_cards() && !device.is_xocl() {
            let is_emulated = device.emulation.is_some();
            return Some(Exclusion::NotACard { family: device.family, is_emulated });
        } else if is_confined && !inherited.covers(device) {
            return Some(Exclusion::NotInherited);
        } else if self.failed.contains(&device.id) {
            return Some(Exclusion::Failed);
        } else if !self.takes_leases() || *purpose == Purpose::Load {
            return None;
        }
        let obstacle = if is_own { None } else { self.bidder.obstacle(device) };
        let is_in_use = device.state == State::InUse && !inherited.covers(device);
        obstacle.or_else(|| is_in_use.then(|| Exclusion::InUse(device.users())))
    }

    fn rank(&self, place: usize, device: &Device) -> Rank {
        let index = device.index.filter(|_| self.pipeline.purpose == Purpose::Run);
        Rank { is_inherited: self.bidder.inherited.covers(device), order: index.unwrap_or(place) }
    }

    fn look(&self) -> Result<Vec<Device>, Error> {
        let Inventory { devices, mut warnings, .. } = self.pipeline.look()?;
        match warnings.pop().filter(|last| !self.pipeline.device_warnings.contains(last)) {
            // The first look went well, so this process has run out of something since.
            Some(problem) => Err(Error::Setup(problem.to_string())),
            None => Ok(devices),
        }
    }

    /// The best plan for this moment, whether or not it serves the demand.
    ///
    /// It plans and leases until the plan was made from a look taken with its leases held.
    pub(crate) fn attempt(&mut self) -> Result<Reservation, Error> {
        let mut leases = HashMap::new();
        let mut settled = HashSet::new();
        let mut refused = HashMap::<String, Exclusion>::new();
        self.bidder.look_again();
        loop {
            let devices = self.look()?;
            let standing = |(place, device): (usize, &Device)| {
                let exclusion = refused.get(&device.id).cloned();
                let exclusion =
                    exclusion.or_else(|| self.exclusion(device, settled.contains(&device.id)));
                exclusion.map_or(Ok(self.rank(place, device)), Err)
            };
            let standings: Vec<Standing> = devices.iter().enumerate().map(standing).collect();
            let plan = self.pipeline.planner().plan(&devices, &standings);
            // Holding some cards while waiting for others could deadlock two jobs.
            let goes_ahead = plan.is_complete() || self.pipeline.purpose == Purpose::Load;
            let pairs = plan
                .choices
                .iter()
                .map(|choice| (&devices[choice.device], self.pipeline.binary(choice)));
            let needed: Vec<_> = pairs
                .filter(|(device, binary)| goes_ahead && self.needs_lease(device, binary))
                .collect();
            if needed.iter().all(|(device, _)| settled.contains(&device.id)) {
                leases.retain(|id, _| needed.iter().any(|(device, _)| device.id == *id));
                return Ok(Reservation { devices, standings, plan, leases });
            }
            for (device, binary) in needed {
                if settled.contains(&device.id) {
                    continue;
                }
                match self.lease(device, binary) {
                    Ok(lease) => {
                        settled.insert(device.id.clone());
                        leases.extend(lease.map(|lease| (device.id.clone(), Arc::new(lease))));
                    }
                    Err(exclusion) => drop(refused.insert(device.id.clone(), exclusion)),
                }
            }
        }
    }

    fn lease(&mut self, device: &Device, binary: &Binary) -> Result<Option<Lease>, Exclusion> {
        self.bidder.obstacle(device).map_or(Ok(()), Err)?;
        self.bidder.take(device, self.in_a_hurry && device.holds(binary.uuid))
    }

    /// A reservation that serves the whole demand, waited for as long as the request allows.
    pub(crate) fn reserve(&mut self) -> Result<Reservation, Error> {
        let started = Instant::now();
        let result = self.wait_for_turn(started);
        self.bidder.leave_queue();
        self.wait_left = self.wait_left.saturating_sub(started.elapsed());
        result
    }

    fn wait_for_turn(&mut self, started: Instant) -> Result<Reservation, Error> {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let reservation = self.attempt()?;
            if reservation.plan.is_complete() {
                return Ok(reservation);
            }
            let left = self.wait_left.saturating_sub(started.elapsed());
            let wanted =
                if left.is_zero() { Vec::new() } else { self.worth_waiting_for(&reservation) };
            if wanted.is_empty() {
                return Err(self.pipeline.no_fit(&reservation));
            }
            let has_changed = self.sleep_in_queue(&reservation, &wanted, pause, left);
            pause = if has_changed { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            if self.pipeline.request.interrupt.is_some_and(|is_interrupted| is_interrupted()) {
                return Err(Error::Interrupted);
            }
        }
    }

    /// The devices that would serve once every lease, job and reset has ended, each with the binary
    /// that it would get. Empty unless the whole demand would then be served.
    fn worth_waiting_for(&self, reservation: &Reservation) -> Vec<(usize, Uuid)> {
        let idle: Vec<Device> = reservation.devices.iter().map(Device::idle).collect();
        let afterwards = |standing: &Standing| match standing {
            Err(exclusion) if exclusion.passes() => Ok(Rank::default()),
            lasting => lasting.clone(),
        };
        let standings: Vec<Standing> = reservation.standings.iter().map(afterwards).collect();
        let planner = self.pipeline.planner();
        if !planner.plan(&idle, &standings).is_complete() {
            return Vec::new();
        }
        let preferences = planner.preferences(&idle, &standings);
        preferences.into_iter().map(|(device, binary)| (device, binary.uuid)).collect()
    }

    /// Gives whether its turn may have come meanwhile.
    fn sleep_in_queue(
        &mut self,
        reservation: &Reservation,
        wanted: &[(usize, Uuid)],
        pause: Duration,
        left: Duration,
    ) -> bool {
        // Jobs that need several cards never go before others: two could each win half of theirs.
        let may_overtake = self.pipeline.demand.count == Some(1);
        let entry = |&(device, binary): &(usize, Uuid)| {
            (&reservation.devices[device], may_overtake.then_some(binary))
        };
        if self.takes_leases() {
            self.bidder.queue_for(&wanted.iter().map(entry).collect::<Vec<_>>());
        }
        let watch = |&(index, _): &(usize, Uuid)| {
            let device = &reservation.devices[index];
            // A lease that has ended since the plan was made counts as a change.
            let standing = &reservation.standings[index];
            let was_seen =
                matches!(standing, Err(Exclusion::Leased(Holder { since: Some(_), .. })));
            (device, was_seen || self.bidder.is_leased(device))
        };
        let watched: Vec<_> = wanted.iter().map(watch).collect();
        let cards: Vec<_> = watched.iter().map(|&(device, _)| device).collect();
        // The second in line wakes with the first, which may have been served since the last look.
        let ends = self.bidder.jobs_ahead(&cards).max(1);
        // A card that is free already can come to this job with no lease ending.
        let pause = match ends > 1 && watched.iter().all(|&(_, is_leased)| is_leased) {
            true => LONGEST_PAUSE,
            false => LONGEST_PAUSE.min(pause * ends as u32),
        };
        self.bidder.sleep(&watched, ends, pause.min(left))
    }
}
