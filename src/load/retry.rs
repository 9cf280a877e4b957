//! Reserves and programs until the demand is served, or no other try can help.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use super::candidates::Candidates;
use super::program::Programmed;
use super::reserve::Reserver;
use super::reserved::Reserved;
use crate::backend::Backend;
use crate::backend::cause::{Blame, Cause};
use crate::binary::Binary;
use crate::error::{Error, ErrorKind};
use crate::plan::standing::Exclusion;

/// What to do about one card that has failed.
#[derive(Debug, PartialEq, Eq)]
enum Next {
    WaitForCard,
    RetrySameCard,
    TryOtherCard,
    GiveUp,
}

/// `may_be_busy` is true for a card that holds another binary, on the first try of this load.
fn next_step(cause: &Cause, may_be_busy: bool, tries_other_cards: bool) -> Next {
    if cause.blame() == Blame::OtherProgram {
        Next::WaitForCard
    } else if may_be_busy && cause.lacks_errno() {
        // XRT's first log line in a process overwrites the driver's error. That error may have
        // been EBUSY, and a second try shows it.
        Next::RetrySameCard
    } else if tries_other_cards && cause.blame() != Blame::FileOrProcess {
        Next::TryOtherCard
    } else {
        Next::GiveUp
    }
}

/// `check` sees each reservation before any download, and may refuse it. `card_failed` is told of
/// each card that has failed, when the job goes on to look for another.
pub(super) fn load<B: Backend>(
    candidates: &Arc<Candidates>,
    backend: &B,
    check: impl Fn(&Reserved) -> Result<(), Error>,
    card_failed: impl Fn(&Error),
) -> Result<Programmed<B::Handles>, Error> {
    let mut reserver = Reserver::new(candidates);
    let mut suspects = HashSet::new();
    let mut busy = Vec::new();
    let mut is_first_try = true;
    loop {
        let reserved = match reserver.reserve() {
            Ok(reserved) => reserved,
            // The driver's refusal says more than that the time is up.
            Err(error) if error.kind() == ErrorKind::Busy && !busy.is_empty() => {
                return Err(failed(busy));
            }
            Err(error) => return Err(error),
        };
        check(&reserved)?;
        let started = Instant::now();
        let programmed = Programmed::new(reserved, backend);
        let ready: Vec<&Binary> =
            programmed.outcomes.iter().flatten().map(|one| &one.binary).collect();
        if candidates.planner().demand.is_met_by(&ready) {
            return Ok(programmed);
        }

        busy.clear();
        for (device, binary, cause) in programmed.failures() {
            if let Cause::Setup(_) = cause {
                return Err(cause.error());
            }
            let failure = cause.error().on_device(&device.id);
            let may_be_busy = is_first_try && !device.loaded_uuids.is_empty();
            match next_step(cause, may_be_busy, candidates.policy.is_for_job) {
                Next::WaitForCard => {
                    reserver.own_exclusions.insert(device.id.clone(), Exclusion::DriverBusy);
                    busy.push(failure);
                }
                Next::RetrySameCard => {}
                Next::TryOtherCard => {
                    card_failed(&failure);
                    reserver.own_exclusions.insert(device.id.clone(), Exclusion::Failed);
                    if cause.blame() == Blame::CardOrBinary && !suspects.insert(binary.uuid) {
                        spare_other_cards(binary, &programmed.reserved, &mut reserver);
                    }
                }
                Next::GiveUp => return Err(failed(programmed.errors())),
            }
        }
        if busy.is_empty() {
            // A download that failed does not count as waiting.
            reserver.since += started.elapsed();
        }
        is_first_try = false;
    }
}

fn failed(failures: Vec<Error>) -> Error {
    let is_busy = failures.iter().all(|failure| failure.kind() == ErrorKind::Busy);
    let error = Error::of_device("").with_causes(failures);
    if is_busy { error.into_busy() } else { error }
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

#[cfg(test)]
mod tests {
    use nix::libc::{EBUSY, EINVAL, EIO, ENODEV};
    use xclbin::Family;

    use super::*;
    use crate::backend::{Fault, Refusal, Step};

    fn refused(family: Family, errno: i32) -> Cause {
        Cause::Xrt(family, Fault::Refused(Refusal::new(Step::Download, errno, "")))
    }

    #[test]
    fn a_busy_device_is_waited_for_by_every_caller() {
        for cause in [refused(Family::Alveo, EBUSY), refused(Family::Npu, ENODEV)] {
            assert_eq!(next_step(&cause, false, false), Next::WaitForCard);
        }
    }

    #[test]
    fn a_refusal_without_a_number_is_tried_again_only_where_it_may_hide_a_busy_card() {
        assert_eq!(next_step(&refused(Family::Alveo, 0), true, false), Next::RetrySameCard);
        assert_eq!(next_step(&refused(Family::Alveo, 0), false, false), Next::GiveUp);
        assert_eq!(next_step(&refused(Family::Alveo, EINVAL), true, false), Next::GiveUp);
    }

    #[test]
    fn only_a_job_goes_on_to_another_card_and_never_for_a_fault_of_its_file() {
        assert_eq!(next_step(&refused(Family::Alveo, EIO), false, true), Next::TryOtherCard);
        assert_eq!(next_step(&refused(Family::Alveo, EIO), false, false), Next::GiveUp);
        let changed = Cause::File(Error::input("a.xclbin", "it has changed"));
        assert_eq!(next_step(&changed, true, true), Next::GiveUp);
    }
}
