//! A binary that is a member of an archive.

use std::io;
use std::path::Path;

use super::Binary;
use super::damage::Damage;
use super::depth::Depth;
use super::describe;
use super::excerpt::Excerpt;
use super::source::FileSource;
use crate::archive::Member;

/// Describes a member in full at once, since reading it again would mean decompressing it again.
/// The outer error is the archive's, and the inner one is the binary's.
pub(crate) fn describe(member: &mut Member, archive: &Path) -> io::Result<Result<Binary, Damage>> {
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
    Ok(described.map(|binary| Binary { archive: Some(archive.into()), ..binary }))
}
