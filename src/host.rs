//! The public calls that need facts about this host from several parts of the library.
//!
//! They are not with the other methods of their types, since those lie below some of these parts.

use std::path::{Path, PathBuf};

use crate::backend::order;
use crate::binary::Binary;
use crate::config::Config;
use crate::device::{self, Device, Inventory, apps, zocl};
use crate::lease::{self, holders};
use crate::matching::{self, Match};
use crate::os;
use crate::scan::Search;

/// Applies every rule to one binary and one device.
pub fn judge(binary: &Binary, device: &Device, config: &Config) -> Match {
    let mut binaries = [binary.clone()];
    device::compare_boot_images(&mut binaries, std::slice::from_ref(device));
    matching::explain(&binaries[0], device, &config.catalog)
}

impl Inventory {
    /// This host's devices, read from sysfs without XRT, OpenCL or privileges. While
    /// `XCL_EMULATION_MODE` is set they are XRT's emulated devices, as they are for XRT itself.
    pub fn host(config: &Config) -> Self {
        let mut inventory = Self::present(config, None);
        holders::mark(&mut inventory.devices, config.root());
        inventory
    }

    /// Returns the real devices, whatever the emulation mode.
    #[doc(hidden)]
    pub fn hardware(config: &Config) -> Vec<Device> {
        let mut devices = Self::real_devices(config);
        lease::add_usage(&mut devices, config.root());
        devices
    }

    /// Like [`Inventory::host`], with XRT's index for each device that it lists.
    pub fn host_with_indexes(config: &Config) -> Self {
        let mut inventory = Self::host(config);
        order::set_indexes(config.root(), &mut inventory.devices);
        inventory
    }
}

impl Search {
    /// Adds the config's exclusions, and its search paths if there is no path yet.
    pub fn with_config(mut self, config: &Config) -> Self {
        self.exclude.extend(config.exclude.iter().cloned());
        if self.paths.is_empty() {
            self.paths = config.search_paths();
        }
        self
    }
}

impl Config {
    /// Returns the file and the line of each ban that matches none of these devices.
    #[doc(hidden)]
    pub fn idle_bans(&self, devices: &[Device]) -> Vec<&str> {
        self.lists.idle_bans(&devices.iter().map(Device::subject).collect::<Vec<_>>())
    }

    /// Returns the paths in `XCLMATCH_PATH`, or else the config's.
    #[doc(hidden)]
    pub fn listed_paths(&self) -> Vec<PathBuf> {
        match os::env_path("XCLMATCH_PATH") {
            Some(list) => {
                std::env::split_paths(&list).filter(|path| path != Path::new("")).collect()
            }
            None => self.paths.clone(),
        }
    }

    /// Where to look when no path is given: `XCLMATCH_PATH`, or else the config's `paths`, or
    /// else the current folder and, on an edge board, the folders of its apps. A listed folder that
    /// does not exist here is left out, unless none of them exists.
    pub fn search_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.listed_paths();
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
