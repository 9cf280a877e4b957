//! The names of archives, and the paths of their members, such as `dist.tar.gz!/lib/a.xclbin`.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::text;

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

/// Returns true for an inner archive that is named as Docker, Podman and OCI name an image's layers.
fn is_layer(path: &Path) -> bool {
    let name = text::file_name(path);
    let stem = name.split('.').next().unwrap_or_default();
    let is_digest = stem.len() == 64 && stem.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_image_blob(path) || name == "layer.tar" || is_digest
}

/// Returns a path without the layer of a container image that it leads through, as a container has it.
/// So `image.tar!/blobs/sha256/1f…!/opt/a.xclbin` becomes `image.tar!/opt/a.xclbin`.
pub fn as_unpacked(path: &Path) -> Cow<'_, Path> {
    let bytes = path.as_os_str().as_bytes();
    for (image, inner) in archives_around(path).zip(archives_around(path).skip(1)) {
        if is_layer(inner) {
            let unpacked =
                [image.as_os_str().as_bytes(), &bytes[inner.as_os_str().len()..]].concat();
            return PathBuf::from(OsStr::from_bytes(&unpacked)).into();
        }
    }
    path.into()
}

/// Returns the folder in which a file lies once the layers of its image are unpacked.
pub(crate) fn unpacked_folder(file: &Path) -> PathBuf {
    as_unpacked(file).parent().unwrap_or(Path::new("")).into()
}

/// Returns the archive's file, if `path` names something inside one.
pub fn archive_of(path: &Path) -> Option<&Path> {
    archives_around(path).find(|archive| archive.is_file())
}

/// Returns each start of a path that is written as an archive, the outermost first.
pub(crate) fn archives_around(path: &Path) -> impl Iterator<Item = &Path> {
    let bytes = path.as_os_str().as_bytes();
    let ends = memchr::memchr_iter(b'!', bytes)
        .filter(|at| matches!(bytes.get(at + 1), None | Some(b'/')));
    ends.map(|end| Path::new(OsStr::from_bytes(&bytes[..end])))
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
