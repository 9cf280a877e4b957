//! Whether a device may be chosen, whatever fits it.

use std::fmt;

use crate::device::holder::Holder;
use crate::ids::Family;

pub(crate) type Standing = Result<Rank, Exclusion>;

/// Orders the devices that would serve equally well. The lower goes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Rank {
    /// Whether a `run` above holds it for this process. That outranks a loaded binary.
    pub is_inherited: bool,
    /// The last tie-break.
    pub order: usize,
}

/// Why a device is left out.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Exclusion {
    /// OpenCL programs only PCIe cards.
    NotACard {
        family: Family,
        is_emulated: bool,
    },
    /// With the words for who uses it.
    InUse(String),
    Leased(Holder),
    Promised,
    Unleasable(String),
    /// This process runs under a `run` that holds other devices.
    NotInherited,
    /// It has failed this job's download.
    Failed,
}

impl Exclusion {
    /// Whether waiting can end it.
    pub(crate) fn passes(&self) -> bool {
        matches!(self, Self::InUse(_) | Self::Leased(_) | Self::Promised)
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotACard { family, is_emulated } => {
                let why = match family {
                    _ if *is_emulated => "an emulated device lives inside each host program",
                    Family::Npu => {
                        "an NPU takes a binary for each process's context, not through OpenCL"
                    }
                    _ => "xclmatch programs only PCIe cards through OpenCL",
                };
                write!(
                    f,
                    "{why}; let the host program load it, with xclmatch_xrt.hpp or xclmatch.xrt, \
                     or under `xclmatch run`"
                )
            }
            Self::InUse(words) => f.write_str(words),
            Self::Leased(holder) if holder.pid == Some(std::process::id()) => f.write_str(
                "this process itself holds its lease; release the card or selection that has it",
            ),
            Self::Leased(holder) => write!(f, "another job holds its lease: {holder}"),
            Self::Promised => f.write_str("it goes to a job that waits for it"),
            Self::Unleasable(cause) => write!(f, "it cannot be leased: {cause}"),
            Self::NotInherited => {
                f.write_str("it is not among those that `run` leased for this job")
            }
            Self::Failed => f.write_str("its download failed"),
        }
    }
}
