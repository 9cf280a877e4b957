//! Finds the binaries in an archive, and their companions.

use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use xclbin::Family;

use super::found::{Found, Identity, Item, Origin};
use super::layers::Layers;
use super::{app_folders, impostor};
use crate::archive::{self, Member, Selection};
use crate::binary::file::{self, has_binary_name};
use crate::companion::{Companion, dpu};
use crate::error::Error;
use crate::exclude::Exclusions;
use crate::{limits, text};

/// An archive that a scan has met.
pub(super) struct Archive<'a> {
    pub path: &'a Path,
    pub file: &'a File,
    pub head: &'a [u8],
    pub origin: Origin,
    /// The archive's own path, or what was named inside it.
    pub wanted: &'a Path,
}

impl Archive<'_> {
    /// Returns what lies at or below the wanted path, and the companions that lie beside it.
    pub(super) fn read(&self, exclusions: &Exclusions) -> Result<Vec<Found>, Error> {
        let metadata = self.file.metadata().map_err(|error| Error::io(self.path, &error))?;
        let selection = Selection {
            is_excluded: &|path| exclusions.cover(path),
            has_telling_name: |path| {
                has_binary_name(path)
                    || dpu::is_arch_file(path)
                    || Companion::has_usual_name(path)
                    || app_folders::has_app_file_name(path)
            },
            ..Selection::of(self.wanted)
        };
        let mut layers = Layers::default();
        let mut parts = 0;
        let contents = archive::read(self.path, self.file, selection, |mut member| {
            let origin = self.origin_of(member.path, member.is_behind_link, &selection);
            if origin != Origin::Named && layers.note(&mut member)? {
                return Ok(None);
            }
            let Some(item) = self.read_member(&mut member, origin)? else { return Ok(None) };
            parts += if let Item::Binary(binary) = &item { 1 + binary.parts() } else { 1 };
            limits::ARCHIVE_PARTS.check(parts)?;
            let identity = Identity::in_file(metadata.dev(), metadata.ino(), member.number);
            Ok(Some(Found::new(origin, identity, item)))
        })?;
        let Some(mut contents) = contents else { return Err(impostor::name(self.path, self.head)) };
        layers.unpack(&mut contents, &selection);

        let mut found = contents.files;
        let mut problems = contents.problems;
        for (link, target) in contents.dangling_links {
            if link == self.wanted || (selection.holds(&link) && has_binary_name(&link)) {
                problems.push(dangling_link(&link, &target));
            }
        }
        for problem in problems {
            // A problem with the archive that holds what was named is a problem with that name.
            let is_inside = selection.holds(&problem.path) && problem.path != self.wanted;
            let origin = if is_inside { self.origin.max(Origin::Folder) } else { self.origin };
            found.push(Found::problem(origin, problem));
        }
        for (link, folder) in contents.folder_links {
            if selection.holds(&link) && selection.holds(&folder) {
                found.push(Found::link(link, folder));
            }
        }

        let is_result = |one: &Found| {
            one.origin != Origin::Beside
                && !matches!(one.item, Item::ArchFile(..) | Item::AppFile(_) | Item::Link(_))
        };
        if self.origin == Origin::Named && !found.iter().any(is_result) {
            return Err(self.holds_nothing());
        }
        Ok(found)
    }

    /// A named archive is like a named folder: what is in it was not named.
    fn origin_of(&self, member: &Path, is_behind_link: bool, selection: &Selection) -> Origin {
        if member == self.wanted {
            self.origin
        } else if !selection.holds(member) {
            Origin::Beside
        } else if is_behind_link {
            Origin::Link
        } else {
            self.origin.max(Origin::Folder)
        }
    }

    /// Returns `None` for a member that is passed over in silence.
    fn read_member(&self, member: &mut Member, origin: Origin) -> io::Result<Option<Item>> {
        let path = member.path;
        let head = member.head;
        if xclbin::is_magic(head) {
            if origin == Origin::Beside {
                // A member may have to be unpacked, which is worth the time only for an NPU's binary.
                let family = xclbin::remains(&head).map(|header| header.platform.family());
                if !matches!(family, Some(Family::Npu | Family::Unknown)) {
                    return Ok(Some(Item::neighbour(path, None)));
                }
                let binary = file::read_member(member, self.path)?.ok();
                return Ok(Some(Item::neighbour(path, binary.as_deref())));
            }
            return Ok(Some(match file::read_member(member, self.path)? {
                Ok(binary) => Item::Binary(binary.into()),
                Err(problem) => Item::damaged(problem, xclbin::remains(&head)),
            }));
        }
        // macOS packs the attributes of each file as a member `._name`.
        if origin != Origin::Named && text::file_name(path).starts_with("._") {
            return Ok(None);
        }
        if Item::may_be_other_file(path, head) {
            let stream: &mut dyn io::Read = member.stream;
            match Item::of_other_file(path, head, member.size, &mut BufReader::new(stream))? {
                Some(item) if item.is_build() && origin == Origin::Beside => return Ok(None),
                Some(Item::Binary(mut binary)) => {
                    binary.archive = Some(self.path.into());
                    return Ok(Some(Item::Binary(binary)));
                }
                Some(item) => return Ok(Some(item)),
                None => {}
            }
        }
        let is_promised = has_binary_name(path) || archive::has_archive_name(path);
        if origin == Origin::Named || (origin != Origin::Beside && is_promised) {
            return Ok(Some(Item::damaged(impostor::name(path, head), None)));
        }
        Ok(app_folders::note(path, head))
    }

    /// Says that a named archive has no binary at or below the wanted path.
    fn holds_nothing(&self) -> Error {
        if self.wanted != self.path {
            let archive = text::shell_word(&text::path(self.path)).into_owned();
            return Error::input(self.wanted, "the archive has no such binary")
                .with_fix(format!("`xclmatch scan {archive}` lists its binaries"));
        }
        // Vitis objects and Vivado's files are zips, and a file of zeros is an empty tar.
        if !archive::has_archive_name(self.path) && matches!(self.head, [b'P', b'K', ..] | [0, ..])
        {
            return impostor::name(self.path, self.head);
        }
        Error::input(self.path, "the archive holds no binary")
            .with_fix("name the one that the release's binaries are in")
    }
}

fn dangling_link(link: &Path, target: &Path) -> Error {
    Error::input(link, format!("a link to {}, which is not in the archive", text::path(target)))
        .with_fix("pack the file itself, as `tar --dereference` does")
}
