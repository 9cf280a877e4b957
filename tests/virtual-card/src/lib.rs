//! Stands in for the xocl, zocl and amdxdna kernel drivers under unmodified XRT, through `LD_PRELOAD`.
//!
//! The `enter` program has mounted the host tree that `VIRTUAL_CARD_ROOT` names on `/sys` and
//! `/dev`. Ioctls on its nodes are answered here. Everything above the system call is real.

mod amdxdna;
mod array;
mod buffers;
mod card;
mod checks;
mod design;
mod node;
mod rescan;
mod solver;
mod xocl;
mod zocl;

use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use card::Card;

fn root() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<PathBuf>> = OnceLock::new();
    ROOT.get_or_init(|| std::env::var_os("VIRTUAL_CARD_ROOT").map(PathBuf::from)).as_deref()
}

/// Brings an attribute up to date that the real driver would compute as it is read.
fn refresh(path: &str) -> Option<()> {
    if let Some(node) = path.strip_prefix("/sys/class/drm/") {
        zocl::refresh_units(&Card::with_node(root()?, node.strip_suffix("/device/kds_stat")?)?);
        return Some(());
    }
    let (address, attribute) = path.strip_prefix("/sys/bus/pci/devices/")?.split_once('/')?;
    let card = Card::at(root()?, address);
    let attribute = attribute.trim_start_matches('/');
    if ["kdsstat", "xclbinuuid", "memstat_raw", "kds_custat_raw"].contains(&attribute) {
        card.await_download();
    } else if attribute.ends_with("/sec_level") {
        Card::at(root()?, &format!("{}1", address.strip_suffix('0')?)).await_download();
    }
    match attribute {
        "kdsstat" => card.refresh_clients(),
        "memstat_raw" => card.refresh_buffers(),
        "dev_hotplug_done" => rescan::try_to_finish(&card),
        _ => {}
    }
    Some(())
}

/// Notes a descriptor that has just been opened, if it is for the node of a virtual device.
fn track(path: &str, fd: c_int) {
    let name = path.strip_prefix("/dev/dri/").or_else(|| path.strip_prefix("/dev/accel/"));
    if fd >= 0
        && let Some(name) = name
        && let Some(root) = root()
        && let Some(card) = Card::with_node(root, name)
    {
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

/// Defines functions that open a path, and tell the drivers of it.
macro_rules! watched {
    ($(fn $name:ident($($after:ident: $kind:ty),*) -> $result:ty $(, then $then:ident)?;)*) => {$(
        /// # Safety
        /// As for the C library's function of this name.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(path: *const c_char $(, $after: $kind)*) -> $result {
            // SAFETY: the caller's arguments are passed on as they are.
            unsafe {
                let text = if path.is_null() { "" } else { CStr::from_ptr(path).to_str().unwrap_or("") };
                refresh(text);
                let result = real!($name: fn(*const c_char $(, $kind)*) -> $result)(path $(, $after)*);
                $($then(text, result);)?
                result
            }
        }
    )*};
}

watched! {
    fn open(flags: c_int, mode: c_uint) -> c_int, then track;
    fn open64(flags: c_int, mode: c_uint) -> c_int, then track;
    fn __open_2(flags: c_int) -> c_int, then track;
    fn __open64_2(flags: c_int) -> c_int, then track;
    fn fopen(mode: *const c_char) -> *mut c_void;
    fn fopen64(mode: *const c_char) -> *mut c_void;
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
        // A system call that succeeds leaves `errno` as it was.
        let before = *libc::__errno_location();
        let argument = node::Argument::new(argument);
        let errno = match request as u8 {
            amdxdna::WAIT_FOR_RUN => amdxdna::wait_for_run(argument),
            request => node.lock().unwrap().ioctl(request, argument),
        };
        *libc::__errno_location() = if errno == 0 { before } else { errno };
        if errno == 0 { 0 } else { -1 }
    }
}

/// # Safety
/// As for the C library's `mmap`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mmap(
    address: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: i64,
) -> *mut c_void {
    // The registers of each of up to 128 units are mapped from one page of a node, after the first.
    let page = offset / 4096;
    // SAFETY: the caller's arguments are passed on as they are.
    unsafe {
        if (1..=128).contains(&page)
            && let Some(node) = node::find(fd)
            && !node.lock().unwrap().may_map_unit(page as u32 - 1)
        {
            *libc::__errno_location() = libc::EINVAL;
            return libc::MAP_FAILED;
        }
        libc::syscall(libc::SYS_mmap, address, length, protection, flags, fd, offset) as *mut c_void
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
