//! XRT's OpenCL devices, and programming one of them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::errno::Errno;
use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::error_codes::ClError;
use opencl3::platform::get_platforms;

use super::{ClDevice, ClKernel, Context, Program, XILINX, setup};
use crate::{Error, PciAddress};

const CL_DEVICE_PCIE_BDF: u32 = 0x1120;

/// The PCI address of one of XRT's devices.
pub(super) fn address(device: ClDevice) -> Option<PciAddress> {
    let bytes = device.get_data(CL_DEVICE_PCIE_BDF).ok()?;
    String::from_utf8_lossy(&bytes).trim_end_matches('\0').parse().ok()
}

/// XRT's devices in XRT's own order, which differs between its releases.
pub(crate) struct Runtime(Vec<ClDevice>);

impl Runtime {
    /// Starts XRT in this process, once it is known that it will not abort.
    pub(crate) fn open() -> Result<Self, Error> {
        static IS_SAFE: AtomicBool = AtomicBool::new(false);
        if !IS_SAFE.load(Relaxed) {
            setup::check()?.iter().try_for_each(setup::starts).map_err(setup::into_error)?;
            IS_SAFE.store(true, Relaxed);
        }
        // With no card XRT lists no platform, and with no platform the loader gives an error.
        let mut platforms = get_platforms().unwrap_or_default().into_iter();
        let xilinx = platforms.find(|platform| platform.name().is_ok_and(|name| name == XILINX));
        let ids = xilinx.and_then(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).ok());
        Ok(Self(ids.into_iter().flatten().map(ClDevice::new).collect()))
    }

    /// The card at an address, with XRT's index for it.
    pub(crate) fn find(&self, card: PciAddress) -> Option<(usize, ClDevice)> {
        self.0.iter().copied().enumerate().find(|&(_, device)| address(device) == Some(card))
    }
}

/// A device with its program. The fields drop in the order in which XRT wants them released.
#[derive(Debug)]
pub(crate) struct Programmed {
    pub program: Program,
    pub context: Context,
    pub device: ClDevice,
}

/// An OpenCL call that failed. XRT answers every refusal of the driver with "out of host
/// memory", so its code is not kept.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Refusal {
    /// What XRT could not do.
    pub step: &'static str,
    /// The last error of this thread, which is usually the driver's.
    pub errno: Errno,
}

fn attempt<T>(step: &'static str, call: impl FnOnce() -> Result<T, ClError>) -> Result<T, Refusal> {
    Errno::clear();
    call().map_err(|_| Refusal { step, errno: Errno::last() })
}

impl Programmed {
    /// Downloads `image`, which must have been checked: XRT follows its offsets blindly.
    pub(crate) fn new(device: ClDevice, image: &[u8]) -> Result<Self, Refusal> {
        let context = attempt("open the card", || Context::from_device(&device))?;
        let ids = [device.id()];
        // SAFETY: the device is the context's one device.
        let create = || unsafe { Program::create_from_binary(&context, &ids, &[image]) };
        let mut program = attempt("download the binary", create)?;
        attempt("build the program", || program.build(&ids, ""))?;
        Ok(Self { program, context, device })
    }

    pub(crate) fn kernel(&self, name: &str) -> Result<ClKernel, Refusal> {
        attempt("create the kernel", || ClKernel::create(&self.program, name))
    }
}
