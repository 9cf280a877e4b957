//! Which members of an archive a caller wants.

use std::path::Path;

use super::paths::is_within;

/// The part of an archive that is to be read.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    /// The archive itself, or a file, folder or inner archive in it. The files that lie beside
    /// it are shown too, since they may be its companions.
    pub wanted: &'a Path,
    /// Returns true for a file or folder that is to be left out.
    pub is_excluded: &'a dyn Fn(&Path) -> bool,
    /// Returns true if a name can make a file of interest, whatever it holds. Other links to a
    /// file of no interest are not followed, which saves reading the archive twice.
    pub has_telling_name: fn(&Path) -> bool,
    /// Whether the wanted folder is to be unpacked. An archive in it is then a file like any other, and a
    /// symbolic link that stays within it is reported and not followed.
    pub is_for_unpacking: bool,
}

impl<'a> Selection<'a> {
    pub(crate) fn of(wanted: &'a Path) -> Self {
        Self {
            wanted,
            is_excluded: &|_| false,
            has_telling_name: |_| false,
            is_for_unpacking: false,
        }
    }

    /// Returns true if `path` is what is wanted, or lies in it.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        is_within(path, self.wanted)
    }

    /// Returns true if `path` is what is wanted, or a folder, link or archive on the way to it.
    pub(super) fn leads_to_wanted(&self, path: &Path) -> bool {
        is_within(self.wanted, path)
    }

    /// Returns true if `path` is to be read. What was named is never excluded.
    pub(crate) fn takes(&self, path: &Path) -> bool {
        if self.leads_to_wanted(path) {
            return true;
        }
        if !self.holds(path) && path.parent() != self.wanted.parent() {
            return false;
        }
        // An archive's folders are not walked, so those above the member are tried here.
        let mut up_to_wanted = path.ancestors().take_while(|above| !self.leads_to_wanted(above));
        !up_to_wanted.any(self.is_excluded)
    }
}
