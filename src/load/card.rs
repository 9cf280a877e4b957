//! The cards that `Request::load` hands back, with their OpenCL handles.

use std::ops::Deref;
use std::sync::Arc;

use opencl3::command_queue::CommandQueue;

use super::error::Failure;
use super::loaded::{Leased, Loaded, Selection};
use crate::backend::cause::Cause;
use crate::backend::opencl::{Kernels, Programmed};
use crate::backend::partition;
use crate::backend::partition::Slice;
use crate::backend::releasing::Releasing;
use crate::backend::{ClContext, ClDevice, ClKernel, ClProgram};
use crate::binary::Binary;
use crate::device::Device;
use crate::error::{Error, Problem};
use crate::launch::launcher::Launcher;
use crate::launch::opencl;
use crate::launch::runtime::{LoadedDevice, OpenKernel, XrtResult};

/// What a card and its units share. The program goes before the lease does.
#[derive(Debug)]
struct LeasedProgram {
    programmed: Programmed,
    selection: Selection,
}

impl LoadedDevice for LeasedProgram {
    fn device(&self) -> &Device {
        &self.selection.device
    }

    fn binary(&self) -> &Binary {
        &self.selection.binary
    }

    fn open_kernel(&self, name: &str) -> XrtResult<Box<dyn OpenKernel>> {
        opencl::open_kernel(&self.programmed, name)
    }
}

fn queue(context: &ClContext, device: ClDevice) -> Result<CommandQueue, Error> {
    let queue = opencl::create_queue(context, device, 0);
    queue.map_err(|error| Error::Device(format!("XRT could not create a command queue: {error}")))
}

/// A programmed card. Once it is gone, with every unit, launcher, buffer and run of it, the kernels,
/// the program, the context and the lease are released in that order. If you use the OpenCL handles
/// yourself, release your own queues and buffers first.
#[derive(Debug)]
pub struct Card {
    /// Never empty.
    kernels: Kernels,
    loaded: Arc<LeasedProgram>,
}

impl Card {
    pub(super) fn new(leased: Leased<(Kernels, Programmed)>) -> Self {
        let Leased { handles: (kernels, programmed), selection } = leased;
        Self { kernels, loaded: Arc::new(LeasedProgram { programmed, selection }) }
    }

    /// Returns the card. Its `id` and `address` give the PCI address.
    pub fn device(&self) -> &Device {
        &self.loaded.selection.device
    }

    /// Returns the description of the bytes that it was given.
    pub fn binary(&self) -> &Binary {
        &self.loaded.selection.binary
    }

    /// Returns why the binary fits, and why it was preferred where there was a choice.
    pub fn reason(&self) -> &str {
        &self.loaded.selection.reason
    }

    /// Makes buffers for any kernel of the binary, and runs it on whichever unit can reach them.
    ///
    /// # Errors
    /// [`Error::Usage`] if the binary has no such kernel; [`Error::Device`] when XRT refuses it.
    pub fn launcher(&self, kernel: &str) -> Result<Launcher, Error> {
        Launcher::new(&(Arc::clone(&self.loaded) as _), kernel, None)
    }

    /// Returns a new in-order OpenCL queue, made with the one call that XRT supports.
    ///
    /// # Errors
    /// [`Error::Device`] when XRT refuses.
    pub fn queue(&self) -> Result<CommandQueue, Error> {
        queue(self.context(), self.cl_device())
    }

    /// Returns the OpenCL device.
    pub fn cl_device(&self) -> ClDevice {
        self.loaded.programmed.device
    }

    /// Returns a context that holds this one device.
    pub fn context(&self) -> &ClContext {
        &self.loaded.programmed.context
    }

    /// Returns the built program.
    pub fn program(&self) -> &ClProgram {
        &self.loaded.programmed.program
    }

    /// Returns the first of the wanted kernels that this card serves.
    pub fn kernel(&self) -> &ClKernel {
        &self.kernels[0].1
    }

    /// All the wanted kernels that this card serves, by name.
    pub fn kernels(&self) -> impl Iterator<Item = (&str, &ClKernel)> {
        self.kernels.iter().map(|(name, kernel)| (name.as_str(), &**kernel))
    }

