//! Opens a device through XRT's native API and `shim.cpp`.

use std::ffi::{CStr, CString, c_char, c_int, c_uint};
use std::ptr;
use std::sync::Arc;

use super::xrt::{Calls, Device, Handle, Kernel, Raw, XrtResult};
use crate::backend::{Download, Refusal, Step};

unsafe extern "C" {
    safe static xclmatch_shim_calls: Calls;
    safe fn xclmatch_shim_last_errno() -> c_int;
    fn xclmatch_shim_open(address: *const c_char, index: c_uint) -> Raw;
    fn xclmatch_shim_load(device: Raw, image: *const u8, size: usize) -> c_int;
    fn xclmatch_shim_close(device: Raw) -> c_int;
    fn xclmatch_shim_open_unit(device: Raw, name: *const c_char) -> Raw;
    fn xclmatch_shim_read_register(unit: Raw, offset: u32, word: &mut u32) -> c_int;
    fn xclmatch_shim_write_register(unit: Raw, offset: u32, word: u32) -> c_int;
    fn xclmatch_shim_close_unit(unit: Raw) -> c_int;
}

/// A device that holds its binary. The wanted kernels stay open, so that it shows as in use.
#[derive(Debug)]
pub(crate) struct Opened {
    _kernels: Vec<Kernel>,
    pub device: Arc<Device>,
}

impl Opened {
    pub(crate) fn new(download: &Download) -> Result<Self, Refusal> {
        let calls = &xclmatch_shim_calls;
        let refused = |step| move |message| Refusal::new(step, xclmatch_shim_last_errno(), message);
        let address =
            download.device().address.and_then(|address| CString::new(address.to_string()).ok());
        let address = address.as_deref().map_or(ptr::null(), CStr::as_ptr);
        // SAFETY: the address is a string or null.
        let raw = unsafe { xclmatch_shim_open(address, download.index() as c_uint) };
        let handle = calls.own(raw, xclmatch_shim_close).map_err(refused(Step::Open))?;
        let image = download.bytes();
        // SAFETY: the bytes are a whole binary, which has been checked.
        let status = unsafe { xclmatch_shim_load(raw, image.as_ptr(), image.len()) };
        calls.check(status).map_err(refused(Step::Download))?;
        // The shim remembers which binary it has loaded.
        let device = Arc::new(Device { calls, handle, binary_uuid: [0; 16] });
        let mut kernels = Vec::new();
        for name in download.kernels() {
            kernels.push(Kernel::open(&device, name).map_err(refused(Step::Kernel))?);
        }
        Ok(Self { _kernels: kernels, device })
    }
}

/// The registers of one compute unit, which XRT gives to one owner at a time.
pub(super) struct OpenUnit {
    handle: Handle,
    pub device: Arc<Device>,
}

impl OpenUnit {
    /// `device` comes from [`Opened`], and `name` is as in `counter:{counter_1}`.
    pub(super) fn open(device: Arc<Device>, name: &str) -> XrtResult<Self> {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the device is the shim's, and is alive.
        let raw = unsafe { xclmatch_shim_open_unit(device.handle.raw(), name.as_ptr()) };
        Ok(Self { handle: device.calls.own(raw, xclmatch_shim_close_unit)?, device })
    }

    pub(super) fn read(&self, offset: u32) -> XrtResult<u32> {
        let mut word = 0;
        // SAFETY: the unit is alive, and XRT checks the offset.
        let status = unsafe { xclmatch_shim_read_register(self.handle.raw(), offset, &mut word) };
        self.device.calls.check(status).map(|()| word)
    }

    pub(super) fn write(&self, offset: u32, word: u32) -> XrtResult<()> {
        // SAFETY: the unit is alive, and XRT checks the offset.
        let status = unsafe { xclmatch_shim_write_register(self.handle.raw(), offset, word) };
        self.device.calls.check(status)
    }
}
