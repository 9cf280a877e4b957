//! Says what has become of each binary of a release.
//!
//! A design's kernels do not say what it computes, so a host program opens it by its path, and that is
//! how designs are paired. Any other binary is wanted for its kernels, whichever file holds them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use xclbin::{Digest, Family, Target};
use xclmatch::catalog::Catalog;
use xclmatch::config::FindingName::{
    FitsNothing, LostDesign, LostKernel, MovedDesign, ReplacedDesign,
};
use xclmatch::matching::{self, built_for};
use xclmatch::{Binary, text};

use super::change::{Breaks, Change, Changes};
use super::places;
use super::release::{File, Release};
use crate::finding::Finding;

type BinaryFile<'a> = File<'a, Binary>;

pub(super) fn changes(old: &Release, new: &Release, catalog: &Catalog) -> Vec<Change> {
    let [old_names, new_names] =
        [old, new].map(|side| Vec::from_iter(side.binaries.iter().map(|file| &file.names)));
    let in_place = places::pair(&old_names, &new_names);
    let mut comparison = Comparison {
        old,
        new: &new.binaries,
        catalog,
        old_designs: by_code(&old.binaries),
        new_designs: by_code(&new.binaries),
        old_holders: holders(&old.binaries, catalog),
        new_holders: holders(&new.binaries, catalog),
        taken: in_place.iter().flatten().copied().collect(),
        in_place: &in_place,
        changes: Vec::new(),
    };

    // Two binaries that are alone on their sides are compared whatever their names.
    let is_one_pair = old.is_one_file || new.is_one_file || (old.builds(), new.builds()) == (1, 1);
    let only_new = new.binaries.iter().position(BinaryFile::is_original).filter(|_| is_one_pair);
    for (index, (file, &in_place)) in old.binaries.iter().zip(&in_place).enumerate() {
        if is_design(file.content) && !old.is_one_file && !new.is_one_file {
            comparison.follow_design(file, in_place);
        } else if let Some(only_new) = only_new {
            if file.is_original() {
                comparison.compare_wholly(file, only_new);
            }
        } else {
            comparison.follow_kernels(index, in_place);
        }
    }
    if only_new.is_none() || old.binaries.iter().any(|file| is_design(file.content)) {
        comparison.add_gains();
    }
    comparison.changes
}

/// Returns true if the names of a binary's kernels do not say what it computes. An edge app is loaded
/// by its name too, and brings other logic than the next app that has the same kernel.
fn is_design(binary: &Binary) -> bool {
    binary.is_named_by_toolchain()
        || binary.kernel_names().next().is_none()
        || matches!(binary.family, Family::Npu | Family::Edge)
}

/// What tells a design from others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Code {
    WithInstructions(u64),
    Alone(Digest),
}

fn codes(binary: &Binary) -> [Code; 2] {
    [Code::WithInstructions(binary.design_digest()), Code::Alone(binary.own_digest())]
}

fn by_code(files: &[BinaryFile]) -> HashMap<Code, Vec<usize>> {
    let mut by_code = HashMap::<Code, Vec<usize>>::new();
    for (index, file) in files.iter().enumerate() {
        if file.content.code_digest.is_some() || !file.content.uuid.is_nil() {
            for code in codes(file.content) {
                by_code.entry(code).or_default().push(index);
            }
        }
    }
    by_code
}

/// Of some files with one design, returns the first that is named as `old` is, or else the first.
fn likeliest(indexes: &[usize], files: &[BinaryFile], old: &BinaryFile) -> Option<usize> {
    let is_named_so = |index: &&usize| files[**index].path.file_name() == old.path.file_name();
    indexes.iter().find(is_named_so).or(indexes.first()).copied()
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
        _ => platform,
    };
    format!("{} {} {device}", binary.family, binary.target)
}

/// For each purpose and kernel, the builds that hold it, the oldest first.
type Holders<'a> = HashMap<(String, &'a str), Vec<usize>>;

fn holders<'a>(files: &[BinaryFile<'a>], catalog: &Catalog) -> Holders<'a> {
    let mut holders = Holders::new();
    for (index, file) in files.iter().enumerate().filter(|(_, file)| file.is_original()) {
        let purpose = purpose(file.content, catalog);
        for kernel in file.content.kernel_names() {
            holders.entry((purpose.clone(), kernel)).or_default().push(index);
        }
    }
    for builds in holders.values_mut() {
        builds.sort_by_key(|&index| files[index].content.built);
    }
    holders
}

