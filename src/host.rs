//! What takes several parts of the library to tell of this host: who has its devices, their indexes,
//! and where its binaries are.

use std::path::{Path, PathBuf};

use crate::backend::order;
use crate::config::Config;
use crate::device::inventory::Inventory;
use crate::device::{apps, zocl};
use crate::lease::holders;
use crate::os;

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

impl Config {
    /// Where to look when no path is given: `XCLMATCH_PATH`, or else the config's `paths`, or
    /// else the current folder and, on an edge board, the folders of its apps. Folders that this
    /// host lacks are left out while others remain.
    pub fn search_paths(&self) -> Vec<PathBuf> {
        let mut paths = match os::env_path("XCLMATCH_PATH") {
            Some(list) => {
                std::env::split_paths(&list).filter(|path| path != Path::new("")).collect()
            }
            None => self.paths.clone(),
        };
        if paths.is_empty() {
            paths.push(".".into());
            if !zocl::list(self.root(), &self.catalog).is_empty() {
                paths.extend(apps::folders(self.root()));
            }
        } else if paths.iter().any(|path| path.exists()) {
            paths.retain(|path| path.exists());
        }
        paths
    }
}
