//! A kernel that has been started.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::outcome::RunState;
use super::queue::Queue;
use crate::error::Error;

/// A kernel that [`Launcher::start`](crate::Launcher::start) has started, or will start as soon as
/// the runs that it follows have ended.
///
/// Dropping it does not stop the kernel, which nothing can. The run keeps its buffers' memory and
/// its card until it has ended. If it then fails, reading a buffer that it was to write is an error.
pub struct Run {
    pub(super) state: Arc<RunState>,
    pub(super) queue: Arc<Queue>,
    /// The kernel and the card, as errors name them.
    pub(super) title: Arc<str>,
}

impl Run {
    /// Waits until the kernel has ended. After a time-out it can be called again.
    ///
    /// # Errors
    /// `ErrorKind::Device` if it has not ended after `limit`, if it has failed, or if a run whose
    /// output it needs has failed.
    pub fn wait(&self, limit: Duration) -> Result<(), Error> {
        if self.queue.wait_for(&self.state, limit) {
            return self.state.check(&self.title);
        }
        let message = format!("{} has not ended within {} s", self.title, limit.as_secs_f64());
        Err(Error::of_device(message)
            .with_fix("wait again; a kernel that hangs needs `xrt-smi reset`"))
    }

    /// Returns how long the run took, once it has succeeded.
    ///
    /// That is the time on the host's clock from when the driver got the run until it was seen to have
    /// ended, which may be up to a millisecond late. It leaves out the wait for the runs that this one
    /// follows, and includes any wait in the driver for a free unit.
    pub fn duration(&self) -> Option<Duration> {
        self.state.duration()
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.title).finish()
    }
}
