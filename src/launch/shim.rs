//! XRT's C++ API, as `shim.cpp` has compiled it into this library.

use std::ffi::{CString, c_char, c_int};

use super::calls::{Calls, Handle, Raw, XrtResult};
use super::xrt::Context;

unsafe extern "C" {
    safe fn xclmatch_shim_calls() -> &'static Calls;
    fn xclmatch_shim_open_unit(context: Raw, name: *const c_char) -> Raw;
    fn xclmatch_shim_read_register(unit: Raw, offset: u32, word: &mut u32) -> c_int;
    fn xclmatch_shim_write_register(unit: Raw, offset: u32, word: u32) -> c_int;
    fn xclmatch_shim_close_unit(unit: Raw) -> c_int;
}

pub(crate) fn calls() -> &'static Calls {
    xclmatch_shim_calls()
}

/// The registers of one compute unit, which XRT gives to one owner at a time.
pub(super) struct OpenUnit(Handle);

impl OpenUnit {
    /// `name` is as in `counter:{counter_1}`.
    pub(super) fn open(context: &Context, name: &str) -> XrtResult<Self> {
        if !std::ptr::eq(context.device.calls, calls()) {
            return Err("the card is not from `load_native`".into());
        }
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the context is the shim's, and is alive.
        let raw = unsafe { xclmatch_shim_open_unit(context.handle.raw(), name.as_ptr()) };
        calls().own(raw, xclmatch_shim_close_unit).map(Self)
    }

    pub(super) fn read(&self, offset: u32) -> XrtResult<u32> {
        let mut word = 0;
        // SAFETY: the unit is alive, and XRT checks the offset.
        let status = unsafe { xclmatch_shim_read_register(self.0.raw(), offset, &mut word) };
        calls().check(status).map(|()| word)
    }

    pub(super) fn write(&self, offset: u32, word: u32) -> XrtResult<()> {
        // SAFETY: the unit is alive, and XRT checks the offset.
        calls().check(unsafe { xclmatch_shim_write_register(self.0.raw(), offset, word) })
    }
}
