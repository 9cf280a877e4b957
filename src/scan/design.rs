//! `--design`, which picks binaries by their names, their folders and their marks.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use xclbin::Family;

use super::found::{Found, Item};
use crate::binary::Binary;
use crate::error::Error;
use crate::{archive, limits, text};

/// At most this many designs are named in a message.
const LISTED: usize = 8;

/// What `--design` knows of a binary.
pub(crate) struct Build {
    pub path: PathBuf,
    mark: String,
    /// Whether a pattern has picked it already, and so has hidden the binaries that a name of it would
    /// match too.
    was_picked: bool,
}

impl Build {
    pub(crate) fn of(binary: &Binary) -> Self {
        let was_picked = !binary.designs.is_empty();
        Self { path: binary.path.clone(), mark: binary.design_mark(), was_picked }
    }
}

pub(crate) struct Designs<'a> {
    patterns: Vec<(&'a String, GlobMatcher)>,
    /// The paths that were searched. Only what lies below one of them can name a design.
    roots: HashSet<PathBuf>,
}

impl<'a> Designs<'a> {
    pub(super) fn new(patterns: &'a [String], roots: &[PathBuf]) -> Result<Self, String> {
        limits::WANTED_DESIGNS.check(patterns.len())?;
        let mut matchers = Vec::new();
        for pattern in patterns {
            // A shell's completion leaves a slash after a folder, and the ending on a file.
            let bare =
                pattern.trim_end_matches('/').trim_end_matches(".xclbin").trim_end_matches(".elf");
            let glob = GlobBuilder::new(bare).literal_separator(true).build();
            let glob = glob.map_err(|error| {
                format!("`{pattern}` is no pattern of a design: {}", error.kind())
            })?;
            matchers.push((pattern, glob.compile_matcher()));
        }
        Ok(Self { patterns: matchers, ..Self::below(roots) })
    }

    /// Returns the designs below these paths, with no pattern.
    pub(crate) fn below(roots: &[PathBuf]) -> Self {
        let plain =
            |root: &PathBuf| root.to_string_lossy().replace("!/", "/").trim_end_matches('!').into();
        Self { patterns: Vec::new(), roots: roots.iter().map(plain).collect() }
    }

    /// Returns the folders that lead from a searched path to a file, and then the file's stem.
    fn names(&self, file: &Path) -> Vec<String> {
        let whole = file.with_extension("").to_string_lossy().replace("!/", "/");
        let names: Vec<String> =
            Path::new(&whole).iter().map(|name| name.to_string_lossy().into()).collect();
        let last = names.len().saturating_sub(1);
        let outermost =
            Path::new(&whole).ancestors().filter(|above| self.roots.contains(*above)).last();
        let root_depth = outermost.map_or(last, |root| root.components().count());
        names[root_depth.min(last)..].into()
    }

    /// Returns the patterns that a file matches. One with slashes matches names that follow each
    /// other.
    pub(super) fn of(&self, file: &Path) -> Vec<String> {
        let names = self.names(file);
        let matches = |(_, glob): &&(&String, GlobMatcher)| {
            let length = 1 + glob.glob().glob().matches('/').count();
            names.windows(length).any(|run| glob.is_match(run.join("/")))
        };
        self.patterns.iter().filter(matches).map(|(pattern, _)| (*pattern).clone()).collect()
    }

    /// Drops the binaries of other designs. Returns a problem for each pattern that none matches.
    pub(super) fn keep(&self, found: &mut Vec<Found>) -> Vec<Error> {
        let mut builds = Vec::new();
        let mut matched = BTreeSet::new();
        found.retain_mut(|one| {
            if let Item::Damaged(file) = &one.item
                && !archive::has_archive_name(&file.problem.path)
                && self.of(&file.problem.path).is_empty()
            {
                one.item = Item::Problem(file.problem.clone().into());
            }
            let Item::Binary(binary) = &mut one.item else { return true };
            let build = Build::of(binary);
            binary.designs = self.of(&binary.path);
            let patterns = self.patterns.iter().map(|(pattern, _)| *pattern);
            binary
                .designs
                .extend(patterns.filter(|word| word.eq_ignore_ascii_case(&build.mark)).cloned());
            if binary.designs.iter().any(|pattern| has_wildcards(pattern)) {
                binary.design_names =
                    vec![design_name(&self.names(&archive::as_unpacked(&binary.path)), binary)];
            }
            builds.push(build);
            matched.extend(binary.designs.iter().cloned());
            !binary.designs.is_empty()
        });
        let unmatched = self.patterns.iter().filter(|(pattern, _)| !matched.contains(*pattern));
        unmatched.map(|(pattern, _)| self.missing(pattern, &builds)).collect()
    }

    fn missing(&self, pattern: &str, builds: &[Build]) -> Error {
        let mut names = BTreeSet::new();
        for build in builds {
            names.extend(self.names(&build.path).into_iter().filter(|name| is_literal(name)));
        }
        let similar = text::similar(pattern, names.iter().map(String::as_str));
        let hint = if builds.is_empty() {
            "no binary was found at all".into()
        } else if similar.is_empty() {
            format!("there are {}", self.choices(builds, builds))
        } else {
            format!(
                "did you mean {}?",
                text::join(similar.into_iter().map(text::shell_word), " or ")
            )
        };
        Error::no_fit(format!("no binary is of design `{pattern}`; {hint}"))
    }

