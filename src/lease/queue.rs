//! Whose turn it is on a free card. Every job works that out for itself, from the same notices.

use std::mem;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use uuid::Uuid;

use super::notice::{self, Notice, Posted, Role, Ticket};

/// How many of the jobs that came after the first waiter may go before it.
const OVERTAKING: u64 = 8;
/// A job counts those ahead of it only up to here.
const FARTHEST: usize = 64;
/// A waiter that has not been awake for this many seconds, as after Ctrl-Z, is passed over.
const ASLEEP: u64 = 3;

/// The live waiters for a card, in order, each with the digest of its binary.
pub(super) fn waiters(notices: &[Notice], card: &str, depth: u8) -> Vec<(Ticket, u64)> {
    let now = notice::now();
    let waiter = |notice: &Notice| match notice.role {
        Role::Waits { binary, seen } if seen.abs_diff(now) <= ASLEEP => {
            Some((notice.ticket, binary))
        }
        _ => None,
    };
    let on_card = notices.iter().filter(|notice| notice.card == card && notice.depth == depth);
    let mut waiters: Vec<_> = on_card.filter_map(waiter).collect();
    waiters.dedup_by_key(|(ticket, _)| *ticket);
    waiters
}

/// The first waiter, unless one close behind it would save the card a download. A job that
/// names no binary, as one for several cards, neither passes nor is passed.
pub(super) fn next(waiters: &[(Ticket, u64)], loaded: &[Uuid]) -> Option<Ticket> {
    let &(first, _) = waiters.first()?;
    let is_near = |(ticket, _): &&(Ticket, u64)| ticket.number - first.number <= OVERTAKING;
    let mut near = waiters.iter().take_while(is_near).take_while(|&&(_, binary)| binary != 0);
    let saving = near.find(|(_, binary)| loaded.iter().any(|&uuid| digest(uuid) == *binary));
    Some(saving.map_or(first, |&(ticket, _)| ticket))
}

pub(super) fn digest(binary: Uuid) -> u64 {
    let (high, low) = binary.as_u64_pair();
    (high ^ low.rotate_left(1)).max(1)
}

/// One job's place. It keeps its ticket from first to last, even if a card fails it.
#[derive(Default)]
pub(super) struct Place {
    ticket: Option<Ticket>,
    posted: Vec<Posted>,
    renewed: Vec<Posted>,
}

impl Place {
    /// A new ticket comes after all that are out for any of `cards`. Jobs for other cards must not
    /// count, or they would use up the places within which a job may be overtaken.
    pub(super) fn ticket(&mut self, notices: &[Notice], cards: &[&str]) -> Ticket {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        *self.ticket.get_or_insert_with(|| Ticket {
            number: notices
                .iter()
                .rfind(|notice| cards.contains(&notice.card.as_str()))
                .map_or(0, |last| last.ticket.number.saturating_add(1)),
            pid: std::process::id(),
            serial: SERIAL.fetch_add(1, Relaxed),
        })
    }

    /// How many of these waiters a card would go to first, if it kept its binary.
    pub(super) fn jobs_ahead(&self, mut waiters: Vec<(Ticket, u64)>, loaded: &[Uuid]) -> usize {
        let total = waiters.len();
        while total - waiters.len() < FARTHEST && !self.is_next(&waiters, loaded) {
            let served = next(&waiters, loaded);
            waiters.retain(|&(ticket, _)| Some(ticket) != served);
        }
        total - waiters.len()
    }

    /// Whether the job may take a free card that these wait for.
    pub(super) fn is_next(&self, waiters: &[(Ticket, u64)], loaded: &[Uuid]) -> bool {
        // A job that comes back from a failed card is ahead of those that came after it.
        let is_first =
            self.ticket.zip(waiters.first()).is_some_and(|(own, &(first, _))| own < first);
        is_first || next(waiters, loaded).is_none_or(|next| Some(next) == self.ticket)
    }

    /// Posts these notices in place of the last ones.
    ///
    /// The kernel's list is not read in one instant, so a reader could miss both a notice and the
    /// one that replaces it. A notice that is only renewed therefore stays up for one more round.
    pub(super) fn show(&mut self, notices: Vec<Notice>) {
        if self.posted.iter().map(|posted| &posted.notice).eq(&notices) {
            return;
        }
        let mut old = mem::take(&mut self.posted);
        for notice in notices {
            match old.iter().position(|posted| posted.notice == notice) {
                Some(index) => self.posted.push(old.swap_remove(index)),
                None => self.posted.extend(notice.post()),
            }
        }
        old.retain(|old| self.posted.iter().any(|new| new.notice.renews(&old.notice)));
        self.renewed = old;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_whose_binary_is_loaded_goes_first_only_from_close_behind() {
        let [loaded, other] = [1, 2].map(Uuid::from_u128);
        let waiter = |number, binary| (Ticket { number, pid: 1, serial: 0 }, digest(binary));
        for (behind, winner) in [(1, 11), (OVERTAKING, 10 + OVERTAKING), (OVERTAKING + 1, 10)] {
            let waiters = [waiter(10, other), waiter(10 + behind, loaded)];
            assert_eq!(next(&waiters, &[loaded]).unwrap().number, winner);
            assert_eq!(next(&waiters, &[]).unwrap().number, 10);
        }
    }
}
