//! Stands in for the xocl kernel driver under unmodified XRT, through `LD_PRELOAD`.
//!
//! Paths of sysfs and of the nodes are moved into the host tree that `VIRTUAL_CARD_ROOT` names,
//! and ioctls on a node are answered here. Everything above the system call is real.

mod card;
mod checks;
mod node;

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_ulong, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use card::Card;

fn root() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<PathBuf>> = OnceLock::new();
    ROOT.get_or_init(|| std::env::var_os("VIRTUAL_CARD_ROOT").map(PathBuf::from)).as_deref()
}

/// A path of the driver's, moved into the host tree.
fn redirect(path: &str) -> Option<CString> {
    ["/sys/bus/pci", "/dev/dri", "/dev/xfpga"].iter().find(|prefix| path.starts_with(*prefix))?;
    let root = root()?;
    if let Some(address) = path.strip_suffix("/kdsstat").and_then(|rest| rest.rsplit('/').next()) {
        Card::at(root, address).refresh_clients();
    }
    CString::new(format!("{}{path}", root.display())).ok()
}

fn track(path: &str, fd: c_int) {
    let card = path.strip_prefix("/dev/dri/").and_then(|node| Card::with_node(root()?, node));
    if let (Some(card), 0..) = (card, fd) {
        node::opened(fd, card);
    }
}

/// The C library's own function of this name.
macro_rules! real {
    ($name:ident: fn($($kind:ty),*) -> $result:ty) => {
        std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($kind),*) -> $result>(
            libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()),
        )
    };
}

/// Defines functions that redirect their path. Arguments before the path go in brackets.
macro_rules! redirected {
    ($(fn $name:ident([$($before:ident: $before_kind:ty),*] $(, $after:ident: $after_kind:ty)*)
        -> $result:ty $(, then $then:ident)?;)*) => {$(
        /// # Safety
        /// As for the C library's function of this name.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            $($before: $before_kind,)* path: *const c_char $(, $after: $after_kind)*
        ) -> $result {
            // SAFETY: the caller's arguments are passed on, with another valid path at most.
            unsafe {
                let text = if path.is_null() { "" } else { CStr::from_ptr(path).to_str().unwrap_or("") };
                let moved = redirect(text);
                let real = real!($name: fn($($before_kind,)* *const c_char $(, $after_kind)*) -> $result);
                let result = real($($before,)* moved.as_deref().map_or(path, CStr::as_ptr) $(, $after)*);
                $($then(text, result);)?
                result
            }
        }
    )*};
}

redirected! {
    fn open([], flags: c_int, mode: c_uint) -> c_int, then track;
    fn open64([], flags: c_int, mode: c_uint) -> c_int, then track;
    fn __open_2([], flags: c_int) -> c_int, then track;
    fn fopen([], mode: *const c_char) -> *mut c_void;
    fn fopen64([], mode: *const c_char) -> *mut c_void;
    fn opendir([]) -> *mut c_void;
    fn access([], mode: c_int) -> c_int;
    fn stat([], buffer: *mut c_void) -> c_int;
    fn stat64([], buffer: *mut c_void) -> c_int;
    fn statx([folder: c_int], flags: c_int, mask: c_uint, buffer: *mut c_void) -> c_int;
}

/// # Safety
/// As for the C library's `ioctl`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut u8) -> c_int {
    // SAFETY: the caller passes the structure that goes with the request.
    unsafe {
        let Some(node) = node::find(fd) else {
            return real!(ioctl: fn(c_int, c_ulong, *mut u8) -> c_int)(fd, request, argument);
        };
        let errno = node.lock().unwrap().ioctl(fd, request as u8, argument);
        *libc::__errno_location() = errno;
        -c_int::from(errno != 0)
    }
}

/// # Safety
/// As for the C library's `close`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn close(fd: c_int) -> c_int {
    node::closed(fd);
    // SAFETY: the caller owns the descriptor.
    unsafe { libc::syscall(libc::SYS_close, fd) as c_int }
}
