//! The gate of `check`: every binary needs a device that it is compatible with.

use xclmatch::companion::{Companion, CompanionKind};
use xclmatch::matching::Survey;
use xclmatch::{Device, text};

pub(crate) struct Gate<'a> {
    /// The binaries that are compatible with no device, by index.
    pub misfits: Vec<usize>,
    /// The devices that no binary is compatible with, where each must have one.
    pub unserved: Vec<&'a Device>,
    /// Every reason that the gate has failed, in a few words each.
    pub failures: Vec<String>,
    /// Those of the reasons that say that there is nothing to check, and so are about no one file.
    pub absences: Vec<String>,
}

/// What the gate goes by, besides the verdicts.
pub(crate) struct GateInputs<'a> {
    pub damaged_files: usize,
    pub unread_inventories: usize,
    /// The message for a kernel or a design that no binary has.
    pub missing: Option<String>,
    pub every_device: bool,
    pub companions: &'a [&'a Companion],
    pub gaps: usize,
    /// Whether a DPU was named, so that models can be checked with no binary and no device.
    pub has_dpu: bool,
}

impl<'a> Gate<'a> {
    pub(crate) fn new(survey: &Survey<'a>, inputs: GateInputs) -> Self {
        let GateInputs {
            damaged_files,
            unread_inventories,
            missing,
            every_device,
            companions,
            gaps,
            has_dpu,
        } = inputs;
        let total = survey.binaries.len();
        // PYNQ leaves its memory map in users' folders, and it is no part of a release.
        let is_misfit = |&binary: &usize| {
            !survey.fits_somewhere(binary) && !survey.binaries[binary].is_pynq_memory_map()
        };
        let misfits: Vec<usize> = (0..total).filter(is_misfit).collect();
        let unserved = if every_device { survey.unserved() } else { Vec::new() };

        let has_models = companions.iter().any(|companion| companion.kind == CompanionKind::Model);
        let is_of_models_alone = total == 0 && has_dpu && has_models;
        let lacks_binaries = survey.binaries.iter().all(|binary| binary.is_pynq_memory_map());
        let mut absences = Vec::from_iter(missing);
        if absences.is_empty() && lacks_binaries && !is_of_models_alone {
            absences.push("no binary was found".into());
        }
        if survey.devices.is_empty() && !is_of_models_alone {
            absences.push(
                "there is no device to check against; give --cards FILE or --shell NAME".into(),
            );
        }

        let counted = |count: usize, noun: &str, fault: &str| {
            (count > 0).then(|| format!("{} {fault}", text::count(count, noun)))
        };
        let mut failures = Vec::new();
        failures.extend(counted(damaged_files, "file", "damaged or unreadable"));
        failures.extend(counted(unread_inventories, "inventory", "could not be read"));
        failures.extend(absences.clone());
        if !survey.devices.is_empty() && !misfits.is_empty() {
            let total = text::count(total, "binary");
            failures.push(format!("{} of {total} compatible with no device", misfits.len()));
        }
        failures.extend(counted(unserved.len(), "device", "unserved"));
        let faulty = companions.iter().filter(|companion| companion.fault.is_some()).count();
        failures.extend(counted(faulty, "file", "of instructions or models would not run"));
        failures.extend(counted(gaps, "gap", "in what the devices need"));
        Self { misfits, unserved, failures, absences }
    }

    pub(crate) fn has_passed(&self) -> bool {
        self.failures.is_empty()
    }
}
