//! The library's table of calls into XRT, filled from `pyxrt`. So the wheel needs no compiler, and uses
//! whichever XRT is installed.
//!
//! Each handle is a reference to a Python object. `xclmatch._pyxrt` makes those, and the calls of a run
//! go straight to their methods.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int, c_uint};
use std::{ptr, slice};

use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use xclmatch::launch::{Calls, Image, Raw};

pub static CALLS: Calls = Calls {
    version: Calls::VERSION,
    open_device,
    close_device: release,
    open_context,
    close_context: release,
    open_kernel,
    close_kernel: release,
    memory_group,
    allocate,
    free: release,
    map,
    address,
    sync,
    open_run,
    close_run: release,
    set_value,
    start,
    state,
    wait,
    packet: None,
    bind: Some(bind),
    open_kernel_with_elf: Some(open_kernel_with_elf),
    last_failure: Some(last_failure),
};

/// The state of a run that XRT has given up.
const ABORTED: c_int = 6;

thread_local! {
    static LAST_FAILURE: RefCell<(c_int, CString)> = RefCell::default();
}

/// Returns the object that a handle refers to.
///
/// # Safety
/// The handle is from this table, and has not been released.
pub unsafe fn object(py: Python, handle: Raw) -> Bound<PyAny> {
    // SAFETY: the handle owns a reference.
    unsafe { Bound::from_borrowed_ptr(py, handle.cast()) }
}

fn helper<'py>(
    py: Python<'py>,
    name: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    py.import(intern!(py, "xclmatch._pyxrt"))?.call_method1(name, arguments)
}

/// Returns what `work` returns, or `failed` if it raises an exception or Python has ended.
fn attached<T: Copy>(failed: T, work: impl FnOnce(Python) -> PyResult<T>) -> T {
    let result = Python::try_attach(|py| {
        // The exception of a signal handler may be pending.
        let pending = PyErr::take(py);
        let result = work(py).unwrap_or_else(|exception| {
            record(py, &exception);
            failed
        });
        if let Some(pending) = pending {
            pending.restore(py);
        }
        result
    });
    result.unwrap_or(failed)
}

fn record(py: Python, exception: &PyErr) {
    let described =
        helper(py, "errno_and_words", (exception.value(py),)).and_then(|it| it.extract());
    let (errno, words): (c_int, String) = described.unwrap_or_else(|_| (0, exception.to_string()));
    let words = CString::new(words.replace('\0', "")).unwrap_or_default();
    let _ = LAST_FAILURE.try_with(|last| last.replace((errno, words)));
}

fn new_handle(make: impl FnOnce(Python) -> PyResult<Bound<PyAny>>) -> Raw {
    attached(ptr::null_mut(), |py| Ok(make(py)?.into_ptr().cast()))
}

fn status(call: impl FnOnce(Python) -> PyResult<Bound<PyAny>>) -> c_int {
    attached(-1, |py| call(py).map(|_| 0))
}

extern "C" fn last_failure(errno: &mut c_int) -> *const c_char {
    let read = |last: &RefCell<(c_int, CString)>| {
        let (number, words) = &*last.borrow();
        *errno = *number;
        words.as_ptr()
    };
    LAST_FAILURE.try_with(read).unwrap_or(c"".as_ptr())
}

/// Defines functions whose callers pass live handles and strings, as `Calls` demands.
macro_rules! calls {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        $(#[$doc])*
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the body uses only what its caller has passed.
            unsafe { $body }
        }
    )*};
}

unsafe fn text<'a>(text: *const c_char) -> &'a str {
    // SAFETY: the caller passes a string.
    unsafe { CStr::from_ptr(text) }.to_str().unwrap_or_default()
}

calls! {
    fn release(handle: Raw) -> c_int {
        attached(-1, |py| {
            drop(Bound::from_owned_ptr(py, handle.cast()));
            Ok(0)
        })
    }

    fn open_device(address: *const c_char, index: c_uint) -> Raw {
        let address = (!address.is_null()).then(|| text(address));
        new_handle(|py| helper(py, "open_device", (address, index)))
    }

    fn open_context(device: Raw, binary: &Image) -> Raw {
        new_handle(|py| helper(py, "open_context", (object(py, device), text(binary.path))))
    }

    fn open_kernel(context: Raw, _uuid: *const u8, name: *const c_char) -> Raw {
        new_handle(|py| object(py, context).call_method1("open_kernel", (text(name),)))
    }

    fn open_kernel_with_elf(context: Raw, name: *const c_char, elf: &Image) -> Raw {
        new_handle(|py| {
            helper(py, "open_kernel_with_elf", (object(py, context), text(name), text(elf.path)))
        })
    }

    fn memory_group(kernel: Raw, argument: c_int) -> c_int {
        attached(-1, |py| object(py, kernel).call_method1("group_id", (argument,))?.extract())
    }

    fn allocate(device: Raw, size: usize, flags: u64, group: u32) -> Raw {
        new_handle(|py| helper(py, "allocate", (object(py, device), size, flags, group)))
    }

    fn map(buffer: Raw) -> Raw {
        let address = attached(0, |py| helper(py, "mapped_address", (object(py, buffer),))?.extract());
        ptr::with_exposed_provenance_mut(address)
    }

    fn address(buffer: Raw) -> u64 {
        attached(u64::MAX, |py| object(py, buffer).call_method0("address")?.extract())
    }

    fn sync(buffer: Raw, direction: c_int, size: usize, offset: usize) -> c_int {
        status(|py| {
            let direction = py.import(intern!(py, "xclmatch._pyxrt"))?.getattr(intern!(py, "DIRECTIONS"))?.get_item(direction)?;
            object(py, buffer).call_method1(intern!(py, "sync"), (direction, size, offset))
        })
    }

    fn open_run(kernel: Raw) -> Raw {
        new_handle(|py| py.import("pyxrt")?.call_method1("run", (object(py, kernel),)))
    }

    /// `pyxrt` sets only the first word of a value, which is all that an NPU's arguments need.
    fn set_value(run: Raw, argument: c_int, bytes: *const u8, size: usize) -> c_int {
        status(|py| match slice::from_raw_parts(bytes, size).split_first_chunk() {
            Some((word, rest)) if rest.iter().all(|&byte| byte == 0) => {
                object(py, run).call_method1("set_arg", (argument, i32::from_le_bytes(*word)))
            }
            _ => Err(PyValueError::new_err("pyxrt sets no value of more than 32 bits")),
        })
    }

    fn bind(run: Raw, argument: c_int, buffer: Raw) -> c_int {
        status(|py| {
            object(py, run).call_method1(intern!(py, "set_arg"), (argument, object(py, buffer)))
        })
    }

    fn start(run: Raw) -> c_int {
        status(|py| object(py, run).call_method0(intern!(py, "start")))
    }

    fn state(run: Raw) -> c_int {
        attached(ABORTED, |py| object(py, run).call_method0(intern!(py, "state"))?.extract())
    }

    /// `pyxrt` keeps the GIL while it waits, but a run that can be interrupted is waited for only
    /// once it has ended.
    fn wait(run: Raw) -> c_int {
        attached(ABORTED, |py| object(py, run).call_method0(intern!(py, "wait"))?.extract())
    }
}
