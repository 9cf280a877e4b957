//! Paths of binaries, shortened by the folder that they share.

use std::borrow::Cow;
use std::path::Path;

use crate::text;
use crate::xclbin::Binary;

/// The deepest folder that holds all the binaries, which are sorted.
pub(crate) fn common_folder(binaries: &[Binary]) -> &Path {
    let folder = binaries.first().zip(binaries.last()).and_then(|(first, last)| {
        first.path.ancestors().skip(1).find(|folder| last.path.starts_with(folder))
    });
    folder.unwrap_or(Path::new(""))
}

pub(crate) fn relative<'a>(binary: &'a Binary, folder: &Path) -> Cow<'a, str> {
    text::path(binary.path.strip_prefix(folder).unwrap_or(&binary.path))
}
