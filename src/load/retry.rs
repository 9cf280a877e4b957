//! Reserves and programs until the demand is served, or no other try can help.

use std::sync::Arc;
use std::time::Instant;

use super::candidates::{Candidates, Observer};
use super::program::{FailureCounts, Programmed, failed, program};
use super::reserve::Reserver;
use super::reserved::Reserved;
use crate::backend::Backend;
use crate::backend::cause::{Blame, Cause};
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

/// Returns the last round, which need not have served the demand. `check` sees each reservation before
/// any download, and may refuse it. `round_ended` sees each round.
pub(super) fn load<B: Backend>(
    candidates: &Arc<Candidates>,
    backend: &B,
    observer: &mut dyn Observer,
    check: impl Fn(&Reserved) -> Result<(), Error>,
    mut round_ended: impl FnMut(&Programmed<B::Handles>),
) -> Result<Programmed<B::Handles>, Error> {
    let policy = &candidates.policy;
    let mut reserver = Reserver::new(candidates);
    let mut failure_counts = FailureCounts::default();
    let mut refusals = Vec::new();
    let mut is_first_try = true;
    loop {
        let reserved = match reserver.reserve() {
            // A refusal of the driver says more than that the time is up, unless the job has slept since.
            Err(error) if error.kind() == ErrorKind::Busy && reserver.leaser.is_refused() => {
                return Err(failed(refusals));
            }
            reserved => reserved?,
        };
        check(&reserved)?;
        let leaser = &mut reserver.leaser;
        let may_wait = !leaser.time_left().is_zero();
        let started = Instant::now();
        let programmed = program(reserved, backend, &mut failure_counts);
        round_ended(&programmed);
        if !policy.goes_card_by_card && programmed.require_demand().is_ok() {
            return Ok(programmed);
        }

        let Programmed { results, reserved } = &programmed;
        let planner = reserved.candidates.planner();
        let mut steps = Vec::new();
        let mut refused_binary = None;
        refusals.clear();
        for (choice, result) in reserved.choices().iter().zip(results) {
            let (device, binary) = reserved.pair(choice);
            let Err(failure) = result else {
                if policy.goes_card_by_card {
                    leaser.exclude(device, Exclusion::Done(planner.demand.served_by(binary)));
                }
                continue;
            };
            let error = failure.error().on_device(&device.id);
            let may_be_busy =
                is_first_try && !device.loaded_uuids.is_empty() && failure.lost.is_none();
            let step = next_step(&failure.cause, may_be_busy, may_wait, policy.tries_other_cards);
            match step {
                Next::WaitForCard => {
                    leaser.exclude(device, Exclusion::DriverBusy);
                    refusals.push(error);
                }
                Next::WaitForReset => leaser.exclude(device, Exclusion::Away),
                Next::RetrySameCard => {}
                Next::TryOtherCard => {
                    observer.card_failed(&error);
                    leaser.exclude(device, Exclusion::Failed);
                    refused_binary = Some(binary).filter(|it| failure_counts.left(it.uuid) == 0);
                }
                Next::GiveUp => leaser.exclude(device, Exclusion::Failed),
            }
            steps.push(step);
        }
        // Two cards have refused this binary, so the fault is taken to be the file's.
        if let Some(binary) = refused_binary {
            for device in &reserved.devices {
                if planner.admits(binary, &device.idle()) && !device.holds(binary.uuid) {
                    leaser.exclude(device, Exclusion::BinaryRefused(binary.path.clone()));
                }
            }
        }

        let waits =
            steps.iter().filter(|it| matches!(it, Next::WaitForCard | Next::WaitForReset)).count();
        let is_over = if policy.goes_card_by_card {
            let has_cards_left = waits > 0 || reserved.held_back().next().is_some();
            !(may_wait && has_cards_left || steps.contains(&Next::RetrySameCard))
        } else {
            steps.contains(&Next::GiveUp)
        };
        if is_over {
            return Ok(programmed);
        }
        if waits < results.len() {
            leaser.do_not_count(started.elapsed());
        }
        is_first_try = false;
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
