//! XRT's C API, for a card that OpenCL or `pyxrt` has programmed.
//!
//! XRT's OpenCL calls every run and every blocking transfer a success, whatever the driver says. Its
//! C API reports them truly, and can share the device that OpenCL has opened.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::{Arc, Mutex, Once, OnceLock};

use libloading::Library;
use nix::libc;

use super::calls::{Calls, Close, Image, Raw, XrtResult};
use super::queue;
use super::xrt::{Context, Device};
use crate::backend::installation::Release;
use crate::backend::opencl::Programmed;
use crate::os::locked;

/// The query of XRT's OpenCL that gives the driver's handle for a device.
const CL_DEVICE_HANDLE: u32 = 0x1121;

/// The releases in whose source an `xrt::run` is one shared pointer to the object that the C handle
/// points to. No other release is asked for a run's packet.
const KNOWN_LAYOUT_OF_RUN: RangeInclusive<Release> = Release(2, 13)..=Release(2, 25);

struct CApi {
    calls: Calls,
    open_shared: unsafe extern "C" fn(Raw) -> Raw,
    open_by_address: unsafe extern "C" fn(*const c_char) -> Raw,
    open_by_index: unsafe extern "C" fn(c_uint) -> Raw,
    load: unsafe extern "C" fn(Raw, *const u8) -> c_int,
    open_run: unsafe extern "C" fn(Raw) -> Raw,
    close_run: Close,
    /// The C++ method `xrt::run::get_ert_packet`, which has no C form.
    packet: Option<unsafe extern "C" fn(&[Raw; 2]) -> *mut u32>,
    _library: Library,
}

static C_API: OnceLock<XrtResult<CApi>> = OnceLock::new();

/// Returns the functions, once a device has been attached.
fn c_api() -> Option<&'static CApi> {
    C_API.get()?.as_ref().ok()
}

/// XRT makes only one C handle for a device, so each one is shared and counted.
struct Shared {
    handle: usize,
    users: usize,
}

/// The devices that are open, by the driver's handle.
static OPEN_DEVICES: Mutex<BTreeMap<usize, Shared>> = Mutex::new(BTreeMap::new());

/// The handles of all runs, which XRT destroys as the process exits.
static OPEN_RUNS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// Returns the release of the library that holds this function.
fn release_with(function: Raw) -> Option<Release> {
    // SAFETY: zeros are valid for the structure, and a name that `dladdr` gives is a string.
    let library = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(function, &raw mut found) != 0).then(|| CStr::from_ptr(found.dli_fname))?
    };
    Release::of_library(OsStr::from_bytes(library.to_bytes()).as_ref())
}

fn find_functions(known_layout: RangeInclusive<Release>) -> Result<CApi, libloading::Error> {
    // SAFETY: XRT's OpenCL or `pyxrt` has loaded this library already, and each function has the type that XRT's
    // headers give it. The library is never closed.
    unsafe {
        let library = Library::new("libxrt_coreutil.so.2")?;
        let calls = Calls {
            version: Calls::VERSION,
            open_device,
            close_device: *library.get(b"xrtDeviceClose")?,
            open_context,
            close_context: leave_to_device,
            open_kernel: *library.get(b"xrtPLKernelOpen")?,
            close_kernel: *library.get(b"xrtKernelClose")?,
            memory_group: *library.get(b"xrtKernelArgGroupId")?,
            allocate: *library.get(b"xrtBOAlloc")?,
            free: *library.get(b"xrtBOFree")?,
            map: *library.get(b"xrtBOMap")?,
            address: *library.get(b"xrtBOAddress")?,
            sync: *library.get(b"xrtBOSync")?,
            open_run,
            close_run,
            // This is `xrtRunSetArgV`, which XRT exports only under its C++ name.
            set_value: *library.get(b"_Z13xrtRunSetArgVPviPKvm")?,
            start: *library.get(b"xrtRunStart")?,
            state: *library.get(b"xrtRunState")?,
            wait: *library.get(b"xrtRunWait")?,
            packet: Some(packet_of),
            bind: None,
            open_kernel_with_elf: None,
            last_failure: None,
        };
        let packet = library.get(b"_ZNK3xrt3run14get_ert_packetEv").ok().map(|symbol| *symbol);
        let release = release_with(calls.start as Raw);
        let knows_layout = release.is_some_and(|release| known_layout.contains(&release));
        Ok(CApi {
            calls,
            open_shared: *library.get(b"xrtDeviceOpenFromXcl")?,
            open_by_address: *library.get(b"xrtDeviceOpenByBDF")?,
            open_by_index: *library.get(b"xrtDeviceOpen")?,
            load: *library.get(b"xrtDeviceLoadXclbin")?,
            open_run: *library.get(b"xrtRunOpen")?,
            close_run: *library.get(b"xrtRunClose")?,
            packet: packet.filter(|_| knows_layout),
            _library: library,
        })
    }
}

