//! The gate of `check`: every binary needs a device that it is compatible with.

use std::fmt;

use xclmatch::companion::{Companion, CompanionKind};
use xclmatch::matching::Survey;
use xclmatch::{Device, text};

pub(crate) struct Gate<'a> {
    /// The binaries that are compatible with no device, by index.
    pub misfits: Vec<usize>,
    /// The devices that no binary is compatible with, where each must have one.
    pub unserved: Vec<&'a Device>,
    pub failures: Vec<GateFailure>,
}

pub(crate) enum GateFailure {
    DamagedFiles(usize),
    UnreadInventories(usize),
    /// The message says which kernel is missing, and what is there in its place.
    MissingKernel(String),
    NoBinary,
    NoDevice,
    Misfits {
        misfits: usize,
        total: usize,
    },
    Unserved(usize),
    /// Instructions or models that do not go with their binary or their DPU.
    FaultyCompanions(usize),
    /// Kernels or designs that a device lacks.
    Gaps(usize),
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
        let mut failures = Vec::new();
        if damaged_files > 0 {
            failures.push(GateFailure::DamagedFiles(damaged_files));
        }
        if unread_inventories > 0 {
            failures.push(GateFailure::UnreadInventories(unread_inventories));
        }
        let has_models = companions.iter().any(|companion| companion.kind == CompanionKind::Model);
        let is_of_models_alone = total == 0 && has_dpu && has_models;
        match missing {
            Some(message) => failures.push(GateFailure::MissingKernel(message)),
            None if is_of_models_alone => {}
            None if survey.binaries.iter().all(|binary| binary.is_pynq_memory_map()) => {
                failures.push(GateFailure::NoBinary)
            }
            None => {}
        }
        if survey.devices.is_empty() && !is_of_models_alone {
            failures.push(GateFailure::NoDevice);
        } else if !misfits.is_empty() {
            failures.push(GateFailure::Misfits { misfits: misfits.len(), total });
        }
        if !unserved.is_empty() {
            failures.push(GateFailure::Unserved(unserved.len()));
        }
        let faulty = companions.iter().filter(|companion| companion.fault.is_some()).count();
        if faulty > 0 {
            failures.push(GateFailure::FaultyCompanions(faulty));
        }
        if gaps > 0 {
            failures.push(GateFailure::Gaps(gaps));
        }
        Self { misfits, unserved, failures }
    }

    pub(crate) fn has_passed(&self) -> bool {
        self.failures.is_empty()
    }
}

impl fmt::Display for GateFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DamagedFiles(files) => {
                write!(f, "{} damaged or unreadable", text::count(*files, "file"))
            }
            Self::UnreadInventories(files) => {
                write!(f, "{} could not be read", text::count(*files, "inventory"))
            }
            Self::MissingKernel(message) => f.write_str(message),
            Self::NoBinary => f.write_str("no binary was found"),
            Self::NoDevice => f.write_str(
                "there is no device to check against; give --cards FILE or --shell NAME",
            ),
            Self::Misfits { misfits, total } => {
                write!(
                    f,
                    "{misfits} of {} compatible with no device",
                    text::count(*total, "binary")
                )
            }
            Self::FaultyCompanions(files) => {
                write!(f, "{} of instructions or models would not run", text::count(*files, "file"))
            }
            Self::Gaps(gaps) => write!(f, "{} in what the devices need", text::count(*gaps, "gap")),
            Self::Unserved(devices) => write!(f, "{} unserved", text::count(*devices, "device")),
        }
    }
}
