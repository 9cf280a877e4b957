//! Ranges of bytes, from a slice or from a file on demand.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};

/// Something that the bytes of a binary can be read from, in any order.
pub trait Source {
    /// Returns how many bytes there are.
    fn size(&self) -> u64;

    /// Returns exactly `length` bytes. The limits keep `length` within 64 MiB.
    fn read(&self, offset: u64, length: usize) -> io::Result<Cow<'_, [u8]>>;
}

pub(crate) fn range(bytes: &[u8], offset: u64, length: usize) -> Option<&[u8]> {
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

/// This moves the file's position.
impl Source for File {
    fn size(&self) -> u64 {
        self.metadata().map_or(0, |metadata| metadata.len())
    }

    fn read(&self, offset: u64, length: usize) -> io::Result<Cow<'_, [u8]>> {
        let mut file = self;
        file.seek(SeekFrom::Start(offset))?;
        let mut bytes = vec![0; length];
        io::Read::read_exact(&mut file, &mut bytes)?;
        Ok(bytes.into())
    }
}

/// A source that hides its end, so that the start of a binary that is cut short can be read.
pub(crate) struct Endless<'a>(pub &'a dyn Source);

impl Source for Endless<'_> {
    fn size(&self) -> u64 {
        u64::MAX
    }

    fn read(&self, offset: u64, length: usize) -> io::Result<Cow<'_, [u8]>> {
        self.0.read(offset, length)
    }
}
