//! XRT's C API, for a card that OpenCL has programmed.
//!
//! XRT's OpenCL calls every run and every blocking transfer a success, whatever the driver says. Its
//! C API reports them truly, and can share the device that OpenCL has opened.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::ptr;
use std::sync::{Arc, Mutex, Once, OnceLock};

use libloading::Library;

use super::queue;
use super::xrt::{Calls, Close, Device, Raw, XrtResult};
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
    open_device: unsafe extern "C" fn(Raw) -> Raw,
    close_device: Close,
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

fn find_functions(release: Option<Release>) -> Result<CApi, libloading::Error> {
    let knows_layout = release.is_some_and(|release| KNOWN_LAYOUT_OF_RUN.contains(&release));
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
        let packet = library.get(b"_ZNK3xrt3run14get_ert_packetEv").ok().map(|symbol| *symbol);
        Ok(CApi {
            calls,
            open_device: *library.get(b"xrtDeviceOpenFromXcl")?,
            close_device: *library.get(b"xrtDeviceClose")?,
            open_run: *library.get(b"xrtRunOpen")?,
            close_run: *library.get(b"xrtRunClose")?,
            packet: packet.filter(|_| knows_layout),
            _library: library,
        })
    }
}

unsafe extern "C" fn open_run(kernel: Raw) -> Raw {
    static AT_EXIT: Once = Once::new();
    // SAFETY: the function takes no arguments, and does not unwind.
    AT_EXIT.call_once(|| _ = unsafe { nix::libc::atexit(give_up_runs) });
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
pub(crate) fn attach(card: &Programmed, binary_uuid: [u8; 16]) -> XrtResult<Arc<Device>> {
    let api = C_API.get_or_init(|| find_functions(card.release).map_err(|error| error.to_string()));
    let api = api.as_ref()?;
    let answer = card.device.get_data(CL_DEVICE_HANDLE).map_err(|error| error.to_string())?;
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
            && let Some(api) = c_api()
        {
            // SAFETY: nothing uses the handle any more.
            unsafe { (api.close_device)(raw) };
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
        let is_asked = |release| find_functions(release).unwrap().packet.is_some();
        assert!(is_asked(Some(Release(2, 13))) && is_asked(Some(Release(2, 25))));
        assert!(!is_asked(Some(Release(2, 26))) && !is_asked(None));
    }
}
