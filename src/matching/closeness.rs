//! How near a pair comes to fitting.

use std::cmp::Reverse;

use super::Verdict;
use super::findings::Fit;
use crate::device::Device;
use crate::xclbin::{Binary, Target};

pub(super) fn same_board(binary: &Binary, device: &Device) -> bool {
    binary
        .platform
        .board()
        .zip(device.board.as_deref())
        .is_some_and(|(own, other)| own.eq_ignore_ascii_case(other))
}

/// Orders pairs, so that the greatest is the best fit or the nearest miss.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Closeness {
    pub verdict: Verdict,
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
            verdict: fit.verdict,
            // All NPU binaries name one placeholder board.
            same_board: same_board(binary, device) || (same_family && device.npu.is_some()),
            same_target: (binary.target == Target::Hw) == device.emulation.is_none(),
            same_family,
            obstacles: Reverse(if fit.verdict == Verdict::Blocked { fit.objections } else { 0 }),
        }
    }

    /// Whether a person might have expected this pair to work.
    pub(crate) fn is_near(self) -> bool {
        self.verdict > Verdict::Incompatible || self.same_board
    }
}
