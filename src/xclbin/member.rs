//! A binary that is a member of an archive.

use std::io;
use std::path::Path;

use super::damage::Damage;
use super::depth::Depth;
use super::describe;
use super::excerpt::Excerpt;
use super::source::FileSource;
use super::{Binary, InArchive};
use crate::archive::Member;

/// It is described in full at once, since reading it again would mean decompressing it again. The
/// outer error is the archive's.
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
    let place = InArchive { archive: archive.to_owned(), number: member.number };
    Ok(described.map(|binary| Binary { member: Some(Box::new(place)), ..binary }))
}
