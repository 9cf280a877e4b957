//! Finds binaries by their content in files, folders and archives, and describes them.
//!
//! `walk` lists the files, `pool` has `file` read them on several threads, `ownership` gives each
//! binary its companions, `app_folders` checks what lies beside an edge binary, and `twins` tells
//! copies from different files that share a UUID.

mod app_folders;
mod baseline;
pub(crate) mod damaged;
pub(crate) mod design;
mod embedded;
mod file;
mod found;
mod impostor;
mod layers;
mod members;
mod ownership;
mod pairing;
mod pool;
pub(crate) mod search;
mod twins;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;

use xclbin::{BitstreamFlaw, Format};

#[doc(hidden)]
pub use self::baseline::Baseline;
use self::damaged::Damaged;
#[doc(hidden)]
pub use self::design::name_in_path;
pub use self::found::Link;
use self::found::{Found, Item, Origin};
pub use self::search::Search;
use crate::binary::Binary;
use crate::companion::Companion;
use crate::error::Error;
use crate::text;
use crate::text::terms::ARCHIVES;

/// What a scan found. Every list is sorted by path.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Scan {
    /// The binaries, each file once however many paths lead to it.
    pub binaries: Vec<Binary>,
    /// The further paths to those binaries, and to the folders that were searched.
    pub links: Vec<Link>,
    /// Damaged binaries, stand-ins for binaries, and what could not be read.
    pub problems: Vec<Error>,
    /// Doubts about binaries that were read, such as two files with one UUID.
    pub warnings: Vec<Error>,
    /// The archives that were met in folders, and not opened.
    pub unopened_archives: Vec<PathBuf>,
    /// The instructions and the models that are no binary's.
    pub loose_companions: Vec<Companion>,
    /// The files that may be builds, and cannot be used.
    pub(crate) damaged: Vec<Damaged>,
    /// A message for each `--design` that matches no binary.
    pub missing_designs: Vec<Error>,
    /// The first problem with a path that the caller named.
    pub named_problem: Option<Error>,
}