    /// One sub-device for each compute unit of the wanted kernels, also where there is just one.
    ///
    /// # Errors
    /// [`Error::Device`] when XRT refuses, or splits the card otherwise than the binary says.
    pub fn units(&self) -> Result<Vec<Unit>, Error> {
        let slices = partition::slices(&self.loaded.programmed)?;
        // XRT lists units kernel by kernel. Some releases leave out those without registers.
        let mut layout = Vec::new();
        for kernel in self.binary().kernels.iter() {
            for unit in &kernel.layout {
                layout.push((kernel, unit));
            }
        }
        if layout.len() != slices.len() {
            layout.retain(|(_, unit)| unit.base_address.is_some());
        }
        if layout.len() != slices.len() {
            let id = &self.device().id;
            let made = slices.len();
            let listed = layout.len();
            return Err(Error::Device(format!(
                "XRT split {id} into {made} units, and its binary lists {listed}"
            )));
        }
        let mut units = Vec::new();
        for ((kernel, unit), slice) in layout.into_iter().zip(slices) {
            if !self.kernels().any(|(name, _)| name == kernel.name) {
                continue;
            }
            // The kernel is bound to the unit by name, so that XRT refuses work if the sub-device is
            // another unit.
            let created =
                self.loaded.programmed.kernel(&format!("{}:{{{}}}", kernel.name, unit.name));
            let refused = |fault| {
                Error::Device(Cause::Xrt(self.device().family, fault).problem().to_string())
            };
            units.push(Unit {
                kernel: created.map_err(refused)?,
                slice,
                name: unit.name.clone(),
                kernel_name: kernel.name.clone(),
                card: Arc::clone(&self.loaded),
            });
        }
        Ok(units)
    }
}

/// One compute unit as a device of its own. It keeps its card programmed and leased.
#[derive(Debug)]
pub struct Unit {
    kernel: Releasing<ClKernel>,
    slice: Slice,
    name: String,
    kernel_name: String,
    card: Arc<LeasedProgram>,
}

impl Unit {
    /// The unit's name, such as `vadd_1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of its kernel.
    pub fn kernel_name(&self) -> &str {
        &self.kernel_name
    }

    /// Like [`Card::launcher`], with buffers in this unit's banks and runs on this unit alone.
    ///
    /// # Errors
    /// As there, and [`Error::Usage`] if this is no unit of that kernel.
    pub fn launcher(&self, kernel: &str) -> Result<Launcher, Error> {
        Launcher::new(&(Arc::clone(&self.card) as _), kernel, Some(self.name()))
    }

    /// As [`Card::queue`], for this unit's context.
    ///
    /// # Errors
    /// As there.
    pub fn queue(&self) -> Result<CommandQueue, Error> {
        queue(self.context(), self.cl_device())
    }

    /// Returns the sub-device; the card itself where it has a single unit.
    pub fn cl_device(&self) -> ClDevice {
        self.slice.device
    }

    /// Returns a context on that device. Work that is queued in it runs on this unit alone.
    pub fn context(&self) -> &ClContext {
        &self.slice.context
    }

    /// Returns a kernel object that no other unit shares.
    pub fn kernel(&self) -> &ClKernel {
        &self.kernel
    }
}

/// The programmed cards, sorted by address. It is never empty, and works as a slice of them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cards<C = Card> {
    cards: Vec<C>,
    /// The cards that failed while others served every wanted kernel.
    pub failures: Vec<Failure>,
    /// The doubts that did not stop the call, such as an old file that is damaged or a busy card.
    pub warnings: Vec<Problem>,
}

impl<C> Cards<C> {
    pub(super) fn new<Handles>(loaded: Loaded<Handles>, card: fn(Leased<Handles>) -> C) -> Self {
        let failures = loaded.failures.clone();
        let warnings = loaded.warnings.clone();
        Self { cards: loaded.into_iter().map(card).collect(), failures, warnings }
    }
}

impl<C> Deref for Cards<C> {
    type Target = [C];

    fn deref(&self) -> &[C] {
        &self.cards
    }
}

impl<C> IntoIterator for Cards<C> {
    type Item = C;
    type IntoIter = std::vec::IntoIter<C>;

    fn into_iter(self) -> Self::IntoIter {
        self.cards.into_iter()
    }
}

impl<'a, C> IntoIterator for &'a Cards<C> {
    type Item = &'a C;
    type IntoIter = std::slice::Iter<'a, C>;

    fn into_iter(self) -> Self::IntoIter {
        self.cards.iter()
    }
}
