//! What a scan meets, before it is sorted into binaries and problems.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use foldhash::fast::FixedState;
use xclbin::Description;

use super::damaged::Damaged;
use crate::binary::Binary;
use crate::companion::model::SkipRead;
use crate::companion::{Companion, Dpu, dpu};
use crate::error::Error;
use crate::limits;

pub(super) struct Found {
    pub origin: Origin,
    /// Two things with one identity are the same thing, reached by two paths.
    pub identity: Option<Identity>,
    pub item: Item,
}

/// How a path was reached. Of several paths to one file, the one that comes first here is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Named,
    Folder,
    Link,
    /// It was not asked for, and lies beside a binary that was named.
    Beside,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    device: u64,
    inode: u64,
    /// The offset in an executable, or the member's number in an archive.
    place: u64,
}

impl Identity {
    pub(super) fn in_file(device: u64, inode: u64, place: u64) -> Self {
        Self { device, inode, place }
    }
}

pub(super) enum Item {
    Binary(Box<Binary>),
    Problem(Box<Error>),
    /// A problem with a file that may well have been a binary.
    Damaged(Box<Damaged>),
    UnopenedArchive(PathBuf),
    Companion(Box<Companion>),
    /// An `arch.json`, with the DPU that it describes.
    ArchFile(PathBuf, Box<Result<Dpu, Error>>),
    /// A binary that was not asked for. The instructions beside it may be its own.
    Neighbour(PathBuf),
}

impl From<Result<Binary, Error>> for Item {
    fn from(result: Result<Binary, Error>) -> Self {
        match result {
            Ok(binary) => Self::Binary(binary.into()),
            Err(problem) => Self::Problem(problem.into()),
        }
    }
}

impl Item {
    pub(super) fn damaged(problem: Error, remains: Option<Description>) -> Self {
        Self::Damaged(Damaged::new(problem, remains).into())
    }

    /// Reads a file that is no binary, if it is a companion or describes a DPU.
    pub(super) fn of_companion(
        path: &Path,
        head: &[u8],
        size: u64,
        bytes: &mut dyn SkipRead,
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
            Self::Damaged(file) => &file.problem.path,
            Self::Companion(companion) => &companion.path,
            Self::UnopenedArchive(path) | Self::ArchFile(path, _) | Self::Neighbour(path) => path,
        }
    }
}

impl Found {
    pub(super) fn new(origin: Origin, identity: Identity, item: Item) -> Self {
        Self { origin, identity: Some(identity), item }
    }

    /// Returns a problem with a path, for which no other path to the same file can stand.
    pub(super) fn problem(origin: Origin, problem: Error) -> Self {
        Self { origin, identity: None, item: Item::Problem(problem.into()) }
    }

    pub(super) fn by_path(&self, other: &Self) -> Ordering {
        let own = self.item.path().as_os_str();
        let theirs = other.item.path().as_os_str();
        (own, self.origin).cmp(&(theirs, other.origin))
    }

    /// One file that is linked into two folders is two designs if their instructions differ.
    fn identity_of_design(&self) -> Option<(Identity, Option<u64>)> {
        let instructions = match &self.item {
            Item::Binary(binary) => binary.instructions().map(Companion::digest),
            _ => None,
        };
        Some((self.identity?, instructions))
    }
}

/// Keeps one of the paths to each file. That is the first of those with the best origin.
pub(super) fn keep_each_once(found: &mut Vec<Found>) {
    let mut best = HashMap::with_capacity_and_hasher(found.len(), FixedState::default());
    let mut is_kept = vec![true; found.len()];
    for (index, one) in found.iter().enumerate() {
        let Some(identity) = one.identity_of_design() else { continue };
        let earlier = best.entry(identity).or_insert(index);
        if one.origin < found[*earlier].origin {
            is_kept[*earlier] = false;
            *earlier = index;
        } else if *earlier != index {
            is_kept[index] = false;
        }
    }
    let mut is_kept = is_kept.into_iter();
    found.retain(|_| is_kept.next() == Some(true));
}
