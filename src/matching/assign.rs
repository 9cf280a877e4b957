//! Gives each device one of its options so that as many wanted kernels as possible are served.
//!
//! A binary may hold several kernels, which makes this a covering problem and not a matching.
//! It is solved exactly, by keeping the cheapest way to reach each set of served kernels.

use std::collections::BTreeMap;

/// The wanted kernels that a binary holds, one bit each.
pub(super) type Served = u32;

/// How a set was reached: the sum of the ranks taken, the set before, and the option taken.
type Step = (usize, Served, Option<usize>);

/// `options[device]` lists what each of its binaries would serve, the preferred one first.
/// Returns the option for each device that has any.
pub(super) fn assign(options: &[Vec<Served>]) -> Vec<Option<usize>> {
    let mut steps: Vec<BTreeMap<Served, Step>> = Vec::new();
    let start = BTreeMap::from([(0, (0, 0, None))]);
    for offered in options {
        let mut next = BTreeMap::new();
        for (&before, &(cost, ..)) in steps.last().unwrap_or(&start) {
            if offered.is_empty() {
                next.insert(before, (cost, before, None));
            }
            for (rank, served) in offered.iter().enumerate() {
                let step = (cost + rank, before, Some(rank));
                let best = next.entry(before | served).or_insert(step);
                *best = step.min(*best);
            }
        }
        steps.push(next);
    }
    let ends = steps.last().unwrap_or(&start).iter();
    let best = ends.min_by_key(|(served, (cost, ..))| (served.count_zeros(), *cost));
    let mut served = best.map_or(0, |(&served, _)| served);
    let mut taken = vec![None; options.len()];
    for (slot, step) in taken.iter_mut().zip(&steps).rev() {
        (_, served, *slot) = step[&served];
    }
    taken
}
