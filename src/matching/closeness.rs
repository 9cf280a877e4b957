//! Orders pairs of a binary and a device by how near they come to fitting.

use std::cmp::Reverse;

use xclbin::Target;

use super::Verdict;
use super::findings::Fit;
use crate::binary::Binary;
use crate::device::Device;

pub(super) fn same_board(binary: &Binary, device: &Device) -> bool {
    match (binary.platform.board(), &device.board) {
        (Some(own), Some(other)) => own.eq_ignore_ascii_case(other),
        _ => false,
    }
}

/// What a person must do before a binary runs on a device, from the least work to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Remedy {
    Nothing,
    WaitForTheDevice,
    RepairTheDevice,
    /// The binary may be the running app's own, so advice to unload that app could be wrong.
    ConfirmTheRunningApp,
    SwitchTheApp,
    InstallFirmware,
    FindEvidence,
    Rebuild,
}

impl Remedy {
    fn of(fit: Fit, device: &Device) -> Self {
        let runs_unidentified_app = device.edge().app.is_none()
            && device.edge().firmware.as_ref().is_some_and(|names| !names.is_empty());
        match fit.verdict {
            Verdict::Compatible => Self::Nothing,
            Verdict::Blocked if fit.awaits_app => Self::SwitchTheApp,
            Verdict::Blocked if fit.needs_firmware => Self::InstallFirmware,
            Verdict::Blocked if device.state.is_temporary() => Self::WaitForTheDevice,
            Verdict::Blocked => Self::RepairTheDevice,
            Verdict::Unknown if runs_unidentified_app => Self::ConfirmTheRunningApp,
            Verdict::Unknown => Self::FindEvidence,
            Verdict::Incompatible => Self::Rebuild,
        }
    }
}

/// The greatest is the best fit, or else the miss that takes least to mend.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Closeness {
    remedy: Reverse<Remedy>,
    same_board: bool,
    same_target: bool,
    same_family: bool,
    /// Of two pairs that are blocked, the one with less in its way is nearer.
    obstacles: Reverse<u8>,
}

impl Closeness {
    pub(crate) fn new(binary: &Binary, device: &Device, fit: Fit) -> Self {
        let same_family = binary.family == device.family;
        Self {
            remedy: Reverse(Remedy::of(fit, device)),
            // All NPU binaries name one placeholder board.
            same_board: same_board(binary, device) || (same_family && device.npu().is_some()),
            same_target: (binary.target == Target::Hw) == device.emulation.is_none(),
            same_family,
            obstacles: Reverse(if fit.verdict == Verdict::Blocked { fit.objections } else { 0 }),
        }
    }

    /// Returns true if a person might have expected this pair to work.
    pub fn is_near(self) -> bool {
        self.remedy.0 != Remedy::Rebuild || self.same_board
    }
}
