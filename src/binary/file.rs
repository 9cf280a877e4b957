//! Reads binaries from files and from the members of archives.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use xclbin::{Excerpt, Reader, Source};

use super::Binary;
use crate::archive::Member;
use crate::error::Error;

/// How the names of shell packages end.
pub(crate) const PACKAGE_ENDINGS: [&str; 2] = ["xsabin", "dsabin"];

/// A BOOT.BIN, from which an edge board gets its logic.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct BootImage {
    pub path: PathBuf,
    /// Where its bitstream starts and ends.
    pub logic: (u64, u64),
}

/// A span of a file. It uses positioned reads, since a mapping raises SIGBUS once the file shrinks.
pub(crate) struct FileSource<'a> {
    pub file: &'a File,
    pub start: u64,
    pub size: u64,
    /// The span's first bytes, where the caller has them already.
    pub head: &'a [u8],
}

impl<'a> FileSource<'a> {
    /// Returns all of a file from `start` on.
    pub(crate) fn new(file: &'a File, start: u64) -> io::Result<Self> {
        Ok(Self { file, start, size: file.metadata()?.len().saturating_sub(start), head: &[] })
    }
}

impl Source for FileSource<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, length: usize) -> io::Result<Cow<'_, [u8]>> {
        if let Ok(bytes) = self.head.read(offset, length) {
            return Ok(bytes);
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, self.start.saturating_add(offset))?;
        Ok(bytes.into())
    }
}

/// Reads a member with all its details, since reading it again would mean decompressing it again.
/// The outer error is the archive's, and the inner one is the binary's.
pub(crate) fn read_member(
    member: &mut Member,
    archive: &Path,
) -> io::Result<Result<Binary, Error>> {
    let Member { path, head, .. } = *member;
    let binary = if let Some(span) = member.stored {
        let source = FileSource { file: span.file, start: span.start, size: span.size, head };
        Binary::read(path, &source, &Reader::new())
    } else {
        match Excerpt::take(member.stream, member.size)? {
            Ok(excerpt) => Binary::read(path, &excerpt, &Reader::new()),
            Err(damage) => Err(explain(path, damage)),
        }
    };
    Ok(binary.map(|binary| Binary { archive: Some(archive.into()), ..binary }))
}

/// Names the file that is damaged, and adds the fix.
pub(crate) fn explain(path: &Path, damage: xclbin::Error) -> Error {
    use xclbin::Error::{Io, Limit, Magic, Part, Truncated};
    let fix = match &damage {
        Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            return Error::input(path, "truncated while being read; being rebuilt?")
                .with_fix("try again when the build has finished");
        }
        Io(error) => return Error::io(path, error),
        Magic => "name a binary that v++ linked, or a folder of them",
        Truncated { .. } => "wait for the copy to finish, or copy it again",
        Part { .. } | Limit(_) => "copy it again from its source, or rebuild it",
    };
    Error::input(path, damage).with_fix(fix)
}

/// Returns true if the name promises a binary, so that anything else there deserves a message.
pub(crate) fn has_binary_name(path: &Path) -> bool {
    let name = path.as_os_str().as_bytes();
    let name = name.strip_suffix(b".link").unwrap_or(name);
    let ending = name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    ending.len() < name.len()
        && (ending.eq_ignore_ascii_case(b"xclbin") || ending.eq_ignore_ascii_case(b"awsxclbin"))
}
