//! Compares two releases. Their binaries are paired by what they are for and what they hold.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use xclbin::{Family, Target};
use xclmatch::catalog::Catalog;
use xclmatch::matching::built_for;
use xclmatch::{Binary, text};

use super::change::{Breaks, Change, Changes};
use crate::finding::Finding;

/// The binaries of a release without their copies, and the path that they were found under.
#[derive(Clone, Copy)]
pub(crate) struct Release<'a> {
    pub binaries: &'a [Binary],
    pub root: &'a Path,
}

/// Returns the changes from `old` to `new`.
pub(crate) fn changes(old: Release, new: Release, catalog: &Catalog) -> Vec<Change> {
    let mut shells = BTreeMap::<String, [Vec<&Binary>; 2]>::new();
    for (side, release) in [old, new].into_iter().enumerate() {
        for binary in release.binaries {
            shells.entry(purpose(binary, catalog)).or_default()[side].push(binary);
        }
    }
    let mut changes = Vec::new();
    for [was, is] in shells.values() {
        let first = was.first().unwrap_or_else(|| &is[0]);
        let shell = match first.target {
            Target::Hw => built_for(first, catalog).to_owned(),
            target => format!("{} ({target})", built_for(first, catalog)),
        };
        let comparison = Comparison { was: Side::new(was, old), is: Side::new(is, new), catalog };
        changes.extend(
            comparison
                .changes()
                .into_iter()
                .map(|change| Change { shell: Some(shell.clone()), ..change }),
        );
    }
    changes
}

/// Returns what a binary is for. Binaries with the same purpose go on the same devices.
fn purpose(binary: &Binary, catalog: &Catalog) -> String {
    let platform = binary.platform.normalised();
    let device = match binary.family {
        _ if binary.target != Target::Hw => platform,
        Family::Alveo if binary.identifies_its_shell() => {
            let interfaces: BTreeSet<_> = binary.interface_uuids.iter().collect();
            format!("{} {}", text::join(interfaces, " "), binary.rom_timestamp)
        }
        Family::Aws if binary.platform.is_aws_f2() => built_for(binary, catalog).into(),
        Family::Aws => binary.platform.board().map_or(platform, str::to_ascii_lowercase),
        Family::Npu => built_for(binary, catalog).into(),
        // Each edge app has a platform of its own, and brings its logic with it.
        Family::Edge => {
            catalog.board_in(&platform).map_or(platform.clone(), |board| board.name.clone())
        }
        _ => platform,
    };
    format!("{} {} {device}", binary.family, binary.target)
}

/// One release's binaries of one purpose. It is indexed, so that no step looks at every pair.
struct Side<'a> {
    binaries: &'a [&'a Binary],
    /// Each binary's path within its release.
    names: Vec<String>,
    by_name: HashMap<String, usize>,
    by_uuid: HashMap<u128, usize>,
    /// The binaries that hold each kernel, the oldest first.
    holders: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Side<'a> {
    fn new(binaries: &'a [&'a Binary], release: Release) -> Self {
        let names: Vec<String> = binaries.iter().map(|binary| name_in(binary, release)).collect();
        let mut holders = HashMap::<&str, Vec<usize>>::new();
        for (index, binary) in binaries.iter().enumerate() {
            for kernel in binary.kernel_names() {
                holders.entry(kernel).or_default().push(index);
            }
        }
        for builds in holders.values_mut() {
            builds.sort_by_key(|&index| binaries[index].built);
        }
        let by_name = names.iter().cloned().zip(0..).collect();
        let by_uuid = binaries.iter().map(|binary| binary.uuid.as_u128()).zip(0..).collect();
        Self { binaries, names, by_name, by_uuid, holders }
    }

    fn designs(&self) -> Vec<usize> {
        (0..self.binaries.len()).filter(|&index| is_design(self.binaries[index])).collect()
    }
}

/// The binaries of one purpose, before and after.
struct Comparison<'a> {
    was: Side<'a>,
    is: Side<'a>,
    catalog: &'a Catalog,
}

