//! How a run has ended.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::error::Error;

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
