//! What a launcher needs of XRT, through either of its APIs.

use std::ffi::c_void;
use std::fmt::Debug;

use crate::binary::Binary;
use crate::device::Device;

/// The result of a call into XRT. The error is XRT's own message.
pub(crate) type XrtResult<T> = Result<T, String>;

/// A programmed device. It stays leased for as long as this lives.
pub(crate) trait LoadedDevice: Debug + Send + Sync {
    fn device(&self) -> &Device;

    fn binary(&self) -> &Binary;

    /// `name` is a kernel's, with its units as in `vadd:{vadd_1,vadd_2}`.
    fn open_kernel(&self, name: &str) -> XrtResult<Box<dyn OpenKernel>>;
}

/// What a buffer's memory is on the host's side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// In a bank of the device, with a copy on the host.
    Device = 0,
    /// In the host's own memory, which the device reaches.
    Host = 1,
    /// Where an NPU reads its instructions from.
    Instructions = 2,
}

/// What is given for one argument.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Scalar(&'a [u8]),
    /// It comes from a kernel of the same device.
    Memory(&'a dyn Memory),
}

/// A kernel on some of its units, which are all wired alike.
pub(crate) trait OpenKernel: Send + Sync {
    /// Returns memory in the bank that the argument of this index is wired to.
    fn allocate(
        &self,
        argument: u32,
        size: usize,
        placement: Placement,
    ) -> XrtResult<Box<dyn Memory>>;

    /// Starts the kernel with these values, by their arguments' indexes.
    fn start(&self, values: &[(u32, Value)]) -> XrtResult<Box<dyn Execution>>;
}

/// The caller keeps each range within the memory, and makes no transfer while a run uses it.
pub(crate) trait Memory: Send + Sync {
    /// XRT's own handle.
    fn handle(&self) -> *mut c_void;

    fn write(&self, offset: usize, bytes: &[u8]) -> XrtResult<()>;

    fn read(&self, offset: usize, bytes: &mut [u8]) -> XrtResult<()>;
}

/// It is dropped only once it has ended.
pub(crate) trait Execution: Send {
    /// Returns how it has ended, or `None` if it still runs.
    fn poll(&mut self) -> Option<XrtResult<()>>;

    /// Blocks until it ends. `None` if XRT has given up waiting, so that it may still run.
    fn wait(&mut self) -> Option<XrtResult<()>>;
}