impl Comparison<'_> {
    fn changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut paired = BTreeSet::new();
        let designs = self.pair_designs();
        for (index, &old) in self.was.binaries.iter().enumerate() {
            // Each kernel goes its own way, since a binary may have been split or merged.
            let mut partners = BTreeMap::<usize, Vec<&str>>::new();
            let mut lost = Changes::default();
            if is_design(old) {
                match designs.get(&index) {
                    Some(&partner) => {
                        partners.insert(partner, old.kernel_names().collect());
                    }
                    None => {
                        lost.add(Breaks::Card, format!("design {}", self.was.names[index]), "lost");
                    }
                }
            } else {
                for kernel in old.kernel_names() {
                    match self.successor(index, kernel) {
                        Some(partner) => partners.entry(partner).or_default().push(kernel),
                        None => lost.add(Breaks::Card, format!("kernel {kernel}"), "lost"),
                    }
                }
            }
            changes.extend(with_paths(lost, Some(old), None));
            for (partner, kernels) in partners {
                paired.insert(partner);
                let new = self.is.binaries[partner];
                let between = super::between(old, new, &kernels, self.catalog);
                changes.extend(with_paths(between, Some(old), Some(new)));
            }
        }
        for (index, &new) in self.is.binaries.iter().enumerate() {
            changes.extend(with_paths(self.gains(index, paired.contains(&index)), None, Some(new)));
        }
        changes
    }

    fn gains(&self, index: usize, is_paired: bool) -> Changes {
        let new = self.is.binaries[index];
        let mut gains = Changes::default();
        if new.is_named_by_toolchain() && !is_paired {
            gains.add(Breaks::Nothing, format!("design {}", self.is.names[index]), "added");
            gains
                .0
                .extend(new.companions.iter().filter_map(Finding::of_companion).map(Change::from));
            return gains;
        }
        for kernel in new.kernel_names() {
            if !self.was.holders.contains_key(kernel) {
                gains.add(Breaks::Nothing, format!("kernel {kernel}"), "added");
            }
        }
        if gains.0.is_empty() && !is_paired {
            gains.add(Breaks::Nothing, "binary", "added, with no kernel that is new");
        }
        gains
    }

    /// Returns the new binary that a host program gets for this kernel in place of an old one.
    fn successor(&self, old_index: usize, kernel: &str) -> Option<usize> {
        let old = self.was.binaries[old_index];
        let candidates = self.is.holders.get(kernel)?;
        if let [only] = candidates[..] {
            return Some(only);
        }
        // Of several builds the newest is chosen, so the newest must stand in for the newest.
        let newest_rival = self.was.holders[kernel].iter().rev().find(|&&other| other != old_index);
        let was_chosen =
            newest_rival.is_none_or(|&rival| self.was.binaries[rival].built < old.built);
        let namesake = self.is.by_name.get(&self.was.names[old_index]).copied();
        let holds_it = |index: &usize| self.is.binaries[*index].kernel(kernel).is_some();
        let breaks = |index: usize| {
            super::between(old, self.is.binaries[index], &[kernel], self.catalog).break_something()
        };
        if !was_chosen {
            let same_build = self.is.by_uuid.get(&old.uuid.as_u128()).copied().filter(holds_it);
            let rebuild = || namesake.filter(|index| holds_it(index) && !breaks(*index));
            let newest_that_serves = || candidates.iter().rev().copied().find(|&one| !breaks(one));
            let any = || namesake.filter(holds_it).or(candidates.last().copied());
            return same_build.or_else(rebuild).or_else(newest_that_serves).or_else(any);
        }
        candidates.iter().copied().max_by_key(|&index| {
            let new = self.is.binaries[index];
            (
                new.built,
                new.uuid == old.uuid,
                !breaks(index),
                namesake == Some(index),
                Reverse(index),
            )
        })
    }

    /// Pairs the binaries whose kernels' names do not say what they compute. The same code makes a
    /// pair first, then the same place in the release, and last being the only ones left.
    fn pair_designs(&self) -> BTreeMap<usize, usize> {
        let have_same_kernel = |old: usize, new: usize| {
            let (old, new) = (self.was.binaries[old], self.is.binaries[new]);
            old.kernel_names().eq(new.kernel_names())
                || old.kernel_names().any(|name| new.kernel(name).is_some())
        };
        let namesake = |old: usize| {
            let new = self.is.by_name.get(&self.was.names[old]).copied();
            new.filter(|&new| have_same_kernel(old, new))
        };
        let mut by_code = HashMap::<u64, Vec<usize>>::new();
        for (index, new) in self.is.binaries.iter().enumerate() {
            by_code.entry(new.design_digest()).or_default().push(index);
        }

        let old_designs = self.was.designs();
        let mut pairs = BTreeMap::new();
        for &old in &old_designs {
            let code = self.was.binaries[old].design_digest();
            let in_place =
                namesake(old).filter(|&new| self.is.binaries[new].design_digest() == code);
            // Copies of one design may all have the same successor.
            let mut elsewhere = by_code.get(&code).into_iter().flatten().copied();
            let partner = in_place.or_else(|| elsewhere.find(|&new| have_same_kernel(old, new)));
            pairs.extend(partner.map(|new| (old, new)));
        }
        let mut taken: BTreeSet<usize> = pairs.values().copied().collect();
        for &old in &old_designs {
            if !pairs.contains_key(&old)
                && let Some(new) = namesake(old).filter(|&new| taken.insert(new))
            {
                pairs.insert(old, new);
            }
        }
        if let ([old], [new]) = (&old_designs[..], &self.is.designs()[..])
            && have_same_kernel(*old, *new)
        {
            pairs.entry(*old).or_insert(*new);
        }
        pairs
    }
}

/// Returns true if the names of a binary's kernels do not say what it computes.
fn is_design(binary: &Binary) -> bool {
    binary.is_named_by_toolchain() || binary.kernel_names().next().is_none()
}

/// Returns a binary's path within its release.
fn name_in(binary: &Binary, release: Release) -> String {
    let (path, root) = (text::path(&binary.path), text::path(release.root));
    match path.strip_prefix(&*root).filter(|rest| !rest.is_empty()) {
        Some(rest) => rest.trim_start_matches(['!', '/']).to_owned(),
        None => path.into_owned(),
    }
}

/// Adds the paths of the binaries to the changes between them.
fn with_paths(changes: Changes, old: Option<&Binary>, new: Option<&Binary>) -> Vec<Change> {
    let path = |binary: Option<&Binary>| binary.map(|binary| text::path(&binary.path).into_owned());
    changes
        .0
        .into_iter()
        .map(|change| Change { old: path(old), new: path(new), ..change })
        .collect()
}
