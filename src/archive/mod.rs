//! The members of tar, zip and `.deb` archives, with nothing unpacked to disk. Nothing here knows
//! of binaries.

#[cfg(feature = "archives")]
mod compression;
#[cfg(feature = "archives")]
mod formats;
#[cfg(feature = "archives")]
mod meter;
pub(crate) mod span;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use self::span::Span;
use crate::error::Problem;

/// What stands between an archive's path and a member's.
const SEPARATOR: &str = "!/";
/// Enough bytes to tell any kind of archive.
pub(crate) const HEAD: usize = 512;

/// A regular file in an archive.
pub(crate) struct Member<'a> {
    /// Such as `dist.tar.gz!/lib/a.xclbin`.
    pub path: &'a Path,
    /// Its place among all members. Two may have one path.
    pub number: u64,
    pub size: u64,
    /// Up to `HEAD` of its first bytes.
    pub head: &'a [u8],
    /// All its bytes.
    pub stream: &'a mut dyn Read,
    /// Where it lies in the archive's file, unless it is compressed.
    pub stored: Option<Span<'a>>,
}

pub(crate) type Visitor<'a> = dyn FnMut(Member) -> io::Result<()> + 'a;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Packing {
    Tar,
    Zip,
    Deb,
    Gzip,
    Xz,
    Zstd,
}

impl Packing {
    fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            _ if head.get(257..262) == Some(b"ustar") => Self::Tar,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            _ if head.starts_with(b"!<arch>\ndebian-binary") => Self::Deb,
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            // The second is a frame to be skipped, as `pzstd` writes first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ => return None,
        })
    }
}

/// Whether a file starts as an archive does, or as a compressed file that may be one.
pub(crate) fn is_magic(head: &[u8]) -> bool {
    Packing::of(head).is_some()
}

/// Whether a name promises a release's archive. Objects and checkpoints are zip files too.
pub(crate) fn has_archive_name(path: &Path) -> bool {
    const ENDINGS: [&str; 10] =
        [".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.zst", ".tzst", ".zip", ".whl", ".deb"];
    let name = path.as_os_str().as_bytes();
    ENDINGS.iter().any(|ending| {
        name[name.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes())
    })
}

/// The archive's file, where `path` names something inside one.
pub(crate) fn holding(path: &Path) -> Option<&Path> {
    let bytes = path.as_os_str().as_bytes();
    let marks = (0..bytes.len())
        .filter(|&at| bytes[at] == b'!' && bytes.get(at + 1).is_none_or(|&next| next == b'/'));
    marks.map(|at| Path::new(OsStr::from_bytes(&bytes[..at]))).find(|archive| archive.is_file())
}

/// The path of the member `name` of `archive`.
fn member_path(archive: &Path, name: &[u8]) -> PathBuf {
    let parts = name.split(|&byte| byte == b'/').filter(|part| !matches!(*part, b"" | b"."));
    let name = parts.collect::<Vec<_>>().join(&b'/');
    OsStr::from_bytes(&[archive.as_os_str().as_bytes(), SEPARATOR.as_bytes(), &name].concat())
        .into()
}

/// Whether `member` is `wanted` itself, or lies in that folder or inner archive.
pub(crate) fn is_within(member: &Path, wanted: &Path) -> bool {
    let mut inner = wanted.components().as_path().as_os_str().to_owned();
    inner.push("!");
    member.starts_with(wanted) || member.starts_with(inner)
}

/// Shows `visitor` each file in an archive, and in the archives inside it. Gives `false` for a
/// compressed file that holds no archive.
#[cfg(feature = "archives")]
pub(crate) fn visit(path: &Path, file: &File, visitor: &mut Visitor) -> Result<bool, Problem> {
    use std::sync::Mutex;

    // A decompressor takes tens of megabytes, so they do not run side by side.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = crate::os::locked(&TURN);
    let size = file.metadata().map_err(|error| Problem::io(path, &error))?.len();
    formats::Walker::new(size, visitor).open(path, Span::new(file, 0, size)).map_err(|error| {
        let is_limit = error.get_ref().is_some_and(|cause| cause.is::<crate::limits::Exceeded>());
        match error.kind() {
            _ if is_limit => Problem::new(path, error).fix("unpack it, and name the binaries"),
            _ if error.raw_os_error().is_some() => Problem::io(path, &error),
            io::ErrorKind::UnexpectedEof => Problem::new(path, "the archive is cut short")
                .fix("wait for the copy to finish, or copy it again"),
            _ => Problem::new(
                path,
                format!(
                    "the archive is damaged, cut short or of a kind that is not read: {error:.200}"
                ),
            )
            .fix("copy it again from its source, or unpack it"),
        }
    })
}

#[cfg(not(feature = "archives"))]
pub(crate) fn visit(path: &Path, _: &File, _: &mut Visitor) -> Result<bool, Problem> {
    Err(Problem::new(path, "an archive, which this build of the library does not read")
        .fix("unpack it, or turn on the crate's `archives` feature"))
}
