//! The devices that `Request::load_native` hands back.

use std::sync::Arc;

use super::loaded::Leased;
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Error;
use crate::launch::launcher::Launcher;
use crate::launch::native::Opened;
use crate::launch::runtime::{LoadedDevice, OpenKernel, XrtResult};

impl LoadedDevice for Leased<Opened> {
    fn device(&self) -> &Device {
        &self.selection.device
    }

    fn binary(&self) -> &Binary {
        &self.selection.binary
    }

    fn open_kernel(&self, name: &str) -> XrtResult<Box<dyn OpenKernel>> {
        self.handles.open_kernel(name)
    }
}

/// A card, an edge board or an NPU that was loaded through XRT's native API. It stays leased until
/// this is gone, with every unit, launcher, buffer and run of it.
#[derive(Debug)]
pub struct NativeCard(pub(crate) Arc<Leased<Opened>>);

impl NativeCard {
    /// Returns the device. Its `id` is its PCI address, where it has one.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// Returns the description of the bytes that it was given.
    pub fn binary(&self) -> &Binary {
        self.0.binary()
    }

    /// Returns why the binary fits, and why it was preferred where there was a choice.
    pub fn reason(&self) -> &str {
        &self.0.selection.reason
    }

    /// As [`Card::launcher`](crate::Card::launcher). For an mlir-aie design, the launcher supplies the
    /// opcode, the binary's instructions and their count.
    ///
    /// # Errors
    /// As there, and [`Error::Input`] for a design without a sound instruction stream.
    pub fn launcher(&self, kernel: &str) -> Result<Launcher, Error> {
        Launcher::new(&(Arc::clone(&self.0) as _), kernel, None)
    }

    /// Each compute unit of the binary's kernels.
    pub fn units(&self) -> Vec<NativeUnit> {
        let mut units = Vec::new();
        for kernel in self.binary().real_kernels() {
            for unit in &kernel.layout {
                let name = unit.name.clone();
                let kernel_name = kernel.name.clone();
                units.push(NativeUnit { name, kernel_name, card: Arc::clone(&self.0) });
            }
        }
        units
    }
}

/// One compute unit of a [`NativeCard`].
#[derive(Debug)]
pub struct NativeUnit {
    name: String,
    kernel_name: String,
    card: Arc<Leased<Opened>>,
}

impl NativeUnit {
    /// The unit's name, such as `vadd_1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of its kernel.
    pub fn kernel_name(&self) -> &str {
        &self.kernel_name
    }

    /// As [`Unit::launcher`](crate::Unit::launcher).
    ///
    /// # Errors
    /// As there.
    pub fn launcher(&self, kernel: &str) -> Result<Launcher, Error> {
        Launcher::new(&(Arc::clone(&self.card) as _), kernel, Some(&self.name))
    }
}
