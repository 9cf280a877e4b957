//! Building a request, and making it.

use std::ffi::{CStr, OsStr, c_char};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;

use xclmatch::Error;

use crate::cards::Cards;
use crate::status::{Status, duration, guarded, null_argument, store};

/// Take only the best device, with a binary that holds every wanted kernel.
pub const XCLMATCH_ONE_DEVICE: u32 = 1;
/// Admit pairs whose verdict is "unknown". A wrong download can crash the host.
pub const XCLMATCH_FORCE: u32 = 2;
/// Take no lease, and share a device that holds the binary already.
pub const XCLMATCH_NO_LEASE: u32 = 4;
/// Where several designs share a kernel's name, take the one that was built last.
pub const XCLMATCH_NEWEST: u32 = 8;
/// Also open the archives met in folders.
pub const XCLMATCH_ARCHIVES: u32 = 16;
/// On an edge board, load the chosen binary's firmware app in place of the one that runs.
pub const XCLMATCH_SWITCH_APP: u32 = 32;

/// The kernels that are wanted, and where to look for them.
pub struct Request(pub(crate) xclmatch::Request);

unsafe fn os_str<'a>(text: *const c_char, name: &str) -> Result<&'a OsStr, Error> {
    if text.is_null() {
        return Err(null_argument(name));
    }
    // SAFETY: the caller passes a NUL-terminated string.
    Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()))
}

pub(crate) unsafe fn borrow<'a>(request: *const Request) -> Result<&'a xclmatch::Request, Error> {
    // SAFETY: the caller passes a live request or NULL.
    match unsafe { request.as_ref() } {
        Some(request) => Ok(&request.0),
        None => Err(null_argument("request")),
    }
}

/// Replaces a request by what `edit` makes of it. If that fails, the request stays as it was.
unsafe fn change(
    request: *mut Request,
    edit: impl FnOnce(xclmatch::Request) -> Result<xclmatch::Request, Error>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller passes a live request or NULL.
        let request = unsafe { request.as_mut() }.ok_or_else(|| null_argument("request"))?;
        request.0 = edit(request.0.clone())?;
        Ok(())
    })
}

/// Starts a request for a kernel: a name, or a signature such as "vadd(int*, int*, int)".
/// The caller owns the result, and frees it with xclmatch_request_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_new(kernel: *const c_char) -> *mut Request {
    let mut request = std::ptr::null_mut();
    guarded(|| {
        // SAFETY: the caller passes a string or NULL.
        let kernel = unsafe { os_str(kernel, "kernel") }?.to_string_lossy();
        request = Box::into_raw(Box::new(Request(xclmatch::Request::new(kernel))));
        Ok(())
    });
    request
}

/// Frees a request. Lists that it gave stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_free(request: *mut Request) {
    if !request.is_null() {
        // SAFETY: the caller gives up a pointer from `xclmatch_request_new`.
        drop(unsafe { Box::from_raw(request) });
    }
}

/// Asks for a further kernel. Kernels in different binaries go to different cards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_add_kernel(
    request: *mut Request,
    kernel: *const c_char,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe { change(request, |old| Ok(old.kernel(os_str(kernel, "kernel")?.to_string_lossy()))) }
}

/// Adds a file or folder to search. Without any, the usual search paths apply.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_add_path(
    request: *mut Request,
    path: *const c_char,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe { change(request, |old| Ok(old.path(os_str(path, "path")?))) }
}

/// Adds devices to choose among, by PCI address, XRT's index, board or shell name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_add_device(
    request: *mut Request,
    selector: *const c_char,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe {
        change(request, |old| Ok(old.device(os_str(selector, "selector")?.to_string_lossy())))
    }
}

/// Sets any of the XCLMATCH_ flags above, and clears the others. A count that was set stays, unless
/// XCLMATCH_ONE_DEVICE is among them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_set_flags(request: *mut Request, flags: u32) -> Status {
    let known_flags = XCLMATCH_ONE_DEVICE
        | XCLMATCH_FORCE
        | XCLMATCH_NO_LEASE
        | XCLMATCH_NEWEST
        | XCLMATCH_ARCHIVES
        | XCLMATCH_SWITCH_APP;
    let edit = |old: xclmatch::Request| {
        if flags & !known_flags != 0 {
            return Err(Error::usage(format!(
                "{flags:#x} has a flag that this release does not know"
            )));
        }
        let has = |flag| flags & flag != 0;
        Ok(old
            .one_device(has(XCLMATCH_ONE_DEVICE))
            .force(has(XCLMATCH_FORCE))
            .archives(has(XCLMATCH_ARCHIVES))
            .switch_app(has(XCLMATCH_SWITCH_APP))
            .newest(has(XCLMATCH_NEWEST))
            .lease(!has(XCLMATCH_NO_LEASE)))
    };
    // SAFETY: the caller's pointer is valid or NULL.
    unsafe { change(request, edit) }
}

/// Keeps only the binaries whose file stem, or one of whose folders, matches a pattern such as
/// "gemm*". With several, any of them will do, but xclmatch_xrt.hpp gives an NPU one design for each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_add_design(
    request: *mut Request,
    pattern: *const c_char,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe { change(request, |old| Ok(old.design(os_str(pattern, "pattern")?.to_string_lossy()))) }
}

/// Leaves out the files and folders that match a pattern such as "_x*".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_add_exclude(
    request: *mut Request,
    pattern: *const c_char,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe { change(request, |old| Ok(old.exclude(os_str(pattern, "pattern")?.to_string_lossy()))) }
}

/// Sets how long to wait for busy devices. The default is not to wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_set_wait(request: *mut Request, seconds: f64) -> Status {
    // SAFETY: the caller's pointer is valid or NULL.
    unsafe { change(request, |old| Ok(old.wait(duration(seconds)?))) }
}

/// Sets how long a download may take before its card counts as failed. The default is 600.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_set_timeout(
    request: *mut Request,
    seconds: f64,
) -> Status {
    // SAFETY: the caller's pointer is valid or NULL.
    unsafe { change(request, |old| Ok(old.timeout(duration(seconds)?))) }
}

/// Takes this many devices, all or none, with one binary that holds every wanted kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_request_set_count(request: *mut Request, count: usize) -> Status {
    let edit = |old: xclmatch::Request| match NonZeroUsize::new(count) {
        Some(count) => Ok(old.count(count)),
        None => Err(Error::usage("the count must be at least 1")),
    };
    // SAFETY: the caller's pointer is valid or NULL.
    unsafe { change(request, edit) }
}

/// Chooses, leases and programs the cards. On success the caller owns *cards, which is never
/// empty, and frees it with xclmatch_cards_free. On failure *cards is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_load(request: *const Request, cards: *mut *mut Cards) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe { store(cards, "cards", || Ok(borrow(request)?.load()?.into())) }
}

/// Like xclmatch_load, but only chooses and leases. The cards have a path
/// and an address, and no OpenCL handles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_select(
    request: *const Request,
    cards: *mut *mut Cards,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe { store(cards, "cards", || Ok(borrow(request)?.select()?.into())) }
}

/// xclmatch_load in one call: `kernel` from `path` on every card that can run it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclmatch_load_kernel(
    kernel: *const c_char,
    path: *const c_char,
    cards: *mut *mut Cards,
) -> Status {
    // SAFETY: the caller's pointers are valid or NULL.
    unsafe {
        store(cards, "cards", || {
            let request = xclmatch::Request::new(os_str(kernel, "kernel")?.to_string_lossy());
            Ok(request.path(os_str(path, "path")?).load()?.into())
        })
    }
}
