//! What a card and a unit are used through: the handles of OpenCL, or those of XRT's native API.

use std::fmt::Debug;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::Arc;

use opencl3::command_queue::CommandQueue;

use super::reserved::Selection;
use crate::backend::cause::Cause;
use crate::backend::opencl::{Kernels, Programmed, WantedKernel};
use crate::backend::partition::{self, Slice};
use crate::backend::{ClContext, ClDevice, ClKernel, ClProgram};
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Error;
use crate::launch::card::LoadedCard;
#[cfg(feature = "xrt")]
use crate::launch::native::Opened;
use crate::launch::queue::Queue;
use crate::launch::xrt::XrtResult;
use crate::launch::{c_api, xrt};

/// One of XRT's APIs, through which kernels can be launched.
pub(super) trait Api: Sized {
    /// Returns the card, and the runs on it that have not ended.
    fn loaded(&self) -> (Arc<dyn LoadedCard>, &Arc<Queue>);

    /// Returns the name of each unit's kernel, the name of the unit, and handles for it alone.
    fn split(&self) -> Result<Vec<(String, String, Self)>, Error>;
}

/// What a card shares with its units and its launchers. The program goes before the lease does.
#[derive(Debug)]
struct Loaded<Program> {
    program: Program,
    selection: Selection,
    queue: Arc<Queue>,
}

impl<Program> Loaded<Program> {
    fn new(program: Program, selection: &Selection) -> Arc<Self> {
        Arc::new(Self { program, selection: selection.clone(), queue: Arc::default() })
    }
}

/// A programmed device that a launcher can make its calls on.
trait Attach: Debug + Send + Sync {
    fn attach(&self, binary: &Binary) -> XrtResult<Arc<xrt::Device>>;
}

impl Attach for Programmed {
    fn attach(&self, binary: &Binary) -> XrtResult<Arc<xrt::Device>> {
        c_api::attach(self, binary.uuid.into_bytes())
    }
}

#[cfg(feature = "xrt")]
impl Attach for Opened {
    fn attach(&self, _: &Binary) -> XrtResult<Arc<xrt::Device>> {
        Ok(Arc::clone(&self.device))
    }
}

impl<Program: Attach> LoadedCard for Loaded<Program> {
    fn device(&self) -> &Device {
        &self.selection.device
    }

    fn binary(&self) -> &Binary {
        &self.selection.binary
    }

    fn attach(&self) -> XrtResult<Arc<xrt::Device>> {
        self.program.attach(&self.selection.binary)
    }
}

/// The OpenCL handles of a card or of one of its units. Release your own queues and buffers before
/// you drop these.
#[derive(Debug)]
pub struct OpenCl {
    kernels: Kernels,
    /// What `kernel` returns where XRT can open none of the wanted kernels.
    no_kernel: ManuallyDrop<ClKernel>,
    /// The sub-device, if these are a unit's handles.
    slice: Option<Slice>,
    loaded: Arc<Loaded<Programmed>>,
}

impl OpenCl {
    pub(super) fn new((kernels, program): (Kernels, Programmed), selection: &Selection) -> Self {
        Self::of(kernels, None, Loaded::new(program, selection))
    }

    fn of(mut kernels: Kernels, slice: Option<Slice>, loaded: Arc<Loaded<Programmed>>) -> Self {
        // OpenCL's objects would keep these units from a launcher, so they are made when asked for.
        if loaded.selection.binary.kernels.iter().any(xclbin::Kernel::is_exclusive) {
            kernels.iter_mut().for_each(WantedKernel::close);
        }
        let no_kernel = ManuallyDrop::new(ClKernel::new(ptr::null_mut()));
        Self { kernels, no_kernel, slice, loaded }
    }

    /// Returns a new in-order queue, made with the one call that XRT supports.
    ///
    /// # Errors
    /// It fails when XRT refuses.
    pub fn queue(&self) -> Result<CommandQueue, Error> {
        // XRT has only the call of OpenCL 1.2, and crashes in the one that has replaced it.
        #[allow(deprecated)]
        // SAFETY: the device is the context's own.
        let queue = unsafe { CommandQueue::create(self.context(), self.cl_device().id(), 0) };
        queue.map_err(|error| {
            Error::of_device(format!("XRT could not create a command queue: {error}"))
        })
    }

