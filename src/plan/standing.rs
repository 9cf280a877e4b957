//! Whether a device may be chosen, whatever fits it.

use std::fmt;
use std::path::PathBuf;

use xclbin::Family;

use super::demand::Served;
use crate::device::Holder;
use crate::device::trouble::OWN_HANDLES;
use crate::error::Error;
use crate::text;

pub(crate) type Standing = Result<Rank, Exclusion>;

/// Orders the devices that would serve equally well. The lower goes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Rank {
    /// Whether a `run` above holds it for this process. That outranks a loaded binary.
    pub is_inherited: bool,
    /// Whether a program has it open, so that it would be shared.
    pub is_in_use: bool,
    /// The last tie-break.
    pub order: usize,
}

/// Why a device is left out.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Exclusion {
    /// OpenCL does not program this kind of device.
    NotForOpenCl {
        family: Family,
        is_emulated: bool,
    },
    /// These processes have a context on it, and no lease.
    InUse(Vec<u32>),
    /// This very process still has a context on it.
    OwnHandles,
    /// Some process is programming it.
    Downloading,
    Leased(Box<Holder>),
    /// This very process holds its lease, through another request.
    OwnLease,
    /// It is free, and it is another job's turn.
    Promised,
    /// Its driver has just refused this job's download as busy.
    DriverBusy,
    /// It has left the bus or gone down since this job began to wait for it.
    Away,
    /// The config has been broken while this job waited, so nobody knows what it bans.
    BrokenConfig(Error),
    Unleasable(Error),
    /// This process runs under a `run` that holds other devices.
    NotInherited,
    /// An earlier round of this rollout has given it a binary that serves these kernels.
    Done(Served),
    /// A unit of its binary hangs, and a card like it is sound.
    Hung,
    /// It has failed this job's download.
    Failed,
    /// It would be offered this binary, which other cards have refused.
    BinaryRefused(PathBuf),
}

impl Exclusion {
    /// Returns true if somebody has the device, or is about to.
    pub(crate) fn is_busy(&self) -> bool {
        matches!(
            self,
            Self::InUse(_)
                | Self::OwnHandles
                | Self::Downloading
                | Self::Leased(_)
                | Self::OwnLease
                | Self::Promised
                | Self::DriverBusy
        )
    }

    /// Returns true if waiting can end it.
    pub(crate) fn is_temporary(&self) -> bool {
        self.is_busy() || matches!(self, Self::Away | Self::BrokenConfig(_))
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotForOpenCl { family, is_emulated } => {
                let why = if *is_emulated {
                    "an emulated device lives inside each host program"
                } else if *family == Family::Npu {
                    "an NPU takes a binary for each process's context, not through OpenCL"
                } else {
                    "xclmatch programs only cards and edge boards through OpenCL"
                };
                write!(
                    f,
                    "{why}; let the host program load it, with xclmatch_xrt.hpp or xclmatch.xrt, \
                     or under `xclmatch run`"
                )
            }
            Self::InUse(clients) => f.write_str(&crate::device::trouble::in_use_by(clients)),
            Self::OwnHandles => write!(f, "{}; {}", OWN_HANDLES.0, OWN_HANDLES.1),
            Self::Leased(holder) => write!(f, "another job holds its lease: {holder}"),
            Self::OwnLease => f.write_str(
                "this process itself holds its lease; release the card or selection, with its launchers, buffers and their views",
            ),
            Self::Promised => f.write_str("it goes to a job that waits for it"),
            Self::DriverBusy => f.write_str("its driver says that another program holds it"),
            Self::Away => f.write_str(
                "it left the bus or went down during the wait, as in a reset, and has not come back",
            ),
            Self::BrokenConfig(Error { path, message, .. }) => {
                write!(f, "the config may ban it, and is now broken: {}: {message}", text::path(path))
            }
            Self::Unleasable(Error { message, fix, .. }) => {
                write!(f, "it cannot be leased: {message}")?;
                if let Some(fix) = fix {
                    write!(f, "; {fix}")?;
                }
                Ok(())
            }
            Self::NotInherited => {
                f.write_str("it is not among those that `run` leased for this job")
            }
            Self::Downloading => f.write_str("a download to the card is under way"),
            Self::Done(_) => f.write_str("it has been loaded already"),
            Self::Hung => f.write_str("a unit hangs on it; `xclmatch devices` shows how to reset it"),
            Self::Failed => f.write_str("its download failed"),
            Self::BinaryRefused(binary) => {
                write!(f, "it was not tried, since two cards have refused {}", text::path(binary))
            }
        }
    }
}