/// Finds binaries by content in files, folders and archives, and reads their metadata.
/// [`Search`] does the same, with options.
///
/// An executable or library that is named, and not just met in a folder, is searched for
/// embedded binaries.
///
/// # Errors
/// `ErrorKind::Input` when one of `paths` itself cannot be read. Trouble inside a folder goes to
/// [`Scan::problems`].
pub fn scan(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Scan, Error> {
    let mut search = Search::default();
    for path in paths {
        search = search.path(path);
    }
    search.run()
}

/// How far a running scan has come.
#[derive(Default)]
pub struct Progress {
    /// How many files it has looked at.
    pub files: AtomicUsize,
    /// How many binaries it has found.
    pub binaries: AtomicUsize,
}

impl Scan {
    /// Splits `found`, which is sorted by path, into binaries, problems and warnings.
    fn collect(mut found: Vec<Found>) -> Self {
        found::keep_each_once(&mut found);
        let mut scan = Self { binaries: Vec::with_capacity(found.len()), ..Self::default() };
        for item in found {
            match item.item {
                Item::UnopenedArchive(path) => scan.unopened_archives.push(path),
                Item::Companion(_)
                | Item::ArchFile(..)
                | Item::Neighbour(..)
                | Item::AppFile(_) => {}
                // A link to a folder above it would give every file paths without end.
                Item::Link(link) if link.path.starts_with(&link.target) => {}
                Item::Link(link) => scan.links.push(*link),
                Item::Binary(binary) => {
                    scan.warnings
                        .extend(binary.notes.iter().map(|note| Error::input(&binary.path, note)));
                    scan.warnings.extend(trailing_bytes(&binary));
                    scan.warnings.extend(missing_connectivity(&binary));
                    scan.damaged.extend(cut_bitstream(&binary));
                    scan.binaries.push(*binary);
                }
                Item::Problem(problem) => scan.add_problem(*problem, item.origin),
                Item::Damaged(file) => {
                    scan.add_problem(file.problem.clone(), item.origin);
                    scan.damaged.push(*file);
                }
            }
        }
        scan.problems.dedup();
        twins::mark(&mut scan.binaries);
        scan.warnings.extend(scan.binaries.iter().filter_map(Binary::uuid_clash));
        scan.warnings.sort();
        scan
    }

    fn add_problem(&mut self, problem: Error, origin: Origin) {
        if origin == Origin::Named && self.named_problem.is_none() {
            self.named_problem = Some(problem.clone());
        }
        self.problems.push(problem);
    }

    /// Returns every companion once, whether it is one of these binaries' or nobody's.
    pub fn companions<'a>(&'a self, binaries: &'a [Binary]) -> Vec<&'a Companion> {
        let owned = binaries.iter().flat_map(|binary| &binary.companions);
        let mut all: Vec<&Companion> = owned.chain(&self.loose_companions).collect();
        all.sort_by_key(|companion| (&companion.path, companion.fault.is_none()));
        all.dedup_by_key(|companion| &companion.path);
        all
    }

    /// Leaves out the binaries inside executables, for callers that hand a path to XRT.
    pub(crate) fn leave_out_embedded(&mut self) {
        let embedded = self.binaries.extract_if(.., |binary| binary.embedded.is_some());
        self.problems.extend(embedded.map(|binary| {
            Error::input(binary.path, "left out, since it has no file of its own to hand over")
                .with_fix("use `xclmatch load`, or name the .xclbin that was embedded")
        }));
    }

    /// Says how many archives were passed over, if any were.
    pub fn unopened(&self) -> Option<Error> {
        if self.unopened_archives.is_empty() {
            return None;
        }
        let names =
            text::abridged_list(self.unopened_archives.iter().map(|path| text::path(path)), 3);
        let archives = text::count(self.unopened_archives.len(), "archive");
        let message = format!("{archives} not opened ({names}); {ARCHIVES} opens them");
        Some(Error::no_fit(message))
    }

    /// Returns the scan, unless a path that the caller named could not be read.
    pub fn fail_on_named_problem(mut self) -> Result<Self, Error> {
        match self.named_problem.take() {
            Some(problem) => Err(problem),
            None => Ok(self),
        }
    }
}

/// Such a binary can be described, and is damaged all the same.
fn cut_bitstream(binary: &Binary) -> Option<Damaged> {
    let Some(BitstreamFlaw::Cut { have, want }) = binary.flaws.bitstream else { return None };
    let problem = Error::input(&binary.path, format!("its bitstream has {have} of {want} bytes"));
    Some(Damaged::new(
        problem.with_fix("use the file as v++ wrote it"),
        Some(binary.description.clone()),
    ))
}

fn missing_connectivity(binary: &Binary) -> Option<Error> {
    let kernel = binary.flaws.unwired_kernel.as_ref()?;
    // The builds of 2017 have neither a UUID nor that section, and no driver takes them today.
    if binary.format != Format::Xclbin2 || binary.uuid.is_nil() {
        return None;
    }
    let message = format!(
        "kernel {kernel} takes pointers, and the binary has no CONNECTIVITY that wires them to \
         memory, so a host program can crash when it makes or passes a buffer"
    );
    let fix = "give the platform's memory ports an SP tag in Vivado, and link it again";
    Some(Error::input(&binary.path, message).with_fix(fix))
}

fn trailing_bytes(binary: &Binary) -> Option<Error> {
    let extra = binary.flaws.trailing;
    if extra == 0 || binary.embedded.is_some() {
        return None;
    }
    let message = format!(
        "{extra} bytes follow the binary's declared end; it loads from memory, but XRT 2.25's \
         `xrt::xclbin(path)` refuses such a file"
    );
    Some(
        Error::input(&binary.path, message)
            .with_fix(format!("cut it with `truncate --size {}`", binary.size)),
    )
}