    /// Lists a value of `--design` for each of `listed`, which picks its design alone out of `all`.
    /// That is a part of its path if one will do, and else its mark.
    pub(crate) fn choices(&self, listed: &[Build], all: &[Build]) -> String {
        let all: Vec<_> = all.iter().map(|build| (self.names(&build.path), &build.mark)).collect();
        let paths: Vec<&Path> = listed.iter().map(|build| build.path.as_path()).collect();
        let named: Vec<_> = short_names(&paths).into_iter().zip(listed).collect();
        text::abridged_list_by(&named, LISTED, |(name, build)| {
            let parts: Vec<&str> = name.split('/').collect();
            let has_name = |names: &[String]| names.windows(parts.len()).any(|run| run == parts);
            let picks_it_alone = is_literal(name)
                && !build.was_picked
                && has_name(&self.names(&build.path))
                && all.iter().all(|(names, mark)| **mark == build.mark || !has_name(names));
            if picks_it_alone {
                text::shell_word(name).into()
            } else {
                format!("{} ({name})", build.mark)
            }
        })
    }
}

pub(crate) fn has_wildcards(pattern: &str) -> bool {
    pattern.contains(['*', '?', '[', '{'])
}

/// Returns what a design's builds for different devices have in common: their path without the words
/// for a device, and without the names that every build has. So `gemm/npu1/final.xclbin` and
/// `strix/gemm.xclbin` are both `gemm`.
fn design_name(names: &[String], binary: &Binary) -> String {
    const SEPARATORS: [char; 3] = ['_', '-', '.'];
    const DEFAULT_NAMES: [&str; 5] = ["", "final", "aie", "main", "build"];
    const NPU_WORDS: [&str; 15] = [
        "npu",
        "aie2",
        "aie2p",
        "xdna",
        "col",
        "phoenix",
        "phx",
        "hawk",
        "hawkpoint",
        "point",
        "strix",
        "stx",
        "halo",
        "krackan",
        "krk",
    ];
    let board = binary.platform.board().unwrap_or_default().to_ascii_lowercase();
    let is_for_device = |word: &str| {
        let word = word.trim_end_matches(SEPARATORS).to_ascii_lowercase();
        let letters = word.trim_matches(|c: char| c.is_ascii_digit());
        let is_npu_word = NPU_WORDS.contains(&word.as_str()) || NPU_WORDS.contains(&letters);
        word == board || (binary.family == Family::Npu && is_npu_word)
    };
    let mut kept = Vec::new();
    for name in names {
        // The name of a platform or a shell starts so, and its other words follow.
        let name = name.split(&format!("xilinx_{board}")).next().unwrap_or_default();
        let words: String =
            name.split_inclusive(SEPARATORS).filter(|word| !is_for_device(word)).collect();
        kept.push(words.trim_end_matches(SEPARATORS).to_owned());
    }
    kept.retain(|name| !DEFAULT_NAMES.contains(&name.as_str()));
    if kept.is_empty() { "final".into() } else { kept.join("/") }
}

/// Returns the last part of a binary's path that says which design it is, both as `--design` takes it and
/// without the words for a device. Where no part does, both are its mark.
pub fn name_in_path(binary: &Binary) -> (String, String) {
    let whole = archive::as_unpacked(&binary.path).with_extension("");
    for part in whole.iter().rev().map(|part| part.to_string_lossy().into_owned()) {
        let name = design_name(std::slice::from_ref(&part), binary);
        if name != "final" && is_literal(&part) && !part.contains([',', '/']) {
            return (part, name);
        }
    }
    (binary.design_mark(), binary.design_mark())
}

/// Returns true if `--design` takes this name as it stands, and as nothing else.
fn is_literal(name: &str) -> bool {
    !name.starts_with('-')
        && !name.contains(['*', '?', '[', ']', '{', '}', '\\', char::REPLACEMENT_CHARACTER])
        && !name.contains(char::is_control)
        && !name.ends_with(".xclbin")
        && !name.ends_with(".elf")
}

/// Returns the path of each file, without what all of them start and end with.
fn short_names(files: &[&Path]) -> Vec<String> {
    let split = |file: &&Path| {
        let whole = file.with_extension("").to_string_lossy().replace("!/", "/");
        whole.split('/').map(str::to_owned).collect::<Vec<_>>()
    };
    let mut names: Vec<Vec<String>> = files.iter().map(split).collect();
    let all_share = |names: &[Vec<String>], end: fn(&[String]) -> Option<&String>| {
        !names.is_empty() && names.iter().all(|own| own.len() > 1 && end(own) == end(&names[0]))
    };
    while all_share(&names, <[String]>::first) {
        for own in &mut names {
            own.remove(0);
        }
    }
    while all_share(&names, <[String]>::last) {
        for own in &mut names {
            own.pop();
        }
    }
    names.iter().map(|own| own.join("/")).collect()
}
