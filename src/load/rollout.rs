//! Loads every card that fits: those that are free at once, and each of the others when it comes free.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use xclbin::spelled_enum;

use super::candidates::Candidates;
use super::program::{Programmed, Strikes};
use super::reserve::Reserver;
use super::reserved::Reserved;
use crate::backend::XrtHelper;
use crate::backend::cause::Blame;
use crate::error::Error;
use crate::plan::shortfall;
use crate::plan::standing::Exclusion;

spelled_enum! {
    /// What became of a device.
    #[non_exhaustive]
    pub enum Outcome {
        /// It was programmed, and then reported the binary's UUID.
        Loaded = "loaded",
        /// It held the binary already.
        AlreadyLoaded = "already_loaded",
        /// A run without `--dry-run` would program it.
        Planned = "planned",
        /// Nothing was sent to it.
        Skipped = "skipped",
        /// It was chosen, and does not hold its binary or cannot use it.
        Failed = "failed",
    }
}

/// What a rollout did with one device.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Load {
    /// What became of it.
    pub outcome: Outcome,
    /// The path of the binary that was chosen for it.
    pub binary: Option<PathBuf>,
    /// Why it was skipped or failed, or why this binary was preferred.
    pub note: Option<Error>,
    /// Whether it was skipped because the binaries are for other boards, and have gone there.
    pub is_of_other_board: bool,
}

/// What has become of all the devices.
#[non_exhaustive]
pub struct Rollout {
    /// The scan that the last choices were made from. After a wait it is a new one.
    pub candidates: Arc<Candidates>,
    /// Each device, by its id.
    pub loads: BTreeMap<String, Load>,
    /// The doubts about the binaries that were chosen.
    pub doubts: Vec<Error>,
    /// What was left undone, apart from the devices that failed.
    pub shortfall: Option<Error>,
}

impl Candidates {
    /// Loads each device with its best binary. No card stays leased once it is loaded.
    ///
    /// # Errors
    /// It fails only if it has touched no device. Later trouble is in the result.
    pub fn roll_out(self: &Arc<Self>, helper: &XrtHelper) -> Result<Rollout, Error> {
        let mut reserver = Reserver::new(self);
        let mut reserved = reserver.reserve()?;
        let loads = BTreeMap::new();
        let mut rollout =
            Rollout { candidates: Arc::clone(self), loads, doubts: Vec::new(), shortfall: None };
        let mut strikes = Strikes::default();
        loop {
            rollout.add_plan(&reserved);
            if self.policy.only_looks {
                return Ok(rollout);
            }
            let may_wait = !reserver.time_left().is_zero();
            let started = Instant::now();
            let programmed = Programmed::new(reserved, helper, &mut strikes);
            let is_unfinished = rollout.add_round(programmed, started, &mut reserver);
            if !(is_unfinished && may_wait) {
                return Ok(rollout);
            }
            match reserver.reserve() {
                Ok(next) => reserved = next,
                Err(error) => return Ok(Rollout { shortfall: Some(error), ..rollout }),
            }
        }
    }
}

impl Rollout {
    /// Notes what is planned for each device that no earlier round has dealt with.
    fn add_plan(&mut self, reserved: &Reserved) {
        let Reserved { candidates, devices, allocation, .. } = reserved;
        self.candidates = Arc::clone(candidates);
        self.shortfall = reserved.shortfall();
        for doubt in reserved.doubts() {
            if !self.doubts.contains(&doubt) {
                self.doubts.push(doubt);
            }
        }
        let mut choices = reserved.choices().iter().peekable();
        for (index, device) in devices.iter().enumerate() {
            let load = if let Some(choice) = choices.next_if(|choice| choice.device == index) {
                let (_, binary) = reserved.pair(choice);
                let other_build = super::program::other_build(device, binary);
                let outcome = if other_build.is_some() {
                    Outcome::Failed
                } else if !device.holds(binary.uuid) || choice.switch.is_some() {
                    Outcome::Planned
                } else if self
                    .loads
                    .get(&device.id)
                    .is_some_and(|load| load.outcome == Outcome::Loaded)
                {
                    Outcome::Loaded
                } else {
                    Outcome::AlreadyLoaded
                };
                let note =
                    other_build.map(|cause| cause.error()).or(choice.remark().map(Error::no_fit));
                Load { outcome, binary: Some(binary.path.clone()), note, is_of_other_board: false }
            } else if let Err(Exclusion::Done(_) | Exclusion::Failed | Exclusion::DriverBusy) =
                allocation.standings[index]
            {
                continue;
            } else {
                let (why, is_far) =
                    shortfall::of_device(candidates.planner(), devices, allocation, index);
                let is_of_other_board = is_far && allocation.plan.is_complete();
                Load { outcome: Outcome::Skipped, binary: None, note: Some(why), is_of_other_board }
            };
            self.loads.insert(device.id.clone(), load);
        }
    }

    /// Notes what became of the cards, and lets go of them. Returns true if some card is still busy.
    fn add_round(
        &mut self,
        programmed: Programmed<()>,
        started: Instant,
        reserver: &mut Reserver,
    ) -> bool {
        let Programmed { outcomes, reserved } = programmed;
        let mut to_retry = 0;
        for (choice, outcome) in reserved.choices().iter().zip(&outcomes) {
            let (device, binary) = reserved.pair(choice);
            let Some(load) = self.loads.get_mut(&device.id) else { continue };
            let exclusion = match outcome {
                Ok(ready) => {
                    if ready.sent.is_some() {
                        load.outcome = Outcome::Loaded;
                    }
                    Exclusion::Done(reserved.candidates.planner().demand.served_by(binary))
                }
                Err(failure) => {
                    load.outcome = Outcome::Failed;
                    load.note = Some(failure.error());
                    match failure.cause.blame() {
                        Blame::OtherProgram => {
                            to_retry += 1;
                            Exclusion::DriverBusy
                        }
                        Blame::Reset => {
                            to_retry += 1;
                            reserver.expect_back(device);
                            continue;
                        }
                        _ => Exclusion::Failed,
                    }
                }
            };
            reserver.own_exclusions.insert(device.id.clone(), exclusion);
        }
        if to_retry < outcomes.len() {
            // A download does not count as waiting.
            reserver.since += started.elapsed();
        }
        to_retry > 0 || reserved.held_back().next().is_some()
    }
}
