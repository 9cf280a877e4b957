//! Reserves and programs until the demand is served, or no other try can help.

use std::sync::Arc;
use std::time::Instant;

use super::candidates::Candidates;
use super::program::{Programmed, Strikes};
use super::reserve::Reserver;
use super::reserved::Reserved;
use crate::backend::Backend;
use crate::backend::cause::{Blame, Cause, Failure};
use crate::binary::Binary;
use crate::error::{Error, ErrorKind};
use crate::plan::standing::Exclusion;

/// What to do about one card that has failed.
#[derive(Debug, PartialEq, Eq)]
enum Next {
    WaitForCard,
    WaitForReset,
    RetrySameCard,
    TryOtherCard,
    GiveUp,
}

/// `may_be_busy` is true for a card that holds another binary, on the first try of this load.
fn next_step(cause: &Cause, may_be_busy: bool, may_wait: bool, tries_other_cards: bool) -> Next {
    if cause.blame() == Blame::OtherProgram {
        Next::WaitForCard
    } else if cause.blame() == Blame::Reset && (may_wait || tries_other_cards) {
        Next::WaitForReset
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
    let mut strikes = Strikes::default();
    let mut busy: Vec<Error> = Vec::new();
    let mut is_first_try = true;
    loop {
        let reserved = match reserver.reserve() {
            Ok(reserved) => reserved,
            Err(error) => {
                // A refusal of the driver says more than that the time is up, unless the job has
                // slept since. The program that was in the way may then have ended.
                busy.retain(|refusal| {
                    let id = refusal.device().unwrap_or_default();
                    reserver.own_exclusions.get(id) == Some(&Exclusion::DriverBusy)
                });
                let is_refused = error.kind() == ErrorKind::Busy && !busy.is_empty();
                return Err(if is_refused { failed(busy) } else { error });
            }
        };
        check(&reserved)?;
        let started = Instant::now();
        let programmed = Programmed::new(reserved, backend, &mut strikes);
        let ready: Vec<&Binary> =
            programmed.outcomes.iter().flatten().map(|one| &one.binary).collect();
        if candidates.planner().demand.is_met_by(&ready) {
            return Ok(programmed);
        }

        busy.clear();
        let may_wait = !reserver.time_left().is_zero();
        let mut is_waiting = false;
        for (device, binary, failure) in programmed.failures() {
            let Failure { cause, lost } = failure;
            if let Cause::Setup(_) = cause {
                return Err(cause.error());
            }
            let error = failure.error().on_device(&device.id);
            let may_be_busy = is_first_try && !device.loaded_uuids.is_empty() && lost.is_none();
            match next_step(cause, may_be_busy, may_wait, candidates.policy.is_for_job) {
                Next::WaitForCard => {
                    reserver.own_exclusions.insert(device.id.clone(), Exclusion::DriverBusy);
                    busy.push(error);
                    is_waiting = true;
                }
                Next::WaitForReset => {
                    reserver.expect_back(device);
                    is_waiting = true;
                }
                Next::RetrySameCard => {}
                Next::TryOtherCard => {
                    card_failed(&error);
                    reserver.own_exclusions.insert(device.id.clone(), Exclusion::Failed);
                    if strikes.left(binary.uuid) == 0 {
                        spare_other_cards(binary, &programmed.reserved, &mut reserver);
                    }
                }
                Next::GiveUp => return Err(failed(programmed.errors())),
            }
        }
        if !is_waiting {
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
    use nix::libc::{EBUSY, EINVAL, EIO, ENODEV, EPERM};
    use xclbin::Family;

    use super::*;
    use crate::backend::{Fault, Refusal, Step};

    fn refused(family: Family, errno: i32) -> Cause {
        Cause::Xrt(family, Fault::Refused(Refusal::new(Step::Download, errno, "")))
    }

    #[test]
    fn a_busy_device_is_waited_for_by_every_caller() {
        for cause in [
            refused(Family::Alveo, EBUSY),
            refused(Family::Alveo, EPERM),
            refused(Family::Npu, ENODEV),
        ] {
            assert_eq!(next_step(&cause, false, false, false), Next::WaitForCard);
        }
    }

    #[test]
    fn a_refusal_without_a_number_is_tried_again_only_where_it_may_hide_a_busy_card() {
        assert_eq!(next_step(&refused(Family::Alveo, 0), true, false, false), Next::RetrySameCard);
        assert_eq!(next_step(&refused(Family::Alveo, 0), false, false, false), Next::GiveUp);
        assert_eq!(next_step(&refused(Family::Alveo, EINVAL), true, false, false), Next::GiveUp);
    }

    #[test]
    fn a_card_that_went_down_is_waited_for_by_a_caller_that_has_time() {
        assert_eq!(next_step(&Cause::WentDown, true, true, false), Next::WaitForReset);
        assert_eq!(next_step(&Cause::WentDown, true, false, false), Next::GiveUp);
    }

    #[test]
    fn only_a_job_goes_on_to_another_card_and_never_for_a_fault_of_its_file() {
        assert_eq!(next_step(&refused(Family::Alveo, EIO), false, false, true), Next::TryOtherCard);
        assert_eq!(next_step(&refused(Family::Alveo, EIO), false, false, false), Next::GiveUp);
        let changed = Cause::File(Error::input("a.xclbin", "it has changed"));
        assert_eq!(next_step(&changed, true, false, true), Next::GiveUp);
    }
}
