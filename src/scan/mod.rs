//! Paths to descriptions and problems.

pub(crate) mod file;
mod firmware;
pub(crate) mod twins;
pub(crate) mod walk;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::thread;

use self::file::Found;
use self::walk::{Origin, Walk};
use crate::error::{Error, Problem};
use crate::xclbin::Binary;
use crate::xclbin::describe::Depth;

/// What a scan found. Every list is sorted by path.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Scan {
    /// The binaries, each file once however many paths lead to it.
    pub binaries: Vec<Binary>,
    /// Damaged binaries, stand-ins for binaries, and what could not be read.
    pub problems: Vec<Problem>,
    /// Doubts about binaries that were read, such as two files with one UUID.
    pub warnings: Vec<Problem>,
    /// The first problem with a path that the caller named.
    pub(crate) refused: Option<Problem>,
}

/// Finds binaries by content in files and folders, and reads their metadata.
///
/// An executable or library that is named, and not just met in a folder, is searched for
/// embedded binaries.
///
/// # Errors
/// [`Error::Input`] when one of `paths` itself cannot be read. Trouble inside a folder goes to
/// [`Scan::problems`].
pub fn scan(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Scan, Error> {
    let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
    Scan::run(&paths, Depth::Full, &Progress::default()).accepted()
}

/// How far a running scan has come.
#[derive(Default)]
pub(crate) struct Progress {
    pub files: AtomicUsize,
    pub binaries: AtomicUsize,
}

/// Files that a thread takes from the walk at a time.
const BATCH: usize = 16;
const MOST_THREADS: usize = 8;

impl Scan {
    pub(crate) fn run(paths: &[PathBuf], depth: Depth, progress: &Progress) -> Self {
        let walk = Mutex::new(Walk::new(paths));
        let next =
            || walk.lock().unwrap_or_else(PoisonError::into_inner).by_ref().take(BATCH).collect();
        let read = |batch: Vec<_>, found: &mut Vec<Found>| {
            let before = found.len();
            progress.files.fetch_add(batch.len(), Relaxed);
            batch.into_iter().for_each(|entry| file::read(entry, depth, found));
            progress.binaries.fetch_add(found.len() - before, Relaxed);
        };
        let drain = |mut batch: Vec<_>| {
            let mut found = Vec::new();
            while !batch.is_empty() {
                read(batch, &mut found);
                batch = next();
            }
            found
        };
        // Scoped threads leave no pool behind in a host application, which may later fork.
        let found = thread::scope(|scope| {
            let first: Vec<_> = next();
            let cores = || thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
            let helpers: Vec<_> = (1..if first.len() < BATCH { 1 } else { cores() })
                .filter_map(|_| thread::Builder::new().spawn_scoped(scope, || drain(next())).ok())
                .collect();
            let mut found = drain(first);
            for helper in helpers {
                found
                    .extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            found
        });
        Self::collect(found)
    }

    fn collect(mut found: Vec<Found>) -> Self {
        // Of several paths to one file, the one that the user named wins, then one without links.
        let mut best = HashMap::with_capacity(found.len());
        for item in &found {
            let origin = best.entry(item.identity).or_insert(item.origin);
            *origin = item.origin.min(*origin);
        }
        found.retain(|item| item.identity.is_none() || best[&item.identity] == item.origin);
        found.sort_unstable_by(|a, b| {
            (a.path().as_os_str(), a.origin).cmp(&(b.path().as_os_str(), b.origin))
        });
        found.retain(|item| item.identity.is_none() || best.remove(&item.identity).is_some());

        let mut scan = Self { binaries: Vec::with_capacity(found.len()), ..Self::default() };
        for item in found {
            match item.result {
                Ok(binary) => {
                    scan.warnings
                        .extend(binary.notes.iter().map(|note| Problem::new(&binary.path, note)));
                    scan.warnings.extend(trailing_bytes(&binary));
                    scan.binaries.push(*binary);
                }
                Err(problem) => {
                    if item.origin == Origin::Named {
                        scan.refused.get_or_insert_with(|| problem.clone());
                    }
                    scan.problems.push(problem);
                }
            }
        }
        scan.problems.dedup();
        scan.warnings.extend(twins::warnings(&scan.binaries));
        scan.warnings.sort();
        scan
    }

    /// Leaves out the binaries inside executables, for callers that hand a path to XRT.
    pub(crate) fn leave_out_embedded(&mut self) {
        let embedded = self.binaries.extract_if(.., |binary| binary.embedded.is_some());
        self.problems.extend(embedded.map(|binary| {
            Problem::new(binary.path, "left out, since it has no file of its own to hand over")
                .fix("use `xclmatch load`, or name the .xclbin that was embedded")
        }));
    }

    /// The scan, unless a path that the caller named could not be read.
    pub(crate) fn accepted(mut self) -> Result<Self, Error> {
        self.refused.take().map_or(Ok(self), |problem| Err(problem.into()))
    }
}

fn trailing_bytes(binary: &Binary) -> Option<Problem> {
    let extra =
        Some(binary.flaws.trailing).filter(|&extra| extra > 0 && binary.embedded.is_none())?;
    let message = format!(
        "{extra} bytes follow the binary's declared end; it loads from memory, but XRT 2.25's \
         `xrt::xclbin(path)` refuses such a file"
    );
    Some(
        Problem::new(&binary.path, message)
            .fix(format!("cut it with `truncate --size {}`", binary.size)),
    )
}
