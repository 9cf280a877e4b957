//! The names in an archive, and where its symbolic links lead.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

/// Linux gives up on a path after this many links.
const MOST_LINKS: u32 = 40;

#[derive(Clone)]
pub(super) enum Node {
    /// The number of the entry that holds the file's data.
    File(u64),
    SymbolicLink(PathBuf),
    /// A hard link to a name that the archive does not hold.
    BrokenHardLink(PathBuf),
}

#[derive(Default)]
pub(crate) struct Names {
    /// The archive's path with `!` after it.
    pub(crate) root: PathBuf,
    /// The files and links by their names below the root. Folders are implied.
    pub(super) nodes: BTreeMap<PathBuf, Node>,
    /// The folders that have entries of their own, as an empty one must.
    pub(super) folders: BTreeSet<PathBuf>,
}

impl Names {
    /// Returns the name that `name` stands for, with no link in it. An absolute target is taken
    /// from the archive's root, as in a package. There is no answer for a loop, or for a link that
    /// leads out of the archive.
    pub(super) fn resolve(&self, name: &Path) -> Option<PathBuf> {
        let mut resolved = PathBuf::new();
        let mut rest: Vec<Component> = name.components().rev().collect();
        let mut links = 0;
        while let Some(part) = rest.pop() {
            match part {
                Component::RootDir => resolved.clear(),
                Component::ParentDir => resolved = resolved.parent()?.into(),
                Component::Normal(part) => resolved.push(part),
                Component::CurDir | Component::Prefix(_) => {}
            }
            if let Some(Node::SymbolicLink(target)) = self.nodes.get(&resolved) {
                links += 1;
                if links > MOST_LINKS {
                    return None;
                }
                resolved.pop();
                rest.extend(target.components().rev());
            }
        }
        Some(resolved)
    }

    /// Returns the number of the file that has this name, which has no link in it.
    pub(super) fn file(&self, name: &Path) -> Option<u64> {
        match self.nodes.get(name) {
            Some(Node::File(number)) => Some(*number),
            _ => None,
        }
    }

    pub(super) fn is_folder(&self, name: &Path) -> bool {
        let first_folder = self.folders.range(name.to_owned()..).next();
        let has_content = self.below(name).next().is_some()
            || first_folder.is_some_and(|own| own.starts_with(name));
        has_content && !self.nodes.contains_key(name)
    }

    pub(super) fn below(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, &Node)> {
        let from_folder_on = self.nodes.range(folder.to_owned()..);
        from_folder_on.take_while(move |(name, _)| name.starts_with(folder))
    }
}
