//! The gate of `check`: every binary needs a device that it is compatible with.

use std::fmt;

use crate::device::Device;
use crate::matching::survey::Survey;
use crate::text;
use crate::xclbin::Binary;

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
    /// With the words for which kernel, and what is there in its place.
    MissingKernel(String),
    NoBinary,
    NoDevice,
    Misfits {
        misfits: usize,
        total: usize,
    },
    Unserved(usize),
}

impl<'a> Gate<'a> {
    pub(crate) fn new(
        survey: &Survey<'a>,
        damaged_files: usize,
        unread_inventories: usize,
        missing_kernel: Option<String>,
        every_device: bool,
    ) -> Self {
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
        match missing_kernel {
            Some(words) => failures.push(GateFailure::MissingKernel(words)),
            None if survey.binaries.iter().all(Binary::is_pynq_memory_map) => {
                failures.push(GateFailure::NoBinary)
            }
            None => {}
        }
        if survey.devices.is_empty() {
            failures.push(GateFailure::NoDevice);
        } else if !misfits.is_empty() {
            failures.push(GateFailure::Misfits { misfits: misfits.len(), total });
        }
        if !unserved.is_empty() {
            failures.push(GateFailure::Unserved(unserved.len()));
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
            Self::MissingKernel(words) => f.write_str(words),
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
            Self::Unserved(devices) => write!(f, "{} unserved", text::count(*devices, "device")),
        }
    }
}
