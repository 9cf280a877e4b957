//! Chooses a binary for each device.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::ambiguity::{Ambiguity, KernelsByBinary};
use super::assign::assign;
use super::choice::{Choice, Plan, Switch};
use super::demand::{Demand, Served};
use super::standing::{Exclusion, Rank, Standing};
use crate::binary::Binary;
use crate::catalog::Catalog;
use crate::device::Device;
use crate::matching::{self, Groups, Verdict};
use crate::scan::design::{Build, Designs};

/// A binary that a device admits.
#[derive(Clone, Copy)]
struct Candidate {
    binary: usize,
    verdict: Verdict,
    served: Served,
}

/// A device that may be chosen, with all that it admits, the newest proven build first.
struct Offer<'a> {
    index: usize,
    device: &'a Device,
    rank: Rank,
    candidates: &'a [Candidate],
}

#[derive(Default)]
struct Offers<'a> {
    free: Vec<Offer<'a>>,
    /// The devices that are busy or away for now.
    held_back: Vec<Offer<'a>>,
    /// The devices for which nothing says what is wanted.
    undecided: Vec<(usize, Ambiguity)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub binaries: &'a [Binary],
    pub demand: &'a Demand,
    pub catalog: &'a Catalog,
}

impl Planner<'_> {
    pub(crate) fn plan(&self, devices: &[Device], standings: &[Standing]) -> Plan {
        let groups = Groups::new(devices);
        let candidates = self.candidates(&groups);
        let Offers { free, held_back, undecided } =
            self.offers(devices, standings, &groups, &candidates);
        let mut done = None;
        for standing in standings {
            if let Err(Exclusion::Done(served)) = standing {
                done = Some(done.unwrap_or(0) | served);
            }
        }
        let choices = match self.demand.count {
            None => self.for_every_device(&free, done.unwrap_or(0)),
            Some(1) => self.best_device(&free),
            Some(count) => self.best_set(&free, count),
        };

        let mut served = done.unwrap_or(0);
        let mut favourites = BTreeSet::new();
        for choice in &choices {
            served |= self.demand.served_by(&self.binaries[choice.binary]);
            favourites.insert(choice.binary);
        }
        let chosen: HashSet<usize> = choices.iter().map(|choice| choice.device).collect();
        for offer in free.iter().chain(&held_back).filter(|offer| !chosen.contains(&offer.index)) {
            favourites.insert(self.options(offer)[0].binary);
        }
        let mut unserved = Vec::new();
        for (bit, kernel) in self.demand.kernels.iter().enumerate() {
            if served & (1 << bit) == 0 {
                unserved.push(kernel.clone());
            }
        }
        let held_back = held_back.iter().map(|offer| offer.index).collect();
        Plan { choices, undecided, unserved, held_back, favourites, is_under_way: done.is_some() }
    }

    /// Each device that could serve, by its index, with the binary that it would get by itself.
    pub(crate) fn preferences(
        &self,
        devices: &[Device],
        standings: &[Standing],
    ) -> Vec<(usize, &Binary)> {
        let groups = Groups::new(devices);
        let candidates = self.candidates(&groups);
        let offers = self.offers(devices, standings, &groups, &candidates).free;
        offers
            .iter()
            .map(|offer| (offer.index, &self.binaries[self.options(offer)[0].binary]))
            .collect()
    }

    /// Returns true if the binary may be chosen for the device.
    pub(crate) fn admits(&self, binary: &Binary, device: &Device) -> bool {
        self.demand.admits(matching::decide(binary, device, self.catalog))
    }

    /// Returns what each group of devices admits.
    fn candidates(&self, groups: &Groups) -> Vec<Vec<Candidate>> {
        let mut lists = vec![Vec::new(); groups.members.len()];
        for (index, binary) in self.binaries.iter().enumerate() {
            if binary.copy_of.is_some() || !self.demand.considers(binary) {
                continue;
            }
            let served = self.demand.served_by(binary);
            for (list, fit) in lists.iter_mut().zip(groups.fits(binary, self.catalog)) {
                if self.demand.admits(fit) {
                    list.push(Candidate { binary: index, verdict: fit.verdict, served });
                }
            }
        }
        for list in &mut lists {
            // A guess is never preferred to proof of the same kernels.
            let is_proven = |candidate: &Candidate| candidate.verdict == Verdict::Compatible;
            let proven: HashSet<Served> =
                list.iter().filter(|c| is_proven(c)).map(|c| c.served).collect();
            list.retain(|candidate| is_proven(candidate) || !proven.contains(&candidate.served));
            list.sort_by_key(|candidate| (Reverse(candidate.verdict), self.age(candidate.binary)));
        }
        lists
    }

    /// Orders binaries from the newest build, and then by path.
    fn age(&self, binary: usize) -> (Reverse<u64>, usize) {
        (Reverse(self.binaries[binary].built), binary)
    }

    /// Returns the devices that have something to choose from.
    fn offers<'a>(
        &self,
        devices: &'a [Device],
        standings: &[Standing],
        groups: &Groups,
        candidates: &'a [Vec<Candidate>],
    ) -> Offers<'a> {
        // Where a device is to be picked too, the binaries of all must agree.
        let mut across_devices = None;
        if self.demand.count.is_some() {
            let kernels = self.rival_kernels(candidates.iter().flatten());
            across_devices = kernels.map(Ambiguity::KernelsAcrossDevices);
        }
        let mut ambiguities = Vec::new();
        for (list, members) in candidates.iter().zip(&groups.members) {
            let ambiguity = self
                .rival_apps(members[0], list)
                .or_else(|| self.rival_kernels(list.iter()).map(Ambiguity::Kernels))
                .or_else(|| across_devices.clone())
                .or_else(|| self.rival_designs(list));
            ambiguities.push(ambiguity);
        }
        let mut offers = Offers::default();
        for (index, (device, standing)) in devices.iter().zip(standings).enumerate() {
            let group = groups.of_device[index];
            let candidates = candidates[group].as_slice();
            if candidates.is_empty() || standing.as_ref().is_err_and(|why| !why.is_temporary()) {
                continue;
            }
            if let Some(ambiguity) = &ambiguities[group] {
                offers.undecided.push((index, ambiguity.clone()));
            } else if let Ok(rank) = *standing {
                offers.free.push(Offer { index, device, rank, candidates });
            } else {
                offers.held_back.push(Offer { index, device, rank: Rank::default(), candidates });
            }
        }
        offers
    }

    /// Lists the candidates, if no kernel is named and they do not all hold the same ones.
    fn rival_kernels<'c>(
        &self,
        list: impl Iterator<Item = &'c Candidate>,
    ) -> Option<KernelsByBinary> {
        if !self.demand.kernels.is_empty() {
            return None;
        }
        let mut kernels = KernelsByBinary::new();
        for binary in list.map(|candidate| &self.binaries[candidate.binary]) {
            kernels.insert(binary.path.clone(), binary.kernel_names().map(Into::into).collect());
        }
        let first = kernels.values().next()?;
        kernels.values().any(|other| other != first).then_some(kernels)
    }

    /// Lists the designs, if the candidates for some kernels hold different code under a name that
    /// does not say what they compute.
    fn rival_designs(&self, list: &[Candidate]) -> Option<Ambiguity> {
        // The list has the newest build first, and so that one stands for each design.
        let mut designs = BTreeMap::<(Served, &str), BTreeMap<u64, &Binary>>::new();
        for candidate in list {
            let binary = &self.binaries[candidate.binary];
            if let Some(kernel) = self.demand.toolchain_kernel_in(binary) {
                let of_kernel = designs.entry((candidate.served, kernel)).or_default();
                of_kernel.entry(binary.design_digest()).or_insert(binary);
            }
        }
        for ((_, kernel), rivals) in designs {
            let mut rivals: Vec<&Binary> = rivals.into_values().collect();
            rivals.sort_by_key(|binary| Reverse(binary.built));
            let [latest, next, ..] = rivals[..] else { continue };
            let has_newest = latest.built > next.built && rivals.iter().all(|one| one.built > 0);
            if has_newest && self.demand.newest {
                continue;
            }
            rivals.sort_by_key(|binary| &binary.path);
            let listed: Vec<Build> = rivals.iter().copied().map(Build::of).collect();
            let all: Vec<Build> =
                list.iter().map(|one| Build::of(&self.binaries[one.binary])).collect();
            return Some(Ambiguity::Designs {
                kernel: kernel.into(),
                count: rivals.len(),
                choices: Designs::below(&self.demand.searched_paths).choices(&listed, &all),
                were_picked: !latest.designs.is_empty(),
                has_newest,
            });
        }
        None
    }

    /// Returns the app that a board would have to be switched to.
    fn app_to_switch_to<'d>(&self, device: &'d Device, candidate: &Candidate) -> Option<&'d str> {
        let app = device.app_with(self.binaries[candidate.binary].uuid)?;
        (candidate.verdict == Verdict::Blocked).then_some(app.name.as_str())
    }

    /// Lists the apps, if the best candidates all need a switch, and not to the same one.
    fn rival_apps(&self, device: &Device, list: &[Candidate]) -> Option<Ambiguity> {
        self.app_to_switch_to(device, list.first()?)?;
        let mut apps = BTreeMap::new();
        for candidate in list {
            if let Some(app) = self.app_to_switch_to(device, candidate) {
                apps.insert(app.to_owned(), self.binaries[candidate.binary].path.clone());
            }
        }
        (apps.len() > 1).then_some(Ambiguity::Apps(apps))
    }

    fn is_loaded(&self, offer: &Offer, candidate: &Candidate) -> bool {
        offer.device.holds(self.binaries[candidate.binary].uuid)
    }

    fn built(&self, candidate: &Candidate) -> u64 {
        self.binaries[candidate.binary].built
    }

    /// Returns a device's best binary for each set of kernels that it can serve, the preferred one
    /// first. That is the newest build, and being loaded only settles a tie.
    fn options(&self, offer: &Offer) -> Vec<Candidate> {
        let mut options = offer.candidates.to_vec();
        if !offer.device.loaded_uuids.is_empty() {
            options.sort_by_key(|candidate| {
                let is_loaded = self.is_loaded(offer, candidate);
                Reverse((candidate.verdict, self.built(candidate), is_loaded))
            });
        }
        let mut seen = BTreeSet::new();
        options.retain(|candidate| seen.insert(candidate.served));
        options
    }

    /// Every device gets a binary, so that as many kernels as possible are served. Other devices
    /// serve the kernels in `done` already.
    fn for_every_device(&self, offers: &[Offer], done: Served) -> Vec<Choice> {
        let options: Vec<Vec<Candidate>> = offers.iter().map(|offer| self.options(offer)).collect();
        let gains = |list: &Vec<Candidate>| list.iter().map(|one| one.served & !done).collect();
        let taken = assign(&options.iter().map(gains).collect::<Vec<_>>());
        let mut choices = Vec::new();
        for (index, offer) in offers.iter().enumerate() {
            let is_first_option = taken[index] == 0;
            let reason =
                (!is_first_option).then_some("the one that lets every wanted kernel be served");
            choices.push(self.choice(offer, &options[index][taken[index]], reason));
        }
        choices
    }

    /// Orders devices for a binary, the best first.
    fn device_order(&self, offer: &Offer, candidate: &Candidate) -> impl Ord + use<> {
        (
            Reverse(candidate.verdict),
            !offer.rank.is_inherited,
            !self.is_loaded(offer, candidate),
            offer.rank.is_in_use,
            offer.rank.order,
        )
    }

    fn best_device(&self, offers: &[Offer]) -> Vec<Choice> {
        let pairs = offers.iter().map(|offer| (offer, self.options(offer)[0]));
        let best = pairs.min_by_key(|(offer, candidate)| self.device_order(offer, candidate));
        best.map(|(offer, candidate)| self.choice(offer, &candidate, None)).into_iter().collect()
    }

    /// The best `count` devices that take one binary, or none.
    fn best_set(&self, offers: &[Offer], count: usize) -> Vec<Choice> {
        let mut takers = BTreeMap::<usize, Vec<(&Offer, &Candidate)>>::new();
        for offer in offers {
            for candidate in offer.candidates {
                takers.entry(candidate.binary).or_default().push((offer, candidate));
            }
        }
        takers.retain(|_, set| set.len() >= count);
        for set in takers.values_mut() {
            set.sort_by_key(|(offer, candidate)| self.device_order(offer, candidate));
            set.truncate(count);
        }
        let best = takers.into_iter().min_by_key(|(binary, set)| {
            let guesses = set.iter().filter(|(_, c)| c.verdict != Verdict::Compatible).count();
            let foreign = set.iter().filter(|(offer, _)| !offer.rank.is_inherited).count();
            let downloads = set.iter().filter(|(offer, c)| !self.is_loaded(offer, c)).count();
            let is_stale = |(offer, c): &&(&Offer, &Candidate)| {
                self.built(c) < self.built(&offer.candidates[0])
            };
            (guesses, foreign, set.iter().filter(is_stale).count(), downloads, self.age(*binary))
        });
        let mut set = best.map(|(_, set)| set).unwrap_or_default();
        set.sort_by_key(|(offer, _)| offer.index);
        let mut choices = Vec::new();
        for (offer, candidate) in set {
            let is_first_option = self.options(offer)[0].binary == candidate.binary;
            let reason = (!is_first_option).then_some("the one for all the cards together");
            choices.push(self.choice(offer, candidate, reason));
        }
        choices
    }

    /// `reason` is the reason for taking another binary than the device would prefer by itself.
    fn choice(&self, offer: &Offer, chosen: &Candidate, reason: Option<&str>) -> Choice {
        let preference = (offer.candidates.len() > 1).then(|| {
            let reason = reason.unwrap_or_else(|| self.why_preferred(offer, chosen));
            format!("chosen among {} that fit, as {reason}", offer.candidates.len())
        });
        Choice {
            device: offer.index,
            binary: chosen.binary,
            preference,
            is_forced: chosen.verdict == Verdict::Unknown,
            switch: self
                .app_to_switch_to(offer.device, chosen)
                .map(|app| Switch { from: offer.device.running_app(), to: app.to_owned() }),
        }
    }

    /// Returns why a device prefers this candidate to its others.
    fn why_preferred(&self, offer: &Offer, chosen: &Candidate) -> &'static str {
        let mut rivals = offer.candidates.iter().filter(|other| other.binary != chosen.binary);
        if !rivals.any(|other| self.built(other) == self.built(chosen)) {
            "the newest build"
        } else if self.is_loaded(offer, chosen) {
            "the one already loaded among the newest builds"
        } else {
            "the first by path among the newest builds"
        }
    }
}
