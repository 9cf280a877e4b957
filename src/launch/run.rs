//! A kernel that has been started.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::storage::RunState;
use crate::error::Error;

/// A kernel that [`Launcher::start`](crate::Launcher::start) has started.
///
/// Dropping it does not stop the kernel, which nothing can. The run keeps its buffers' memory and
/// its card until it has ended. If it has not when it and all its buffers are gone, the last drop
/// waits for a second. After that the card stays leased until a later load finds the run ended, or
/// the process ends.
#[must_use = "a run's failure shows only in `wait`"]
pub struct Run {
    pub(super) state: Arc<RunState>,
    /// The kernel and the card, as errors name them.
    pub(super) title: Arc<str>,
}

impl Run {
    /// Waits until the kernel has ended. After a time-out it can be called again.
    ///
    /// # Errors
    /// `ErrorKind::Device` if it still runs after `limit`, or if XRT says that it has failed.
    pub fn wait(&self, limit: Duration) -> Result<(), Error> {
        self.wait_within(Some(limit))
    }

    pub(super) fn wait_within(&self, limit: Option<Duration>) -> Result<(), Error> {
        let (what, fix) = match self.state.wait(limit) {
            Some(Ok(())) => return Ok(()),
            Some(Err(message)) => (format!("failed: {message}"), "see `dmesg`"),
            None if limit.is_none() => {
                ("may still run, and XRT cannot wait for it".into(), "see `dmesg`")
            }
            None => (
                format!("has not ended within {} s", limit.unwrap_or_default().as_secs_f64()),
                "wait again; a kernel that hangs needs `xrt-smi reset`",
            ),
        };
        Err(Error::of_device(format!("{} {what}", self.title)).with_fix(fix))
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.title).finish()
    }
}
