//! A thread for each download, so that no card waits for another and none is waited for for ever.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::Fault;
use crate::os::shortage::Shortage;

/// Returns the result of `work` on each item, in their order.
///
/// Nothing can end a thread that hangs in the driver. It is left behind, and drops its own result
/// if it ever returns.
pub(super) fn each<Item: Send + 'static, T: Send + 'static>(
    items: Vec<Item>,
    limit: Duration,
    work: impl Fn(&Item) -> Result<T, Fault> + Send + Sync + 'static,
) -> Vec<Result<T, Fault>> {
    let work = Arc::new(work);
    let started = Instant::now();
    let mut running = Vec::new();
    for item in items {
        let work = Arc::clone(&work);
        let (sender, answer) = mpsc::sync_channel(0);
        let thread = thread::Builder::new().spawn(move || {
            let _ = sender.send(work(&item));
        });
        running.push((thread, answer));
    }

    let mut results = Vec::new();
    for (thread, answer) in running {
        let Ok(thread) = thread else {
            results.push(Err(Fault::Short(Shortage::Processes)));
            continue;
        };
        let answer = answer.recv_timeout(limit.saturating_sub(started.elapsed()));
        let still_runs = matches!(answer, Err(mpsc::RecvTimeoutError::Timeout));
        if !still_runs && let Err(panic) = thread.join() {
            std::panic::resume_unwind(panic);
        }
        results.push(answer.unwrap_or(Err(Fault::TimedOut(limit))));
    }
    results
}
