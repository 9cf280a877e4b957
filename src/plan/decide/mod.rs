//! Who takes which card, who waits, and who gives up.
//!
//! [`decide`] is a pure function of a [`Snapshot`]. It reads no file and no clock, so the promises
//! of the queue are tested on it directly. `load::leaser` takes the snapshots, and acts on the
//! decisions.

mod as_they_are;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub(crate) use self::as_they_are::decide_on_cards;
use super::choice::Plan;
use super::choose::Planner;
use super::policy::{Leasing, Policy};
use super::queue::{self, Queue, Ticket};
use super::standing::{Exclusion, Rank, Standing};
use crate::device::{Device, State};

/// The host at one moment, as one job sees it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Snapshot {
    pub devices: Vec<Device>,
    /// The claims on each of the devices.
    pub claims: Vec<Claims>,
    /// The job's ticket, once it has drawn one.
    pub ticket: Option<Ticket>,
    /// Whether the job runs under a `run` that holds devices for it.
    pub is_in_job: bool,
    pub has_time_left: bool,
}

/// Who is after one device.
#[derive(Debug, Clone, Default)]
pub(crate) struct Claims {
    /// Whether a `run` above holds the device for this job.
    pub is_inherited: bool,
    /// Whether this job has already taken the lease.
    pub is_taken: bool,
    /// What somebody else's lease means for this job, if there is one.
    pub lease: Option<Exclusion>,
    pub queue: Queue,
    /// What the job has learnt of the device by itself, as from a failed download.
    pub own_exclusion: Option<Exclusion>,
}

pub(crate) enum Decision {
    /// Lease what the allocation needs, and go ahead.
    Take,
    /// Stand in the queue of each of these cards.
    Wait(Vec<AwaitedCard>),
    /// The allocation shows what stands in the way.
    GiveUp,
}

/// A plan, with the standing of each device that it was made from.
pub(crate) struct Allocation {
    pub plan: Plan,
    pub standings: Vec<Standing>,
    /// The devices to lease, by index.
    pub to_lease: Vec<usize>,
    /// Whether a plan that falls short would be whole, if others let go of their devices.
    pub is_busy: bool,
}

pub(crate) struct AwaitedCard {
    /// The card's index in the snapshot.
    pub device: usize,
    /// What the job tells the other waiters of its binary.
    pub binary: Option<u64>,
    /// The file that it would load, for people to read.
    pub file: Option<PathBuf>,
    pub until: Until,
}

/// What must happen before a waiting job can get a card.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    /// The job with this ticket ends its lease, or leaves the queue.
    JobLeaves(Ticket),
    /// Something changes that gives no signal, such as the card's state in sysfs.
    CardChanges,
    /// Nothing must. The card is kept for this job, which needs others with it.
    OthersComeFree,
}

pub(crate) fn decide(
    planner: Planner,
    policy: &Policy,
    snapshot: &Snapshot,
) -> (Allocation, Decision) {
    let mut allocation = allocate(planner, policy, snapshot);
    let Allocation { plan, standings, .. } = &allocation;
    let is_complete = plan.is_complete();
    let can_go_ahead =
        if policy.goes_card_by_card { !plan.choices.is_empty() } else { is_complete };
    if snapshot.has_time_left && !can_go_ahead {
        let mut cards = if policy.goes_card_by_card {
            plan.held_back.iter().map(|&device| awaited(snapshot, device, standings)).collect()
        } else {
            // A job holds no card while it waits for others, or two jobs could wait for each other.
            worth_waiting_for(planner, snapshot, standings)
        };
        cards.extend(being_reset(snapshot, standings));
        if !cards.is_empty() {
            return (allocation, Decision::Wait(cards));
        }
    }
    if !is_complete {
        let (devices, lifted) =
            with_lifted(snapshot, standings, State::is_busy, Exclusion::is_busy);
        allocation.is_busy = planner.plan(&devices, &lifted).is_complete();
    }
    let is_taken = is_complete || policy.goes_card_by_card;
    (allocation, if is_taken { Decision::Take } else { Decision::GiveUp })
}

