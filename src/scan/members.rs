//! The binaries in an archive.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use super::exclude::Exclusions;
use super::found::Placed;
use super::impostor;
use super::walk::has_binary_name;
use crate::error::Problem;
use crate::xclbin::{Binary, container, member};
use crate::{archive, limits, os, text};

/// The binaries at or below `wanted` by their members' numbers, or `None` if the file is no archive.
/// A damaged archive gives none of them, since its checksum covers them all.
pub(super) fn read(
    path: &Path,
    file: &File,
    wanted: &Path,
    exclusions: &Exclusions,
) -> Result<Option<Vec<Placed>>, Problem> {
    // Of two members with one path the later counts, as it would when they are unpacked.
    let mut found = BTreeMap::new();
    let mut kept = 0;
    let is_archive = archive::visit(path, file, &mut |mut member| {
        let is_named = member.path == wanted;
        if !archive::is_within(member.path, wanted)
            || (!is_named && exclusions.cover_member(member.path, path))
        {
            return Ok(());
        }
        let result = if container::is_magic(member.head) {
            member::describe(&mut member, path)?.map_err(|damage| damage.at(member.path))
        } else if is_named || (has_binary_name(member.path) && !is_finder_note(member.path)) {
            Err(impostor::name(member.path, member.head))
        } else {
            return Ok(());
        };
        kept += 1 + result.as_ref().map_or(0, Binary::parts);
        limits::ARCHIVE_PARTS.check(kept)?;
        found.insert(member.path.to_owned(), (member.number, result));
        Ok(())
    })?;
    Ok(is_archive.then(|| found.into_values().collect()))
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