fn functions() -> XrtResult<&'static CApi> {
    let find = || find_functions(KNOWN_LAYOUT_OF_RUN).map_err(|error| error.to_string());
    Ok(C_API.get_or_init(find).as_ref()?)
}

/// Returns the table, for a process that has loaded XRT by some other way than OpenCL.
pub(crate) fn calls() -> XrtResult<&'static Calls> {
    Ok(&functions()?.calls)
}

unsafe extern "C" fn open_device(address: *const c_char, index: c_uint) -> Raw {
    let Some(api) = c_api() else { return ptr::null_mut() };
    // SAFETY: the caller's address is a string or null.
    unsafe {
        if address.is_null() { (api.open_by_index)(index) } else { (api.open_by_address)(address) }
    }
}

/// The C API has no contexts, so the device's own handle stands for one.
unsafe extern "C" fn open_context(device: Raw, binary: &Image) -> Raw {
    // SAFETY: the caller's device is alive, and its bytes are a whole binary.
    let is_loaded = c_api().is_some_and(|api| unsafe { (api.load)(device, binary.bytes) } == 0);
    if is_loaded { device } else { ptr::null_mut() }
}

extern "C" fn leave_to_device(_context: Raw) -> c_int {
    0
}

unsafe extern "C" fn open_run(kernel: Raw) -> Raw {
    static AT_EXIT: Once = Once::new();
    // SAFETY: the function takes no arguments, and does not unwind.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(give_up_runs) });
    // SAFETY: the caller's kernel is alive.
    let run = c_api().map_or(ptr::null_mut(), |api| unsafe { (api.open_run)(kernel) });
    if !run.is_null() {
        locked(&OPEN_RUNS).insert(run as usize);
    }
    run
}

unsafe extern "C" fn close_run(run: Raw) -> c_int {
    locked(&OPEN_RUNS).remove(&(run as usize));
    // SAFETY: the caller closes a run once.
    c_api().map_or(-1, |api| unsafe { (api.close_run)(run) })
}

/// Tells XRT that every run has been aborted, as the driver is about to do. XRT 2.25 would else end
/// the process with SIGABRT when it destroys a run that is still going.
extern "C" fn give_up_runs() {
    const STATE: u32 = 0xf;
    const ABORTED: u32 = 6;
    queue::stop_watchers();
    let Some(api) = c_api() else { return };
    for &run in locked(&OPEN_RUNS).iter() {
        // SAFETY: the lock keeps the run open, and a packet starts with the word that has its state.
        unsafe {
            let header = packet_of(run as Raw);
            if !header.is_null() {
                header.write_volatile(header.read_volatile() & !STATE | ABORTED);
                (api.calls.state)(run as Raw);
            }
        }
    }
}

unsafe extern "C" fn packet_of(run: Raw) -> *mut u32 {
    let Some(CApi { packet: Some(packet), .. }) = c_api() else { return ptr::null_mut() };
    // SAFETY: the release is one of `KNOWN_LAYOUT_OF_RUN`, where the method reads only the first half
    // of the shared pointer.
    unsafe { packet(&[run, ptr::null_mut()]) }
}

/// Returns the C API's side of a device whose OpenCL context outlives the result.
pub(crate) fn attach(card: &Programmed, binary_uuid: [u8; 16]) -> XrtResult<Context> {
    let api = functions()?;
    let answer = card.device.get_data(CL_DEVICE_HANDLE).map_err(|error| error.to_string())?;
    let answer = answer.try_into().map_err(|_| "its OpenCL gives no handle for the device")?;
    let driver_handle = usize::from_ne_bytes(answer);

    let mut open_devices = locked(&OPEN_DEVICES);
    let raw = match open_devices.get(&driver_handle) {
        Some(shared) => shared.handle as Raw,
        // SAFETY: OpenCL keeps the driver's handle open.
        None => unsafe { (api.open_shared)(driver_handle as Raw) },
    };
    let handle = api.calls.own(raw, detach)?;
    open_devices.entry(driver_handle).or_insert(Shared { handle: raw as usize, users: 0 }).users +=
        1;
    let device = Arc::new(Device { calls: &api.calls, handle });
    Ok(Context { handle: api.calls.own(raw, leave_to_device)?, device, binary_uuid })
}

/// Counts one user less, and closes the handle after the last.
unsafe extern "C" fn detach(raw: Raw) -> c_int {
    locked(&OPEN_DEVICES).retain(|_, shared| {
        if shared.handle == raw as usize {
            shared.users -= 1;
        }
        if shared.users == 0
            && let Some(api) = c_api()
        {
            // SAFETY: nothing uses the handle any more.
            unsafe { (api.calls.close_device)(raw) };
        }
        shared.users > 0
    });
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_release_whose_layout_is_known_is_asked_for_a_packet() {
        kit::needs!(VirtualCards);
        let is_asked = |known| find_functions(known).unwrap().packet.is_some();
        assert!(is_asked(KNOWN_LAYOUT_OF_RUN));
        assert!(!is_asked(Release(2, 14)..=Release(2, 24)));
    }
}
