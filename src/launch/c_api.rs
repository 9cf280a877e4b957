//! XRT's C API, for a card that OpenCL has programmed.
//!
//! XRT's OpenCL calls every run and every blocking transfer a success, whatever the driver says. Its
//! C API reports them truly, and can share the device that OpenCL has opened.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::ptr;
use std::sync::{Arc, LazyLock, Mutex, Once};

use libloading::Library;

use super::queue;
use super::xrt::{Calls, Close, Device, Raw, XrtResult};
use crate::backend::ClDevice;
use crate::os::locked;

/// The query of XRT's OpenCL that gives the driver's handle for a device.
const CL_DEVICE_HANDLE: u32 = 0x1121;

struct CApi {
    calls: Calls,
    open_device: unsafe extern "C" fn(Raw) -> Raw,
    close_device: Close,
    open_run: unsafe extern "C" fn(Raw) -> Raw,
    close_run: Close,
    /// The C++ method `xrt::run::get_ert_packet`, which has no C form.
    packet: Option<unsafe extern "C" fn(&[Raw; 2]) -> *mut u32>,
    _library: Library,
}

static C_API: LazyLock<XrtResult<CApi>> =
    LazyLock::new(|| find_functions().map_err(|error| error.to_string()));

/// XRT makes only one C handle for a device, so each one is shared and counted.
struct Shared {
    handle: usize,
    users: usize,
}

/// The devices that are open, by the driver's handle.
static OPEN_DEVICES: Mutex<BTreeMap<usize, Shared>> = Mutex::new(BTreeMap::new());

/// The handles of all runs, which XRT destroys as the process exits.
static OPEN_RUNS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

fn find_functions() -> Result<CApi, libloading::Error> {
    // SAFETY: XRT's OpenCL has loaded this library already, and each function has the type that XRT's
    // headers give it. The library is never closed.
    unsafe {
        let library = Library::new("libxrt_coreutil.so.2")?;
        let calls = Calls {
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
            packet: packet_of,
            bind: None,
            open_kernel_with_elf: None,
            last_failure: None,
        };
        Ok(CApi {
            calls,
            open_device: *library.get(b"xrtDeviceOpenFromXcl")?,
            close_device: *library.get(b"xrtDeviceClose")?,
            open_run: *library.get(b"xrtRunOpen")?,
            close_run: *library.get(b"xrtRunClose")?,
            packet: library.get(b"_ZNK3xrt3run14get_ert_packetEv").ok().map(|symbol| *symbol),
            _library: library,
        })
    }
}

unsafe extern "C" fn open_run(kernel: Raw) -> Raw {
    static AT_EXIT: Once = Once::new();
    // SAFETY: the function takes no arguments, and does not unwind.
    AT_EXIT.call_once(|| _ = unsafe { nix::libc::atexit(give_up_runs) });
    // SAFETY: the caller's kernel is alive.
    let run = C_API.as_ref().map_or(ptr::null_mut(), |api| unsafe { (api.open_run)(kernel) });
    if !run.is_null() {
        locked(&OPEN_RUNS).insert(run as usize);
    }
    run
}

unsafe extern "C" fn close_run(run: Raw) -> c_int {
    locked(&OPEN_RUNS).remove(&(run as usize));
    // SAFETY: the caller closes a run once.
    C_API.as_ref().map_or(-1, |api| unsafe { (api.close_run)(run) })
}

/// Tells XRT that every run has been aborted, as the driver is about to do. XRT 2.25 would else end
/// the process with SIGABRT when it destroys a run that is still going.
extern "C" fn give_up_runs() {
    const STATE: u32 = 0xf;
    const ABORTED: u32 = 6;
    queue::stop_watchers();
    let Ok(api) = &*C_API else { return };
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
    let Ok(CApi { packet: Some(packet), .. }) = &*C_API else { return ptr::null_mut() };
    // SAFETY: an `xrt::run` is one shared pointer to the object that the C handle points to, and the
    // method reads only the first half of that shared pointer.
    unsafe { packet(&[run, ptr::null_mut()]) }
}

/// Returns the C API's side of a device whose OpenCL context outlives the result.
pub(crate) fn attach(device: ClDevice, binary_uuid: [u8; 16]) -> XrtResult<Arc<Device>> {
    let api = C_API.as_ref()?;
    let answer = device.get_data(CL_DEVICE_HANDLE).map_err(|error| error.to_string())?;
    let answer = answer.try_into().map_err(|_| "its OpenCL gives no handle for the device")?;
    let driver_handle = usize::from_ne_bytes(answer);

    let mut open_devices = locked(&OPEN_DEVICES);
    let raw = match open_devices.get(&driver_handle) {
        Some(shared) => shared.handle as Raw,
        // SAFETY: OpenCL keeps the driver's handle open.
        None => unsafe { (api.open_device)(driver_handle as Raw) },
    };
    let handle = api.calls.own(raw, detach)?;
    open_devices.entry(driver_handle).or_insert(Shared { handle: raw as usize, users: 0 }).users +=
        1;
    Ok(Arc::new(Device { calls: &api.calls, handle, binary_uuid }))
}

/// Counts one user less, and closes the handle after the last.
unsafe extern "C" fn detach(raw: Raw) -> c_int {
    locked(&OPEN_DEVICES).retain(|_, shared| {
        if shared.handle == raw as usize {
            shared.users -= 1;
        }
        if shared.users == 0
            && let Ok(api) = &*C_API
        {
            // SAFETY: nothing uses the handle any more.
            unsafe { (api.close_device)(raw) };
        }
        shared.users > 0
    });
    0
}
