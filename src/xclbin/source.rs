//! Ranges of bytes, from a slice or from a file on demand.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub(crate) trait Source {
    fn size(&self) -> u64;

    /// Exactly `length` bytes. The caller bounds `length`.
    fn read(&self, offset: u64, length: usize) -> io::Result<Cow<'_, [u8]>>;
}

pub(super) fn range(bytes: &[u8], offset: u64, length: usize) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..length)
}

impl Source for &[u8] {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, offset: u64, length: usize) -> io::Result<Cow<'_, [u8]>> {
        Ok(range(self, offset, length).ok_or(io::ErrorKind::UnexpectedEof)?.into())
    }
}

/// A span of a file. It uses positioned reads, since a mapping raises SIGBUS once the file shrinks.
pub(crate) struct FileSource<'a> {
    pub file: &'a File,
    pub start: u64,
    pub size: u64,
    /// The span's first bytes, where the caller has them already.
    pub head: &'a [u8],
}

impl Source for FileSource<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, length: usize) -> io::Result<Cow<'_, [u8]>> {
        if let Some(bytes) = range(self.head, offset, length) {
            return Ok(bytes.into());
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, self.start.saturating_add(offset))?;
        Ok(bytes.into())
    }
}

/// A source that hides its end, so that the start of a binary that is cut short can be read.
pub(super) struct Endless<'a>(pub &'a dyn Source);

impl Source for Endless<'_> {
    fn size(&self) -> u64 {
        u64::MAX
    }

    fn read(&self, offset: u64, length: usize) -> io::Result<Cow<'_, [u8]>> {
        self.0.read(offset, length)
    }
}
