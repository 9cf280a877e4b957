//! Decides from its first bytes what a file is, and reads it if it is a binary.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::exclude::Exclusions;
use super::walk::{Entry, Origin, has_binary_name};
use super::{firmware, impostor, members};
use crate::error::Problem;
use crate::xclbin::damage::Damage;
use crate::xclbin::describe::{self, Depth};
use crate::xclbin::source::{FileSource, Source};
use crate::xclbin::{Binary, Embedding, container, elf};
use crate::{archive, os, text};

/// Enough for the header, the section table and the `.bit` header of most binaries.
const HEAD: usize = 2048;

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

impl Found {
    pub(super) fn path(&self) -> &Path {
        match &self.item {
            Item::Binary(binary) => &binary.path,
            Item::Problem(problem) => &problem.path,
            Item::UnopenedArchive(path) => path,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub depth: Depth,
    /// Whether to open the archives met in folders.
    pub archives: bool,
    pub exclusions: &'a Exclusions,
}

impl Reader<'_> {
    pub(super) fn read(&self, entry: Entry, found: &mut Vec<Found>) {
        let origin = entry.origin;
        let is_gone = |error: &io::Error| {
            matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotSeekable)
        };
        let problem = match entry.file {
            Err(problem) => problem,
            Ok(path) => match self.examine(&path, entry.member.as_deref(), origin, found) {
                Ok(()) => return,
                // Deleted, or replaced by a pipe, since its folder was listed.
                Err(error) if origin != Origin::Named && is_gone(&error) => return,
                Err(error) => Problem::io(&path, &error),
            },
        };
        found.push(Found { origin, identity: None, item: Err(problem).into() });
    }

    fn examine(
        &self,
        path: &Path,
        member: Option<&Path>,
        origin: Origin,
        found: &mut Vec<Found>,
    ) -> io::Result<()> {
        let file = os::open(path)?;
        let mut head = [0; HEAD];
        let length = file.read_at(&mut head, 0)?;
        let head = &head[..length];
        let (is_binary, is_named) = (container::is_magic(head), origin == Origin::Named);
        let is_met_archive = !is_binary && !is_named && archive::has_archive_name(path);
        if !(is_binary || is_named || is_met_archive || has_binary_name(path)) {
            return Ok(());
        }
        let metadata = file.metadata()?;
        let source = FileSource { file: &file, start: 0, size: metadata.len(), head };
        let mut add = |origin, place, item: Item| {
            found.push(Found {
                origin,
                identity: Some((metadata.dev(), metadata.ino(), place)),
                item,
            });
        };
        let impostor = || Item::from(Err(impostor::name(path, head)));
        if is_met_archive && !self.archives {
            add(origin, 0, Item::UnopenedArchive(path.to_owned()));
        } else if (is_named || is_met_archive) && archive::is_magic(head) && !is_binary {
            let wanted = member.unwrap_or(path);
            match members::read(path, &file, wanted, self.exclusions) {
                Err(problem) => add(origin, 0, Err(problem).into()),
                Ok(None) => add(origin, 0, impostor()),
                Ok(Some(binaries)) if binaries.is_empty() && is_named => {
                    add(origin, 0, Err(empty_archive(path, member, head)).into());
                }
                Ok(Some(binaries)) => {
                    for (number, result) in binaries {
                        // A named archive is like a named folder: what is in it was not named.
                        let own = result
                            .as_ref()
                            .map_or_else(|problem| &problem.path, |binary| &binary.path);
                        add(
                            if own == wanted { origin } else { origin.max(Origin::Folder) },
                            number,
                            result.into(),
                        );
                    }
                }
            }
        } else if let Some(member) = member {
            let problem = Problem::new(member, format!("{} is no archive", text::path(path)));
            add(origin, 0, Err(problem.fix("check the path")).into());
        } else if is_binary {
            let mut result = describe::describe(path, &source, self.depth);
            result.iter_mut().for_each(firmware::look_beside);
            add(origin, 0, result.map_err(|damage| damage.at(path)).into());
        } else if elf::is_elf(head) && is_named {
            match embedded(path, &file, &source, self.depth) {
                Ok(binaries) if binaries.is_empty() => add(origin, 0, impostor()),
                Ok(binaries) => binaries
                    .into_iter()
                    .for_each(|(offset, result)| add(origin, offset, result.into())),
                Err(damage) => add(origin, 0, Err(damage.at(path)).into()),
            }
        } else if is_named || !is_resolved_stub(path) {
            add(origin, 0, impostor());
        }
        Ok(())
    }
}

fn empty_archive(path: &Path, member: Option<&Path>, head: &[u8]) -> Problem {
    let list = format!(
        "`xclmatch scan {}` lists its binaries; links in it are not followed",
        text::shell_word(&text::path(path))
    );
    match member {
        Some(member) => Problem::new(member, "the archive has no such binary").fix(list),
        None if !archive::has_archive_name(path) && head.starts_with(b"PK") => {
            impostor::name(path, head)
        }
        None => Problem::new(path, "the archive holds no binary")
            .fix("name the one that the release's binaries are in"),
    }
}

type Embedded = (u64, Result<Binary, Problem>);

fn embedded(
    path: &Path,
    file: &File,
    whole: &FileSource,
    depth: Depth,
) -> Result<Vec<Embedded>, Damage> {
    let mut binaries = Vec::new();
    for offset in elf::embedded(whole)? {
        let source = FileSource { file, start: offset, size: whole.size - offset, head: &[] };
        let mut label = path.as_os_str().to_owned();
        label.push(format!("@{offset:#x}"));
        let label = Path::new(&label);
        match describe::describe(label, &source, depth) {
            Ok(mut binary) if binary.image.end > 0 => {
                binary.embedded = Some(Embedding { file: path.to_owned(), offset });
                binaries.push((offset, Ok(binary)));
            }
            // Programs that handle binaries hold the magic as a mere string. In a real header
            // it is followed by the mark for "unsigned".
            Err(damage) if source.read(8, 4).is_ok_and(|mark| *mark == [0xff; 4]) => {
                binaries.push((offset, Err(damage.at(label))));
            }
            _ => {}
        }
    }
    Ok(binaries)
}

/// PYNQ leaves its stub in place after downloading the binary beside it.
fn is_resolved_stub(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "link") && path.with_extension("").is_file()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::walk::Walk;
    use super::*;

    #[test]
    fn what_vanishes_or_turns_into_a_pipe_mid_walk_is_passed_over() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        fs::write(path("gone.xclbin"), "xclbin2\0").unwrap();
        fs::write(path("pipe"), "xclbin2\0").unwrap();
        fs::create_dir(path("folder")).unwrap();
        let exclusions = &Exclusions::default();
        let mut walk = Walk::new(&[root.path().to_owned()], exclusions);
        let entries = [walk.next().unwrap(), walk.next().unwrap()];

        fs::remove_dir(path("folder")).unwrap();
        fs::remove_file(path("gone.xclbin")).unwrap();
        fs::remove_file(path("pipe")).unwrap();
        nix::unistd::mkfifo(&path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let (reader, mut found) =
            (Reader { depth: Depth::Brief, archives: false, exclusions }, Vec::new());
        entries.into_iter().chain(walk).for_each(|entry| reader.read(entry, &mut found));
        assert_eq!(found.len(), 0);
    }
}
