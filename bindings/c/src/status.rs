//! Errors as status codes and a message for each thread. No panic gets past `guarded`.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use xclmatch::Error;

/// The result of a call. xclmatch_last_error has the words for anything but OK.
#[repr(C)]
#[derive(Debug, PartialEq, Eq)]
pub enum Status {
    /// Success.
    Ok = 0,
    /// No binary fits a free device.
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
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub(crate) fn c_string(bytes: impl Into<Vec<u8>>) -> CString {
    let mut bytes = bytes.into();
    bytes.retain(|&byte| byte != 0);
    CString::new(bytes).unwrap_or_default()
}

pub(crate) fn null(name: &str) -> Error {
    Error::Usage(format!("`{name}` is NULL"))
}

pub(crate) fn guarded(call: impl FnOnce() -> Result<(), Error>) -> Status {
    let (status, message) = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => return Status::Ok,
        Ok(Err(error)) => {
            let status = match error {
                Error::NoFit(_) => Status::NoFit,
                Error::Usage(_) => Status::Usage,
                Error::Input(_) => Status::Input,
                Error::Setup(_) => Status::Setup,
                _ => Status::Device,
            };
            (status, error.to_string())
        }
        Err(_) => (Status::Internal, "xclmatch panicked; standard error has the place".into()),
    };
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(message)));
    status
}

/// The cause and the fix of this thread's last failure. Never NULL. Borrowed until this thread's
/// next failing call.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guarded(|| panic!("on purpose")), Status::Internal);
        LAST_ERROR.with_borrow(|last| assert!(last.to_str().unwrap().contains("panicked")));
    }
}
