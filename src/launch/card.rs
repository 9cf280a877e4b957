//! What a launcher needs of its card.

use std::fmt::Debug;
use std::sync::Arc;

use xclbin::Kernel;

use super::xrt::{self, XrtResult};
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Error;
use crate::text;

/// A programmed device. It stays leased for as long as this lives.
pub(crate) trait LoadedCard: Debug + Send + Sync {
    fn device(&self) -> &Device;

    fn binary(&self) -> &Binary;

    /// Returns the device as XRT's calls take it. The caller drops that before the card.
    fn attach(&self) -> XrtResult<Arc<xrt::Device>>;

    fn kernel(&self, name: &str) -> Result<&Kernel, Error> {
        let binary = self.binary();
        binary.kernel(name).ok_or_else(|| {
            let path = text::path(&binary.path);
            let others = text::abridged_list(binary.kernel_names(), 8);
            Error::usage(format!("{path} has no kernel `{name}`; it has {others}"))
        })
    }

    /// Returns the error for a call that XRT has refused. `task` completes "XRT could not".
    fn refusal(&self, task: &str, cause: &str) -> Error {
        Error::of_device(format!("{}: XRT could not {task}: {cause}", self.device().id))
    }
}
