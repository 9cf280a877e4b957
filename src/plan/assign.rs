//! Gives each device one of its options so that as many wanted kernels as possible are served.
//!
//! A binary may hold several kernels, which makes this a covering problem. Still, most kernels can
//! be matched to a device of their own. Those that cannot share fewer devices than they are, and
//! no other device holds them, so an exact search over those few devices settles the rest.

use std::collections::BTreeSet;

use super::demand::Served;

const KERNELS: usize = crate::limits::WANTED_KERNELS.max as usize;

/// `options[device]` lists what each of its binaries would serve, the preferred one first.
/// None is empty. Returns the option for each device.
pub(super) fn assign(options: &[Vec<Served>]) -> Vec<usize> {
    let mut taken = vec![0; options.len()];
    let possible = options.iter().flatten().fold(0, |all, served| all | served);
    if served_by(options, &taken) == possible {
        return taken;
    }
    let mut matching = Matching::new(options);
    let unmatched: Vec<usize> =
        kernels_in(possible).filter(|&kernel| !matching.place(kernel, &mut Vec::new())).collect();
    // What a failed attempt visits is the crowded devices.
    let mut crowded = Vec::new();
    for &kernel in &unmatched {
        matching.place(kernel, &mut crowded);
    }
    let mut contested = unmatched.iter().fold(0, |all, kernel| all | 1 << kernel);
    for (device, &kernel) in matching.kernel_of.iter().enumerate() {
        match kernel {
            Some(kernel) if crowded.contains(&device) => contested |= 1 << kernel,
            Some(kernel) => taken[device] = rank_of(&options[device], kernel).unwrap_or(0),
            None => {}
        }
    }
    search(options, &crowded, contested, &mut taken);
    prefer_first_options(options, &mut taken);
    taken
}

fn kernels_in(served: Served) -> impl Iterator<Item = usize> {
    (0..KERNELS).filter(move |kernel| served >> kernel & 1 == 1)
}

fn rank_of(options: &[Served], kernel: usize) -> Option<usize> {
    options.iter().position(|served| served >> kernel & 1 == 1)
}

fn served_by(options: &[Vec<Served>], taken: &[usize]) -> Served {
    options.iter().zip(taken).fold(0, |all, (offered, &rank)| all | offered[rank])
}

struct Matching {
    /// For each kernel the devices that can serve it, first those that prefer to.
    holders: Vec<Vec<usize>>,
    kernel_of: Vec<Option<usize>>,
}

impl Matching {
    fn new(options: &[Vec<Served>]) -> Self {
        let holders = |kernel| {
            let ranked = (0..options.len())
                .filter_map(|device| Some((rank_of(&options[device], kernel)?, device)));
            ranked.collect::<BTreeSet<_>>().into_iter().map(|(_, device)| device).collect()
        };
        Self { holders: (0..KERNELS).map(holders).collect(), kernel_of: vec![None; options.len()] }
    }

    /// Finds a kernel a device of its own, if need be by moving others.
    fn place(&mut self, kernel: usize, visited: &mut Vec<usize>) -> bool {
        let holders = self.holders[kernel].clone();
        if let Some(&free) = holders.iter().find(|&&device| self.kernel_of[device].is_none()) {
            self.kernel_of[free] = Some(kernel);
            return true;
        }
        for device in holders {
            if visited.contains(&device) {
                continue;
            }
            visited.push(device);
            if let Some(other) = self.kernel_of[device]
                && self.place(other, visited)
            {
                self.kernel_of[device] = Some(kernel);
                return true;
            }
        }
        false
    }
}

/// One way in which the devices so far can serve a set of kernels.
#[derive(Clone, Copy, Default)]
struct Step {
    served: Served,
    /// The index of the step for the device before this one.
    previous: u32,
    /// The option that this device takes.
    option: u32,
}

/// Chooses the options with which `devices` serve the most of `kernels`. Device by device, it keeps
/// one way to reach each set of kernels, and then follows the largest set back.
fn search(options: &[Vec<Served>], devices: &[usize], kernels: Served, taken: &mut [usize]) {
    let mut steps = vec![Step::default()];
    let mut latest = 0..1;
    for &device in devices {
        let mut is_reached = vec![false; 1 << KERNELS];
        for previous in latest.clone() {
            for (option, more) in options[device].iter().enumerate() {
                let served = steps[previous].served | (more & kernels);
                if !is_reached[served as usize] {
                    is_reached[served as usize] = true;
                    steps.push(Step { served, previous: previous as u32, option: option as u32 });
                }
            }
        }
        latest = latest.end..steps.len();
    }
    let mut index = latest.min_by_key(|&index| steps[index].served.count_zeros()).unwrap_or(0);
    for &device in devices.iter().rev() {
        taken[device] = steps[index].option as usize;
        index = steps[index].previous as usize;
    }
}

/// Moves each device back to the best option with which nothing is lost.
fn prefer_first_options(options: &[Vec<Served>], taken: &mut [usize]) {
    let most = served_by(options, taken).count_ones();
    for device in 0..options.len() {
        for rank in 0..taken[device] {
            let former = std::mem::replace(&mut taken[device], rank);
            if served_by(options, taken).count_ones() == most {
                break;
            }
            taken[device] = former;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn most_by_brute_force(options: &[Vec<Served>], served: Served) -> u32 {
        let Some((first, rest)) = options.split_first() else { return served.count_ones() };
        first.iter().map(|more| most_by_brute_force(rest, served | more)).max().unwrap()
    }

    proptest! {
        #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn as_many_kernels_are_served_as_by_brute_force(
            options in vec(vec(vec(0..9u32, 1..4).prop_map(|bits| bits.iter().fold(0, |set, bit| set | 1 << bit)), 1..4), 1..7),
        ) {
            let served = served_by(&options, &assign(&options));
            prop_assert_eq!(served.count_ones(), most_by_brute_force(&options, 0));
        }
    }
}
