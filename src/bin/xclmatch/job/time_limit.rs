//! Ends all the processes of a job when its time is up. The keeper does that, so the limit also holds
//! for a job whose `run` is stopped or has gone.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};

use super::process_tree;

/// A job has this long to end after its SIGTERM.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct TimeLimit {
    /// When the next signal is due.
    due: Option<Instant>,
    pub has_expired: bool,
}

impl TimeLimit {
    pub(super) fn starting_now(limit: Option<Duration>) -> Self {
        Self { due: limit.and_then(|limit| Instant::now().checked_add(limit)), has_expired: false }
    }

    /// Ends the job's time now.
    pub(super) fn expire(&mut self) {
        if !self.has_expired {
            self.due = Some(Instant::now());
        }
    }

    pub(super) fn time_to_next_signal(&self) -> Option<Duration> {
        self.due.map(|due| due.saturating_duration_since(Instant::now()))
    }

    /// Sends the signal that is due, if one is.
    pub(super) fn enforce(&mut self) {
        if self.time_to_next_signal() != Some(Duration::ZERO) {
            return;
        }
        // A process that is stopped acts on SIGTERM only once it goes on.
        let signals: &[Signal] =
            if self.has_expired { &[Signal::SIGKILL] } else { &[Signal::SIGTERM, Signal::SIGCONT] };
        for process in process_tree::descendants() {
            for &signal in signals {
                let _ = kill(process, signal);
            }
        }
        // SIGKILL is repeated, for the processes that were being started meanwhile.
        let pause = if self.has_expired { GRACE / 100 } else { GRACE };
        *self = Self { due: Some(Instant::now() + pause), has_expired: true };
    }
}
