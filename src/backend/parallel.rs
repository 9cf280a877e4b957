//! A thread for each download, so that no card waits for another and none is waited for for ever.
//!
//! There is one exception. A download that fails leaves its card empty, so a binary that no card has
//! taken yet goes to only a few of the cards that have something to lose. The rest follow as soon as
//! any card has taken it.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Download, Fault};
use crate::device::usage;
use crate::lease;
use crate::os::shortage::Shortage;
use crate::pci::PciAddress;

/// What a download may cost.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Risk {
    pub binary: Uuid,
    /// The card, unless it holds the binary already.
    pub card: Option<PciAddress>,
    /// The other binary that the card holds, which a failure would take from it.
    pub replaces: Option<Uuid>,
    /// How many more cards this binary may leave empty.
    pub allowance: usize,
}

impl Risk {
    /// The card is asked, since XRT may have lost the error that would tell.
    fn has_cost_nothing(&self, fault: &Fault) -> bool {
        let before = self.card.zip(self.replaces);
        fault.leaves_card_alone() || before.is_some_and(|(card, old)| usage::holds(card, old))
    }
}

/// Returns the result of `work` on each download, in their order.
pub(super) fn results<T: Send + 'static>(
    downloads: Vec<Download>,
    limit: Duration,
    work: impl Fn(&Download) -> Result<T, Fault> + Send + Sync + 'static,
) -> Vec<Result<T, Fault>> {
    let items = downloads.into_iter().map(|download| (download.risk, download)).collect();
    let mut results = Vec::new();
    each(items, limit, work, |place, result| results.push((place, result)));
    results.sort_by_key(|&(place, _)| place);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Does `work` on each item, and tells `ended` of each result with its item's place.
///
/// Nothing can end a thread that hangs in the driver. It is left behind after `limit`, and drops its own
/// result if it ever returns.
pub(super) fn each<Item: Send + 'static, T: Send + 'static>(
    items: Vec<(Risk, Item)>,
    limit: Duration,
    work: impl Fn(&Item) -> Result<T, Fault> + Send + Sync + 'static,
    mut ended: impl FnMut(usize, Result<T, Fault>),
) {
    let work = Arc::new(work);
    let mut trials = Trials::default();
    let mut waiting: Vec<_> = items.into_iter().enumerate().collect();
    // The oldest comes first.
    let mut running: Vec<Running> = Vec::new();
    let (sender, answers) = mpsc::sync_channel(0);
    loop {
        for (place, (risk, item)) in std::mem::take(&mut waiting) {
            if !trials.try_to_start(risk) {
                waiting.push((place, (risk, item)));
                continue;
            }
            let work = Arc::clone(&work);
            let sender = sender.clone();
            let download = move || {
                let announcement = risk.card.and_then(lease::announce_download);
                let result = panic::catch_unwind(AssertUnwindSafe(|| work(&item)));
                drop(announcement);
                let _ = sender.send((place, result));
            };
            if let Ok(thread) = thread::Builder::new().spawn(download) {
                running.push(Running { place, risk, thread, since: Instant::now() });
            } else {
                trials.take_back(risk);
                ended(place, Err(Fault::Short(Shortage::Processes)));
            }
        }

        let Some(oldest) = running.first() else { break };
        let Ok((place, answer)) =
            answers.recv_timeout(limit.saturating_sub(oldest.since.elapsed()))
        else {
            ended(running.remove(0).place, Err(Fault::TimedOut(limit)));
            continue;
        };
        // A download that was given up on may still answer.
        let Some(index) = running.iter().position(|one| one.place == place) else { continue };
        let Running { risk, thread, .. } = running.remove(index);
        let _ = thread.join();
        let result = answer.unwrap_or_else(|panic| panic::resume_unwind(panic));
        match &result {
            Ok(_) => trials.has_succeeded(risk),
            Err(fault) if risk.has_cost_nothing(fault) => trials.take_back(risk),
            Err(_) => {}
        }
        ended(place, result);
    }
    for (place, _) in waiting {
        ended(place, Err(Fault::Spared));
    }
}

struct Running {
    place: usize,
    risk: Risk,
    thread: JoinHandle<()>,
    since: Instant,
}

/// Counts the cards that each binary has left empty, or may be about to.
#[derive(Default)]
struct Trials {
    at_stake: HashMap<Uuid, usize>,
    proven: Vec<Uuid>,
}

impl Trials {
    /// Returns true if a download may start now, and then counts it.
    fn try_to_start(&mut self, risk: Risk) -> bool {
        if risk.replaces.is_none() {
            return true;
        }
        let cards = self.at_stake.entry(risk.binary).or_default();
        let may_start = *cards < risk.allowance || self.proven.contains(&risk.binary);
        *cards += usize::from(may_start);
        may_start
    }

    fn has_succeeded(&mut self, risk: Risk) {
        self.proven.push(risk.binary);
    }

    fn take_back(&mut self, risk: Risk) {
        *self.at_stake.entry(risk.binary).or_default() -= usize::from(risk.replaces.is_some());
    }
}
