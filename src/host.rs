//! The two public calls that need facts about this host from several parts of the library.
//!
//! They are not with the other methods of their types, because `lease` and `backend` build on
//! `device`, and `device` builds on `config`.

use std::path::{Path, PathBuf};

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
}

impl Config {
    /// Where to look when no path is given: `XCLMATCH_PATH`, or else the config's `paths`, or
    /// else the current folder and, on an edge board, the folders of its apps. A listed folder that
    /// does not exist here is left out, unless none of them exists.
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
