//! When a sleeping waiter wakes. If all woke for every handover, the one whose turn it is would wait
//! for a core.

/// A freed card that nobody takes may be waiting for the watcher. It is given this many glances,
/// and one more for each end that is still expected, so that waiters wake in the order of the queue.
const GRACE: usize = 1;

#[derive(Clone, Copy)]
enum Seen {
    Leased,
    /// For so many glances.
    Freed(usize),
    /// Since the watch began, and so it is promised to another job.
    Free,
}

pub(super) struct Watch {
    cards: Vec<Seen>,
    ends_left: usize,
}

impl Watch {
    /// `ends` is how many leases are expected to end before the watcher's turn.
    pub(super) fn new(leased: &[bool], ends: usize) -> Self {
        let seen = |&is_leased: &bool| if is_leased { Seen::Leased } else { Seen::Free };
        Self { cards: leased.iter().map(seen).collect(), ends_left: ends }
    }

    /// Takes whether each card is leased now, and gives whether to wake.
    ///
    /// The count of ends alone is not enough: a handover can fall between two glances, and a
    /// download changes whose turn it is.
    pub(super) fn glance(&mut self, leased: impl Iterator<Item = bool>) -> bool {
        for (seen, is_leased) in self.cards.iter_mut().zip(leased) {
            *seen = match *seen {
                _ if is_leased => Seen::Leased,
                Seen::Leased => {
                    self.ends_left = self.ends_left.saturating_sub(1);
                    Seen::Freed(0)
                }
                Seen::Freed(glances) => Seen::Freed(glances + 1),
                Seen::Free => Seen::Free,
            };
        }
        let is_unclaimed = |seen: &Seen| matches!(*seen, Seen::Freed(glances) if glances >= GRACE + self.ends_left);
        self.ends_left == 0 || self.cards.iter().any(is_unclaimed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_wakes_at_its_count_of_ends_or_for_a_card_that_nobody_takes() {
        // One card, which is leased at each `L`.
        for (glances, ends, wakes_at) in [
            ("LL-", 1, Some(2)),
            ("L-L-L-", 3, Some(5)),
            ("L--L--LLL", 3, None),
            ("L------", 5, Some(6)),
            ("L------", 3, Some(4)),
            ("-------", 1, None),
        ] {
            let leased: Vec<bool> = glances.chars().map(|mark| mark == 'L').collect();
            let mut watch = Watch::new(&leased[..1], ends);
            let woke = leased.iter().position(|&is_leased| watch.glance([is_leased].into_iter()));
            assert_eq!(woke, wakes_at, "{glances}");
        }
    }
}
