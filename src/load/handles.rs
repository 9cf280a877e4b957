//! The OpenCL handles through which a card and its units are used.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::Arc;

use opencl3::command_queue::CommandQueue;

use super::reserved::Selection;
use crate::backend::cause::Cause;
use crate::backend::opencl::{Kernels, Programmed, WantedKernel};
use crate::backend::partition::{self, Slice};
use crate::backend::{ClContext, ClDevice, ClKernel, ClProgram, Refusal, Step};
use crate::error::Error;
use crate::launch::design::Design;
use crate::launch::{Target, c_api};

/// What a card shares with its units and its launchers. The program goes before the lease does.
#[derive(Debug)]
struct Loaded {
    program: Programmed,
    selection: Selection,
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
    pub(super) target: Target,
    loaded: Arc<Loaded>,
}

impl OpenCl {
    pub(super) fn new((kernels, program): (Kernels, Programmed), selection: &Selection) -> Self {
        let loaded = Arc::new(Loaded { program, selection: selection.clone() });
        let Selection { device, binary, kernels: names, .. } = selection;
        let (shared, uuid) = (Arc::clone(&loaded), binary.uuid.into_bytes());
        let design = Design::new(device, binary, names, (), move || {
            c_api::attach(&shared.program, uuid).map_err(|cause| Refusal::new(Step::Open, 0, cause))
        });
        Self::of(kernels, None, Target::new(vec![design]), loaded)
    }

    fn of(mut kernels: Kernels, slice: Option<Slice>, target: Target, loaded: Arc<Loaded>) -> Self {
        // OpenCL's objects would keep these units from a launcher, so they are made when asked for.
        if loaded.selection.binary.kernels.iter().any(xclbin::Kernel::is_exclusive) {
            kernels.iter_mut().for_each(WantedKernel::close);
        }
        let no_kernel = ManuallyDrop::new(ClKernel::new(ptr::null_mut()));
        Self { kernels, no_kernel, slice, target, loaded }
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

    /// Returns the name of each unit's kernel, the name of the unit, and handles for it alone.
    pub(super) fn split(&self) -> Result<Vec<(String, String, Self)>, Error> {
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
            let handles = Self::of(
                vec![kernel],
                Some(slice),
                self.target.of_unit(&unit.name),
                Arc::clone(&self.loaded),
            );
            units.push((name.clone(), unit.name.clone(), handles));
        }
        Ok(units)
    }
}
