//! The second stage: devices that are chosen and leased.

use std::sync::Arc;

use super::candidates::Candidates;
use super::leaser::Leases;
use crate::binary::Binary;
use crate::companion::Companion;
use crate::device::Device;
use crate::error::{Error, ErrorKind};
use crate::lease::Lease;
use crate::plan::choice::Choice;
use crate::plan::decide::Allocation;
use crate::plan::standing::Exclusion;
use crate::plan::{Drift, shortfall, suspects};
use crate::text;

/// A binary that was chosen for a device. The device stays leased while this or a clone of it lives.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Selection {
    /// The device. Its `id` is the PCI address that `xrt::device` takes.
    pub device: Device,
    /// The binary, with its `path`.
    pub binary: Binary,
    /// Why it fits, and why it was preferred where there was a choice.
    pub reason: String,
    /// What a person should be told, if there was a choice, a guess or a switch of apps.
    pub remark: Option<String>,
    /// The warnings of the call that made it.
    pub warnings: Vec<Error>,
    /// The wanted kernels that XRT can start, by XRT's names.
    pub(super) kernels: Vec<String>,
    /// The reason for each of an NPU's designs, where it has several.
    pub(super) reasons: Vec<String>,
    pub(super) _lease: Option<Arc<Lease>>,
}

pub(super) struct Reserved {
    /// The scan that the choices were made from. After a wait it is a new one.
    pub candidates: Arc<Candidates>,
    /// All the selected devices, as they were read with the leases held.
    pub devices: Vec<Device>,
    pub allocation: Allocation,
    pub leases: Leases,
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
    pub(super) fn shortfall(&self) -> Option<Error> {
        if !self.allocation.plan.is_complete() {
            return Some(self.unserved());
        }
        let cards = self.held_back().count();
        let mut lines = vec![format!("{} could not be loaded now", text::count(cards, "card"))];
        lines.extend(self.held_back().map(|(device, why)| format!("  {}: {why}", device.id)));
        let error = Error::of_lines(ErrorKind::NoFit, lines);
        let is_busy = self.held_back().all(|(_, exclusion)| exclusion.is_busy());
        (cards > 0).then(|| if is_busy { error.into_busy() } else { error })
    }

    pub(super) fn unserved(&self) -> Error {
        let Self { candidates, devices, allocation, .. } = self;
        let error = shortfall::of_plan(candidates.planner(), devices, allocation);
        let error = error.with_notes(candidates.problems().cloned());
        if allocation.is_busy { error.into_busy() } else { error }
    }

    /// Returns a choice in its public form. `binary` is its description as it was last read.
    pub(super) fn selection(&self, choice: &Choice, device: &Device, binary: Binary) -> Selection {
        let reason = choice.reason(&binary, device, &self.candidates.config.catalog);
        let further = self.further_designs(choice).into_iter().flatten().map(|(_, reason)| reason);
        Selection {
            reasons: [reason.clone()].into_iter().chain(further).collect(),
            reason,
            kernels: self.candidates.planner().demand.kernels_to_open(&binary),
            remark: choice.remark(),
            warnings: self.warnings(),
            _lease: self.leases.get(&device.id).cloned(),
            device: device.clone(),
            binary,
        }
    }

    /// Returns the build of each further design for a chosen NPU, with the reason for it.
    pub(super) fn further_designs(&self, choice: &Choice) -> Result<Vec<(&Binary, String)>, Error> {
        let Candidates { further_designs, scan, config, .. } = &*self.candidates;
        let npu = &self.devices[choice.device];
        further_designs.iter().map(|design| design.choose(npu, scan, &config.catalog)).collect()
    }

    /// Returns the problem of a damaged file that may be the wanted build.
    pub(super) fn suspect(&self) -> Option<Error> {
        let Self { candidates, devices, allocation, .. } = self;
        let Allocation { plan, standings, .. } = allocation;
        suspects::first(&candidates.scan.damaged, candidates.planner(), plan, devices, standings)
    }

    /// Returns true if nothing would fit even on idle devices, and some file is damaged or has gone.
    pub(super) fn may_lack_a_damaged_file(&self) -> bool {
        let Allocation { plan, is_busy, .. } = &self.allocation;
        let fits_nothing = plan.choices.is_empty() && !plan.is_complete() && !is_busy;
        fits_nothing && !self.candidates.scan.damaged.is_empty()
    }

    /// Returns the doubts about the chosen binaries: renamed arguments, and companions that do not
    /// go with them.
    pub(crate) fn doubts(&self) -> Vec<Error> {
        let drifts = self.candidates.drifts(&self.allocation.plan);
        let mut doubts: Vec<Error> = drifts.iter().map(Drift::warning).collect();
        for choice in self.choices() {
            let further = self.further_designs(choice).into_iter().flatten().map(|(one, _)| one);
            for binary in [self.pair(choice).1].into_iter().chain(further) {
                doubts.extend(binary.companions.iter().filter_map(Companion::problem));
            }
        }
        doubts.dedup();
        doubts
    }

    /// Returns all that the caller should know of, although it did not stop the call.
    pub(crate) fn warnings(&self) -> Vec<Error> {
        let of_scan = self.candidates.problems().chain(&self.candidates.scan.warnings);
        let mut warnings: Vec<Error> = of_scan.cloned().chain(self.doubts()).collect();
        if self.candidates.query.count.is_none() {
            for (device, exclusion) in self.held_back() {
                let message = format!("{} was left out: {exclusion}", device.id);
                warnings.push(Error::new(ErrorKind::Busy, message));
            }
        }
        warnings
    }
}
