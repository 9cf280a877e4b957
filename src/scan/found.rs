//! What a scan meets, before it is sorted into binaries and problems.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use foldhash::fast::FixedState;

use super::walk::Origin;
use crate::companion::Companion;
use crate::companion::dpu::{self, Dpu};
use crate::companion::model::Forward;
use crate::error::Problem;
use crate::limits;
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
    Companion(Box<Companion>),
    /// An `arch.json`, with the DPU that it describes.
    ArchFile(PathBuf, Box<Result<Dpu, Problem>>),
    /// A binary that was not asked for. The instructions beside it may be its own.
    Neighbour(PathBuf),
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
    /// Reads a file that is no binary, if it is a companion or describes a DPU.
    pub(super) fn of_companion(
        path: &Path,
        head: &[u8],
        size: u64,
        bytes: &mut dyn Forward,
    ) -> io::Result<Option<Self>> {
        if dpu::is_arch_file(path) {
            let mut content = Vec::new();
            bytes.take(limits::CONFIG.max).read_to_end(&mut content)?;
            return Ok(Some(Self::ArchFile(path.into(), Dpu::from_bytes(path, &content).into())));
        }
        Ok(Companion::read(path, head, size, bytes)?.map(|found| Self::Companion(found.into())))
    }

    pub(super) fn may_be_companion(path: &Path, head: &[u8]) -> bool {
        Companion::may_start_with(path, head) || dpu::is_arch_file(path)
    }

    pub(super) fn path(&self) -> &Path {
        match self {
            Self::Binary(binary) => &binary.path,
            Self::Problem(problem) => &problem.path,
            Self::Companion(companion) => &companion.path,
            Self::UnopenedArchive(path) | Self::ArchFile(path, _) | Self::Neighbour(path) => path,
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
    // One file that is linked into two folders may be two designs, with their own instructions.
    for one in found.iter_mut() {
        if let (Item::Binary(binary), Some((.., place))) = (&one.item, &mut one.identity) {
            *place ^= binary.instructions().map_or(0, Companion::digest);
        }
    }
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
