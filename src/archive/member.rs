//! What reading an archive shows to the caller, and what it returns.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::names::Names;
use super::span::Span;
use crate::error::Error;

/// A regular file in an archive.
pub(crate) struct Member<'a> {
    /// Its path, such as `dist.tar.gz!/lib/a.xclbin`.
    pub path: &'a Path,
    /// Tells it from the other files, as an inode number does. Links to one file share it.
    pub number: u64,
    /// Whether `path` leads to it through a symbolic link.
    pub is_behind_link: bool,
    pub size: u64,
    /// Its permission bits.
    pub mode: u32,
    /// Up to `HEAD` of its first bytes.
    pub head: &'a [u8],
    /// All its bytes.
    pub stream: &'a mut dyn Read,
    /// Where it lies in the archive's file, unless it is compressed.
    pub stored: Option<Span<'a>>,
}

/// Returns the number of an entry of the archive that has this number itself.
pub(super) fn member_number(archive: u64, entry: u64) -> u64 {
    archive << 20 | entry
}

/// What was read from an archive and from the archives inside it.
pub(crate) struct Contents<T> {
    /// What the caller made of each file.
    pub files: Vec<T>,
    /// The members and inner archives that cannot be read.
    pub problems: Vec<Error>,
    /// The links that lead to nothing in the archive, each with its target.
    pub dangling_links: Vec<(PathBuf, PathBuf)>,
    /// The links that lead to a folder in the archive, each with that folder's path.
    pub folder_links: Vec<(PathBuf, PathBuf)>,
    /// The number and the names of each archive that was read.
    pub archives: Vec<(u64, Names)>,
    /// The links and the folders of a selection that is for unpacking.
    pub kept_links: Vec<(PathBuf, PathBuf)>,
    pub folders: Vec<PathBuf>,
}

impl<T> Contents<T> {
    pub(super) fn new() -> Self {
        Self {
            files: Vec::new(),
            problems: Vec::new(),
            dangling_links: Vec::new(),
            folder_links: Vec::new(),
            archives: Vec::new(),
            kept_links: Vec::new(),
            folders: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.problems.is_empty() && self.dangling_links.is_empty()
    }

    pub(super) fn append(&mut self, other: Self) {
        self.files.extend(other.files);
        self.problems.extend(other.problems);
        self.dangling_links.extend(other.dangling_links);
        self.folder_links.extend(other.folder_links);
        self.archives.extend(other.archives);
        self.kept_links.extend(other.kept_links);
        self.folders.extend(other.folders);
    }
}
