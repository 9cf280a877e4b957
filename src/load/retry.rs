//! Reserves and programs until the demand is served, or no other try can help.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

use super::candidates::Candidates;
use super::error::{Failure, LoadError};
use super::program::Programmed;
use super::reserve::Reserver;
use super::reserved::Reserved;
use crate::backend::Backend;
use crate::backend::cause::{Blame, Cause};
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Error;
use crate::plan::standing::Exclusion;

/// Follows a load. An error from it ends the load.
pub(crate) trait Observer {
    /// Called with each reservation, before any download.
    fn reserved(&self, reserved: &Reserved) -> Result<(), LoadError>;

    /// Called for each card that has failed, when the job goes on to look for another.
    fn card_failed(&self, _failure: &Failure) {}
}

pub(crate) fn load<B: Backend>(
    candidates: &Rc<Candidates>,
    backend: &B,
    observer: &impl Observer,
) -> Result<Programmed<B::Handles>, LoadError> {
    let mut reserver = Reserver::new(candidates);
    let mut suspects = HashSet::new();
    let mut busy = Vec::new();
    let mut is_first_try = true;
    loop {
        let reserved = match reserver.reserve() {
            // The driver's refusal says more than that the time is up.
            Err(error) if error.is_busy() && !busy.is_empty() => {
                Err(LoadError::Failed(busy.clone()))
            }
            reserved => reserved,
        }?;
        observer.reserved(&reserved)?;
        let started = Instant::now();
        let programmed = Programmed::new(reserved, backend);
        let ready: Vec<&Binary> =
            programmed.outcomes.iter().flatten().map(|one| &one.binary).collect();
        if programmed.reserved.candidates.planner().demand.is_met_by(&ready) {
            return Ok(programmed);
        }

        busy.clear();
        for (device, binary, cause) in programmed.failures() {
            let failure = Failure::new(&device.id, cause);
            if let Cause::Setup(problem) = cause {
                return Err(Error::Setup(problem.to_string()).into());
            }
            match cause.blame() {
                Blame::OtherProgram => {
                    reserver.own_exclusions.insert(device.id.clone(), Exclusion::DriverBusy);
                    busy.push(failure);
                }
                // XRT's first log line in a process overwrites the driver's error. On a card that
                // holds another binary that error may be EBUSY, and a second try shows it.
                _ if is_first_try && cause.lacks_errno() && !device.loaded_uuids.is_empty() => {}
                blame @ (Blame::Card | Blame::CardOrBinary)
                    if candidates.policy.tries_other_cards =>
                {
                    observer.card_failed(&failure);
                    reserver.own_exclusions.insert(device.id.clone(), Exclusion::Failed);
                    if blame == Blame::CardOrBinary && !suspects.insert(binary.uuid) {
                        spare_other_cards(binary, &programmed.reserved, &mut reserver);
                    }
                }
                _ => return Err(failed(&programmed)),
            }
        }
        if busy.is_empty() {
            // A download that failed does not count as waiting.
            reserver.since += started.elapsed();
        }
        is_first_try = false;
    }
}

fn failed<Handles>(programmed: &Programmed<Handles>) -> LoadError {
    let failure = |(device, _, cause): (&Device, _, _)| Failure::new(&device.id, cause);
    LoadError::Failed(programmed.failures().map(failure).collect())
}

/// Two cards have refused this binary, so the fault is taken to be the file's.
fn spare_other_cards(binary: &Binary, reserved: &Reserved, reserver: &mut Reserver) {
    let planner = reserved.candidates.planner();
    for device in &reserved.devices {
        if planner.admits(binary, &device.idle()) && !device.holds(binary.uuid) {
            let refused = Exclusion::BinaryRefused(binary.path.clone());
            reserver.own_exclusions.entry(device.id.clone()).or_insert(refused);
        }
    }
}
