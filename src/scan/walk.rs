//! Lists the regular files under some paths.
//!
//! Links are followed only after all real folders are done, and each folder is entered once. So
//! loops end, and a file is reported under its real path when it has one.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::found::{Found, Origin};
use crate::binary::file::has_binary_name;
use crate::error::Error;
use crate::exclude::Exclusions;
use crate::{archive, os, text};

/// What the walk has met.
pub(super) enum Entry {
    File {
        origin: Origin,
        path: PathBuf,
    },
    /// Something that was named inside an archive.
    Member {
        archive: PathBuf,
        path: PathBuf,
    },
    /// A path that cannot be read, or a link to a folder that has been entered already.
    Settled(Found),
}

pub(super) struct Walk<'a> {
    /// Named paths and links still to look at, in an order that does not depend on the file system's.
    pending: BTreeSet<(Origin, PathBuf)>,
    /// The tree being listed, and how its top was reached.
    current: Option<(walkdir::IntoIter, Origin)>,
    /// The path by which each folder was entered.
    entered: HashMap<(u64, u64), PathBuf>,
    device: Option<u64>,
    exclusions: &'a Exclusions,
}

impl<'a> Walk<'a> {
    pub(super) fn new(paths: &[PathBuf], exclusions: &'a Exclusions) -> Self {
        let pending = paths.iter().map(|path| (Origin::Named, path.clone())).collect();
        Self { pending, current: None, entered: HashMap::new(), device: None, exclusions }
    }

    /// Returns the next file in the current tree, or `None` when that tree is done.
    fn next_in_tree(&mut self) -> Option<Entry> {
        loop {
            let (tree, top) = self.current.as_mut()?;
            let top = *top;
            let origin = top.max(Origin::Folder);
            let item = match tree.next()? {
                Ok(item) => item,
                Err(error) => {
                    let Some(cause) = error.io_error() else { continue };
                    if cause.kind() == io::ErrorKind::NotFound {
                        continue;
                    }
                    let origin = if error.depth() == 0 { top } else { origin };
                    let problem = Error::io(error.path().unwrap_or(Path::new("")), cause);
                    return Some(Entry::Settled(Found::problem(origin, problem)));
                }
            };
            let kind = item.file_type();
            let is_excluded = self.exclusions.cover(item.path());
            if kind.is_dir() {
                let is_skipped = is_excluded
                    || fs::metadata(item.path())
                        .is_ok_and(|folder| !self.may_enter(item.path(), &folder));
                if is_skipped && let Some((tree, _)) = &mut self.current {
                    tree.skip_current_dir();
                }
            } else if is_excluded {
                continue;
            } else if kind.is_file() {
                return Some(Entry::File { origin, path: item.into_path() });
            } else if kind.is_symlink() {
                self.pending.insert((Origin::Link, item.into_path()));
            } else {
                self.pending.insert((origin, item.into_path()));
            }
        }
    }

    /// Returns the entry for a file. A folder becomes the current tree instead.
    fn visit(&mut self, origin: Origin, path: PathBuf) -> Option<Entry> {
        let problem = match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => return Some(Entry::File { origin, path }),
            Ok(metadata) if metadata.is_dir() => {
                if let Some(earlier) = self.entered.get(&(metadata.dev(), metadata.ino())) {
                    return Some(Entry::Settled(Found::link(path, earlier.clone())));
                }
                if self.may_enter(&path, &metadata) {
                    // Files that are read in the order of their paths lie in memory in that order
                    // too, which makes every later step quicker.
                    let tree = WalkDir::new(path)
                        .min_depth(1)
                        .sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
                    self.current = Some((tree.into_iter(), origin));
                }
                return None;
            }
            Ok(_) if origin == Origin::Named || has_binary_name(&path) => {
                Error::input(path, "a pipe, socket or device, not a file")
                    .with_fix("save the binary as a regular file")
            }
            Ok(_) => return None,
            Err(error) => {
                if origin == Origin::Named
                    && let Some(archive) = archive::archive_of(&path)
                {
                    return Some(Entry::Member { archive: archive.into(), path });
                }
                explain_missing(&path, origin, &error)?
            }
        };
        Some(Entry::Settled(Found::problem(origin, problem)))
    }

    /// Returns true the first time that it is asked about a folder.
    fn may_enter(&mut self, path: &Path, metadata: &Metadata) -> bool {
        // Reading a file of /proc or /sys can block, or act on a device.
        if self.device != Some(metadata.dev()) && os::is_kernel_folder(path) {
            return false;
        }
        self.device = Some(metadata.dev());
        let identity = (metadata.dev(), metadata.ino());
        !self.entered.contains_key(&identity)
            && self.entered.insert(identity, path.into()).is_none()
    }
}

/// Says why there is nothing at `path`. Returns `None` where that is not worth a message.
fn explain_missing(path: &Path, origin: Origin, error: &io::Error) -> Option<Error> {
    let is_named = origin == Origin::Named;
    if error.kind() == io::ErrorKind::PermissionDenied {
        return Some(Error::io(path, error));
    }
    match fs::read_link(path) {
        Ok(target) if is_named || has_binary_name(path) => Some(
            Error::input(path, format!("a dangling link to {}", text::path(&target)))
                .with_fix("restore its target, or remove the link"),
        ),
        Err(_) if is_named || error.kind() != io::ErrorKind::NotFound => {
            Some(Error::io(path, error))
        }
        _ => None,
    }
}

impl Iterator for Walk<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            if let Some(entry) = self.next_in_tree() {
                return Some(entry);
            }
            let (origin, path) = self.pending.pop_first()?;
            if let Some(entry) = self.visit(origin, path) {
                return Some(entry);
            }
        }
    }
}
