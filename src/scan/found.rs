//! What a scan meets, before it is sorted into binaries and problems.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use foldhash::fast::FixedState;

use super::walk::Origin;
use crate::error::Problem;
use crate::xclbin::Binary;

/// A binary or what is wrong with it, with its place in the file that holds it.
pub(super) type Placed = (u64, Result<Binary, Problem>);

pub(super) struct Found {
    pub origin: Origin,
    /// Device, inode, and the offset in an executable or the number in an archive.
    pub identity: Option<(u64, u64, u64)>,
    pub item: Item,
}

pub(super) enum Item {
    Binary(Box<Binary>),
    Problem(Box<Problem>),
    UnopenedArchive(PathBuf),
}

impl From<Result<Binary, Problem>> for Item {
    fn from(result: Result<Binary, Problem>) -> Self {
        result.map_or_else(
            |problem| Self::Problem(problem.into()),
            |binary| Self::Binary(binary.into()),
        )
    }
}

impl Item {
    pub(super) fn path(&self) -> &Path {
        match self {
            Self::Binary(binary) => &binary.path,
            Self::Problem(problem) => &problem.path,
            Self::UnopenedArchive(path) => path,
        }
    }
}

impl Found {
    pub(super) fn problem(origin: Origin, problem: Problem) -> Self {
        Self { origin, identity: None, item: Item::Problem(problem.into()) }
    }

    pub(super) fn by_path(&self, other: &Self) -> Ordering {
        let (own, theirs) = (self.item.path().as_os_str(), other.item.path().as_os_str());
        (own, self.origin).cmp(&(theirs, other.origin))
    }
}

/// Keeps one of the paths to each file: one that the user named, or else one without links, and
/// the first among those.
pub(super) fn keep_each_once(found: &mut Vec<Found>) {
    let mut best = HashMap::with_capacity_and_hasher(found.len(), FixedState::default());
    for item in found.iter() {
        let origin = best.entry(item.identity).or_insert(item.origin);
        *origin = item.origin.min(*origin);
    }
    found.retain(|item| {
        item.identity.is_none()
            || (best.get(&item.identity) == Some(&item.origin)
                && best.remove(&item.identity).is_some())
    });
}
