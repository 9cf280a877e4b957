//! The rules of the queue for one card.
//!
//! There is no daemon. Every job sees the same holder and the same waiters, and works out from
//! them whose turn it is.

use uuid::Uuid;

/// A job whose binary is loaded may pass the first waiter from at most this many places behind.
const OVERTAKING: u64 = 8;

/// A job's place in every queue that it stands in. The lower ticket goes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Ticket {
    pub number: u64,
    pub pid: u32,
    /// Tells the requests of one process apart.
    pub serial: u32,
    /// The pid namespace that `pid` belongs to.
    pub namespace: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Waiter {
    pub ticket: Ticket,
    pub user: u32,
    /// The [`digest`] of the binary that the job would load. A job for several cards has none,
    /// and neither passes nor is passed, since two such jobs could each win half of their cards.
    pub binary: Option<u64>,
}

/// The jobs that are after one card.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Queue {
    /// The job that has the card, if it can be seen from here.
    pub holder: Option<Ticket>,
    /// The waiters, sorted by ticket.
    pub waiters: Vec<Waiter>,
}

/// Returns a short form of a binary's UUID, which is never 0.
pub(crate) fn digest(binary: Uuid) -> u64 {
    let (high, low) = binary.as_u64_pair();
    (high ^ low.rotate_left(1)).max(1)
}

/// Returns the number of a user's new ticket for these queues.
///
/// It comes after the holder, the first waiter and the user's own jobs. Each user's jobs so count up from
/// the head of the queue, and users take turns.
///
/// Only the queues that the job joins count. Jobs for other cards would otherwise use up the
/// places within which a job may overtake.
pub(crate) fn next_number<'a>(queues: impl IntoIterator<Item = &'a Queue>, user: u32) -> u64 {
    let mut number = 0;
    for queue in queues {
        let own_last = queue.waiters.iter().rfind(|waiter| waiter.user == user);
        let waiters = queue.waiters.first().into_iter().chain(own_last);
        for ticket in waiters.map(|waiter| waiter.ticket).chain(queue.holder) {
            number = number.max(ticket.number.saturating_add(1));
        }
        // Between two holders the last one's number is gone. A job that came back each time at
        // that moment would draw the same number again, and overtake for ever.
        if let (None, Some(first)) = (queue.holder, queue.waiters.first()) {
            number = number.max(first.ticket.number.saturating_add(OVERTAKING + 1));
        }
    }
    number
}

impl Waiter {
    fn may_pass(&self, earlier: &Self) -> bool {
        let is_near = self.ticket.number - earlier.ticket.number <= OVERTAKING;
        is_near
            && self.binary.is_some()
            && earlier.binary.is_some()
            && self.binary != earlier.binary
    }
}

impl Queue {
    /// Takes the stopped jobs out of the places from which a job can get the card. Those further back
    /// are not asked about, so that a long queue costs no more than a short one.
    pub(crate) fn pass_over(&mut self, mut is_stopped: impl FnMut(Ticket) -> bool) {
        let mut kept = 0;
        self.waiters.retain(|waiter| {
            let is_kept = kept > OVERTAKING || !is_stopped(waiter.ticket);
            kept += u64::from(is_kept);
            is_kept
        });
    }

    /// Returns the waiter that gets the card once it is free: the first, unless one that may pass
    /// all before it would save the card a download.
    fn next(&self, loaded: &[Uuid]) -> Option<Ticket> {
        for (place, waiter) in self.waiters.iter().enumerate().take(OVERTAKING as usize + 1) {
            let is_loaded = loaded.iter().any(|&uuid| Some(digest(uuid)) == waiter.binary);
            if is_loaded && self.waiters[..place].iter().all(|earlier| waiter.may_pass(earlier)) {
                return Some(waiter.ticket);
            }
        }
        self.waiters.first().map(|first| first.ticket)
    }

    /// Returns true if the job with this ticket, or with none yet, may take the card when it is
    /// free.
    pub(crate) fn is_turn_of(&self, job: Option<Ticket>, loaded: &[Uuid]) -> bool {
        let Some(first) = self.waiters.first() else { return true };
        // A job that comes back from a failed card is not listed, and still has its early ticket.
        job.is_some_and(|ticket| ticket < first.ticket) || self.next(loaded) == job
    }

    /// Returns the last waiter that must leave before this job's turn can come, whatever is loaded.
    pub(crate) fn waiter_in_the_way(&self, job: Ticket) -> Option<Ticket> {
        let place = self.waiters.iter().position(|waiter| waiter.ticket == job)?;
        let earlier = &self.waiters[..place];
        let own = &self.waiters[place];
        earlier.iter().rfind(|waiter| !own.may_pass(waiter)).map(|waiter| waiter.ticket)
    }

    /// Returns the job that has the card, or that it is kept for.
    pub(crate) fn owner(&self, is_leased: bool, loaded: &[Uuid]) -> Option<Ticket> {
        if is_leased { self.holder } else { self.next(loaded) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOADED: Uuid = Uuid::from_u128(1);
    const OTHER: Uuid = Uuid::from_u128(2);

    fn ticket(number: u64) -> Ticket {
        Ticket { number, ..Ticket::default() }
    }

    fn queue(waiters: &[(u64, Option<Uuid>)]) -> Queue {
        let waiter = |&(number, binary): &(u64, Option<Uuid>)| Waiter {
            ticket: ticket(number),
            user: 0,
            binary: binary.map(digest),
        };
        Queue { holder: None, waiters: waiters.iter().map(waiter).collect() }
    }

    #[test]
    fn a_job_whose_binary_is_loaded_passes_from_eight_places_behind_and_no_more() {
        let near = queue(&[(0, Some(OTHER)), (8, Some(LOADED))]);
        let far = queue(&[(0, Some(OTHER)), (9, Some(LOADED))]);
        assert_eq!(near.next(&[LOADED]), Some(ticket(8)));
        assert_eq!(far.next(&[LOADED]), Some(ticket(0)));
    }

    #[test]
    fn a_job_for_several_cards_is_never_passed() {
        let queue = queue(&[(0, None), (1, Some(LOADED))]);
        assert_eq!(queue.next(&[LOADED]), Some(ticket(0)));
        assert_eq!(queue.waiter_in_the_way(ticket(1)), Some(ticket(0)));
    }

    #[test]
    fn a_job_that_comes_between_two_holders_cannot_overtake() {
        let mut queue = queue(&[(3, Some(OTHER))]);
        assert!(!queue.is_turn_of(None, &[LOADED]));
        let number = next_number([&queue], 0);
        queue.waiters.push(Waiter {
            ticket: ticket(number),
            user: 0,
            binary: Some(digest(LOADED)),
        });
        assert!(queue.is_turn_of(Some(ticket(3)), &[LOADED]));
    }
}
