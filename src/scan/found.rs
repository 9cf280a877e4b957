//! What a scan meets, before it is sorted into binaries and problems.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::io::{self, Read};
use std::mem;
use std::path::{Path, PathBuf};

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};
use xclbin::{AiePartition, Description, Family, NpuElf, Reader};

use super::damaged::Damaged;
use crate::binary::Binary;
use crate::binary::file::{self, has_binary_name};
use crate::companion::model::SkipRead;
use crate::companion::{self, Companion, Dpu, dpu};
use crate::error::Error;
use crate::{limits, text};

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
    pub place: u64,
}

impl Identity {
    pub(super) fn in_file(device: u64, inode: u64, place: u64) -> Self {
        Self { device, inode, place }
    }
}

/// One more path to a binary or a folder that a scan lists.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Link {
    /// The link.
    #[serde(serialize_with = "text::serialize_path")]
    pub path: PathBuf,
    /// The path under which the scan lists what it leads to.
    #[serde(serialize_with = "text::serialize_path")]
    pub target: PathBuf,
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
    /// A binary that was not asked for, with the part of an NPU that it occupies. The instructions
    /// beside it may be its own.
    Neighbour(PathBuf, Option<Box<AiePartition>>),
    /// A file that an edge app may need.
    AppFile(PathBuf),
    Link(Box<Link>),
}

impl From<Result<Binary, Error>> for Item {
    fn from(result: Result<Binary, Error>) -> Self {
        match result {
            Ok(binary) => Self::Binary(binary.into()),
            Err(problem) => Self::Problem(problem.into()),
        }
    }
}

impl From<Companion> for Item {
    fn from(companion: Companion) -> Self {
        Self::Companion(companion.into())
    }
}

impl Item {
    pub(super) fn damaged(problem: Error, remains: Option<Description>) -> Self {
        Self::Damaged(Damaged::new(problem, remains).into())
    }

    /// Reads a file that is no xclbin, if it is a full ELF or a companion, or describes a DPU.
    pub(super) fn of_other_file(
        path: &Path,
        head: &[u8],
        size: u64,
        bytes: &mut dyn SkipRead,
    ) -> io::Result<Option<Self>> {
        if NpuElf::is_magic(head) {
            return Self::of_npu_elf(path, head, size, bytes);
        }
        if dpu::is_arch_file(path) {
            let mut content = Vec::new();
            bytes.take(limits::CONFIG.max).read_to_end(&mut content)?;
            return Ok(Some(Self::ArchFile(path.into(), Dpu::from_bytes(path, &content).into())));
        }
        Ok(Companion::read(path, head, size, bytes)?.map(Self::from))
    }

    /// Only its sections tell a full ELF from instructions, so it is read whole in either case.
    fn of_npu_elf(
        path: &Path,
        head: &[u8],
        size: u64,
        bytes: &mut dyn SkipRead,
    ) -> io::Result<Option<Self>> {
        let damaged = |problem| {
            let remains = Description { family: Family::Npu, ..Description::default() };
            Self::damaged(problem, Some(remains))
        };
        if let Err(limit) = limits::NPU_CODE.check(size) {
            if NpuElf::starts_as_full(head) {
                return Ok(Some(damaged(file::explain(path, limit.into()))));
            }
            return Ok(Companion::read(path, head, size, bytes)?.map(Self::from));
        }
        let whole = companion::read_whole(head, size, bytes)?;
        if NpuElf::parse(&whole).map_or(NpuElf::starts_as_full(head), |elf| elf.is_full()) {
            let binary = Binary::read(path, &whole.as_slice(), &Reader::new());
            return Ok(Some(binary.map_or_else(damaged, |binary| Self::Binary(binary.into()))));
        }
        let instructions = Companion::of_instructions(path, &whole);
        Ok(instructions.filter(|_| !has_binary_name(path)).map(Self::from))
    }

    /// Returns true if a file that starts so is worth giving to [`Self::of_other_file`].
    pub(super) fn may_be_other_file(path: &Path, head: &[u8]) -> bool {
        if has_binary_name(path) {
            return NpuElf::is_magic(head);
        }
        Companion::may_start_with(path, head) || dpu::is_arch_file(path)
    }

    pub(super) fn neighbour(path: &Path, binary: Option<&Description>) -> Self {
        Self::Neighbour(path.into(), binary.and_then(|binary| binary.aie).map(Box::new))
    }

    /// Returns true for a binary, whole or not.
    pub(super) fn is_build(&self) -> bool {
        matches!(self, Self::Binary(_) | Self::Damaged(_))
    }

    pub(super) fn path(&self) -> &Path {
        match self {
            Self::Binary(binary) => &binary.path,
            Self::Problem(problem) => &problem.path,
            Self::Damaged(file) => &file.problem.path,
            Self::Companion(companion) => &companion.path,
            Self::Link(link) => &link.path,
            Self::UnopenedArchive(path)
            | Self::AppFile(path)
            | Self::ArchFile(path, _)
            | Self::Neighbour(path, _) => path,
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

    pub(super) fn link(path: PathBuf, target: PathBuf) -> Self {
        Self {
            origin: Origin::Link,
            identity: None,
            item: Item::Link(Link { path, target }.into()),
        }
    }

    pub(super) fn by_path(&self, other: &Self) -> Ordering {
        let own = self.item.path().as_os_str();
        let theirs = other.item.path().as_os_str();
        (own, self.origin).cmp(&(theirs, other.origin))
    }

    /// One file that is linked into two folders is two designs if their instructions differ.
    fn identity_of_design(&self) -> Option<(Identity, u64)> {
        let instructions = match &self.item {
            Item::Binary(binary) => binary.instructions_digest(),
            _ => 0,
        };
        Some((self.identity?, instructions))
    }
}

pub(super) fn binaries(found: &mut [Found]) -> impl Iterator<Item = &mut Binary> {
    found.iter_mut().filter_map(|one| match &mut one.item {
        Item::Binary(binary) => Some(&mut **binary),
        _ => None,
    })
}

/// Keeps one of the paths to each file, which is the first of those with the best origin. The other
/// paths to a binary become links.
pub(super) fn keep_each_once(found: &mut Vec<Found>) {
    let mut best = HashMap::with_capacity_and_hasher(found.len(), FixedState::default());
    let mut further = Vec::new();
    for (index, one) in found.iter().enumerate() {
        let Some(identity) = one.identity_of_design() else { continue };
        let earlier = best.entry(identity).or_insert(index);
        if one.origin < found[*earlier].origin {
            further.push((mem::replace(earlier, index), identity));
        } else if *earlier != index {
            further.push((index, identity));
        }
    }
    let mut is_kept = vec![true; found.len()];
    for (index, identity) in further {
        let Ok([one, kept]) = found.get_disjoint_mut([index, best[&identity]]) else { continue };
        if let (Item::Binary(own), Item::Binary(kept)) = (&mut one.item, &mut kept.item) {
            kept.design_names.append(&mut own.design_names);
            *one = Found::link(own.path.clone(), kept.path.clone());
        } else {
            is_kept[index] = false;
        }
    }
    let mut is_kept = is_kept.into_iter();
    found.retain(|_| is_kept.next() == Some(true));
}
