//! Pairs the NPU binaries in one folder with the instructions in it.
//!
//! Names say which files may go together. Where they leave a choice, a binary's routes and generation
//! rule instructions out. No date is ever looked at.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xclbin::AiePartition;

use crate::companion::Companion;

/// The words that toolchains put into the name of any file, such as `insts_main_sequence.bin`.
const DEFAULT_WORDS: [&str; 5] = ["final", "aie", "main", "insts", "sequence"];
/// A trace build has this word in the name of its binary, and often not in that of its instructions.
const TRACE: &str = "trace";

/// A binary, with the instructions that names and routes have led to it.
struct Claimant<'a> {
    partition: Option<&'a AiePartition>,
    is_trace_build: bool,
    /// Whether its name has only default words, so that any instructions may be its own.
    is_nameless: bool,
    has_namesake: bool,
    /// Those that are named like it, such as `gemm.insts.bin` for `gemm.xclbin`.
    namesakes: Vec<&'a Companion>,
    /// Those whose names go on after its own, such as `gemm_m128.insts.bin`. All of them are its own.
    variants: Vec<&'a Companion>,
    /// Those that may just as well be another binary's.
    contested: Vec<&'a Companion>,
    /// Those that are named like no binary, and are ruled out for all the others.
    left_to_it: Vec<&'a Companion>,
}

pub(super) struct Pairing<'a> {
    claimants: Vec<Claimant<'a>>,
    by_path: HashMap<&'a Path, usize>,
    /// The instructions that are named like no binary. Many binaries share these two lists.
    unclaimed: Arc<[Companion]>,
    /// Those of the unclaimed that name no design themselves.
    unnamed: Arc<[Companion]>,
}

/// The binaries of a folder, as indexes of claimants under their names.
#[derive(Default)]
struct Names {
    exact: HashMap<String, Vec<usize>>,
    /// The names without their default words, and without `trace`.
    loose: HashMap<String, Vec<usize>>,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(
        binaries: &'a HashMap<PathBuf, Option<AiePartition>>,
        instructions: &'a [Companion],
    ) -> Self {
        let mut binaries = Vec::from_iter(binaries);
        binaries.sort_unstable_by_key(|(path, _)| path.as_os_str());
        let mut names = Names::default();
        let mut claimants = Vec::new();
        for (index, (path, partition)) in binaries.iter().enumerate() {
            let stem = stem(path);
            let loose = without(&stem, &[&DEFAULT_WORDS[..], &[TRACE]].concat());
            claimants.push(Claimant {
                partition: partition.as_ref(),
                is_trace_build: words(&stem).any(|word| word == TRACE),
                is_nameless: loose.is_empty(),
                has_namesake: false,
                namesakes: Vec::new(),
                variants: Vec::new(),
                contested: Vec::new(),
                left_to_it: Vec::new(),
            });
            names.exact.entry(without(&stem, &["final"])).or_default().push(index);
            names.loose.entry(loose).or_default().push(index);
        }
        let by_path = binaries.iter().map(|(path, _)| path.as_path()).zip(0..).collect();
        let mut pairing = Self { claimants, by_path, unclaimed: [].into(), unnamed: [].into() };
        pairing.sort_in(instructions, &names);
        pairing
    }

    fn sort_in(&mut self, instructions: &'a [Companion], names: &Names) {
        let mut namesakes = Vec::new();
        for file in instructions {
            let exact = names.exact.get(&without(&stem(&file.path), &["insts"]));
            namesakes.push(exact.map_or(&[][..], Vec::as_slice));
        }
        for &index in namesakes.iter().copied().flatten() {
            self.claimants[index].has_namesake = true;
        }

        let mut unclaimed = Vec::new();
        for (file, namesakes) in instructions.iter().zip(namesakes) {
            let design = without(&stem(&file.path), &DEFAULT_WORDS);
            // `insts.bin` is named like `final.xclbin`, but `final_trace.xclbin` may have written it.
            let mut near = names.loose.get(&design).cloned().unwrap_or_default();
            near.retain(|&index| {
                let Claimant { has_namesake, is_trace_build, .. } = self.claimants[index];
                !has_namesake && (namesakes.is_empty() || is_trace_build)
            });
            if !near.is_empty() {
                self.settle(file, [namesakes, &near].concat());
            } else if !namesakes.is_empty() {
                for &index in namesakes {
                    self.claimants[index].namesakes.push(file);
                }
            } else if let Some(owners) =
                shorter_names(&design).find_map(|name| names.loose.get(name))
            {
                for &index in owners {
                    self.claimants[index].variants.push(file);
                }
            } else {
                self.leave_to_only_taker(file);
                unclaimed.push(file);
            }
        }
        self.unnamed = unclaimed.iter().copied().filter(|file| is_unnamed(file)).cloned().collect();
        self.unclaimed = unclaimed.into_iter().cloned().collect();
    }

