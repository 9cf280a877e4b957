//! Reads here and there in AIE_PARTITION, which is too large to read whole.

use std::borrow::Cow;

use zerocopy::FromBytes;

use crate::container::Container;
use crate::layout::{self, Array};
use crate::source::range;
use crate::{Error, Section, limits};

const LENGTH: u64 = 8192;

pub(super) struct Window<'a> {
    container: &'a Container<'a>,
    section: &'a Section,
    start: u64,
    bytes: Cow<'a, [u8]>,
}

fn overrun() -> Error {
    Error::part("AIE_PARTITION", "it is shorter than its own fields")
}

impl<'a> Window<'a> {
    pub(super) fn new(container: &'a Container<'a>, section: &'a Section) -> Self {
        Self { container, section, start: 0, bytes: Cow::default() }
    }

    pub(super) fn size(&self) -> u64 {
        self.section.size
    }

    /// Reads a span that has come from [`Self::place`].
    pub(super) fn whole(&self, start: u64, end: u64) -> Result<Cow<'_, [u8]>, Error> {
        limits::NPU_CODE.check(end - start)?;
        let held = start.checked_sub(self.start);
        match held.and_then(|at| range(&self.bytes, at, (end - start) as usize)) {
            Some(bytes) => Ok(bytes.into()),
            None => self.container.peek(self.section, start, end - start),
        }
    }

    fn bytes(&mut self, at: u64, length: usize) -> Result<&[u8], Error> {
        let end = self.start + self.bytes.len() as u64;
        if at < self.start || at + length as u64 > end {
            self.bytes = self.container.peek(self.section, at, LENGTH.max(length as u64))?;
            self.start = at;
        }
        range(&self.bytes, at - self.start, length).ok_or_else(overrun)
    }

    pub(super) fn get<T: FromBytes>(&mut self, at: u64) -> Result<T, Error> {
        layout::first(self.bytes(at, size_of::<T>())?).ok_or_else(overrun)
    }

    /// Where an array of `T` starts and ends, once it is known to lie in the section.
    pub(super) fn place<T>(&self, array: Array) -> Result<(u64, u64), Error> {
        let start = u64::from(array.offset.get());
        let end = start + u64::from(array.count.get()) * size_of::<T>() as u64;
        if end <= self.section.size { Ok((start, end)) } else { Err(overrun()) }
    }

    pub(super) fn array<T: FromBytes>(&mut self, array: Array) -> Result<Vec<T>, Error> {
        let (start, end) = self.place::<T>(array)?;
        limits::TABLE_ENTRIES.check(array.count.get())?;
        (start..end).step_by(size_of::<T>()).map(|at| self.get(at)).collect()
    }
}
