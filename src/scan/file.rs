//! Decides from its first bytes what a file is, and reads it if it is of interest.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use goblin::elf::header::ELFMAG;
use walkdir::WalkDir;
use xclbin::{Family, Reader};

use super::found::{Found, Identity, Item, Origin};
use super::members::Archive;
use super::walk::Entry;
use super::{app_folders, embedded, impostor};
use crate::binary::Binary;
use crate::binary::app::App;
use crate::binary::file::{FileSource, has_binary_name};
use crate::error::Error;
use crate::exclude::Exclusions;
use crate::{archive, os, text};

/// Enough for the header, the section table and the `.bit` header of most binaries.
const HEAD: usize = 2048;

/// What a file that is no companion is taken for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Binary,
    Archive,
    UnopenedArchive,
    Executable,
    /// It is none of these, though it was named or its name promises more.
    Impostor,
}

#[derive(Clone, Copy)]
pub(super) struct FileReader<'a> {
    pub binaries: &'a Reader,
    /// Whether to open the archives met in folders.
    pub archives: bool,
    pub exclusions: &'a Exclusions,
}

impl FileReader<'_> {
    /// Adds all that an entry of the walk holds to `found`.
    pub(super) fn read(&self, entry: Entry, found: &mut Vec<Found>) {
        let (origin, result, path) = match entry {
            Entry::Settled(settled) => return found.push(settled),
            Entry::File { origin, path } => (origin, self.read_file(&path, origin, found), path),
            Entry::Member { archive, path } => {
                (Origin::Named, self.read_named_member(&archive, &path, found), archive)
            }
        };
        if let Err(error) = result {
            // It may have been deleted, or replaced by a pipe, since its folder was listed.
            let is_gone =
                matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotSeekable);
            if origin == Origin::Named || !is_gone {
                let problem = Error::io(&path, &error);
                if has_binary_name(&path) {
                    found.push(Found {
                        origin,
                        identity: None,
                        item: Item::damaged(problem, None),
                    });
                } else {
                    found.push(Found::problem(origin, problem));
                }
            }
        }
    }

    /// Reads the companions of the binaries that were named as files, since no walk has met them.
    pub(super) fn read_beside_named(&self, found: &mut Vec<Found>) {
        let mut folders = BTreeSet::new();
        for one in found.iter().filter(|one| one.origin == Origin::Named) {
            let Item::Binary(binary) = &one.item else { continue };
            if binary.archive.is_some() || !binary.takes_companions() {
                continue;
            }
            folders.insert((binary.path.parent().unwrap_or(Path::new("")), binary.has_dpu()));
        }
        let mut files = BTreeSet::new();
        for (folder, has_dpu) in folders {
            let siblings = os::children(&folder.join("."));
            files.extend(siblings.iter().filter_map(|file| Some(folder.join(file.file_name()?))));
            if has_dpu {
                let models = WalkDir::new(folder.join("models")).max_depth(2).into_iter();
                let models = models.filter_entry(|entry| !self.exclusions.cover(entry.path()));
                files.extend(models.flatten().map(walkdir::DirEntry::into_path));
            }
        }
        for file in files {
            if file.is_file() && !self.exclusions.cover(&file) {
                // A file that nobody asked for is no problem, even if it cannot be read.
                let _ = self.read_file(&file, Origin::Beside, found);
            }
        }
    }

    /// Reads `member`, a path such as `dist.tar!/lib` that was named inside the file at `path`.
    fn read_named_member(
        &self,
        path: &Path,
        member: &Path,
        found: &mut Vec<Found>,
    ) -> io::Result<()> {
        let file = os::open(path)?;
        let mut buffer = [0; HEAD];
        let head = read_head(&file, &mut buffer)?;
        let result = if archive::is_magic(head) {
            Archive { path, file: &file, head, origin: Origin::Named, wanted: member }
                .read(self.exclusions)
        } else {
            let cause = format!("{} is no archive", text::path(path));
            Err(Error::input(member, cause).with_fix("check the path"))
        };
        match result {
            Ok(inside) => found.extend(inside),
            Err(problem) => found.push(Found::problem(Origin::Named, problem)),
        }
        Ok(())
    }

    fn read_file(&self, path: &Path, origin: Origin, found: &mut Vec<Found>) -> io::Result<()> {
        let file = os::open(path)?;
        let mut buffer = [0; HEAD];
        let head = read_head(&file, &mut buffer)?;
        if let Some(item) = self.read_other_file(path, &file, head, origin)? {
            let mut identity = None;
            if item.is_build() {
                let metadata = file.metadata()?;
                identity = Some(Identity::in_file(metadata.dev(), metadata.ino(), 0));
            }
            found.push(Found { origin, identity, item });
            return Ok(());
        }
        let Some(content) = self.content(path, head, origin) else {
            let item = app_folders::note(path, head);
            found.extend(item.map(|item| Found { origin, identity: None, item }));
            return Ok(());
        };

        let metadata = file.metadata()?;
        let source = FileSource { file: &file, start: 0, size: metadata.len(), head };
        let found_at = |place: u64, item: Item| {
            Found::new(origin, Identity::in_file(metadata.dev(), metadata.ino(), place), item)
        };
        let found_problem = |problem: Error| found_at(0, Item::damaged(problem, None));
        match content {
            Content::Binary => found.push(found_at(0, self.read_binary(path, &source))),
            Content::UnopenedArchive => found.push(found_at(0, Item::UnopenedArchive(path.into()))),
            Content::Impostor => found.push(found_problem(impostor::name(path, head))),
            Content::Archive => {
                let archive = Archive { path, file: &file, head, origin, wanted: path };
                match archive.read(self.exclusions) {
                    Ok(inside) => found.extend(inside),
                    Err(problem) => found.push(found_problem(problem)),
                }
            }
            Content::Executable => match embedded::read(path, &source, self.binaries) {
                Ok(binaries) => {
                    for (offset, result) in binaries {
                        found.push(found_at(offset, result.into()));
                    }
                }
                Err(problem) => found.push(found_problem(problem)),
            },
        }
        Ok(())
    }

    /// Reads a file if it is a full ELF or a companion, or helps to tell whose a companion is.
    fn read_other_file(
        &self,
        path: &Path,
        file: &File,
        head: &[u8],
        origin: Origin,
    ) -> io::Result<Option<Item>> {
        if xclbin::is_magic(head) && origin == Origin::Beside {
            let binary = self.binaries.describe(&FileSource { head, ..FileSource::new(file, 0)? });
            return Ok(Some(Item::neighbour(path, binary.ok().as_ref())));
        }
        if xclbin::is_magic(head) || !Item::may_be_other_file(path, head) {
            return Ok(None);
        }
        let size = file.metadata()?.len();
        match Item::of_other_file(path, head, size, &mut BufReader::new(file))? {
            Some(Item::ArchFile(..)) if origin == Origin::Named => Ok(None),
            Some(item) if item.is_build() && origin == Origin::Beside => Ok(None),
            item => Ok(item),
        }
    }

    fn read_binary(&self, path: &Path, source: &FileSource) -> Item {
        let mut binary = match Binary::read(path, source, self.binaries) {
            Ok(binary) => binary,
            Err(problem) => return Item::damaged(problem, xclbin::remains(source)),
        };
        if binary.family == Family::Edge {
            binary.app = App::around(path).map(Box::new);
        }
        Item::Binary(binary.into())
    }

    /// Returns `None` for a file that is passed over in silence.
    fn content(&self, path: &Path, head: &[u8], origin: Origin) -> Option<Content> {
        if origin == Origin::Beside {
            None
        } else if xclbin::is_magic(head) {
            Some(Content::Binary)
        } else if origin == Origin::Named {
            if archive::is_magic(head) {
                Some(Content::Archive)
            } else if head.starts_with(ELFMAG) {
                Some(Content::Executable)
            } else {
                Some(Content::Impostor)
            }
        } else if archive::has_archive_name(path)
            || (archive::is_image_blob(path) && archive::is_magic(head))
        {
            if !self.archives {
                Some(Content::UnopenedArchive)
            } else if archive::is_magic(head) {
                Some(Content::Archive)
            } else {
                Some(Content::Impostor)
            }
        } else if has_binary_name(path) && !is_resolved_stub(path) {
            Some(Content::Impostor)
        } else {
            None
        }
    }
}

fn read_head<'a>(file: &File, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
    let length = file.read_at(buffer, 0)?;
    Ok(&buffer[..length])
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
        let listed = [walk.next().unwrap(), walk.next().unwrap()];

        fs::remove_dir(path("folder")).unwrap();
        fs::remove_file(path("gone.xclbin")).unwrap();
        fs::remove_file(path("pipe")).unwrap();
        nix::unistd::mkfifo(&path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let reader = FileReader { binaries: &Reader::new(), archives: false, exclusions };
        let mut found = Vec::new();
        for entry in listed.into_iter().chain(walk) {
            reader.read(entry, &mut found);
        }
        assert_eq!(found.len(), 0);
    }
}
