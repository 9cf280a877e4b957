//! What the launchers and the buffers of one card share.

use std::sync::Arc;

use super::design::{self, Design};
use crate::device::Device;
use crate::error::Error;

/// A programmed device. It stays leased for as long as this lives.
#[derive(Debug)]
pub(super) struct LoadedCard {
    /// There is always one, and only an NPU has more.
    pub designs: Vec<Arc<Design>>,
}

impl LoadedCard {
    pub(super) fn device(&self) -> &Device {
        &self.designs[0].device
    }

    /// Returns the error for a call that XRT has refused. `task` completes "XRT could not".
    pub(super) fn refusal(&self, task: &str, cause: &str) -> Error {
        design::refusal(self.device(), task, cause)
    }
}
