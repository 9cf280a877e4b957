//! The names of archives, and the paths of their members, such as `dist.tar.gz!/lib/a.xclbin`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Returns true if the name promises an archive. Content alone is not enough, because Vitis objects
/// and Vivado checkpoints are zip files too.
pub(crate) fn has_archive_name(path: &Path) -> bool {
    const ENDINGS: [&str; 10] =
        [".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.zst", ".tzst", ".zip", ".whl", ".deb"];
    let name = path.as_os_str().as_bytes();
    ENDINGS.iter().any(|ending| {
        name[name.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes())
    })
}

/// Returns true for a path in `blobs/sha256`, where an OCI image keeps its layers and manifests.
pub(crate) fn is_image_blob(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("blobs/sha256"))
}

/// Returns the archive's file, if `path` names something inside one.
pub fn archive_of(path: &Path) -> Option<&Path> {
    let bytes = path.as_os_str().as_bytes();
    for (at, &byte) in bytes.iter().enumerate() {
        if byte == b'!' && matches!(bytes.get(at + 1), None | Some(b'/')) {
            let archive = Path::new(OsStr::from_bytes(&bytes[..at]));
            if archive.is_file() {
                return Some(archive);
            }
        }
    }
    None
}

/// Returns the folder that stands for an archive's content, such as `dist.tar.gz!`.
pub(crate) fn root_of(archive: &Path) -> PathBuf {
    let mut root = archive.components().as_path().as_os_str().to_owned();
    root.push("!");
    root.into()
}

/// Returns true if `member` is `wanted` itself, or lies in that folder or inner archive.
pub(crate) fn is_within(member: &Path, wanted: &Path) -> bool {
    member.starts_with(wanted) || member.starts_with(root_of(wanted))
}
