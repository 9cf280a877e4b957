//! The functions through which a launcher reaches XRT.
//!
//! `c_api` fills this table with XRT's own C API, which cannot use the hardware context that an NPU
//! needs. `xclmatch_calls.hpp` fills it from XRT's C++ API, and the Python package from `pyxrt`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::NonNull;

use nix::errno::Errno;

use crate::backend::{Refusal, Step};

/// The result of a call into XRT. The error is the cause, in XRT's words where it gives any.
pub(crate) type XrtResult<T> = Result<T, String>;

/// An object of XRT, in whatever form the table's functions keep it.
pub type Raw = *mut c_void;
pub(super) type Close = unsafe extern "C" fn(Raw) -> c_int;

/// A binary or an NPU's instructions, valid during the call that gets it.
#[repr(C)]
pub struct Image {
    /// Its first byte.
    pub bytes: *const u8,
    /// Its length.
    pub size: usize,
    /// A path that reads as the same bytes in this process.
    pub path: *const c_char,
}

/// The functions. Each one that fails returns null or a negative number. `xclmatch_calls.hpp` has this
/// table in the same order.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "most are the function of XRT that has a like name")]
pub struct Calls {
    /// This is [`Calls::VERSION`], so that a program's header and its library cannot differ unseen.
    pub version: u32,
    /// Opens a device by its address, or by its index if that is null.
    pub open_device: unsafe extern "C" fn(*const c_char, c_uint) -> Raw,
    pub close_device: Close,
    /// Loads a binary on a device.
    pub open_context: unsafe extern "C" fn(Raw, &Image) -> Raw,
    pub close_context: Close,
    /// Takes a context, the UUID of its binary, and a name.
    pub open_kernel: unsafe extern "C" fn(Raw, *const u8, *const c_char) -> Raw,
    pub close_kernel: Close,
    pub memory_group: unsafe extern "C" fn(Raw, c_int) -> c_int,
    /// Takes a device, a size, XRT's flags and a memory group.
    pub allocate: unsafe extern "C" fn(Raw, usize, u64, u32) -> Raw,
    pub free: Close,
    pub map: unsafe extern "C" fn(Raw) -> Raw,
    pub address: unsafe extern "C" fn(Raw) -> u64,
    /// Takes a buffer, a direction, a size and an offset.
    pub sync: unsafe extern "C" fn(Raw, c_int, usize, usize) -> c_int,
    pub open_run: unsafe extern "C" fn(Raw) -> Raw,
    pub close_run: Close,
    pub set_value: unsafe extern "C" fn(Raw, c_int, *const u8, usize) -> c_int,
    pub start: unsafe extern "C" fn(Raw) -> c_int,
    pub state: unsafe extern "C" fn(Raw) -> c_int,
    pub wait: unsafe extern "C" fn(Raw) -> c_int,
    /// Gives the words that the driver gets for a run. A table without it cannot set every register of
    /// an FPGA's kernel, so those run through XRT's C API.
    pub packet: Option<unsafe extern "C" fn(Raw) -> *mut u32>,
    /// Sets a buffer as an argument and names it to the driver, as an NPU needs.
    pub bind: Option<unsafe extern "C" fn(Raw, c_int, Raw) -> c_int>,
    /// Opens an NPU's kernel with the instructions in an ELF.
    pub open_kernel_with_elf: Option<unsafe extern "C" fn(Raw, *const c_char, &Image) -> Raw>,
    /// Gives the message of this thread's last failure, and stores its errno. XRT's own functions only
    /// log theirs, and often leave `errno` as it was.
    pub last_failure: Option<unsafe extern "C" fn(&mut c_int) -> *const c_char>,
}

impl Calls {
    /// Goes up with each change to the table.
    pub const VERSION: u32 = 1;

    /// Returns the errno and the words of the call that has just failed on this thread.
    fn errno_and_words(&self) -> (c_int, String) {
        let mut errno = Errno::last_raw();
        let words = match self.last_failure {
            Some(last) => {
                // SAFETY: the function returns a string that lasts until this thread's next call.
                unsafe { CStr::from_ptr(last(&mut errno)) }.to_string_lossy().into_owned()
            }
            None => "XRT has logged the cause, by default on standard error".into(),
        };
        (errno, words)
    }

    /// Returns the cause of the call that has just failed on this thread.
    pub(super) fn failure(&self) -> String {
        self.errno_and_words().1
    }

    /// Like [`Calls::failure`], for a step of loading.
    pub(super) fn refusal(&self, step: Step) -> Refusal {
        let (errno, words) = self.errno_and_words();
        Refusal::new(step, errno, words)
    }

    pub(super) fn check(&self, status: c_int) -> XrtResult<()> {
        if status == 0 { Ok(()) } else { Err(self.failure()) }
    }

    /// Takes over an object that a call has just returned.
    pub(super) fn own(&self, raw: Raw, close: Close) -> XrtResult<Handle> {
        NonNull::new(raw).map(|raw| Handle { raw, close }).ok_or_else(|| self.failure())
    }
}

/// An object of XRT, with the function that frees it.
#[derive(Debug)]
pub(super) struct Handle {
    raw: NonNull<c_void>,
    close: Close,
}

// SAFETY: XRT's devices, kernels and buffers may be used from any thread. A run is used by one
// thread at a time, through `&mut`.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub(super) fn raw(&self) -> Raw {
        self.raw.as_ptr()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the function is the one for this kind of object, and it is called once.
        unsafe { (self.close)(self.raw()) };
    }
}
