//! This host's devices, together with who has them.

use crate::backend::order;
use crate::config::Config;
use crate::device::inventory::Inventory;
use crate::lease::holders;

impl Inventory {
    /// This host's devices, read from sysfs without XRT, OpenCL or privileges. While
    /// `XCL_EMULATION_MODE` is set they are XRT's emulated devices, as they are for XRT itself.
    pub fn host(config: &Config) -> Self {
        let mut inventory = Self::present(config, None);
        holders::mark(&mut inventory.devices, config.root());
        inventory
    }

    /// Gives each of this host's devices its index, where XRT lists it.
    pub(crate) fn indexed(mut self, config: &Config) -> Self {
        let indexes = order::indexes(config.root(), &self.devices);
        self.devices.iter_mut().zip(indexes).for_each(|(device, index)| device.index = index);
        self
    }
}
