//! A thread for each download, so that no card waits for another and none is waited for for ever.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::Fault;
use crate::os::shortage::Shortage;

/// The result of `work` on each item, in their order.
///
/// Nothing can end a thread that hangs in the driver. It is left behind, and drops its own result
/// if it ever returns.
pub(super) fn each<Item: Send + 'static, T: Send + 'static>(
    items: Vec<Item>,
    limit: Duration,
    work: impl Fn(&Item) -> Result<T, Fault> + Send + Sync + 'static,
) -> Vec<Result<T, Fault>> {
    let (work, started) = (Arc::new(work), Instant::now());
    let start = |item: Item| {
        let (work, (sender, answer)) = (Arc::clone(&work), mpsc::sync_channel(0));
        let thread = thread::Builder::new().spawn(move || drop(sender.send(work(&item))));
        thread.map(|thread| (thread, answer))
    };
    let running: Vec<_> = items.into_iter().map(start).collect();
    let finish = |spawned: io::Result<(thread::JoinHandle<()>, mpsc::Receiver<_>)>| {
        let (thread, answer) = spawned.map_err(|_| Fault::Short(Shortage::Processes))?;
        match answer.recv_timeout(limit.saturating_sub(started.elapsed())) {
            Err(mpsc::RecvTimeoutError::Timeout) => Err(Fault::TimedOut(limit)),
            result => {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                result.unwrap_or(Err(Fault::TimedOut(limit)))
            }
        }
    };
    running.into_iter().map(finish).collect()
}
