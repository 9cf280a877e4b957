//! A list of devices: this host's, saved ones, or the catalog's shells.

use std::path::{Path, PathBuf};

use super::emulation::{self, Emulation};
use super::facts::Facts;
use super::merge::{Merged, files_at};
use super::selector::Selector;
use super::state::State;
use super::sysfs::{Folder, Pci};
use super::{Device, amdxdna, saved, slurm, stand_in, unbound, xocl, zocl};
use crate::config::Config;
use crate::error::{Error, ErrorKind};
use crate::scan::Search;
use crate::{os, package, xrt_ini};

/// Devices to match against, sorted by id, with the config's bans applied.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Inventory {
    /// The devices, usable or not.
    pub devices: Vec<Device>,
    /// Why the list may not be what was expected.
    pub warnings: Vec<Error>,
    /// The warnings about files of a folder that could not be read.
    pub unread_files: Vec<Error>,
}

impl Inventory {
    /// This host's devices without their usage, or the emulated ones that XRT would offer a program in
    /// `folder`.
    pub(crate) fn present(config: &Config, folder: Option<&Path>) -> Self {
        let mut warnings: Vec<Error> = Pci::under(config.root()).problem().into_iter().collect();
        let mode = Emulation::selected().map_err(|problem| warnings.push(problem));
        let mut devices = Vec::new();
        match mode.ok().flatten().map(|mode| emulation::list(mode, folder)) {
            None => devices = Self::real_devices(config),
            Some(Ok(emulated)) => devices = emulated,
            Some(Err(problem)) => warnings.push(problem),
        }
        warnings.extend(slurm::mark_others(&mut devices, config.root()).err());
        let host = Self::host_name(config);
        for device in &mut devices {
            device.host.clone_from(&host);
            if let Facts::Edge(board) = &mut device.facts {
                let is_set = |key| xrt_ini::runtime_switch(key, folder) == Some(true);
                board.programs_flat = is_set("enable_flat");
                board.forces_programming = is_set("force_program_xclbin");
            }
        }
        Self { devices, warnings, unread_files: Vec::new() }.sorted_with_bans(config)
    }

    /// Returns the real devices without their usage, whatever the emulation mode.
    pub(crate) fn real_devices(config: &Config) -> Vec<Device> {
        let root = config.root();
        let mut devices = xocl::list(root, &config.catalog);
        devices.extend(unbound::list(root));
        devices.extend(zocl::list(root, &config.catalog));
        devices.extend(amdxdna::list(root));
        Self { devices, ..Self::default() }.sorted_with_bans(config).devices
    }

    /// The name by which a scheduler knows this host.
    #[doc(hidden)]
    pub fn host_name(config: &Config) -> Option<String> {
        let in_sysroot = || Folder::new(config.sysroot.clone()?).text("etc/hostname");
        let name = std::env::var("SLURMD_NODENAME").ok().or_else(in_sysroot);
        name.filter(|name| !name.is_empty()).or_else(os::hostname)
    }

    /// Returns the devices in saved inventories, `xrt-smi`/`xbutil examine` reports,
    /// `emconfig.json` files, shell packages and archives of packages. A folder stands for every
    /// file in it; one of those that cannot be read becomes a warning.
    ///
    /// # Errors
    /// `ErrorKind::Input` for a named file that cannot be read, or when none can.
    pub fn from_files(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        config: &Config,
    ) -> Result<Self, Error> {
        let mut files = Vec::new();
        for path in paths {
            let path = path.as_ref();
            files.extend(files_at(path)?.into_iter().map(|file| (file == path, file)));
        }
        let mut merged = Merged::default();
        let mut left_out = Vec::new();
        for (is_named, path) in &files {
            let saved = saved::read(path, &config.catalog);
            match saved.and_then(|saved| merged.add(path, saved, files.len() > 1)) {
                Err(problem) if *is_named || merged.is_full() => return Err(problem),
                Err(problem) => left_out.push(problem),
                Ok(()) => {}
            }
        }
        if !left_out.is_empty() && left_out.len() == files.len() {
            return Err(left_out.swap_remove(0));
        }
        let mut inventory = merged.finish(config);
        inventory.warnings.extend(left_out.iter().cloned());
        inventory.unread_files = left_out;
        Ok(inventory)
    }

    /// Like [`Inventory::from_files`], for one file's content. `name` stands for its path.
    ///
    /// # Errors
    /// `ErrorKind::Input` with the cause.
    pub fn from_bytes(
        name: impl AsRef<Path>,
        bytes: &[u8],
        config: &Config,
    ) -> Result<Self, Error> {
        let mut merged = Merged::default();
        let name = name.as_ref();
        merged.add(name, saved::from_bytes(name, bytes, &config.catalog)?, false)?;
        Ok(merged.finish(config))
    }

