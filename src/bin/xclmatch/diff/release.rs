//! Compares two releases. Their binaries are paired by what they are for and what they hold.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use xclbin::{Family, Target};
use xclmatch::catalog::Catalog;
use xclmatch::matching::built_for;
use xclmatch::{Binary, text};

use super::change::{Breaks, Change, Changes};

/// The binaries of a release without their copies, and the path that they were found under.
#[derive(Clone, Copy)]
pub(crate) struct Release<'a> {
    pub binaries: &'a [Binary],
    pub root: &'a Path,
}

/// Returns the changes from `old` to `new`, the breaking ones first.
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
        let comparison = Comparison { was, is, old, new, catalog };
        changes.extend(
            comparison
                .changes()
                .into_iter()
                .map(|change| Change { shell: Some(shell.clone()), ..change }),
        );
    }
    changes.sort_by_key(|change| change.breaks);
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

/// The binaries of one purpose, before and after.
struct Comparison<'a> {
    was: &'a [&'a Binary],
    is: &'a [&'a Binary],
    old: Release<'a>,
    new: Release<'a>,
    catalog: &'a Catalog,
}

impl<'a> Comparison<'a> {
    fn changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut paired = BTreeSet::new();
        let designs = self.pair_designs();
        for (index, &old) in self.was.iter().enumerate() {
            // Each kernel goes its own way, since a binary may have been split or merged.
            let mut partners = BTreeMap::<usize, Vec<&str>>::new();
            let mut lost = Changes::default();
            if is_design(old) {
                match designs.get(&index) {
                    Some(&partner) => {
                        partners.insert(partner, old.kernel_names().collect());
                    }
                    None => lost.add(Breaks::Card, self.design_subject(old, self.old), "lost"),
                }
            } else {
                for kernel in old.kernel_names() {
                    match self.successor(old, kernel) {
                        Some(partner) => partners.entry(partner).or_default().push(kernel),
                        None => lost.add(Breaks::Card, format!("kernel {kernel}"), "lost"),
                    }
                }
            }
            changes.extend(with_paths(lost, Some(old), None));
            for (partner, kernels) in partners {
                paired.insert(partner);
                changes.extend(with_paths(
                    self.compare(old, self.is[partner], &kernels),
                    Some(old),
                    Some(self.is[partner]),
                ));
            }
        }
        for (index, &new) in self.is.iter().enumerate() {
            changes.extend(with_paths(self.gains(new, paired.contains(&index)), None, Some(new)));
        }
        changes
    }

    fn compare(&self, old: &Binary, new: &Binary, kernels: &[&str]) -> Changes {
        let mut changes = super::between(old, new, kernels, self.catalog);
        if let (Some(instructions), None) = (old.instructions(), new.instructions()) {
            changes.add(
                Breaks::Host,
                "instructions",
                format!("{} lost", text::path(&instructions.path)),
            );
        }
        changes
    }

    fn gains(&self, new: &Binary, is_paired: bool) -> Changes {
        let mut gains = Changes::default();
        if new.is_named_by_toolchain() && !is_paired {
            gains.add(Breaks::Nothing, self.design_subject(new, self.new), "added");
            return gains;
        }
        for kernel in new.kernel_names() {
            if self.was.iter().all(|old| old.kernel(kernel).is_none()) {
                gains.add(Breaks::Nothing, format!("kernel {kernel}"), "added");
            }
        }
        if gains.0.is_empty() && !is_paired {
            gains.add(Breaks::Nothing, "binary", "added, with no kernel that is new");
        }
        gains
    }

    fn design_subject(&self, binary: &Binary, release: Release) -> String {
        format!("design {}", name_in(binary, release))
    }

    /// Returns the new binary that a host program gets for this kernel in place of `old`.
    fn successor(&self, old: &Binary, kernel: &str) -> Option<usize> {
        let holders =
            |side: &[&'a Binary]| side.iter().filter(|one| one.kernel(kernel).is_some()).count();
        // Of several builds the newest is chosen, so the newest must stand in for the newest.
        let was_chosen = self.was.iter().all(|other| {
            other.kernel(kernel).is_none() || other.built < old.built || other.path == old.path
        });
        let has_choice = holders(self.is) > 1;
        let candidates =
            (0..self.is.len()).filter(|&index| self.is[index].kernel(kernel).is_some());
        candidates.max_by_key(|&index| {
            let new = self.is[index];
            let breaks =
                has_choice && super::between(old, new, &[kernel], self.catalog).break_something();
            let is_namesake = name_in(old, self.old) == name_in(new, self.new);
            (
                was_chosen.then_some(new.built),
                new.uuid == old.uuid,
                !breaks,
                is_namesake,
                new.built,
                Reverse(index),
            )
        })
    }

    /// Pairs the binaries whose kernels' names do not say what they compute. The same code makes a
    /// pair first, then the same place in the release, and last being the only ones left.
    fn pair_designs(&self) -> BTreeMap<usize, usize> {
        let has_same_kernel = |old: &Binary, new: &Binary| {
            old.kernel_names().eq(new.kernel_names())
                || old.kernel_names().any(|name| new.kernel(name).is_some())
        };
        let is_same_code = |old: &Binary, new: &Binary| old.design_digest() == new.design_digest();
        let is_same_place =
            |old: &Binary, new: &Binary| name_in(old, self.old) == name_in(new, self.new);
        let is_same =
            |old: &Binary, new: &Binary| is_same_code(old, new) && is_same_place(old, new);
        let count = |side: &[&Binary]| side.iter().filter(|one| is_design(one)).count();
        let is_only = |_: &Binary, _: &Binary| count(self.was) == 1 && count(self.is) == 1;

        let mut pairs = BTreeMap::new();
        type Test<'t> = &'t dyn Fn(&Binary, &Binary) -> bool;
        let tests: [Test; 4] = [&is_same, &is_same_code, &is_same_place, &is_only];
        for (round, is_pair) in tests.into_iter().enumerate() {
            for (index, old) in self.was.iter().enumerate().filter(|(_, old)| is_design(old)) {
                // Copies of one design may all have the same successor.
                let is_free = |new: usize| round < 2 || pairs.values().all(|&taken| taken != new);
                let partner = (0..self.is.len()).find(|&new| {
                    has_same_kernel(old, self.is[new]) && is_pair(old, self.is[new]) && is_free(new)
                });
                if let Some(partner) = partner {
                    pairs.entry(index).or_insert(partner);
                }
            }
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