struct Comparison<'a> {
    old: &'a Release<'a>,
    new: &'a [BinaryFile<'a>],
    catalog: &'a Catalog,
    old_designs: HashMap<Code, Vec<usize>>,
    new_designs: HashMap<Code, Vec<usize>>,
    old_holders: Holders<'a>,
    new_holders: Holders<'a>,
    /// For each old file, the new one at its path.
    in_place: &'a [Option<usize>],
    /// The new files that have taken the place of an old one.
    taken: HashSet<usize>,
    changes: Vec<Change>,
}

impl<'a> Comparison<'a> {
    fn add(&mut self, change: Change, old: Option<&BinaryFile>, new: Option<&BinaryFile>) {
        let shell = old.or(new).filter(|_| !self.old.is_one_file).map(|file| {
            let shell = built_for(file.content, self.catalog);
            match file.content.target {
                Target::Hw => shell.into(),
                target => format!("{shell} ({target})"),
            }
        });
        let [old, new] = [old, new].map(|file| file.map(|file| file.path.as_path()));
        self.changes.push(Change { shell, ..change.between(old, new) });
    }

    /// Adds what changes for the cards, and for host programs that use these kernels of the old file.
    fn compare(&mut self, old: &BinaryFile, new: usize, kernels: &[&str]) {
        self.taken.insert(new);
        let new = &self.new[new];
        let mut changes = super::between(old.content, new.content, kernels, self.catalog);
        // A defect that the old binary had too breaks nothing that worked.
        let old_defect = self.old.defects.get(&old.content.path).map(String::as_str);
        if let Some(defect) = matching::defect(new.content)
            && old_defect != Some(defect.rule.as_str())
        {
            changes.add(FitsNothing, defect.rule, defect.message);
        }
        for change in changes.0 {
            self.add(change, Some(old), Some(new));
        }
    }

    fn compare_wholly(&mut self, old: &BinaryFile, new: usize) {
        self.compare(old, new, &Vec::from_iter(old.content.kernel_names()));
        let new = &self.new[new];
        for kernel in new.content.kernel_names().filter(|name| old.content.kernel(name).is_none()) {
            self.add(
                Change::new(None, format!("kernel {kernel}"), "added".into()),
                Some(old),
                Some(new),
            );
        }
    }

    fn follow_design(&mut self, old: &BinaryFile, in_place: Option<usize>) {
        let fate = |name, fate| Change::of_file(Some(name), "design", old.name(), fate);
        if let Some(index) = in_place {
            let new = &self.new[index];
            if let Some(source) = self.source_of_replacement(old, new.content) {
                let change = fate(ReplacedDesign, "replaced by another");
                self.add(change.and(format_args!("that was at {source}")), Some(old), Some(new));
            }
            return self.compare_wholly(old, index);
        }
        let same_code =
            self.new_designs.get(&Code::Alone(old.content.own_digest())).into_iter().flatten();
        let mut at_new_paths =
            same_code.copied().filter(|index| !self.taken.contains(index)).collect::<Vec<_>>();
        at_new_paths.sort_by_key(|&index| {
            self.new[index].content.design_digest() != old.content.design_digest()
        });
        match likeliest(&at_new_paths, self.new, old) {
            Some(index) => {
                let new = &self.new[index];
                let change = fate(MovedDesign, "moved").and(format_args!("to {}", new.name()));
                self.add(change, Some(old), Some(new));
                self.compare_wholly(old, index);
            }
            None => self.add(fate(LostDesign, "lost"), Some(old), None),
        }
    }

