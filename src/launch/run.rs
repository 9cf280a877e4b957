//! A kernel that has been started.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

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

/// How a run has ended: the time that it took, or why it has no result.
pub(super) type Outcome = Result<Duration, Arc<Failure>>;

/// The failure of one run, which is also that of each later run that needed its output.
pub(super) struct Failure {
    /// A sentence such as "vadd on 0000:3b:00.1 failed: the driver has aborted it".
    sentence: String,
    /// Whether the caller has had it as an error.
    was_reported: AtomicBool,
}

impl Failure {
    pub(super) fn new(sentence: String) -> Arc<Self> {
        Arc::new(Self { sentence, was_reported: AtomicBool::new(false) })
    }

    /// Returns the sentence, for a caller who will pass it on to the user.
    pub(super) fn report(&self) -> &str {
        self.was_reported.store(true, Ordering::Relaxed);
        &self.sentence
    }

    pub(super) fn was_reported(&self) -> bool {
        self.was_reported.load(Ordering::Relaxed)
    }
}

/// What a run's handle, its buffers and the later runs know of it.
#[derive(Default)]
pub(super) struct RunState {
    outcome: OnceLock<Outcome>,
    /// Whether it never started, because a run whose output it needed has failed.
    pub is_cancelled: AtomicBool,
}

impl RunState {
    pub(super) fn end(&self, outcome: Outcome) {
        self.outcome.get_or_init(|| outcome);
    }

    pub(super) fn has_ended(&self) -> bool {
        self.outcome.get().is_some()
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.outcome.get().is_some_and(Result::is_ok)
    }

    pub(super) fn failure(&self) -> Option<&Arc<Failure>> {
        self.outcome.get()?.as_ref().err()
    }

    /// Returns the error of a run that has failed. `title` names its kernel and its card.
    pub(super) fn check(&self, title: &str) -> Result<(), Error> {
        let Some(failure) = self.failure() else { return Ok(()) };
        let cause = failure.report();
        if self.is_cancelled.load(Ordering::Relaxed) {
            let message = format!("{title} was not started, since a buffer has no result: {cause}");
            return Err(Error::of_device(message).with_fix(MEND_THE_BUFFER));
        }
        Err(Error::of_device(cause).with_fix("see `dmesg`"))
    }
}

pub(super) const MEND_THE_BUFFER: &str =
    "write that whole buffer, or give it as `&mut` to a run that fills it";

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
        self.state.outcome.get()?.as_ref().ok().copied()
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.title).finish()
    }
}
