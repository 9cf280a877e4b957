//! XRT's OpenCL in this process.

use std::sync::OnceLock;
use std::time::Duration;

use nix::errno::Errno;
use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::error_codes::ClError;

use super::installation::{Installation, Release};
use super::releasing::Releasing;
use super::start::{self, StartFault, Started};
use super::{
    Backend, ClContext, ClDevice, ClKernel, ClProgram, Download, Fault, Place, Refusal, Step,
    legacy_context, order, parallel,
};
use crate::device::amdxdna;
use crate::pci::PciAddress;

const CL_DEVICE_PCIE_BDF: u32 = 0x1120;

/// Returns the PCI address of one of XRT's devices. Asking opens the device.
pub(super) fn address(device: ClDevice) -> Option<PciAddress> {
    let bytes = device.get_data(CL_DEVICE_PCIE_BDF).ok()?;
    String::from_utf8_lossy(&bytes).trim_end_matches('\0').parse().ok()
}

/// A wanted kernel that a card or a unit serves.
#[derive(Debug)]
pub(crate) struct WantedKernel {
    pub name: String,
    /// The name that it is opened by, which may choose a unit.
    name_in_xrt: String,
    object: OnceLock<Releasing<ClKernel>>,
}

impl WantedKernel {
    pub(crate) fn new(name: &str, name_in_xrt: &str) -> Self {
        Self { name: name.into(), name_in_xrt: name_in_xrt.into(), object: OnceLock::new() }
    }

    /// Returns OpenCL's object, which is made if there is none yet.
    pub(crate) fn open(&self, card: &Programmed) -> Result<&ClKernel, Fault> {
        if let Some(object) = self.object.get() {
            return Ok(object);
        }
        let made = card.kernel(&self.name_in_xrt)?;
        Ok(self.object.get_or_init(|| made))
    }

    pub(crate) fn close(&mut self) {
        self.object.take();
    }
}

pub(crate) type Kernels = Vec<WantedKernel>;

/// The backend of host programs. Its handles work with the OpenCL loader's calls.
pub(crate) struct InProcess;

impl Backend for InProcess {
    type Handles = (Kernels, Programmed);

    fn program(
        &self,
        downloads: Vec<Download>,
        limit: Duration,
    ) -> Result<Vec<Result<Self::Handles, Fault>>, StartFault> {
        // XRT lists the cards once in a process, so the same is done here.
        static RUNTIME: OnceLock<Runtime> = OnceLock::new();
        let runtime = match RUNTIME.get() {
            Some(runtime) => runtime,
            None => {
                let xrt = Installation::find();
                let started = start::try_in_a_shell(&xrt).and_then(|()| Runtime::start(&xrt));
                let started = started.map_err(StartFault::or_shortage)?;
                RUNTIME.get_or_init(|| started)
            }
        };
        Ok(parallel::results(downloads, limit, |download: &Download| {
            order::check_node(&download.device)?;
            let card = runtime.program(download.place(), download.bytes())?;
            let kernels: Kernels =
                download.kernels().iter().map(|name| WantedKernel::new(name, name)).collect();
            for kernel in &kernels {
                kernel.open(&card)?;
            }
            Ok((kernels, card))
        }))
    }
}

/// XRT's devices, none of which has been opened.
pub(super) struct Runtime {
    pub release: Option<Release>,
    pub devices: Vec<ClDevice>,
    /// The address of each device that is a card. `None` where XRT's list cannot be this one.
    pub cards: Option<Vec<PciAddress>>,
}

impl Runtime {
    pub(super) fn start(xrt: &Installation) -> Result<Self, StartFault> {
        let Started { platform, release } = start::in_this_process(xrt)?;
        start::check_loader()?;
        let ids = platform.and_then(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).ok());
        let devices: Vec<ClDevice> = ids.into_iter().flatten().map(ClDevice::new).collect();
        if devices.is_empty()
            && let Some(fault) = start::edge_variable_fault(release)
        {
            return Err(fault);
        }
        let cards = order::cards("/".as_ref(), release);
        let npus = amdxdna::listed_by_xrt("/".as_ref());
        // XRT sees NPUs only through a plugin.
        let agrees = [cards.len(), cards.len() + npus.len()].contains(&devices.len());
        Ok(Self { release, devices, cards: agrees.then_some(cards) })
    }

    /// Opens one device and downloads `image`, which must have been checked: XRT follows its
    /// offsets blindly.
    pub(super) fn program(&self, place: Place, image: &[u8]) -> Result<Programmed, Fault> {
        let index = match place {
            Place::Card(card) => {
                let cards = self.cards.as_ref().ok_or(Fault::StaleList)?;
                cards.iter().position(|&listed| listed == card).ok_or(Fault::Unlisted)?
            }
            Place::Board { index } => index,
        };
        let device = *self.devices.get(index).ok_or(Fault::Unlisted)?;
        // XRT opens and closes a card for a question that comes without a context, so that is first.
        let context = attempt(Step::Open, || ClContext::from_device(&device))?;
        match (place, address(device)) {
            (Place::Card(card), found) if found == Some(card) => {
                legacy_context::download(found, image).map_err(Fault::Refused)?;
            }
            // XRT makes up an address on bus 0 for a board, and no card is there.
            (Place::Board { .. }, found)
                if found.is_none_or(|found| found.slot().number() == 0) => {}
            _ => return Err(Fault::StaleList),
        }
        let ids = [device.id()];
        let program = attempt(Step::Download, || {
            // SAFETY: the device is the context's one device.
            let mut program = unsafe { ClProgram::create_from_binary(&context, &ids, &[image]) }?;
            program.build(&ids, "").map(|()| program)
        })?;
        Ok(Programmed { program, context: Releasing(context), device })
    }
}

/// A device with its program. The fields drop in the order in which XRT wants them released.
#[derive(Debug)]
pub(crate) struct Programmed {
    pub program: ClProgram,
    pub context: Releasing<ClContext>,
    pub device: ClDevice,
}

impl Programmed {
    pub(super) fn kernel(&self, name: &str) -> Result<Releasing<ClKernel>, Fault> {
        attempt(Step::Kernel, || ClKernel::create(&self.program, name)).map(Releasing)
    }
}

/// XRT answers every refusal of the driver with "out of host memory", so its code is not kept.
/// The thread's last error is usually the driver's.
fn attempt<T>(step: Step, call: impl FnOnce() -> Result<T, ClError>) -> Result<T, Fault> {
    Errno::clear();
    call().map_err(|_| Fault::Refused(Refusal::new(step, Errno::last_raw(), "")))
}