    /// Returns the path that the design in an old one's place has come from, if that is a mix-up: a file
    /// was copied over it, or the two were swapped. A rebuild may come out as another design's code, as
    /// it does when two models start to share a kernel.
    fn source_of_replacement(&self, old: &BinaryFile, new: &Binary) -> Option<&'a str> {
        let files = &self.old.binaries;
        for (was, is) in
            codes(old.content).into_iter().zip(codes(new)).filter(|(was, is)| was != is)
        {
            let is_mix_up = |&index: &usize| {
                let in_its_place = self.in_place[index].map(|new| self.new[new].content);
                [files[index].content.uuid, old.content.uuid].contains(&new.uuid)
                    || in_its_place.is_some_and(|binary| codes(binary).contains(&was))
            };
            let sources =
                self.old_designs.get(&is).into_iter().flatten().copied().filter(is_mix_up);
            if let Some(source) = likeliest(&Vec::from_iter(sources), files, old) {
                return Some(files[source].name());
            }
        }
        None
    }

    /// Each kernel goes its own way, since a binary may have been split or merged.
    fn follow_kernels(&mut self, index: usize, in_place: Option<usize>) {
        let old = &self.old.binaries[index];
        let own_purpose = purpose(old.content, self.catalog);
        let in_place =
            in_place.filter(|&new| purpose(self.new[new].content, self.catalog) == own_purpose);
        let mut partners = BTreeMap::<usize, Vec<&str>>::new();
        let mut has_lost_a_kernel = false;
        for kernel in old.content.kernel_names() {
            let namesake = in_place.filter(|&new| self.new[new].content.kernel(kernel).is_some());
            let mut successors = BTreeSet::from_iter(namesake);
            if old.is_original() {
                successors.extend(self.successor(index, &(own_purpose.clone(), kernel), namesake));
                if successors.is_empty() {
                    let lost =
                        Change::new(Some(LostKernel), format!("kernel {kernel}"), "lost".into());
                    self.add(Change { breaks: Breaks::Card, ..lost }, Some(old), None);
                    has_lost_a_kernel = true;
                }
            }
            for new in successors {
                partners.entry(new).or_default().push(kernel);
            }
        }
        if in_place.is_none_or(|new| !partners.contains_key(&new)) && !has_lost_a_kernel {
            let fate = "is gone, and its kernels are in other files";
            self.add(Change::of_file(None, "binary", old.name(), fate), Some(old), None);
        }
        for (new, kernels) in partners {
            self.compare(old, new, &kernels);
        }
    }

    /// Returns the new binary that a host program gets in place of an old one, if it asks for a kernel.
    fn successor(
        &self,
        index: usize,
        key: &(String, &'a str),
        namesake: Option<usize>,
    ) -> Option<usize> {
        let old = self.old.binaries[index].content;
        let built = |new: usize| self.new[new].content.built;
        let mut candidates = self.new_holders.get(key)?.as_slice();
        // Of several builds the newest is chosen, so the newest must stand in for the newest.
        let newest_rival = self.old_holders[key].iter().rev().find(|&&other| other != index);
        if newest_rival.is_none_or(|&rival| self.old.binaries[rival].content.built < old.built) {
            let newest = built(*candidates.last()?);
            candidates = &candidates[candidates.partition_point(|&new| built(new) < newest)..];
        }
        if namesake.is_some_and(|new| built(new) >= built(candidates[0])) {
            return namesake;
        }
        let serves = |new: &&usize| {
            let changes: Changes =
                super::between(old, self.new[**new].content, &[key.1], self.catalog);
            !changes.break_something()
        };
        let same_build = candidates.iter().find(|&&new| self.new[new].content.uuid == old.uuid);
        same_build.or_else(|| candidates.iter().rev().find(serves)).or(candidates.last()).copied()
    }

    fn add_gains(&mut self) {
        for (index, new) in self.new.iter().enumerate() {
            let binary = new.content;
            let mut gains = Vec::new();
            if !is_design(binary) && new.is_original() && !self.old.is_one_file {
                let purpose = purpose(binary, self.catalog);
                for kernel in binary.kernel_names() {
                    if !self.old_holders.contains_key(&(purpose.clone(), kernel)) {
                        gains.push(Change::new(None, format!("kernel {kernel}"), "added".into()));
                    }
                }
            }
            if !self.taken.contains(&index) {
                if gains.is_empty() {
                    let kind = if is_design(binary) { "design" } else { "binary" };
                    gains.push(Change::of_file(None, kind, new.name(), "added"));
                }
                let faults = binary.instructions().filter_map(Finding::of_companion);
                gains.extend(faults.chain(Finding::of_app(binary)).map(Change::from));
            }
            for gain in gains {
                self.add(gain, None, Some(new));
            }
        }
    }
}
