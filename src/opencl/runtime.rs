//! XRT's OpenCL devices, and programming one of them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use nix::errno::Errno;
use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::error_codes::ClError;
use opencl3::platform::get_platforms;

use super::{ClDevice, ClKernel, Context, Program, Settled, XILINX, setup};
use crate::{Error, PciAddress, PlatformName};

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

    /// Opens every device, each on a thread of its own, and hands it to `work`.
    ///
    /// XRT opens and closes a card for any question about it that comes without a context, and
    /// closing takes some 30 ms. So the context comes first, and no card waits for another.
    pub(crate) fn each<T: Send>(&self, work: impl Fn(Opened) -> Option<T> + Sync) -> Vec<T> {
        let visit = |index: usize| {
            let device = self.0[index];
            let context = Context::from_device(&device).ok()?;
            work(Opened {
                index,
                address: address(device)?,
                name: device.name().unwrap_or_default().into(),
                context,
                device,
            })
        };
        thread::scope(|scope| {
            let spawn =
                |index| (index, thread::Builder::new().spawn_scoped(scope, move || visit(index)));
            let threads: Vec<_> = (0..self.0.len()).map(spawn).collect();
            let joined = threads.into_iter().filter_map(|(index, thread)| match thread {
                Ok(thread) => thread.join().ok().flatten(),
                Err(_) => visit(index),
            });
            joined.collect()
        })
    }
}

/// One of XRT's devices, with a context on it.
pub(crate) struct Opened {
    /// XRT's index for it.
    pub index: usize,
    pub address: PciAddress,
    pub name: PlatformName,
    context: Context,
    device: ClDevice,
}

/// A device with its program. The fields drop in the order in which XRT wants them released.
#[derive(Debug)]
pub(crate) struct Programmed {
    pub program: Program,
    pub context: Settled<Context>,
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

impl Refusal {
    pub(crate) const DOWNLOAD: &str = "download the binary";
}

fn attempt<T>(step: &'static str, call: impl FnOnce() -> Result<T, ClError>) -> Result<T, Refusal> {
    Errno::clear();
    call().map_err(|_| Refusal { step, errno: Errno::last() })
}

impl Programmed {
    /// Downloads `image`, which must have been checked: XRT follows its offsets blindly.
    pub(crate) fn new(
        Opened { context, device, .. }: Opened,
        image: &[u8],
    ) -> Result<Self, Refusal> {
        let ids = [device.id()];
        // SAFETY: the device is the context's one device.
        let create = || unsafe { Program::create_from_binary(&context, &ids, &[image]) };
        let mut program = attempt(Refusal::DOWNLOAD, create)?;
        attempt("build the program", || program.build(&ids, ""))?;
        Ok(Self { program, context: Settled(context), device })
    }

    pub(crate) fn kernel(&self, name: &str) -> Result<Settled<ClKernel>, Refusal> {
        attempt("create the kernel", || ClKernel::create(&self.program, name)).map(Settled)
    }
}
