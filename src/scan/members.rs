//! The binaries in an archive.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use super::exclude::Exclusions;
use super::impostor;
use super::walk::has_binary_name;
use crate::archive::{self, Member};
use crate::error::Problem;
use crate::limits;
use crate::xclbin::damage::Damage;
use crate::xclbin::describe::{self, Depth};
use crate::xclbin::excerpt::Excerpt;
use crate::xclbin::source::FileSource;
use crate::xclbin::{Binary, InArchive, container};

/// Each binary, or what is wrong with it, by its member's number.
pub(super) type Binaries = Vec<(u64, Result<Binary, Problem>)>;

/// The binaries at or below `wanted`, or `None` if the file is no archive. A damaged archive gives
/// none of them, since its checksum covers them all.
pub(super) fn read(
    path: &Path,
    file: &File,
    wanted: &Path,
    exclusions: &Exclusions,
) -> Result<Option<Binaries>, Problem> {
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
            describe_member(&mut member, path)?.map_err(|damage| damage.at(member.path))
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
    crate::os::file_name(path).starts_with("._")
}

/// It is described in full at once, since reading it again would mean decompressing it again. The
/// outer error is the archive's.
pub(crate) fn describe_member(
    member: &mut Member,
    archive: &Path,
) -> io::Result<Result<Binary, Damage>> {
    let described = match member.stored {
        Some(span) => {
            let source = FileSource {
                file: span.file,
                start: span.start,
                size: span.size,
                head: member.head,
            };
            describe::describe(member.path, &source, Depth::Full)
        }
        None => Excerpt::take(member.stream, member.size)?
            .and_then(|excerpt| describe::describe(member.path, &excerpt, Depth::Full)),
    };
    let place = InArchive { archive: archive.to_owned(), number: member.number };
    Ok(described.map(|binary| Binary { member: Some(Box::new(place)), ..binary }))
}
