//! What a card and a unit are used through: the handles of OpenCL, or those of XRT's native API.

use std::fmt::Debug;
use std::sync::Arc;

use opencl3::command_queue::CommandQueue;

use super::reserved::Selection;
use crate::backend::cause::Cause;
use crate::backend::opencl::{Kernels, Programmed};
use crate::backend::partition::{self, Slice};
use crate::backend::{ClContext, ClDevice, ClKernel, ClProgram};
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Error;
#[cfg(feature = "xrt")]
use crate::launch::native::Opened;
use crate::launch::opencl;
use crate::launch::runtime::{LoadedDevice, OpenKernel, XrtResult};

/// One of XRT's APIs, through which kernels can be launched.
pub(super) trait Api: Sized {
    fn loaded(&self) -> Arc<dyn LoadedDevice>;

    /// Returns the name of each unit's kernel, the name of the unit, and handles for it alone.
    fn split(&self) -> Result<Vec<(String, String, Self)>, Error>;
}

/// What a card shares with its units and its launchers. The program goes before the lease does.
#[derive(Debug)]
struct Loaded<Program> {
    program: Program,
    selection: Selection,
    open_kernel: fn(&Program, &str) -> XrtResult<Box<dyn OpenKernel>>,
}

impl<Program: Debug + Send + Sync> LoadedDevice for Loaded<Program> {
    fn device(&self) -> &Device {
        &self.selection.device
    }

    fn binary(&self) -> &Binary {
        &self.selection.binary
    }

    fn open_kernel(&self, name: &str) -> XrtResult<Box<dyn OpenKernel>> {
        (self.open_kernel)(&self.program, name)
    }
}

/// The OpenCL handles of a card or of one of its units. Release your own queues and buffers before
/// you drop these.
#[derive(Debug)]
pub struct OpenCl {
    /// There is always at least one.
    kernels: Kernels,
    /// The sub-device, if these are a unit's handles.
    slice: Option<Slice>,
    loaded: Arc<Loaded<Programmed>>,
}

impl OpenCl {
    pub(super) fn new((kernels, program): (Kernels, Programmed), selection: &Selection) -> Self {
        let loaded =
            Loaded { program, selection: selection.clone(), open_kernel: opencl::open_kernel };
        Self { kernels, slice: None, loaded: Arc::new(loaded) }
    }

    /// Returns a new in-order queue, made with the one call that XRT supports.
    ///
    /// # Errors
    /// It fails when XRT refuses.
    pub fn queue(&self) -> Result<CommandQueue, Error> {
        opencl::create_queue(self.context(), self.cl_device(), 0).map_err(|error| {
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
    pub fn kernel(&self) -> &ClKernel {
        &self.kernels[0].1
    }

    /// Returns all the wanted kernels that it serves, by name.
    pub fn kernels(&self) -> impl Iterator<Item = (&str, &ClKernel)> {
        self.kernels.iter().map(|(name, kernel)| (name.as_str(), &**kernel))
    }
}

impl Api for OpenCl {
    fn loaded(&self) -> Arc<dyn LoadedDevice> {
        self.loaded.clone()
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
            return Err(Error::of_device(format!(
                "XRT split {} into {} units, and its binary lists {}",
                device.id,
                slices.len(),
                layout.len()
            )));
        }
        let mut units = Vec::new();
        for ((name, unit), slice) in layout.into_iter().zip(slices) {
            if !self.kernels().any(|(wanted, _)| wanted == name) {
                continue;
            }
            // The kernel is bound to the unit by name, so that XRT refuses work if the sub-device is
            // another unit.
            let kernel = program.kernel(&format!("{name}:{{{}}}", unit.name));
            let kernel = kernel.map_err(|fault| Cause::Xrt(device.family, fault).error())?;
            let kernels = vec![(name.clone(), kernel)];
            let handles = Self { kernels, slice: Some(slice), loaded: Arc::clone(&self.loaded) };
            units.push((name.clone(), unit.name.clone(), handles));
        }
        Ok(units)
    }
}

/// The handles of XRT's native API, which are used only through a launcher.
#[cfg(feature = "xrt")]
#[derive(Debug)]
pub struct Native(Arc<Loaded<Opened>>);

#[cfg(feature = "xrt")]
impl Native {
    pub(super) fn new(program: Opened, selection: &Selection) -> Self {
        let selection = selection.clone();
        Self(Arc::new(Loaded { program, selection, open_kernel: Opened::open_kernel }))
    }
}

#[cfg(feature = "xrt")]
impl Api for Native {
    fn loaded(&self) -> Arc<dyn LoadedDevice> {
        self.0.clone()
    }

    fn split(&self) -> Result<Vec<(String, String, Self)>, Error> {
        let mut units = Vec::new();
        for kernel in self.0.selection.binary.real_kernels() {
            for unit in &kernel.layout {
                units.push((kernel.name.clone(), unit.name.clone(), Self(Arc::clone(&self.0))));
            }
        }
        Ok(units)
    }
}
