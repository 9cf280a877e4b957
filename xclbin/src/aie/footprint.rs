//! What an NPU's instructions do to the host's buffers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How much of one buffer a run touches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BufferUse {
    /// Its place among the kernel's data buffers. The first, which mlir-aie calls `bo0`, is 0.
    pub index: usize,
    /// How many bytes from the buffer's start hold all that the NPU reads.
    pub read: u64,
    /// How many bytes from the buffer's start hold all that the NPU writes.
    pub written: u64,
}

impl BufferUse {
    /// Returns the least size that the buffer may have, in bytes.
    pub fn size(&self) -> u64 {
        self.read.max(self.written)
    }

    /// Returns the least size of each buffer up to the last that is used. One that is not used has 0.
    pub fn least_sizes(uses: &[Self]) -> Vec<u64> {
        let count = uses.iter().map(|one| one.index + 1).max().unwrap_or(0);
        let mut sizes = vec![0; count];
        for one in uses {
            sizes[one.index] = one.size();
        }
        sizes
    }
}

impl fmt::Display for BufferUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.read, self.written) {
            (read, 0) => write!(f, "{read} bytes read"),
            (0, written) => write!(f, "{written} bytes written"),
            (read, written) => write!(f, "{read} bytes read, {written} written"),
        }
    }
}

/// The buffers that an NPU's instructions use, or else the reason that those are not known. Anything
/// that is not such instructions has neither.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Footprint {
    /// The buffers that are read or written, by their index. It is absent where they are not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffers: Option<Vec<BufferUse>>,
    /// Why the buffers are not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffers_unknown: Option<String>,
    /// Whether the instructions take parameters from a scratchpad, which the host fills before a run.
    /// A parameter can move a transfer past the sizes of the buffers. It is absent if they take none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_parameters: bool,
}

impl Footprint {
    /// Returns the footprint of instructions that cannot be followed, for this reason.
    pub(super) fn unknown(reason: impl Into<String>) -> Self {
        Self { buffers_unknown: Some(reason.into()), ..Self::default() }
    }
}
