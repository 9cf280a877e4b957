//! What crosses the border to C: pointers that may be NULL, and errors as status codes with a message for
//! each thread. No panic gets past `guarded`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use std::{ptr, slice};

use xclmatch::text::Interface;
use xclmatch::{Error, ErrorKind};

/// The result of a call. xclmatch_last_error has the words for anything but OK.
#[repr(C)]
#[derive(Debug, PartialEq, Eq)]
pub enum Status {
    /// Success.
    Ok = 0,
    /// No binary fits, and waiting for other jobs would not help.
    NoFit = 1,
    /// An argument is wrong.
    Usage = 2,
    /// A file or folder cannot be read.
    Input = 3,
    /// XRT or OpenCL is missing or badly set up.
    Setup = 4,
    /// A device failed.
    Device = 5,
    /// A bug in xclmatch.
    Internal = 6,
    /// A device would serve, and somebody else has it. A later try may succeed.
    Busy = 7,
}

/// What kind of failure a call met. It is also there for a call that returns no status.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    /// No call on this thread has failed.
    #[default]
    None = 0,
    /// No binary fits, and waiting for other jobs would not help.
    NoFit = 1,
    /// An argument is wrong.
    Usage = 2,
    /// A file or folder cannot be read.
    Input = 3,
    /// XRT or OpenCL is missing or badly set up.
    Setup = 4,
    /// A device failed.
    Device = 5,
    /// A bug in xclmatch.
    Internal = 6,
    /// A device would serve, and somebody else has it. A later try may succeed.
    Busy = 7,
}

#[derive(Default)]
struct LastError {
    kind: Kind,
    message: CString,
    fix: CString,
}

thread_local! {
    static LAST_ERROR: RefCell<LastError> = RefCell::default();
}

/// Makes a C string, without any NUL that the text holds.
pub(crate) fn c_string(bytes: impl Into<Vec<u8>>) -> CString {
    let mut bytes = bytes.into();
    bytes.retain(|&byte| byte != 0);
    CString::new(bytes).unwrap_or_default()
}

pub(crate) fn null_argument(name: &str) -> Error {
    Error::usage(format!("`{name}` is NULL"))
}

/// Returns a pointer's target, or the error for NULL.
pub(crate) fn given<T>(argument: Option<T>, name: &str) -> Result<T, Error> {
    argument.ok_or_else(|| null_argument(name))
}

pub(crate) unsafe fn optional_text<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller passes a string or NULL.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
}

pub(crate) unsafe fn text_argument<'a>(
    text: *const c_char,
    name: &str,
) -> Result<Cow<'a, str>, Error> {
    // SAFETY: the caller passes a string or NULL.
    given(unsafe { optional_text(text) }, name)
}

/// Returns `count` items from `first` on, which may be NULL if there are none.
pub(crate) unsafe fn items<'a, T>(
    first: *const T,
    count: usize,
    name: &str,
) -> Result<&'a [T], Error> {
    if count == 0 {
        return Ok(&[]);
    }
    if first.is_null() || count.saturating_mul(size_of::<T>()) > isize::MAX as usize {
        return Err(Error::usage(format!("`{name}` is NULL, or is longer than any memory")));
    }
    // SAFETY: the caller has that many.
    Ok(unsafe { slice::from_raw_parts(first, count) })
}

pub(crate) fn duration(seconds: f64) -> Result<Duration, Error> {
    if seconds == f64::INFINITY {
        return Ok(Duration::MAX);
    }
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| Error::usage(format!("cannot wait {seconds} seconds")))
}

/// Stores a new object in `*out`, or NULL where `make` fails.
pub(crate) unsafe fn store<T>(
    out: *mut *mut T,
    name: &str,
    make: impl FnOnce() -> Result<T, Error>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller's pointer is writable or NULL.
        let out = given(unsafe { out.as_mut() }, name)?;
        *out = ptr::null_mut();
        *out = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

/// Frees an object that `store` has made.
pub(crate) unsafe fn free<T>(object: *mut T) {
    guarded(|| {
        if !object.is_null() {
            // SAFETY: the caller gives it up.
            drop(unsafe { Box::from_raw(object) });
        }
        Ok(())
    });
}

/// Runs a call for C. An error or a panic becomes a status, and this thread's last error.
pub(crate) fn guarded(call: impl FnOnce() -> Result<(), Error>) -> Status {
    Interface::C.declare();
    let (status, last) = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => return Status::Ok,
        Ok(Err(error)) => {
            let (status, kind) = match error.kind() {
                ErrorKind::NoFit => (Status::NoFit, Kind::NoFit),
                ErrorKind::Usage => (Status::Usage, Kind::Usage),
                ErrorKind::Input => (Status::Input, Kind::Input),
                ErrorKind::Setup => (Status::Setup, Kind::Setup),
                ErrorKind::Busy => (Status::Busy, Kind::Busy),
                _ => (Status::Device, Kind::Device),
            };
            let fix = c_string(error.fix().unwrap_or_default());
            (status, LastError { kind, message: c_string(error.to_string()), fix })
        }
        Err(_) => {
            let message = c"xclmatch panicked; standard error has the place".into();
            (Status::Internal, LastError { kind: Kind::Internal, message, fix: CString::default() })
        }
    };
    // A thread that is ending has no storage left, and its caller gets only the status.
    let _ = LAST_ERROR.try_with(|cell| cell.replace(last));
    status
}

/// The cause and the fix of this thread's last failure. Never NULL. Borrowed until this thread's
/// next failing call.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().message.as_ptr()).unwrap_or(c"".as_ptr())
}

/// The kind of this thread's last failure.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_last_error_kind() -> Kind {
    LAST_ERROR.try_with(|last| last.borrow().kind).unwrap_or_default()
}

/// The fix alone, which is empty where none is known. Borrowed like xclmatch_last_error.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_last_error_fix() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().fix.as_ptr()).unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guarded(|| panic!("on purpose")), Status::Internal);
        LAST_ERROR.with_borrow(|last| assert!(last.message.to_str().unwrap().contains("panicked")));
    }
}
