//! Paths of binaries, shortened by the folder that they share.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use xclmatch::{Binary, text};

/// Returns the deepest folder that holds all the binaries, which are sorted.
pub(crate) fn common_folder(binaries: &[Binary]) -> &Path {
    let (Some(first), Some(last)) = (binaries.first(), binaries.last()) else {
        return Path::new("");
    };
    let mut folders = first.path.ancestors().skip(1);
    folders.find(|folder| last.path.starts_with(folder)).unwrap_or(Path::new(""))
}

/// Returns `path` without `folder` at its start. It compares bytes, since `Path::strip_prefix`
/// would take a twentieth of the time of a large scan.
pub(crate) fn relative<'a>(path: &'a Path, folder: &Path) -> Cow<'a, str> {
    let below = path.as_os_str().as_bytes().strip_prefix(folder.as_os_str().as_bytes());
    match below {
        Some([b'/', name @ ..]) if !folder.as_os_str().is_empty() && !name.starts_with(b"/") => {
            text::path(OsStr::from_bytes(name).as_ref())
        }
        _ => text::path(path.strip_prefix(folder).unwrap_or(path)),
    }
}
