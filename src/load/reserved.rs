//! The second stage: devices that are chosen and leased.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::candidates::Candidates;
use super::error::LoadError;
use crate::binary::Binary;
use crate::companion::Companion;
use crate::device::Device;
use crate::error::Problem;
use crate::lease::Lease;
use crate::plan::choice::Choice;
use crate::plan::decide::Allocation;
use crate::plan::drift::Drift;
use crate::plan::shortfall::Shortfall;
use crate::plan::standing::Exclusion;
use crate::plan::suspects;

pub(crate) struct Reserved {
    /// The scan that the choices were made from. After a wait it is a new one.
    pub candidates: Rc<Candidates>,
    /// All the selected devices, as they were read with the leases held.
    pub devices: Vec<Device>,
    pub allocation: Allocation,
    /// The leases, by device id.
    pub leases: HashMap<String, Arc<Lease>>,
}

impl Reserved {
    pub(crate) fn choices(&self) -> &[Choice] {
        &self.allocation.plan.choices
    }

    pub(crate) fn pair(&self, choice: &Choice) -> (&Device, &Binary) {
        (&self.devices[choice.device], &self.candidates.scan.binaries[choice.binary])
    }

    /// Returns the devices that would have got a binary too, each with what stood in the way.
    pub(crate) fn held_back(&self) -> impl Iterator<Item = (&Device, &Exclusion)> {
        let Allocation { plan, standings, .. } = &self.allocation;
        plan.held_back
            .iter()
            .filter_map(|&index| Some((&self.devices[index], standings[index].as_ref().err()?)))
    }

    /// Returns what a rollout leaves undone.
    pub(crate) fn shortfall(&self) -> Option<LoadError> {
        let plan = &self.allocation.plan;
        if plan.is_complete() && plan.held_back.is_empty() {
            return None;
        }
        Some(self.unserved())
    }

    pub(super) fn unserved(&self) -> LoadError {
        let Self { candidates, devices, allocation, .. } = self;
        let is_busy = if allocation.plan.is_complete() {
            self.held_back().all(|(_, exclusion)| exclusion.is_busy())
        } else {
            allocation.is_busy
        };
        LoadError::Unserved {
            shortfall: Box::new(Shortfall::new(candidates.planner(), devices, allocation)),
            is_busy,
            notes: candidates.problems().cloned().collect(),
        }
    }

    /// Returns the problem of a damaged file that may be the wanted build.
    pub(super) fn suspect(&self) -> Option<Problem> {
        let Self { candidates, devices, allocation, .. } = self;
        let Allocation { plan, standings, .. } = allocation;
        suspects::first(&candidates.scan.damaged, candidates.planner(), plan, devices, standings)
    }

    /// Returns the doubts about the chosen binaries: renamed arguments, and companions that do not
    /// go with them.
    pub(crate) fn doubts(&self) -> Vec<Problem> {
        let drifts = self.candidates.drifts(&self.allocation.plan);
        let mut doubts: Vec<Problem> = drifts.iter().map(Drift::warning).collect();
        for choice in self.choices() {
            doubts.extend(self.pair(choice).1.companions.iter().filter_map(Companion::problem));
        }
        doubts.dedup();
        doubts
    }

    /// Returns all that the caller should know of, although it did not stop the call.
    pub(crate) fn warnings(&self) -> Vec<Problem> {
        let of_scan = self.candidates.problems().chain(&self.candidates.scan.warnings);
        of_scan.cloned().chain(self.doubts()).collect()
    }
}
