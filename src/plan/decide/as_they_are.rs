//! The decision for a job that wants cards as they are, with no binary.

use super::{
    Allocation, Decision, Snapshot, awaited, being_reset, has_sound_twin, standing, with_lifted,
};
use crate::device::State;
use crate::plan::choice::Plan;
use crate::plan::policy::Policy;
use crate::plan::standing::{Exclusion, Standing};

/// Any `count` working cards will do, and so will cards that await a reset if just those are named. The allocation's plan is empty.
pub(crate) fn decide_on_cards(
    count: usize,
    has_selectors: bool,
    policy: &Policy,
    snapshot: &Snapshot,
) -> (Allocation, Decision) {
    let mut standings: Vec<Standing> =
        (0..snapshot.devices.len()).map(|index| standing(policy, snapshot, index)).collect();
    let are_named = has_selectors && standings.len() == count;
    for index in 0..standings.len() {
        if !are_named && has_sound_twin(snapshot, &standings, index) {
            standings[index] = Err(Exclusion::Hung);
        }
    }
    // This gives the cards that would serve without some states and exclusions, the best first.
    let usable = |lifts_state, lifts_exclusion| {
        let (devices, standings) = with_lifted(snapshot, &standings, lifts_state, lifts_exclusion);
        let mut cards = Vec::new();
        for (index, (device, standing)) in devices.iter().zip(standings).enumerate() {
            if let Ok(rank) = standing
                && device.is_for_opencl()
                && (device.state == State::Ready || (are_named && device.state == State::BadState))
                && device.banned.is_none()
            {
                cards.push((!rank.is_inherited, rank.is_in_use, rank.order, index));
            }
        }
        cards.sort_unstable();
        cards.into_iter().map(|(.., index)| index).collect::<Vec<usize>>()
    };
    let mut to_lease = usable(State::is_busy, |_| false);
    to_lease.truncate(count);
    let is_busy = usable(State::is_busy, Exclusion::is_busy).len() >= count;

    let mut cards = being_reset(snapshot, &standings);
    let in_time = usable(State::is_temporary, Exclusion::is_temporary);
    if in_time.len() >= count {
        cards = in_time.into_iter().map(|device| awaited(snapshot, device, &standings)).collect();
    }
    let decision = if to_lease.len() == count {
        Decision::Take
    } else if snapshot.has_time_left && !cards.is_empty() {
        Decision::Wait(cards)
    } else {
        Decision::GiveUp
    };
    (Allocation { plan: Plan::default(), standings, to_lease, is_busy }, decision)
}
