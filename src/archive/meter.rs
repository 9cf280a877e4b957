//! A reader that fails once a limit is passed.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

use crate::limits::Limit;

/// How many bytes may still be read. Several readers may share one budget.
pub(super) struct Budget {
    left: Cell<u64>,
    limit: Limit,
    saw_end_of_file: Cell<bool>,
}

impl Budget {
    pub(super) fn new(limit: Limit) -> Self {
        Self { left: limit.max.into(), limit, saw_end_of_file: false.into() }
    }

    /// Fails now if reading this many bytes would fail later.
    pub(super) fn check(&self, bytes: u64) -> io::Result<()> {
        if bytes > self.left.get() {
            return Err(self.limit.exceeded().into());
        }
        Ok(())
    }

    pub(super) fn spend(&self, bytes: u64) -> io::Result<()> {
        self.check(bytes)?;
        self.left.set(self.left.get() - bytes);
        Ok(())
    }

    pub(super) fn left(&self) -> u64 {
        self.left.get()
    }

    pub(super) fn set_left(&self, bytes: u64) {
        self.left.set(bytes);
    }

    /// Returns true if the last read found nothing more to read.
    pub(super) fn saw_end_of_file(&self) -> bool {
        self.saw_end_of_file.get()
    }
}

/// A reader that pays for each byte from a budget.
pub(super) struct Metered<'a, R>(pub R, pub &'a Budget);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(reader, budget) = self;
        let length = reader.read(buffer)?;
        budget.saw_end_of_file.set(length == 0 && !buffer.is_empty());
        budget.spend(length as u64)?;
        Ok(length)
    }
}

impl<R: Seek> Seek for Metered<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
