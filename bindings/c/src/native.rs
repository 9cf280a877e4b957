//! Loading through XRT's C++ API, whose calls `xclmatch_xrt.hpp` supplies.

use std::ffi::{c_char, c_void};
use std::ptr;

use xclmatch::Error;
use xclmatch::launch::Calls;

use crate::cards::{self, Card, Cards};
use crate::request::{self, Request};
use crate::status::{Status, given, guarded, optional_text, store, text_argument};

/// For xclmatch_xrt.hpp. Like xclmatch_load, for any kind of device. `calls` is the table in
/// xclmatch_calls.hpp, and lasts as long as the process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_load_xrt(
    request: *const Request,
    calls: *const c_void,
    cards: *mut *mut Cards,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL, and every version of the table starts with its
    // number.
    let load = || unsafe {
        let request = request::borrow(request)?;
        if *given(calls.cast::<u32>().as_ref(), "calls")? != Calls::VERSION {
            return Err(Error::setup(
                "the program was built with the headers of another release of xclmatch",
            )
            .with_fix("build it again"));
        }
        Ok(request.load_with_calls(&*calls.cast())?.into())
    };
    // SAFETY: the caller's pointer is writable or NULL.
    unsafe { store(cards, "cards", load) }
}

/// For xclmatch_xrt.hpp. Gives one of an NPU's designs as a list of one card. The caller owns *design,
/// and frees it with xclmatch_cards_free before or after the card's own list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_card_design(
    card: Option<&Card>,
    name: *const c_char,
    design: *mut *mut Cards,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe {
        store(design, "design", || {
            Ok(cards::native(card)?.design(&text_argument(name, "name")?)?.into())
        })
    }
}

/// For xclmatch_xrt.hpp. The card's xrt::device; NULL unless it is from xclmatch_load_xrt. Borrowed from
/// the list.
#[unsafe(no_mangle)]
pub extern "C" fn xclmatch_card_xrt_device(card: Option<&Card>) -> *mut c_void {
    cards::native(card).map_or(ptr::null_mut(), |card| card.xrt_device())
}

/// For xclmatch_xrt.hpp. Gives the card's context, and its wanted kernel of this name, or with a NULL
/// name the first. *kernel is NULL if there is none such. Both are borrowed from the list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_card_xrt_handles(
    card: Option<&Card>,
    name: *const c_char,
    context: Option<&mut *mut c_void>,
    kernel: Option<&mut *mut c_void>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller passes a string or NULL.
        let name = unsafe { optional_text(name) };
        let handles = cards::native(card)?.xrt_handles()?;
        let wanted =
            handles.kernels.iter().find(|(own, _)| name.as_ref().is_none_or(|name| own == name));
        *given(context, "context")? = handles.context;
        *given(kernel, "kernel")? = wanted.map_or(ptr::null_mut(), |(_, handle)| *handle);
        Ok(())
    })
}
