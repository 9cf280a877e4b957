//! Loads every card that fits: those that are free at once, and each of the others when it comes free.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use xclbin::spelled_enum;

use super::candidates::{Candidates, Observer};
use super::program::{self, Programmed};
use super::request::Request;
use super::reserve::Reserver;
use super::reserved::Reserved;
use super::retry;
use crate::backend::XrtHelper;
use crate::error::Error;
use crate::plan::policy::{Leasing, Policy};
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

fn policy() -> Policy {
    Policy {
        leasing: Leasing::ForDownload,
        only_opencl: true,
        goes_card_by_card: true,
        ..Policy::default()
    }
}

#[doc(hidden)]
impl Request {
    /// Loads each device with its best binary. No card stays leased once it is loaded. It fails only if it
    /// has touched no device, and later trouble is in the result.
    pub fn roll_out(
        &self,
        helper: &XrtHelper,
        observer: &mut dyn Observer,
    ) -> Result<Rollout, Error> {
        let candidates = self.candidates(policy())?.scanned(observer)?;
        let mut rollout = Rollout::new(&candidates);
        let add_round = |round: &Programmed<()>| rollout.add_round(round);
        match retry::load(&candidates, helper, observer, |_| Ok(()), add_round) {
            Ok(_) => Ok(rollout),
            Err(error) if rollout.loads.is_empty() => Err(error),
            Err(error) => Ok(Rollout { shortfall: Some(error), ..rollout }),
        }
    }

    /// Returns what [`Request::roll_out`] would do now, and touches no device.
    pub fn plan_rollout(&self, observer: &mut dyn Observer) -> Result<Rollout, Error> {
        let policy = Policy { only_looks: true, takes_saved_devices: true, ..policy() };
        let candidates = self.clone().wait(Duration::ZERO).candidates(policy)?.scanned(observer)?;
        let mut rollout = Rollout::new(&candidates);
        rollout.add_plan(&Reserver::new(&candidates).reserve()?);
        Ok(rollout)
    }
}

impl Rollout {
    fn new(candidates: &Arc<Candidates>) -> Self {
        let candidates = Arc::clone(candidates);
        Self { candidates, loads: BTreeMap::new(), doubts: Vec::new(), shortfall: None }
    }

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
                let other_build = program::check_build(device, binary).err();
                let earlier = self.loads.get(&device.id).map(|load| load.outcome);
                let outcome = if other_build.is_some() {
                    Outcome::Failed
                } else if !device.holds(binary.uuid) || choice.switch.is_some() {
                    Outcome::Planned
                } else if earlier == Some(Outcome::Loaded) {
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

    fn add_round(&mut self, Programmed { results, reserved }: &Programmed<()>) {
        self.add_plan(reserved);
        for (choice, result) in reserved.choices().iter().zip(results) {
            let Some(load) = self.loads.get_mut(&reserved.pair(choice).0.id) else { continue };
            match result {
                Ok(ready) if ready.sent.is_some() => load.outcome = Outcome::Loaded,
                Ok(_) => {}
                Err(failure) => {
                    (load.outcome, load.note) = (Outcome::Failed, Some(failure.error()))
                }
            }
        }
    }
}
