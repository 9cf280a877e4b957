//! What a job can tell its user while it waits.

use std::fmt;
use std::time::Duration;

use crate::device::Holder;
use crate::plan::decide::{AwaitedCard, Snapshot};
use crate::plan::standing::{Exclusion, Standing};
use crate::text;

/// Where a job stands in the queue. It prints as one line.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Waiting {
    /// Its place in the shortest of its queues, counting from 1.
    pub place: usize,
    /// How long it has waited.
    pub waited: Duration,
    /// Each card that it waits for, with who has that.
    cards: Vec<String>,
}

impl Waiting {
    pub(super) fn new(
        snapshot: &Snapshot,
        standings: &[Standing],
        awaited: &[AwaitedCard],
    ) -> Self {
        let mut places = Vec::new();
        let mut cards = Vec::new();
        for card in awaited {
            let waiters = snapshot.claims[card.device].queue.waiters.iter();
            places.push(1 + waiters.filter(|other| Some(other.ticket) < snapshot.ticket).count());
            let id = &snapshot.devices[card.device].id;
            cards.push(match &standings[card.device] {
                Err(Exclusion::Leased(holder)) => format!("{id} is held by {}", briefly(holder)),
                Err(exclusion) => format!("{id}: {exclusion}"),
                Ok(_) => format!("{id} is {}", snapshot.devices[card.device].state),
            });
        }
        Self { place: places.into_iter().min().unwrap_or(1), waited: Duration::ZERO, cards }
    }
}

fn briefly(holder: &Holder) -> Holder {
    Holder { since: None, waiting: 0, ..holder.clone() }
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED: usize = 4;
        let listed = text::join(self.cards.iter().take(LISTED), "; ");
        write!(f, "place {} in the queue; {}", self.place, text::printable(&listed))?;
        match self.cards.len().saturating_sub(LISTED) {
            0 => Ok(()),
            more => write!(f, "; and {}", text::count(more, "more card")),
        }
    }
}
