//! A kernel that has been started.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use super::array::HostArray;
use super::outcome::RunState;
use super::queue::{Interrupt, Queue};
use super::staging::{self, StagedArray};
use crate::error::{Error, ErrorKind};
use crate::os::locked;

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
    /// The host's arrays that have yet to get their results, or why they did not.
    pub(super) arrays: Mutex<Result<Vec<StagedArray>, Error>>,
}

/// Returns the error for a wait that the caller has ended. `title` names the run.
pub(super) fn interrupted(title: &str) -> Error {
    Error::new(ErrorKind::Interrupted, format!("the wait for {title} was interrupted"))
}

impl Run {
    /// Waits until the kernel has ended. After a time-out it can be called again.
    ///
    /// # Errors
    /// `ErrorKind::Device` if it has not ended after `limit`, if it has failed, or if a run whose
    /// output it needs has failed.
    pub fn wait(&self, limit: Duration) -> Result<(), Error> {
        self.wait_unless(limit, None)
    }

    /// Like [`Run::wait`], and gives up once `interrupt` says so.
    #[doc(hidden)]
    pub fn wait_unless(&self, limit: Duration, interrupt: Interrupt) -> Result<(), Error> {
        let start = Instant::now();
        if !self.queue.wait_for(&self.state, limit, interrupt) {
            if start.elapsed() < limit {
                return Err(interrupted(&self.title));
            }
            let message = format!("{} has not ended within {} s", self.title, limit.as_secs_f64());
            return Err(Error::of_device(message)
                .with_fix("wait again; a kernel that hangs needs `xrt-smi reset`"));
        }
        let mut arrays = locked(&self.arrays);
        let staged = mem::take(arrays.as_mut().map_err(|error| error.clone())?);
        self.state.check(&self.title)?;
        staging::bring_back(staged).inspect_err(|error| *arrays = Err(error.clone()))
    }

    /// Returns true once it has succeeded or failed.
    #[doc(hidden)]
    pub fn has_ended(&self) -> bool {
        self.state.has_ended()
    }

    /// Returns true if a wait for this run may yet write to the memory of that array.
    #[doc(hidden)]
    pub fn may_change(&self, array: &HostArray) -> bool {
        locked(&self.arrays).iter().flatten().any(|own| own.may_change(array))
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