    /// One ready device for each catalog shell, named in either of its spellings, or for each
    /// NPU model (`npu1`, `npu4` to `npu6`) or edge board (`kv260`).
    ///
    /// # Errors
    /// `ErrorKind::Usage` for a name that the catalog lacks, with similar ones.
    pub fn from_shells(
        names: impl IntoIterator<Item = impl AsRef<str>>,
        config: &Config,
    ) -> Result<Self, Error> {
        let devices =
            names.into_iter().map(|name| stand_in::named(name.as_ref().trim(), &config.catalog));
        Ok(Self::of_distinct(devices.collect::<Result<_, _>>()?, config))
    }

    /// One ready device for each shell that these binaries were built for. An emulation build
    /// stands for the real card too.
    ///
    /// # Errors
    /// `ErrorKind::Input` for a binary that cannot be read, or does not identify its shell.
    pub fn like(
        binaries: impl IntoIterator<Item = impl AsRef<Path>>,
        config: &Config,
    ) -> Result<Self, Error> {
        let mut devices = Vec::new();
        for path in binaries {
            let path = path.as_ref();
            package::platform::refuse(path)?;
            let found = Search::default().path(path).run()?.binaries;
            if found.is_empty() {
                return Err(Error::input(path, "it holds no binary").with_fix("name one"));
            }
            for binary in &found {
                devices.push(stand_in::like(binary, &config.catalog)?);
            }
        }
        Ok(Self::of_distinct(devices, config))
    }

    /// Returns the devices of [`Self::from_files`], [`Self::from_shells`] and [`Self::like`] together,
    /// or `None` if all three lists are empty.
    ///
    /// # Errors
    /// As for those.
    pub fn described(
        files: &[PathBuf],
        shells: &[String],
        like: &[PathBuf],
        config: &Config,
    ) -> Result<Option<Self>, Error> {
        if files.is_empty() && shells.is_empty() && like.is_empty() {
            return Ok(None);
        }
        let named =
            Self::from_files(files, config)?.joined(Self::from_shells(shells, config)?, config);
        Ok(Some(named.joined(Self::like(like, config)?, config)))
    }

    /// Takes away what each device's state puts in the way, so that only the fit is judged.
    pub fn ignore_states(&mut self, config: &Config) {
        for device in &mut self.devices {
            *device = stand_in::without_state(device.clone(), &config.catalog);
        }
    }

    /// Two shells of one name are told apart by a number.
    fn of_distinct(devices: Vec<Device>, config: &Config) -> Self {
        let mut distinct: Vec<Device> = Vec::new();
        for device in devices {
            if !distinct.contains(&device) {
                distinct.push(device);
            }
        }
        Self::default().joined(Self { devices: distinct, ..Self::default() }, config)
    }

    /// Returns the devices of both. One whose id is taken gets a number after it.
    #[must_use]
    pub fn joined(mut self, other: Self, config: &Config) -> Self {
        for mut device in other.devices {
            if self.devices.contains(&device) {
                continue;
            }
            let plain_id = device.id.clone();
            let mut number = 2;
            while self.devices.iter().any(|known| known.id == device.id) {
                device.id = format!("{plain_id}#{number}");
                number += 1;
            }
            self.devices.push(device);
        }
        self.warnings.extend(other.warnings);
        self.unread_files.extend(other.unread_files);
        self.sorted_with_bans(config)
    }

    pub(crate) fn sorted_with_bans(mut self, config: &Config) -> Self {
        for device in self.devices.iter_mut() {
            device.apply_bans(&config.lists);
        }
        self.devices.sort_by(|a, b| a.id.cmp(&b.id));
        self
    }

    /// Keeps the devices that any selector names, or all if there is no selector.
    ///
    /// # Errors
    /// It fails for a selector that names no device.
    pub fn select(self, selectors: &[String], config: &Config) -> Result<Self, Error> {
        for text in selectors {
            let selector = Selector::new(text, &config.catalog);
            if !self.devices.iter().any(|device| selector.matches(device)) {
                return Err(self.no_such_device(text));
            }
        }
        Ok(self.filtered(selectors, config))
    }

    /// Keeps the devices that any selector names. Without selectors all stay.
    pub(crate) fn filtered(mut self, selectors: &[String], config: &Config) -> Self {
        let parsed: Vec<Selector> =
            selectors.iter().map(|text| Selector::new(text, &config.catalog)).collect();
        if !parsed.is_empty() {
            self.devices.retain(|device| parsed.iter().any(|selector| selector.matches(device)));
        }
        self
    }

    fn no_such_device(&self, selector: &str) -> Error {
        const LISTED: usize = 20;
        let total = self.devices.len();
        let there = if total == 0 { "there are none" } else { "the devices are:" };
        let mut lines = vec![format!("no device is `{selector}`; {there}")];
        for device in self.devices.iter().take(LISTED) {
            let mut cells = vec![device.id.clone(), device.shell_label()];
            if device.state != State::Ready {
                cells.push(device.state.to_string());
            }
            cells.extend(device.index.map(|index| format!("index {index}")));
            lines.push(format!("  {}", cells.join("  ")));
        }
        if total > LISTED {
            lines.push(format!("  and {} more", total - LISTED));
        }
        Error::of_lines(ErrorKind::Usage, lines)
    }
}
