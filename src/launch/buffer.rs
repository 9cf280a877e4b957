//! Typed memory on a device.

use std::fmt;
use std::marker::PhantomData;

use zerocopy::{FromBytes, IntoBytes};

use super::arguments::{ArgumentValue, KernelArgument, Plain, sealed};
use super::storage::{Access, InPlace, Storage};
use super::untyped::{UntypedBuffer, no_memory};
use crate::error::Error;

/// Elements of type `T` in a memory bank of one card. A [`Launcher`](crate::Launcher) makes it, and
/// any kernel on that card that is wired to its bank can be given it, any number of times.
///
/// It keeps its card programmed and leased. While a run that was given it has not ended, every
/// method that reaches its elements fails with `ErrorKind::Busy`. After a run or a write has failed
/// to fill it, reading it fails with `ErrorKind::Device` until it has been written again.
pub struct Buffer<T: Plain> {
    untyped: UntypedBuffer,
    element: PhantomData<T>,
}

#[allow(clippy::len_without_is_empty, reason = "XRT has no empty buffers")]
impl<T: Plain> Buffer<T> {
    /// `untyped` has elements of `T`, and no clone.
    pub(super) fn new(untyped: UntypedBuffer) -> Self {
        Self { untyped, element: PhantomData }
    }

    /// Returns the number of its elements, which is at least 1.
    pub fn len(&self) -> usize {
        self.untyped.length()
    }

    /// Replaces the elements from index `start` on.
    ///
    /// # Errors
    /// `ErrorKind::Usage` if they do not fit, `ErrorKind::Busy` during a run, and `ErrorKind::Device`
    /// when the transfer fails.
    pub fn write(&mut self, start: usize, elements: &[T]) -> Result<(), Error> {
        self.untyped.write(start, elements.as_bytes())
    }

    /// Fills `elements` with those that the device has from index `start` on.
    ///
    /// # Errors
    /// As for [`Buffer::write`], and `ErrorKind::Device` if the last run to write it has failed.
    pub fn read(&self, start: usize, elements: &mut [T]) -> Result<(), Error> {
        self.untyped.read(start, elements.as_mut_bytes())
    }

    /// Returns a copy of all its elements, as the device has them.
    ///
    /// # Errors
    /// As for [`Buffer::read`].
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        let length = self.len();
        let mut elements = T::new_vec_zeroed(length).map_err(|_| no_memory(length))?;
        self.read(0, &mut elements)?;
        Ok(elements)
    }

    /// Fetches its elements from the device, and lends them with no further copy. The borrow is
    /// exclusive, so that no run can start while the slice lives:
    ///
    /// ```compile_fail,E0502
    /// # fn f(vadd: xclmatch::Launcher, mut out: xclmatch::Buffer<i32>) -> Result<(), xclmatch::Error> {
    /// let sums = out.as_slice()?;
    /// vadd.run((&out, &out, &out, 3))?;
    /// println!("{sums:?}");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// As for [`Buffer::read`].
    pub fn as_slice(&mut self) -> Result<&[T], Error> {
        Ok(self.in_place(InPlace::Read)?)
    }

    /// Like [`Buffer::as_slice`], to change the elements. They go to the device when the next run
    /// starts.
    ///
    /// # Errors
    /// As for [`Buffer::read`].
    pub fn as_mut_slice(&mut self) -> Result<&mut [T], Error> {
        self.in_place(InPlace::Change)
    }

    /// Like [`Buffer::as_mut_slice`], for a caller who sets every element. It fetches nothing from the
    /// device, so the slice starts with whatever the host has last seen.
    ///
    /// # Errors
    /// `ErrorKind::Busy` during a run.
    pub fn overwrite(&mut self) -> Result<&mut [T], Error> {
        self.in_place(InPlace::Overwrite)
    }

    fn in_place(&mut self, purpose: InPlace) -> Result<&mut [T], Error> {
        let bytes = Storage::in_place(&mut self.untyped.storage, purpose)?;
        <[T]>::mut_from_bytes(bytes)
            .map_err(|_| Error::of_device("XRT has mapped a buffer at an unaligned address"))
    }
}

impl<T: Plain> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("len", &self.len())
            .field("card", &self.untyped.storage.card.device().id)
            .field("banks", &self.untyped.storage.banks)
            .finish()
    }
}

impl<T: Plain> KernelArgument for &Buffer<T> {}
impl<T: Plain> sealed::Argument for &Buffer<T> {
    fn given(&self) -> ArgumentValue<'_> {
        self.untyped.argument(Access::Read)
    }
}

impl<T: Plain> KernelArgument for &mut Buffer<T> {}
impl<T: Plain> sealed::Argument for &mut Buffer<T> {
    fn given(&self) -> ArgumentValue<'_> {
        self.untyped.argument(Access::Write)
    }
}
