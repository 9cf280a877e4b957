//! Downloads for a process whose `xrt.ini` says `hw_context = false`.
//!
//! Recent releases of XRT download a binary when they create a hardware context for it. With that
//! setting they create the context and download nothing, so the older call is made here first.

use std::ffi::{CString, c_char, c_int, c_void};

use nix::errno::Errno;

use super::{Refusal, Step, start};
use crate::pci::PciAddress;
use crate::xrt_ini;

type Open = unsafe extern "C" fn(*const c_char) -> *mut c_void;
type Load = unsafe extern "C" fn(*mut c_void, *const u8) -> c_int;
type Close = unsafe extern "C" fn(*mut c_void) -> c_int;

/// Does nothing unless that setting is made and XRT is loaded. `image` has been checked.
pub(super) fn download(card: Option<PciAddress>, image: &[u8]) -> Result<(), Refusal> {
    if xrt_ini::runtime_switch("hw_context", None) != Some(false) {
        return Ok(());
    }
    let (Some(card), Some(xrt)) = (card, start::loaded("libxrt_coreutil.so.2")) else {
        return Ok(());
    };
    let address = CString::new(card.to_string()).unwrap_or_default();
    // SAFETY: the signatures are those of XRT's xrt_device.h, and the device is closed once.
    unsafe {
        let (Ok(open), Ok(load), Ok(close)) = (
            xrt.get::<Open>("xrtDeviceOpenByBDF"),
            xrt.get::<Load>("xrtDeviceLoadXclbin"),
            xrt.get::<Close>("xrtDeviceClose"),
        ) else {
            return Ok(());
        };
        let device = open(address.as_ptr());
        if device.is_null() {
            return Err(Refusal::new(Step::Open, Errno::last_raw(), ""));
        }
        let status = load(device, image.as_ptr());
        let errno = Errno::last_raw();
        close(device);
        if status == 0 { Ok(()) } else { Err(Refusal::new(Step::Download, errno, "")) }
    }
}
