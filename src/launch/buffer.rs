//! Typed memory on a device.

use std::fmt;
use std::marker::PhantomData;

use zerocopy::IntoBytes;

use super::arguments::{ArgumentValue, KernelArgument, Plain, sealed};
use super::runtime::{Memory, XrtResult};
use super::storage::Storage;
use crate::error::{Error, ErrorKind};
use crate::text;

/// Elements of type `T` in a memory bank of one card. A [`Launcher`](crate::Launcher) makes it, and
/// any kernel on that card that is wired to its bank can be given it, any number of times.
///
/// It keeps its card programmed and leased. Each transfer copies, so no reference into its memory
/// ever exists. While a run that was given it has not ended, a transfer fails with
/// `ErrorKind::Busy`.
pub struct Buffer<T: Plain> {
    pub(super) storage: Storage,
    length: usize,
    element: PhantomData<T>,
}

#[allow(clippy::len_without_is_empty, reason = "XRT has no empty buffers")]
impl<T: Plain> Buffer<T> {
    pub(super) fn new(storage: Storage, length: usize) -> Self {
        Self { storage, length, element: PhantomData }
    }

    /// Returns the number of its elements, which is at least 1.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Replaces the elements from index `start` on, on the device too.
    ///
    /// # Errors
    /// `ErrorKind::Usage` if they do not fit; `ErrorKind::Device` during a run, or when XRT fails.
    pub fn write(&mut self, start: usize, elements: &[T]) -> Result<(), Error> {
        self.transfer(start, elements.len(), |memory, offset| {
            memory.write(offset, elements.as_bytes())
        })
    }

    /// Fills `elements` with those that the device has from index `start` on.
    ///
    /// # Errors
    /// As for [`Buffer::write`].
    pub fn read(&self, start: usize, elements: &mut [T]) -> Result<(), Error> {
        self.transfer(start, elements.len(), |memory, offset| {
            memory.read(offset, elements.as_mut_bytes())
        })
    }

    /// All its elements, as the device has them.
    ///
    /// # Errors
    /// As for [`Buffer::write`].
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        let mut elements = zeroed_vec(self.length)?;
        self.read(0, &mut elements)?;
        Ok(elements)
    }

    fn transfer(
        &self,
        start: usize,
        count: usize,
        copy: impl FnOnce(&dyn Memory, usize) -> XrtResult<()>,
    ) -> Result<(), Error> {
        if start.checked_add(count).is_none_or(|end| end > self.length) {
            let count = text::count(count, "element");
            let length = self.length;
            return Err(Error::usage(format!(
                "{count} from index {start} do not fit a buffer of {length}"
            )));
        }
        let card = &self.storage.allocation.card.device().id;
        let Some(_no_run_starts) = self.storage.lock_for_transfer() else {
            let message = format!("a run on {card} still uses this buffer");
            return Err(Error::new(ErrorKind::Busy, message).with_fix("wait for that run first"));
        };
        if count == 0 {
            return Ok(());
        }
        copy(&*self.storage.allocation.memory, start * size_of::<T>()).map_err(|message| {
            Error::of_device(format!("{card}: XRT could not copy a buffer: {message}"))
        })
    }
}

pub(super) fn zeroed_vec<T: Plain>(length: usize) -> Result<Vec<T>, Error> {
    <T as zerocopy::FromZeros>::new_vec_zeroed(length)
        .map_err(|_| Error::usage(format!("the host has no memory for {length} elements")))
}

impl<T: Plain> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let allocation = &self.storage.allocation;
        f.debug_struct("Buffer")
            .field("len", &self.length)
            .field("card", &allocation.card.device().id)
            .field("banks", &allocation.banks)
            .finish()
    }
}

impl<T: Plain> KernelArgument for &Buffer<T> {}
impl<T: Plain> sealed::Argument for &Buffer<T> {
    fn given(&self) -> ArgumentValue<'_> {
        ArgumentValue::Buffer(T::TYPE, &self.storage)
    }
}

impl<T: Plain> KernelArgument for &mut Buffer<T> {}
impl<T: Plain> sealed::Argument for &mut Buffer<T> {
    fn given(&self) -> ArgumentValue<'_> {
        ArgumentValue::Buffer(T::TYPE, &self.storage)
    }
}