/// Returns the best plan among the devices that the job may take now.
fn allocate(planner: Planner, policy: &Policy, snapshot: &Snapshot) -> Allocation {
    let standings: Vec<Standing> =
        (0..snapshot.devices.len()).map(|index| standing(policy, snapshot, index)).collect();
    // A card that is in use takes only the binary that it holds, which may be a stale one. So each
    // card is given the binary that it would get if it were idle, and is then busy if it cannot be.
    let (devices, mut standings) = with_lifted(snapshot, &standings, State::is_busy, |_| false);
    loop {
        let plan = planner.plan(&devices, &standings);
        let mut to_lease = Vec::new();
        let mut is_possible = true;
        for choice in &plan.choices {
            let is_held = devices[choice.device].holds(planner.binaries[choice.binary].uuid);
            let needs_download = !is_held || choice.switch.is_some();
            if let Some(obstacle) = obstacle(policy, snapshot, choice.device, needs_download) {
                standings[choice.device] = Err(obstacle);
                is_possible = false;
            } else if !needs_download && has_sound_twin(snapshot, &standings, choice.device) {
                standings[choice.device] = Err(Exclusion::Hung);
                is_possible = false;
            } else if needs_lease(policy, needs_download) && !policy.only_looks {
                to_lease.push(choice.device);
            }
        }
        if is_possible {
            return Allocation { plan, standings, to_lease, is_busy: false };
        }
    }
}

/// Returns true if a unit hangs on this card, and the job could have another with the same shell.
///
/// A kernel that was only interrupted looks the same to the driver. So a job that has no other card tries this
/// one, and so does a job whose download resets the unit.
fn has_sound_twin(snapshot: &Snapshot, standings: &[Standing], index: usize) -> bool {
    let card = &snapshot.devices[index];
    let is_sound_twin = |(other, standing): (&Device, &Standing)| {
        (&other.name, &other.card().interface_uuids) == (&card.name, &card.card().interface_uuids)
            && other.card().hung_units.is_empty()
            && other.banned.is_none()
            && (other.state == State::Ready || other.state.is_busy())
            && standing.as_ref().err().is_none_or(Exclusion::is_busy)
    };
    !card.card().hung_units.is_empty()
        && !snapshot.claims[index].is_inherited
        && snapshot.devices.iter().zip(standings).any(is_sound_twin)
}

fn standing(policy: &Policy, snapshot: &Snapshot, index: usize) -> Standing {
    let device = &snapshot.devices[index];
    let claims = &snapshot.claims[index];
    if policy.only_opencl && !device.is_for_opencl() {
        let is_emulated = device.emulation.is_some();
        return Err(Exclusion::NotForOpenCl { family: device.family, is_emulated });
    }
    if policy.stays_in_job && snapshot.is_in_job && !claims.is_inherited {
        return Err(Exclusion::NotInherited);
    }
    if let Some(own_exclusion) = &claims.own_exclusion {
        return Err(own_exclusion.clone());
    }
    if let Some(obstacle) = obstacle(policy, snapshot, index, device.state == State::Downloading) {
        return Err(obstacle);
    }
    let order = if policy.needs_indexes { device.index.unwrap_or(index) } else { index };
    Ok(Rank { is_inherited: claims.is_inherited, is_in_use: device.state == State::InUse, order })
}

fn needs_lease(policy: &Policy, needs_download: bool) -> bool {
    match policy.leasing {
        Leasing::Never => false,
        Leasing::ForDownload => needs_download,
        Leasing::ForChoice | Leasing::ForUse => true,
    }
}

/// Returns who is in the way of taking a device now.
fn obstacle(
    policy: &Policy,
    snapshot: &Snapshot,
    index: usize,
    needs_download: bool,
) -> Option<Exclusion> {
    if needs_lease(policy, needs_download) {
        match obstacle_to_lease(snapshot, index) {
            Some(Exclusion::OwnLease) if policy.only_looks => {}
            Some(obstacle) => return Some(obstacle),
            None => {}
        }
    }
    let device = &snapshot.devices[index];
    let may_share = policy.leasing != Leasing::ForUse || snapshot.claims[index].is_inherited;
    match device.state {
        State::Downloading => Some(Exclusion::Downloading),
        State::InUse if may_share && !needs_download => None,
        State::InUse if device.card().is_held_here => Some(Exclusion::OwnHandles),
        State::InUse => Some(Exclusion::InUse(device.clients.clone())),
        _ => None,
    }
}