    /// Gives instructions to one of the binaries that they are named like, if the routes single it out.
    fn settle(&mut self, file: &'a Companion, mut rivals: Vec<usize>) {
        let first = rivals[0];
        rivals.retain(|&index| !file.is_ruled_out_for(self.claimants[index].partition));
        // A build routes just the channels that its stream starts, and a trace build has one more.
        let channels = file.summary().and_then(|summary| summary.channels);
        let routes = |index: usize| self.claimants[index].partition.and_then(|own| own.routes);
        if channels.is_some()
            && rivals.iter().all(|&index| routes(index).is_some())
            && rivals.iter().any(|&index| routes(index) == channels)
        {
            rivals.retain(|&index| routes(index) == channels);
        }
        match rivals[..] {
            // They go with none, and so are a fault of the binary that they are named for.
            [] => self.claimants[first].namesakes.push(file),
            [owner] => self.claimants[owner].namesakes.push(file),
            _ => {
                for index in rivals {
                    self.claimants[index].contested.push(file);
                }
            }
        }
    }

    fn leave_to_only_taker(&mut self, file: &'a Companion) {
        let is_alone = self.claimants.len() == 1;
        let all = self.claimants.iter_mut();
        let mut takers = all.filter(|binary| is_alone || !file.is_ruled_out_for(binary.partition));
        // `insts_conv.bin` is not for `gemm.xclbin`, even where they are alone together.
        if let (Some(taker), None) = (takers.next(), takers.next())
            && (taker.is_nameless || is_unnamed(file))
        {
            taker.left_to_it.push(file);
        }
    }

    /// Returns a binary's own instructions, and the further ones that a user may say are its own.
    pub(super) fn of(&self, binary: &Path) -> (Vec<Companion>, Arc<[Companion]>) {
        let binary = &self.claimants[self.by_path[binary]];
        let (own, possible) = if !binary.namesakes.is_empty() {
            let (own, mut possible) = binary.only_one_of(&binary.namesakes);
            possible.extend(&binary.variants);
            (own, possible)
        } else if !binary.variants.is_empty() || !binary.contested.is_empty() {
            (binary.variants.clone(), binary.contested.clone())
        } else if !binary.left_to_it.is_empty() {
            binary.only_one_of(&binary.left_to_it)
        } else {
            let shared = if binary.is_nameless { &self.unclaimed } else { &self.unnamed };
            return (Vec::new(), Arc::clone(shared));
        };
        (own.into_iter().cloned().collect(), possible.into_iter().cloned().collect())
    }
}

impl<'a> Claimant<'a> {
    /// Splits files of which one is its own into that one, if it is plain, and those that may be.
    fn only_one_of(&self, files: &[&'a Companion]) -> (Vec<&'a Companion>, Vec<&'a Companion>) {
        let mut fitting = files.to_vec();
        fitting.retain(|file| !file.is_ruled_out_for(self.partition));
        match fitting.split_first() {
            // Whichever is meant, it has a fault.
            None => (files.to_vec(), Vec::new()),
            Some((first, rest)) if rest.iter().all(|copy| copy.digest == first.digest) => {
                (vec![first], rest.to_vec())
            }
            Some(_) => (Vec::new(), fitting),
        }
    }
}

fn stem(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_stem().unwrap_or_default().to_string_lossy()
}

fn words(stem: &str) -> impl Iterator<Item = &str> {
    stem.split(['.', '_', '-']).filter(|word| !word.is_empty())
}

/// Returns the words of a stem less some. So `final_gemm_512` and `gemm_512.insts` can both give
/// `gemm_512`.
fn without(stem: &str, left_out: &[&str]) -> String {
    let mut name = String::with_capacity(stem.len());
    for word in words(stem).filter(|word| !left_out.contains(word)) {
        if !name.is_empty() {
            name.push('_');
        }
        name.push_str(word);
    }
    name
}

/// Returns `gemm_big` and then `gemm` for `gemm_big_m128`.
fn shorter_names(name: &str) -> impl Iterator<Item = &str> {
    name.rmatch_indices('_').map(|(end, _)| &name[..end])
}

/// Returns true unless a file's name says that it is the instructions of some design.
fn is_unnamed(file: &Companion) -> bool {
    let stem = stem(&file.path);
    without(&stem, &DEFAULT_WORDS).is_empty() || words(&stem).all(|word| word != "insts")
}
