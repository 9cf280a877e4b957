//! The tree that unpacking one archive would leave, as far as names and links go.
//!
//! A later entry replaces an earlier one of the same name, a hard link is one more name for an
//! earlier file, and symbolic links are followed as a scan of the unpacked folder follows them.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::formats::Entry;
use super::member::Contents;
use super::names::{Names, Node};
use super::paths::root_of;
use super::selection::Selection;

/// One path to a file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Listed {
    pub path: PathBuf,
    /// The number of the entry that holds the file's data.
    pub entry: u64,
    pub is_behind_link: bool,
}

/// Returns an entry's name without a leading slash, and without parts that are empty or `.`.
fn normalise(name: &[u8]) -> PathBuf {
    let parts = Path::new(OsStr::from_bytes(name)).components();
    parts.filter(|part| !matches!(part, Component::RootDir | Component::CurDir)).collect()
}

/// Returns true if a link lies below `folder`, and its target never leaves that.
fn stays_within(folder: &Path, link: &Path, target: &Path) -> bool {
    let Ok(name) = link.strip_prefix(folder) else { return false };
    let depth = name.components().count().checked_sub(1);
    let step = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    depth.and_then(|depth| target.components().try_fold(depth, step)).is_some()
}

impl Names {
    pub(super) fn new(archive: &Path) -> Self {
        Self { root: root_of(archive), ..Self::default() }
    }

    pub(super) fn path_of(&self, name: &[u8]) -> PathBuf {
        self.root.join(normalise(name))
    }

    /// Adds the archive's next entry.
    pub(super) fn add(&mut self, number: u64, name: &[u8], entry: &Entry) {
        let node = match entry {
            Entry::File(_) | Entry::Unreadable(_) => Node::File(number),
            Entry::SymbolicLink(target) => Node::SymbolicLink(OsStr::from_bytes(target).into()),
            Entry::HardLink(target) => {
                let target = normalise(target);
                self.nodes.get(&target).cloned().unwrap_or(Node::BrokenHardLink(target))
            }
            Entry::Folder | Entry::Other => {
                self.nodes.remove(&normalise(name));
                self.folders.extend(matches!(entry, Entry::Folder).then(|| normalise(name)));
                return;
            }
        };
        self.nodes.insert(normalise(name), node);
    }

    /// Lists the selected files. Those that need no symbolic link come first.
    pub(super) fn list(&self, selection: &Selection) -> Contents<Listed> {
        let mut walk = Walk {
            tree: self,
            selection,
            listing: Contents::new(),
            links: VecDeque::new(),
            entered: HashSet::new(),
            seen: HashSet::new(),
        };
        walk.enter(Path::new(""), &self.root, false);
        while let Some((name, path)) = walk.links.pop_front() {
            walk.follow(name, path);
        }
        walk.listing
    }
}

/// The state of [`Names::list`].
struct Walk<'a> {
    tree: &'a Names,
    selection: &'a Selection<'a>,
    listing: Contents<Listed>,
    /// The links that are still to be followed, each with its name and the path that led to it.
    links: VecDeque<(&'a Path, PathBuf)>,
    /// The folders that links have led to.
    entered: HashSet<PathBuf>,
    /// The names that have been met in a wanted folder. A link to that folder adds nothing.
    seen: HashSet<&'a Path>,
}

impl<'a> Walk<'a> {
    /// Lists what lies below `folder`, which has been reached as `path`.
    fn enter(&mut self, folder: &Path, path: &Path, is_behind_link: bool) {
        let Selection { wanted, is_for_unpacking, .. } = *self.selection;
        if is_for_unpacking {
            let inner =
                self.tree.folders.iter().filter(|name| !self.tree.nodes.contains_key(*name));
            let names = inner.filter_map(|name| name.strip_prefix(folder).ok());
            self.listing.folders.extend(names.map(|name| path.join(name)));
        }
        let top = if wanted.starts_with(path) { wanted } else { path };
        for (name, node) in self.tree.below(folder) {
            let path = path.join(name.strip_prefix(folder).unwrap_or(name));
            if !self.selection.takes(&path)
                || (self.selection.holds(&path) && !self.seen.insert(name))
            {
                continue;
            }
            match node {
                Node::File(entry) => {
                    self.listing.files.push(Listed { path, entry: *entry, is_behind_link });
                }
                Node::SymbolicLink(target)
                    if is_for_unpacking && stays_within(top, &path, target) =>
                {
                    self.listing.kept_links.push((path, target.clone()));
                }
                Node::SymbolicLink(_) => self.links.push_back((name, path)),
                Node::BrokenHardLink(target) => {
                    self.listing.dangling_links.push((path, target.clone()));
                }
            }
        }
    }

    fn follow(&mut self, name: &Path, path: PathBuf) {
        let resolved = self.tree.resolve(name);
        if let Some(entry) = resolved.as_deref().and_then(|target| self.tree.file(target)) {
            self.listing.files.push(Listed { path, entry, is_behind_link: true });
        } else if let Some(folder) = resolved.filter(|target| self.tree.is_folder(target)) {
            self.listing.folder_links.push((path.clone(), self.tree.root.join(&folder)));
            if self.selection.leads_to_wanted(&path)
                || (self.selection.holds(&path) && self.entered.insert(folder.clone()))
            {
                self.enter(&folder, &path, true);
            }
        } else if let Some(Node::SymbolicLink(target)) = self.tree.nodes.get(name) {
            self.listing.dangling_links.push((path, target.clone()));
        }
    }
}