    /// Returns the OpenCL device. A unit's is a sub-device, unless its card has no other unit.
    pub fn cl_device(&self) -> ClDevice {
        self.slice.as_ref().map_or(self.loaded.program.device, |slice| slice.device)
    }

    /// Returns a context that holds that one device.
    pub fn context(&self) -> &ClContext {
        match &self.slice {
            Some(slice) => &slice.context,
            None => &self.loaded.program.context,
        }
    }

    /// Returns the built program.
    pub fn program(&self) -> &ClProgram {
        &self.loaded.program.program
    }

    /// Returns the first of the wanted kernels. A unit's is an object that no other unit shares.
    ///
    /// XRT has no object for a free-running or user-managed kernel. If only such kernels were wanted,
    /// this is a null kernel, which every OpenCL call refuses with `CL_INVALID_KERNEL`. So it is
    /// while a launcher holds a unit that XRT gives to one owner, such as one with a mailbox.
    pub fn kernel(&self) -> &ClKernel {
        self.kernels().next().map_or(&self.no_kernel, |(_, kernel)| kernel)
    }

    /// Returns all the wanted kernels that it serves and that XRT can start, by name.
    pub fn kernels(&self) -> impl Iterator<Item = (&str, &ClKernel)> {
        let card = &self.loaded.program;
        self.kernels.iter().map(|one| (&*one.name, one.open(card).unwrap_or(&self.no_kernel)))
    }
}

impl Api for OpenCl {
    fn loaded(&self) -> (Arc<dyn LoadedCard>, &Arc<Queue>) {
        (self.loaded.clone(), &self.loaded.queue)
    }

    fn split(&self) -> Result<Vec<(String, String, Self)>, Error> {
        let Loaded { program, selection: Selection { device, binary, .. }, .. } = &*self.loaded;
        let slices = partition::slices(program)?;
        // XRT lists units kernel by kernel. Some releases leave out those without registers.
        let mut layout = Vec::new();
        for kernel in binary.kernels.iter() {
            layout.extend(kernel.layout.iter().map(|unit| (&kernel.name, unit)));
        }
        if layout.len() != slices.len() {
            layout.retain(|(_, unit)| unit.base_address.is_some());
        }
        if layout.len() != slices.len() {
            let (id, found, listed) = (&device.id, slices.len(), layout.len());
            let message =
                format!("XRT split {id} into {found} units, and its binary lists {listed}");
            return Err(Error::of_device(message));
        }
        let mut units = Vec::new();
        for ((name, unit), slice) in layout.into_iter().zip(slices) {
            let is_it = |(kernel, units): (&str, Vec<&str>)| {
                kernel == name && (units.is_empty() || units.contains(&unit.name.as_str()))
            };
            if !self.kernels.iter().any(|wanted| is_it(xclbin::Kernel::split_name(&wanted.name))) {
                continue;
            }
            // The kernel is bound to the unit by name, so that XRT refuses work if the sub-device is
            // another unit.
            let kernel = WantedKernel::new(name, &format!("{name}:{{{}}}", unit.name));
            kernel.open(program).map_err(|fault| Cause::Xrt(device.family, fault).error())?;
            let handles = Self::of(vec![kernel], Some(slice), Arc::clone(&self.loaded));
            units.push((name.clone(), unit.name.clone(), handles));
        }
        Ok(units)
    }
}

/// The handles of XRT's native API, which are used through a launcher or through registers.
#[cfg(feature = "xrt")]
#[derive(Debug)]
pub struct Native(Arc<Loaded<Opened>>);

#[cfg(feature = "xrt")]
impl Native {
    pub(super) fn new(program: Opened, selection: &Selection) -> Self {
        Self(Loaded::new(program, selection))
    }
}

#[cfg(feature = "xrt")]
impl Api for Native {
    fn loaded(&self) -> (Arc<dyn LoadedCard>, &Arc<Queue>) {
        (self.0.clone(), &self.0.queue)
    }

    fn split(&self) -> Result<Vec<(String, String, Self)>, Error> {
        let mut units = Vec::new();
        for kernel in self.0.selection.binary.real_kernels().filter(|one| one.can_be_started()) {
            for unit in &kernel.layout {
                units.push((kernel.name.clone(), unit.name.clone(), Self(Arc::clone(&self.0))));
            }
        }
        Ok(units)
    }
}
