//! Chooses a binary for each device.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::assign::{Served, assign};
use super::{Groups, KernelSpec, Verdict};
use crate::catalog::Catalog;
use crate::xclbin::Depth;
use crate::{Binary, Device, Error, State, limits, text};

/// What the caller wants served.
#[derive(Debug, Clone, Default)]
pub(crate) struct Wish {
    pub kernels: Vec<KernelSpec>,
    /// One device, whose binary holds every kernel, in place of all devices.
    pub one: bool,
    /// Admit `unknown`.
    pub force: bool,
}

impl Wish {
    pub(crate) fn new(kernels: &[String], one: bool, force: bool) -> Result<Self, Error> {
        limits::WANTED_KERNELS
            .check(kernels.len())
            .map_err(|exceeded| Error::Usage(exceeded.into()))?;
        Ok(Self {
            kernels: kernels.iter().map(|spec| spec.parse()).collect::<Result<_, _>>()?,
            one,
            force,
        })
    }

    /// How much of each binary a scan must read to serve it.
    pub(crate) fn depth(&self) -> Depth {
        if self.kernels.iter().any(KernelSpec::has_signature) { Depth::Full } else { Depth::Brief }
    }

    fn served_by(&self, binary: &Binary) -> Served {
        let held = self.kernels.iter().enumerate().filter(|(_, kernel)| kernel.is_in(binary));
        held.fold(0, |served, (bit, _)| served | 1 << bit)
    }

    /// Whether a binary is of any use to this wish.
    pub(crate) fn considers(&self, binary: &Binary) -> bool {
        let held = self.served_by(binary).count_ones() as usize;
        held == self.kernels.len() || (held > 0 && !self.one)
    }
}

/// A binary for a device. Both are indexes into what was planned over.
#[derive(Debug, Clone)]
pub(crate) struct Choice {
    pub device: usize,
    pub binary: usize,
    /// Why this binary, if others fitted too.
    preference: Option<String>,
    /// Whether only `--force` admitted it.
    is_forced: bool,
}

impl Choice {
    /// What a person should know about it: that it was a choice, or a guess.
    pub(crate) fn remark(&self) -> Option<String> {
        let forced = self.is_forced.then_some("forced: nothing proves that it fits");
        Some(text::join(forced.into_iter().chain(self.preference.as_deref()), "; "))
            .filter(|remark| !remark.is_empty())
    }

    /// Why the pair fits, and why it was preferred.
    pub(crate) fn reason(&self, binary: &Binary, device: &Device, catalog: &Catalog) -> String {
        let grounds = super::explain(binary, device, catalog)
            .reasons
            .into_iter()
            .map(|reason| reason.message);
        text::join(grounds.chain(self.preference.clone()), "; ")
    }
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub choices: Vec<Choice>,
    /// Devices for which there is no right answer, each with the candidates.
    pub undecided: Vec<(usize, String)>,
    /// The wanted kernels that no chosen binary holds.
    pub unserved: Vec<KernelSpec>,
}

#[derive(Clone, Copy)]
struct Candidate {
    binary: usize,
    verdict: Verdict,
    served: Served,
}

