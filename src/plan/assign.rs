//! Gives each device one of its options so that as many wanted kernels as possible are served.
//!
//! A binary may hold several kernels, which makes this a covering problem and not a matching.
//! It is solved exactly, by keeping the cheapest way to reach each set of served kernels.

use std::collections::BTreeMap;

use super::demand::Served;

/// How a set was reached: the sum of the ranks taken, the set before, and the option taken.
type Step = (usize, Served, usize);

/// `options[device]` lists what each of its binaries would serve, the preferred one first.
/// None is empty. Returns the option for each device.
pub(super) fn assign(options: &[Vec<Served>]) -> Vec<usize> {
    let mut steps: Vec<BTreeMap<Served, Step>> = Vec::new();
    let start = BTreeMap::from([(0, (0, 0, 0))]);
    for offered in options {
        let mut next = BTreeMap::new();
        for (&before, &(cost, ..)) in steps.last().unwrap_or(&start) {
            for (rank, served) in offered.iter().enumerate() {
                let step = (cost + rank, before, rank);
                let best = next.entry(before | served).or_insert(step);
                *best = step.min(*best);
            }
        }
        steps.push(next);
    }
    let ends = steps.last().unwrap_or(&start).iter();
    let best = ends.min_by_key(|(served, (cost, ..))| (served.count_zeros(), *cost));
    let mut served = best.map_or(0, |(&served, _)| served);
    let mut taken = vec![0; options.len()];
    for (slot, step) in taken.iter_mut().zip(&steps).rev() {
        (_, served, *slot) = step[&served];
    }
    taken
}
