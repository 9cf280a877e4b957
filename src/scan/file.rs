//! Decides from its first bytes what a file is, and reads it if it is a binary.

use std::collections::BTreeSet;
use std::io::{self, BufReader};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use walkdir::WalkDir;

use super::exclude::Exclusions;
use super::found::{Found, Item, Placed};
use super::walk::{Entry, Origin, has_binary_name};
use super::{embedded, impostor, members};
use crate::error::Problem;
use crate::ids::Family;
use crate::xclbin::app::App;
use crate::xclbin::depth::Depth;
use crate::xclbin::describe;
use crate::xclbin::source::FileSource;
use crate::xclbin::{container, elf};
use crate::{archive, os, text};

/// Enough for the header, the section table and the `.bit` header of most binaries.
const HEAD: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Binary,
    Archive,
    UnopenedArchive,
    Executable,
    /// A member of it was named.
    NoArchive,
    /// It was named, or its name promises more than it is.
    Impostor,
}

#[derive(Clone, Copy)]
pub(super) struct FileReader<'a> {
    pub depth: Depth,
    /// Whether to open the archives met in folders.
    pub archives: bool,
    pub exclusions: &'a Exclusions,
}

impl FileReader<'_> {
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
        found.push(Found::problem(origin, problem));
    }

    /// Reads the companions of the binaries that were named as files, since no walk has met them.
    pub(super) fn read_beside_named(&self, found: &mut Vec<Found>) {
        let mut files = BTreeSet::new();
        for one in found.iter().filter(|one| one.origin == Origin::Named) {
            let Item::Binary(binary) = &one.item else { continue };
            if binary.member.is_some() || !(binary.family == Family::Npu || binary.has_dpu()) {
                continue;
            }
            let folder = binary.path.parent().unwrap_or(Path::new(""));
            let siblings = os::children(&folder.join("."));
            files.extend(siblings.iter().filter_map(|file| Some(folder.join(file.file_name()?))));
            if binary.has_dpu() {
                let models = WalkDir::new(folder.join("models")).max_depth(2).into_iter().flatten();
                files.extend(models.map(walkdir::DirEntry::into_path));
            }
        }
        for file in files.into_iter().filter(|file| file.is_file() && !self.exclusions.cover(file))
        {
            // A file that nobody asked for is no problem, even if it cannot be read.
            let _ = self.examine(&file, None, Origin::Beside, found);
        }
    }

    /// `member` is what was named inside the file.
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
        if container::is_magic(head) {
            if origin == Origin::Beside {
                found.push(Found { origin, identity: None, item: Item::Neighbour(path.into()) });
                return Ok(());
            }
        } else if member.is_none() && !has_binary_name(path) && Item::may_be_companion(path, head) {
            let size = file.metadata()?.len();
            match Item::of_companion(path, head, size, &mut BufReader::new(&file))? {
                Some(Item::ArchFile(..)) if origin == Origin::Named => {}
                Some(item) => {
                    found.push(Found { origin, identity: None, item });
                    return Ok(());
                }
                None => {}
            }
        }
        let content = self.content(path, head, origin, member.is_some());
        let Some(content) = content.filter(|_| origin != Origin::Beside) else { return Ok(()) };
        let metadata = file.metadata()?;
        let source = FileSource { file: &file, start: 0, size: metadata.len(), head };
        let wanted = member.unwrap_or(path);
        let mut add = |place, item: Item| {
            // A named archive is like a named folder: what is in it was not named.
            let is_inner = content == Content::Archive && ![wanted, path].contains(&item.path());
            let origin = if is_inner { origin.max(Origin::Folder) } else { origin };
            let identity = Some((metadata.dev(), metadata.ino(), place));
            found.push(Found { origin, identity, item });
        };
        let mut extras = Vec::new();
        let inside = match content {
            Content::Binary => {
                let mut result = describe::describe(path, &source, self.depth);
                if let Ok(binary) = &mut result
                    && binary.family == Family::Edge
                {
                    binary.app = App::around(path).map(Box::new);
                }
                add(0, result.map_err(|damage| damage.at(path)).into());
                return Ok(());
            }
            Content::UnopenedArchive => {
                add(0, Item::UnopenedArchive(path.into()));
                return Ok(());
            }
            Content::Archive => self.in_archive(path, &source, member, origin, &mut extras),
            Content::Executable => self.in_executable(path, &source),
            Content::NoArchive => {
                let cause = format!("{} is no archive", text::path(path));
                Err(Problem::new(wanted, cause).fix("check the path"))
            }
            Content::Impostor => Err(impostor::name(path, head)),
        };
        match inside {
            Ok(all) => all.into_iter().for_each(|(place, result)| add(place, result.into())),
            // It is about the member, and no other path to the file stands for that.
            Err(problem) if member.is_some() => found.push(Found::problem(origin, problem)),
            Err(problem) => add(0, Err(problem).into()),
        }
        found.append(&mut extras);
        Ok(())
    }

    /// `None` for a file that is passed over in silence.
    fn content(
        &self,
        path: &Path,
        head: &[u8],
        origin: Origin,
        has_member: bool,
    ) -> Option<Content> {
        let is_named = origin == Origin::Named;
        if container::is_magic(head) {
            return Some(if has_member { Content::NoArchive } else { Content::Binary });
        }
        if !is_named && !archive::has_archive_name(path) {
            return (has_binary_name(path) && !is_resolved_stub(path)).then_some(Content::Impostor);
        }
        Some(if !is_named && !self.archives {
            Content::UnopenedArchive
        } else if archive::is_magic(head) {
            Content::Archive
        } else if has_member {
            Content::NoArchive
        } else if is_named && elf::is_elf(head) {
            Content::Executable
        } else {
            Content::Impostor
        })
    }

    fn in_archive(
        &self,
        path: &Path,
        source: &FileSource,
        member: Option<&Path>,
        origin: Origin,
        extras: &mut Vec<Found>,
    ) -> Result<Vec<Placed>, Problem> {
        let wanted = member.unwrap_or(path);
        let Some(members) = members::read(path, source.file, wanted, self.exclusions)? else {
            return Err(impostor::name(path, source.head));
        };
        let is_asked_for =
            |one: &Found| matches!(one.item, Item::Companion(_)) && one.origin != Origin::Beside;
        if members.binaries.is_empty()
            && origin == Origin::Named
            && !members.extras.iter().any(is_asked_for)
        {
            return Err(members::none_in(path, member, source.head));
        }
        *extras = members.extras;
        Ok(members.binaries)
    }

    fn in_executable(&self, path: &Path, source: &FileSource) -> Result<Vec<Placed>, Problem> {
        let binaries =
            embedded::read(path, source, self.depth).map_err(|damage| damage.at(path))?;
        if binaries.is_empty() { Err(impostor::name(path, source.head)) } else { Ok(binaries) }
    }
}

/// PYNQ leaves its stub in place after downloading the binary beside it.
fn is_resolved_stub(path: &Path) -> bool {
    os::has_ending(path, &["link"]) && path.with_extension("").is_file()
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
            (FileReader { depth: Depth::Brief, archives: false, exclusions }, Vec::new());
        entries.into_iter().chain(walk).for_each(|entry| reader.read(entry, &mut found));
        assert_eq!(found.len(), 0);
    }
}
