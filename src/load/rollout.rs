//! Loads every card that fits: those that are free at once, and each of the others when it comes free.

use std::rc::Rc;
use std::time::Instant;

use super::candidates::Candidates;
use super::error::LoadError;
use super::program::Programmed;
use super::reserve::Reserver;
use crate::backend::Backend;
use crate::backend::cause::Blame;
use crate::plan::standing::Exclusion;

/// Shows each round to `on_round`. No card stays leased from one round to the next.
pub(crate) fn roll_out<B: Backend>(
    candidates: &Rc<Candidates>,
    backend: &B,
    mut on_round: impl FnMut(&Programmed<B::Handles>),
) -> Result<(), LoadError> {
    let mut reserver = Reserver::new(candidates);
    loop {
        let reserved = reserver.reserve()?;
        let may_wait = !reserver.time_left().is_zero();
        let started = Instant::now();
        let round = Programmed::new(reserved, backend);
        on_round(&round);

        let mut is_unfinished = round.reserved.held_back().next().is_some();
        let mut has_downloaded = false;
        for (choice, outcome) in round.reserved.choices().iter().zip(&round.outcomes) {
            let (device, binary) = round.reserved.pair(choice);
            let exclusion = match outcome {
                Ok(_) => {
                    Exclusion::Done(round.reserved.candidates.planner().demand.served_by(binary))
                }
                Err(cause) if cause.blame() == Blame::OtherProgram => Exclusion::DriverBusy,
                Err(_) => Exclusion::Failed,
            };
            if exclusion == Exclusion::DriverBusy {
                is_unfinished = true;
            } else {
                has_downloaded = true;
            }
            reserver.own_exclusions.insert(device.id.clone(), exclusion);
        }
        if !(is_unfinished && may_wait) {
            return Ok(());
        }
        if has_downloaded {
            // A download does not count as waiting.
            reserver.since += started.elapsed();
        }
    }
}
