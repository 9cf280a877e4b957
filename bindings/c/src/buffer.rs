//! A launcher's buffers, and the host's views of them.

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use xclmatch::Error;
use xclmatch::launch::{self, InPlace, Kind, UntypedBuffer};

use crate::status::{Status, free, given, guarded, items, store};

/// How the bytes of a type are read.
#[repr(C)]
pub enum Number {
    /// As an integer with a sign.
    Signed = 0,
    /// As an integer without one.
    Unsigned = 1,
    /// As a floating-point number.
    Float = 2,
    /// As none of those. Only its size is checked, as for a struct.
    None = 3,
}

/// The type of a value, or of the elements of a buffer or an array.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Element {
    /// One of the values of xclmatch_number.
    number: c_int,
    /// Its size in bytes.
    size: usize,
}

impl Element {
    /// C code may store any number in an enum, so the number is checked before it becomes one.
    pub(crate) fn checked(self) -> Result<launch::Element, Error> {
        let kinds = [
            (Number::Signed as c_int, Kind::Signed),
            (Number::Unsigned as c_int, Kind::Unsigned),
            (Number::Float as c_int, Kind::Float),
            (Number::None as c_int, Kind::Bytes),
        ];
        match kinds.into_iter().find(|(known, _)| *known == self.number) {
            Some((_, kind)) if self.size > 0 => Ok(launch::Element::new(kind, self.size)),
            _ => Err(Error::usage("an element has no size, or no value of xclmatch_number")),
        }
    }
}

/// Memory on a card. It keeps the card programmed and leased.
pub struct Buffer {
    pub(crate) memory: UntypedBuffer,
    /// Whether XRT's object for it is an `xrt::bo`.
    pub(crate) is_native: bool,
}

/// The host's side of a buffer. While it lives, that side is sent before each run that is given the
/// buffer, and fetched after it.
pub struct View(launch::View);

/// What a view is for.
#[repr(C)]
pub enum Purpose {
    /// To read the elements.
    Read = 0,
    /// To read them and change them.
    Change = 1,
    /// To set all of them, so that none is fetched.
    Overwrite = 2,
}

/// Frees a buffer. Its memory stays until its runs and views have ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_buffer_free(buffer: *mut Buffer) {
    // SAFETY: the caller gives it up.
    unsafe { free(buffer) }
}

/// Replaces `count` elements from index `start` on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_buffer_write(
    buffer: Option<&Buffer>,
    start: usize,
    elements: *const c_void,
    count: usize,
) -> Status {
    guarded(|| {
        let memory = &given(buffer, "buffer")?.memory;
        let size = count.saturating_mul(memory.element().size);
        // SAFETY: the caller has that many elements.
        memory.write(start, unsafe { items(elements.cast(), size, "elements") }?)
    })
}

/// Copies out `count` elements from index `start` on, as the device has them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_buffer_read(
    buffer: Option<&Buffer>,
    start: usize,
    elements: *mut c_void,
    count: usize,
) -> Status {
    guarded(|| {
        let memory = &given(buffer, "buffer")?.memory;
        let size = count.saturating_mul(memory.element().size);
        // SAFETY: the caller has room for that many elements.
        unsafe {
            if items(elements.cast::<u8>(), size, "elements")?.is_empty() {
                return Ok(());
            }
            memory.read(start, slice::from_raw_parts_mut(elements.cast(), size))
        }
    })
}

/// Lends a buffer's elements with no copy. `purpose` is one of the values of xclmatch_purpose. The caller
/// owns *view, and frees it with xclmatch_view_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_buffer_view(
    buffer: Option<&Buffer>,
    purpose: c_int,
    view: *mut *mut View,
) -> Status {
    let purposes = [
        (Purpose::Read as c_int, InPlace::Read),
        (Purpose::Change as c_int, InPlace::Change),
        (Purpose::Overwrite as c_int, InPlace::Overwrite),
    ];
    let make = || match purposes.into_iter().find(|(known, _)| *known == purpose) {
        Some((_, purpose)) => Ok(View(given(buffer, "buffer")?.memory.view(purpose)?)),
        None => Err(Error::usage(format!("{purpose} is no value of xclmatch_purpose"))),
    };
    // SAFETY: the caller's pointer is writable or NULL.
    unsafe { store(view, "view", make) }
}

/// The first element of a view. Leave the elements alone while a run has the buffer. Borrowed from the
/// view.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_view_data(view: Option<&View>) -> *mut c_void {
    view.map_or(ptr::null_mut(), |view| view.0.start().cast())
}

/// Frees a view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_view_free(view: *mut View) {
    // SAFETY: the caller gives it up.
    unsafe { free(view) }
}

/// For xclmatch_xrt.hpp. Gives a buffer's xrt::bo, which is borrowed from the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_buffer_xrt_bo(
    buffer: Option<&Buffer>,
    bo: Option<&mut *mut c_void>,
) -> Status {
    guarded(|| {
        let Buffer { memory, is_native: true } = given(buffer, "buffer")? else {
            return Err(Error::usage("the buffer's card was loaded through OpenCL")
                .with_fix("load it with `load_xrt`"));
        };
        *given(bo, "bo")? = memory.xrt_handle()?;
        Ok(())
    })
}
