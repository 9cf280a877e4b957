//! A reader that stops at a limit.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

use crate::limits::Limit;

/// How many bytes may still be read.
pub(super) struct Allowance {
    left: Cell<u64>,
    limit: Limit,
    has_met_the_end: Cell<bool>,
}

impl Allowance {
    pub(super) fn new(limit: Limit) -> Self {
        Self { left: limit.max.into(), limit, has_met_the_end: false.into() }
    }

    /// Fails now if reading this much would.
    pub(super) fn foresee(&self, bytes: u64) -> io::Result<()> {
        if bytes > self.left.get() { Err(self.limit.exceeded().into()) } else { Ok(()) }
    }

    fn spend(&self, bytes: u64) -> io::Result<()> {
        self.foresee(bytes).map(|()| self.left.set(self.left.get() - bytes))
    }

    pub(super) fn renew(&self) {
        self.left.set(self.limit.max);
    }

    pub(super) fn lift(&self) {
        self.left.set(u64::MAX);
    }

    pub(super) fn has_met_the_end(&self) -> bool {
        self.has_met_the_end.get()
    }
}

pub(super) struct Metered<'a, R>(pub R, pub &'a Allowance);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.has_met_the_end.set(length == 0 && !buffer.is_empty());
        self.1.spend(length as u64).map(|()| length)
    }
}

impl<R: Seek> Seek for Metered<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
