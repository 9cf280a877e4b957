//! What the caller wants served.

use std::path::PathBuf;

use xclbin::{Format, Kernel};

use super::signature::KernelSpec;
use crate::binary::Binary;
use crate::error::Error;
use crate::limits;
use crate::matching::{Fit, Verdict};

/// The wanted kernels that a binary holds, one bit each.
pub(crate) type Served = u32;

/// The kernels that are wanted.
#[derive(Debug, Clone, Default)]
pub struct Demand {
    /// Each of them, by its name or its signature.
    pub kernels: Vec<KernelSpec>,
    /// This many devices, with one binary that holds every kernel. `None` is every device.
    pub(crate) count: Option<usize>,
    /// Admit `unknown`.
    pub(crate) force: bool,
    /// Among several designs under one kernel name, the one that was built last wins.
    pub(crate) newest: bool,
    /// Admit a binary of an app that an edge board has installed, and does not run.
    pub(crate) switch_app: bool,
    /// The paths that the binaries were found in, below which `--design` looks for its names.
    pub(crate) searched_paths: Vec<PathBuf>,
}

impl Demand {
    /// These kernels, on every device that is proven to take any of them.
    pub fn for_kernels(kernels: &[String]) -> Result<Self, Error> {
        limits::WANTED_KERNELS.check(kernels.len()).map_err(Error::usage)?;
        let kernels = kernels.iter().map(|spec| spec.parse()).collect::<Result<_, _>>()?;
        Ok(Self { kernels, ..Self::default() })
    }

    /// Asks for one binary that holds them all.
    #[must_use]
    pub fn in_one_binary(self) -> Self {
        Self { count: Some(1), ..self }
    }

    /// Returns true if a pair that fares so may be chosen.
    pub(crate) fn admits(&self, fit: Fit) -> bool {
        match fit.verdict {
            Verdict::Compatible => true,
            Verdict::Blocked => self.switch_app && fit.awaits_app,
            Verdict::Unknown => self.force && !fit.obstructed,
            Verdict::Incompatible => false,
        }
    }

    pub(crate) fn served_by(&self, binary: &Binary) -> Served {
        let held = self.kernels.iter().enumerate().filter(|(_, kernel)| kernel.is_in(binary));
        held.fold(0, |served, (bit, _)| served | 1 << bit)
    }

    /// Returns a wanted kernel of the binary whose name is a toolchain's fixed one.
    pub(super) fn toolchain_kernel_in<'b>(&self, binary: &'b Binary) -> Option<&'b str> {
        let is_wanted = |name: &str| {
            let mut wanted = self.kernels.iter().filter_map(|spec| binary.kernel(&spec.name));
            self.kernels.is_empty() || wanted.any(|kernel| kernel.name == name)
        };
        binary.kernel_names().find(|name| binary.is_toolchain_name(name) && is_wanted(name))
    }

    /// Returns true if a binary is of any use to it.
    pub fn considers(&self, binary: &Binary) -> bool {
        let held = self.served_by(binary).count_ones() as usize;
        held == self.kernels.len() || (held > 0 && self.count.is_none())
    }

    /// Returns true if devices with these binaries, one each, are all that is wanted.
    pub(crate) fn is_met_by(&self, binaries: &[&Binary]) -> bool {
        binaries.len() >= self.count.unwrap_or(1)
            && self.kernels.iter().all(|kernel| binaries.iter().any(|binary| kernel.is_in(binary)))
    }

    /// Returns the wanted kernels that a binary holds, or all its own where none is named.
    pub(crate) fn kernels_to_open(&self, binary: &Binary) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        if self.kernels.is_empty() {
            names.extend(binary.kernel_names().map(str::to_owned));
        }
        for wanted in self.kernels.iter().filter(|kernel| kernel.is_in(binary)) {
            names.push(wanted.name_for_xrt());
        }
        // XRT has no object for a free-running or user-managed kernel.
        names.retain(|name| {
            binary.kernel(Kernel::split_name(name).0).is_none_or(Kernel::can_be_started)
        });
        let mut to_open = Vec::new();
        for name in names {
            match binary.kernel(&name).filter(|kernel| kernel.name == name) {
                // In a full ELF, XRT opens a kernel that has several instances only by one of those.
                Some(kernel) if binary.format == Format::FullElf && kernel.layout.len() > 1 => {
                    to_open
                        .extend(kernel.compute_units.iter().map(|unit| format!("{name}:{unit}")));
                }
                _ => to_open.push(name),
            }
        }
        to_open
    }
}
