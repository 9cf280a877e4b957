//! The binaries in an archive, and their companions.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use super::exclude::Exclusions;
use super::found::{Found, Item, Placed};
use super::impostor;
use super::walk::{Origin, has_binary_name};
use crate::archive::Member;
use crate::error::Problem;
use crate::xclbin::{Binary, container, member};
use crate::{archive, limits, os, text};

pub(super) struct Members {
    /// By their members' numbers.
    pub binaries: Vec<Placed>,
    /// The companions, and what else tells whose they are.
    pub extras: Vec<Found>,
}

/// What lies at or below `wanted`, or `None` if the file is no archive. A damaged archive gives
/// nothing, since its checksum covers it all.
pub(super) fn read(
    path: &Path,
    file: &File,
    wanted: &Path,
    exclusions: &Exclusions,
) -> Result<Option<Members>, Problem> {
    // Of two members with one path the later counts, as it would when they are unpacked.
    let (mut binaries, mut extras) = (BTreeMap::new(), BTreeMap::new());
    let mut kept = 0;
    let is_archive = archive::visit(path, file, &mut |mut member| {
        binaries.remove(member.path);
        extras.remove(member.path);
        let (is_named, is_wanted) =
            (member.path == wanted, archive::is_within(member.path, wanted));
        let is_beside = member.path.parent() == wanted.parent();
        if !(is_wanted || is_beside) || (!is_named && exclusions.cover_member(member.path, path)) {
            return Ok(());
        }
        let origin = if is_wanted { Origin::Folder } else { Origin::Beside };
        if let Some(item) = extra(&mut member, origin)? {
            kept += 1;
            extras.insert(member.path.to_owned(), Found { origin, identity: None, item });
        } else if is_wanted && container::is_magic(member.head) {
            let result =
                member::describe(&mut member, path)?.map_err(|damage| damage.at(member.path));
            kept += 1 + result.as_ref().map_or(0, Binary::parts);
            binaries.insert(member.path.to_owned(), (member.number, result));
        } else if is_named
            || (is_wanted && has_binary_name(member.path) && !is_finder_note(member.path))
        {
            kept += 1;
            binaries.insert(
                member.path.to_owned(),
                (member.number, Err(impostor::name(member.path, member.head))),
            );
        }
        Ok(limits::ARCHIVE_PARTS.check(kept)?)
    })?;
    let (binaries, extras) = (binaries.into_values().collect(), extras.into_values().collect());
    Ok(is_archive.then_some(Members { binaries, extras }))
}

fn extra(member: &mut Member, origin: Origin) -> io::Result<Option<Item>> {
    let (path, head) = (member.path, member.head);
    if container::is_magic(head) {
        return Ok((origin == Origin::Beside).then(|| Item::Neighbour(path.into())));
    }
    if has_binary_name(path) || is_finder_note(path) || !Item::may_be_companion(path, head) {
        return Ok(None);
    }
    let stream: &mut dyn io::Read = member.stream;
    Item::of_companion(path, head, member.size, &mut BufReader::new(stream))
}

/// macOS packs a file's attributes as `._name`.
fn is_finder_note(path: &Path) -> bool {
    os::file_name(path).starts_with("._")
}

/// The words for an archive that was named, and has no binary at or below `member`.
pub(super) fn none_in(path: &Path, member: Option<&Path>, head: &[u8]) -> Problem {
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
