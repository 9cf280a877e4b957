//! Loading through functions of the host's, which `xclmatch_xrt.hpp` supplies.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use xclmatch::load::{Refusal, Step};

use crate::cards::{self, Cards};
use crate::handles::Handles;
use crate::request::{self, Request};
use crate::status::{Status, c_string, null_argument};

/// A leased device, and the checked bytes that it is to get. Valid during the call that gets it.
#[repr(C)]
pub struct Download {
    /// The PCI address; NULL for an edge board or an emulated device.
    address: *const c_char,
    /// XRT's index for a device that has no address.
    index: usize,
    /// The binary. It is an xclbin, or a full ELF for an NPU.
    bytes: *const c_void,
    /// Its length.
    size: usize,
    /// The wanted kernels that it holds, with NULL after the last.
    kernels: *const *const c_char,
}

/// What XRT was asked to do.
#[repr(C)]
pub enum FailedStep {
    /// Open the device.
    Open = 0,
    /// Load the binary, or create a hardware context for it.
    Download = 1,
    /// Create a kernel.
    Kernel = 2,
}

/// Why a device could not be loaded.
#[repr(C)]
pub struct Failure {
    /// The step that failed, as one of the values of xclmatch_step.
    step: c_int,
    /// The driver's errno with either sign, or 0.
    error: c_int,
    /// XRT's own words, ending in NUL.
    words: [c_char; 512],
}

/// Loads one device, and gives its handles; or fills in the failure, and gives NULL.
pub type Open = Option<unsafe extern "C" fn(*const Download, *mut Failure) -> *mut c_void>;
/// Releases the handles of one device.
pub type Close = Option<unsafe extern "C" fn(*mut c_void)>;

/// Calls the host's `open` for one device, and returns its handles or the failure that it reports.
unsafe fn call_open(
    open: unsafe extern "C" fn(*const Download, *mut Failure) -> *mut c_void,
    download: &xclmatch::load::Download,
) -> Result<*mut c_void, Refusal> {
    let address = download.device().address.map(|address| c_string(address.to_string()));
    let names: Vec<CString> =
        download.kernels().iter().map(|name| c_string(name.as_str())).collect();
    let mut kernels: Vec<*const c_char> = names.iter().map(|name| name.as_ptr()).collect();
    kernels.push(ptr::null());
    let download = Download {
        address: address.as_deref().map_or(ptr::null(), CStr::as_ptr),
        index: download.index(),
        bytes: download.bytes().as_ptr().cast(),
        size: download.bytes().len(),
        kernels: kernels.as_ptr(),
    };
    let mut failure = Failure { step: FailedStep::Open as c_int, error: 0, words: [0; 512] };
    // SAFETY: both structures, and all that they point to, outlive the call.
    let handles = unsafe { open(&download, &mut failure) };
    if !handles.is_null() {
        return Ok(handles);
    }
    // A `c_char` is signed on x86, and unsigned on arm64.
    let bytes = failure.words.map(|byte| byte.to_ne_bytes()[0]);
    let end = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    let words = String::from_utf8_lossy(&bytes[..end]);
    let Some(step) = step_of(failure.step) else {
        let words =
            format!("`open` named the step {}, which is no xclmatch_step: {words}", failure.step);
        return Err(Refusal::new(Step::Open, 0, words));
    };
    Err(Refusal::new(step, failure.error, words))
}

/// C code may store any number in an enum, so the number is checked before it becomes one.
fn step_of(number: c_int) -> Option<Step> {
    let steps = [
        (FailedStep::Open as c_int, Step::Open),
        (FailedStep::Download as c_int, Step::Download),
        (FailedStep::Kernel as c_int, Step::Kernel),
    ];
    steps.into_iter().find(|(known, _)| *known == number).map(|(_, step)| step)
}

/// Like xclmatch_load, for any kind of device, with `open` making the calls into XRT. It runs for
/// each device on a thread of its own, and `close` runs on any thread before that device's lease
/// ends. xclmatch_card_handles gives what `open` gave.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_load_with(
    request: *const Request,
    open: Open,
    close: Close,
    cards: *mut *mut Cards,
) -> Status {
    let load = || {
        // SAFETY: the caller passes a live request or NULL.
        let request = unsafe { request::borrow(request) }?;
        let open = open.ok_or_else(|| null_argument("open"))?;
        let close = close.ok_or_else(|| null_argument("close"))?;
        let loaded = request.load_with(move |download| {
            // SAFETY: the caller passes a function of the declared type.
            unsafe { call_open(open, download) }.map(|pointer| Handles { pointer, close })
        });
        Ok(loaded?.into())
    };
    // SAFETY: the caller's pointer is writable or NULL.
    unsafe { cards::store_list(cards, load) }
}
