//! `--design`, which picks binaries by their names and their folders.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::found::{Found, Item};
use crate::error::Error;
use crate::{archive, limits, text};

pub(super) struct Designs<'a> {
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
            let bare = pattern.trim_end_matches('/').trim_end_matches(".xclbin");
            let glob = GlobBuilder::new(bare).literal_separator(true).build();
            let glob = glob.map_err(|error| {
                format!("`{pattern}` is no pattern of a design: {}", error.kind())
            })?;
            matchers.push((pattern, glob.compile_matcher()));
        }
        let plain =
            |root: &PathBuf| root.to_string_lossy().replace("!/", "/").trim_end_matches('!').into();
        Ok(Self { patterns: matchers, roots: roots.iter().map(plain).collect() })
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
        let mut files = Vec::new();
        let mut matched = BTreeSet::new();
        found.retain_mut(|one| {
            if let Item::Damaged(file) = &one.item
                && !archive::has_archive_name(&file.problem.path)
                && self.of(&file.problem.path).is_empty()
            {
                one.item = Item::Problem(file.problem.clone().into());
            }
            let Item::Binary(binary) = &mut one.item else { return true };
            files.push(binary.path.clone());
            binary.designs = self.of(&binary.path);
            matched.extend(binary.designs.iter().cloned());
            !binary.designs.is_empty()
        });
        let unmatched = self.patterns.iter().filter(|(pattern, _)| !matched.contains(*pattern));
        unmatched.map(|(pattern, _)| self.missing(pattern, &files)).collect()
    }

    fn missing(&self, pattern: &str, files: &[PathBuf]) -> Error {
        let names: BTreeSet<String> = files.iter().flat_map(|file| self.names(file)).collect();
        let similar = text::similar(pattern, names.iter().map(String::as_str));
        let hint = if files.is_empty() {
            "no binary was found at all".into()
        } else if similar.is_empty() {
            format!("there are {}", text::abridged_list(short_names(files), 8))
        } else {
            format!("did you mean {}?", similar.join(" or "))
        };
        Error::no_fit(format!("no binary is of design `{pattern}`; {hint}"))
    }
}

/// For each file, a value of `--design` that tells it from the others: its path without what all of
/// them start and end with.
pub(crate) fn short_names(files: &[PathBuf]) -> Vec<String> {
    let split = |file: &PathBuf| {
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
