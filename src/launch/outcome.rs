//! How a run has ended.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::error::Error;
use crate::text::terms::MEND_THE_BUFFER;

/// How a run has ended: the time that it took, or why it has no result.
pub(super) type Outcome = Result<Duration, Arc<Failure>>;

/// The failure of one run, which is also that of each later run that needed its output.
pub(super) struct Failure {
    /// Its message is a sentence such as "vadd on 0000:3b:00.1 failed: the driver has aborted it".
    error: Error,
    /// Whether the caller has had it as an error.
    was_reported: AtomicBool,
}

impl Failure {
    pub(super) fn new(error: Error) -> Arc<Self> {
        Arc::new(Self { error, was_reported: AtomicBool::new(false) })
    }

    /// Returns the error, for a caller who will pass it on to the user.
    pub(super) fn report(&self) -> &Error {
        self.was_reported.store(true, Ordering::Relaxed);
        &self.error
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

    /// Returns the time that it took, if it has succeeded.
    pub(super) fn duration(&self) -> Option<Duration> {
        self.outcome.get()?.as_ref().ok().copied()
    }

    pub(super) fn failure(&self) -> Option<&Arc<Failure>> {
        self.outcome.get()?.as_ref().err()
    }

    /// Returns the error of a run that has failed. `title` names its kernel and its card.
    pub(super) fn check(&self, title: &str) -> Result<(), Error> {
        let Some(failure) = self.failure() else { return Ok(()) };
        let error = failure.report();
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(no_result(&format!("{title} was not started, since a buffer"), error));
        }
        Err(error.clone())
    }
}

/// Returns the error for the use of a buffer that a failed run or write was to fill.
pub(super) fn no_result(subject: &str, cause: &Error) -> Error {
    Error::of_device(format!("{subject} has no result: {}", cause.headline()))
        .with_fix(MEND_THE_BUFFER.to_string())
}
