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

/// Little-endian fields of a record whose length was checked. Past its end they read as zero.
#[derive(Clone, Copy)]
pub(super) struct Record<'a>(pub &'a [u8]);

impl<'a> Record<'a> {
    pub(super) fn array<const N: usize>(self, at: usize) -> [u8; N] {
        self.0.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }

    pub(super) fn u8(self, at: usize) -> u8 {
        u8::from_le_bytes(self.array(at))
    }

    pub(super) fn u16(self, at: usize) -> u16 {
        u16::from_le_bytes(self.array(at))
    }

    pub(super) fn u32(self, at: usize) -> u32 {
        u32::from_le_bytes(self.array(at))
    }

    pub(super) fn u64(self, at: usize) -> u64 {
        u64::from_le_bytes(self.array(at))
    }

    /// A NUL-padded string, which may fill its field.
    pub(super) fn text(self, at: usize, length: usize) -> Cow<'a, str> {
        String::from_utf8_lossy(until_nul(range(self.0, at as u64, length).unwrap_or_default()))
    }
}

pub(super) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