fn obstacle_to_lease(snapshot: &Snapshot, index: usize) -> Option<Exclusion> {
    let device = &snapshot.devices[index];
    let claims = &snapshot.claims[index];
    if claims.is_taken {
        None
    } else if claims.lease.is_some() {
        claims.lease.clone()
    } else if claims.queue.is_turn_of(snapshot.ticket, &device.loaded_uuids) {
        None
    } else {
        Some(Exclusion::Promised)
    }
}

/// Returns the devices and their standings as they would be without some states and exclusions.
fn with_lifted(
    snapshot: &Snapshot,
    standings: &[Standing],
    lifts_state: fn(State) -> bool,
    lifts_exclusion: fn(&Exclusion) -> bool,
) -> (Vec<Device>, Vec<Standing>) {
    let mut devices = snapshot.devices.clone();
    let mut standings = standings.to_vec();
    for (device, standing) in devices.iter_mut().zip(&mut standings) {
        if lifts_state(device.state) {
            device.state = State::Ready;
        }
        if standing.as_ref().is_err_and(lifts_exclusion) {
            *standing = Ok(Rank::default());
        }
    }
    (devices, standings)
}

/// Returns the cards that would serve once every lease, job and reset has ended. The list is empty
/// unless the whole demand would then be served.
fn worth_waiting_for(
    planner: Planner,
    snapshot: &Snapshot,
    standings: &[Standing],
) -> Vec<AwaitedCard> {
    let (devices, lifted) =
        with_lifted(snapshot, standings, State::is_temporary, Exclusion::is_temporary);
    if !planner.plan(&devices, &lifted).is_complete() {
        return Vec::new();
    }
    let may_overtake = planner.demand.count == Some(1);
    let mut cards = Vec::new();
    for (device, binary) in planner.preferences(&devices, &lifted) {
        let file = Some(binary.path.clone());
        let binary = may_overtake.then(|| queue::digest(binary.uuid));
        cards.push(AwaitedCard { binary, file, ..awaited(snapshot, device, standings) });
    }
    cards
}

/// Returns the cards that show no shell just now. Any of them may turn out to fit.
fn being_reset(snapshot: &Snapshot, standings: &[Standing]) -> Vec<AwaitedCard> {
    let mut cards = Vec::new();
    for (index, (device, standing)) in snapshot.devices.iter().zip(standings).enumerate() {
        let is_ruled_out = standing.as_ref().is_err_and(|exclusion| !exclusion.is_temporary());
        if device.hides_its_shell() && device.banned.is_none() && !is_ruled_out {
            cards.push(awaited(snapshot, index, standings));
        }
    }
    cards
}

/// Returns a card for which the job neither passes another nor is passed.
fn awaited(snapshot: &Snapshot, device: usize, standings: &[Standing]) -> AwaitedCard {
    AwaitedCard {
        device,
        binary: None,
        file: None,
        until: until(snapshot, device, &standings[device]),
    }
}

/// Each waiter watches just one job for each card, so that a handover wakes few of them.
fn until(snapshot: &Snapshot, index: usize, standing: &Standing) -> Until {
    let device = &snapshot.devices[index];
    let claims = &snapshot.claims[index];
    if let Some(ahead) = snapshot.ticket.and_then(|own| claims.queue.waiter_in_the_way(own)) {
        return Until::JobLeaves(ahead);
    }
    match standing {
        Err(Exclusion::Leased(_) | Exclusion::OwnLease | Exclusion::Promised) => {
            let owner = claims.queue.owner(claims.lease.is_some(), &device.loaded_uuids);
            owner.map_or(Until::CardChanges, Until::JobLeaves)
        }
        Ok(_) if device.state == State::Ready => Until::OthersComeFree,
        _ => Until::CardChanges,
    }
}