impl Plan {
    /// `rank` says which devices may be chosen, and among equals the lowest goes first.
    pub(crate) fn new(
        binaries: &[Binary],
        devices: &[Device],
        wish: &Wish,
        catalog: &Catalog,
        rank: impl Fn(&Device) -> Option<u8>,
    ) -> Self {
        let groups = Groups::new(devices);
        let mut fitting = vec![Vec::new(); groups.members.len()];
        for (index, binary) in
            binaries.iter().enumerate().filter(|(_, binary)| wish.considers(binary))
        {
            let served = wish.served_by(binary);
            for (list, outcome) in fitting.iter_mut().zip(groups.outcomes(binary, catalog)) {
                if outcome.admits(wish.force) {
                    list.push(Candidate { binary: index, verdict: outcome.verdict, served });
                }
            }
        }
        let holds = |device: usize, candidate: &Candidate| {
            devices[device].holds(binaries[candidate.binary].uuid)
        };
        for list in &mut fitting {
            // A guess is never preferred to proof of the same kernels. Binaries come sorted by path.
            let proven: HashSet<Served> = list
                .iter()
                .filter(|c| c.verdict == Verdict::Compatible)
                .map(|c| c.served)
                .collect();
            list.retain(|c| c.verdict == Verdict::Compatible || !proven.contains(&c.served));
            list.sort_by_key(|c| (Reverse(c.verdict), Reverse(binaries[c.binary].built), c.binary));
        }

        let mut plan = Self::default();
        let mut options: Vec<Vec<Candidate>> = vec![Vec::new(); devices.len()];
        for (index, device) in
            devices.iter().enumerate().filter(|(_, device)| rank(device).is_some())
        {
            let list = &fitting[groups.of_device[index]];
            if wish.kernels.is_empty()
                && let Some(listing) = ambiguity(list, binaries)
            {
                plan.undecided.push((index, listing));
                continue;
            }
            let loaded = list.iter().filter(|c| !device.loaded_uuids.is_empty() && holds(index, c));
            let mut seen = BTreeSet::new();
            options[index] =
                loaded.chain(list).filter(|c| seen.insert(c.served)).copied().collect();
        }
        if wish.one {
            let merit = |&index: &usize| {
                let (best, device) = (&options[index][0], &devices[index]);
                (
                    Reverse(best.verdict),
                    rank(device),
                    !holds(index, best),
                    device.state == State::InUse,
                    index,
                )
            };
            let best =
                (0..devices.len()).filter(|&index| !options[index].is_empty()).min_by_key(merit);
            options
                .iter_mut()
                .enumerate()
                .filter(|(index, _)| Some(*index) != best)
                .for_each(|(_, list)| list.clear());
        }

        let sets: Vec<Vec<Served>> =
            options.iter().map(|list| list.iter().map(|c| c.served).collect()).collect();
        let mut served = 0;
        for (device, option) in assign(&sets).into_iter().enumerate() {
            let Some(option) = option else { continue };
            let (chosen, list) = (options[device][option], &fitting[groups.of_device[device]]);
            served |= chosen.served;
            let built = |c: &Candidate| binaries[c.binary].built;
            let ground = if option > 0 {
                "the one that lets every wanted kernel be served"
            } else if holds(device, &chosen) {
                "the one already loaded"
            } else if list.iter().any(|c| c.binary != chosen.binary && built(c) == built(&chosen)) {
                "the first by path among the newest builds"
            } else {
                "the newest build"
            };
            let preference = (list.len() > 1)
                .then(|| format!("chosen among {} that fit, as {ground}", list.len()));
            plan.choices.push(Choice {
                device,
                binary: chosen.binary,
                preference,
                is_forced: chosen.verdict != Verdict::Compatible,
            });
        }
        let missing = wish.kernels.iter().enumerate().filter(|(bit, _)| served >> bit & 1 == 0);
        plan.unserved = missing.map(|(_, kernel)| kernel.clone()).collect();
        plan
    }

    /// Whether something was chosen, and every wanted kernel is in it.
    pub(crate) fn is_complete(&self) -> bool {
        !self.choices.is_empty() && self.unserved.is_empty()
    }
}

/// Lists the candidates if they do not all hold the same kernels.
fn ambiguity(list: &[Candidate], binaries: &[Binary]) -> Option<String> {
    let kernels = |c: &Candidate| binaries[c.binary].kernel_names().collect::<BTreeSet<_>>();
    let first = kernels(list.first()?);
    list.iter().any(|c| kernels(c) != first).then(|| {
        let entry = |c: &Candidate| {
            format!("{} ({})", text::path(&binaries[c.binary].path), text::some(kernels(c), 4))
        };
        let listing = text::some(list.iter().map(entry), 8);
        format!("binaries with different kernels fit: {listing}; name the kernel that you want")
    })
}
