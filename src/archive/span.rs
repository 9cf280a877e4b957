//! A part of a file, as a reader with a position of its own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub file: &'a File,
    pub start: u64,
    pub size: u64,
    position: u64,
}

impl<'a> Span<'a> {
    pub(super) fn whole(file: &'a File) -> io::Result<Self> {
        Ok(Self { file, start: 0, size: file.metadata()?.len(), position: 0 })
    }

    pub(super) fn part(self, start: u64, size: u64) -> io::Result<Self> {
        match start.checked_add(size) {
            Some(end) if end <= self.size => {
                Ok(Self { file: self.file, start: self.start + start, size, position: 0 })
            }
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

impl Read for Span<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.size.saturating_sub(self.position).min(buffer.len() as u64);
        if left == 0 {
            return Ok(0);
        }
        let length = self.file.read_at(&mut buffer[..left as usize], self.start + self.position)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Span<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
