//! Joins the device lists of several files into one inventory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Device, Inventory, Saved, saved};
use crate::config::Config;
use crate::error::Error;
use crate::{limits, os, package, text};

/// Returns the file itself, or the visible files in a folder.
pub(super) fn files_at(path: &Path) -> Result<Vec<PathBuf>, Error> {
    package::platform::refuse(path)?;
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    path.read_dir().map_err(|error| Error::io(path, &error))?;
    let mut files = os::children(path);
    files.retain(|file| file.is_file() && !text::file_name(file).starts_with('.'));
    // An installed shell's folder has its licence and its test files too.
    let is_own = |file: &&PathBuf| {
        ["partition.xsabin", package::METADATA_FILE].contains(&text::file_name(file))
    };
    if let Some(package) = files.iter().find(is_own) {
        return Ok(vec![package.clone()]);
    }
    if files.is_empty() {
        return Err(Error::input(path, "the folder holds no inventory")
            .with_fix("put `xclmatch devices --json` files in it"));
    }
    Ok(files)
}

/// The devices of several files, by host. No card is ever lost to another of the same id.
#[derive(Default)]
pub(super) struct Merged {
    hosts: BTreeMap<Option<String>, Vec<Device>>,
    total: usize,
    warnings: Vec<Error>,
}

impl Merged {
    pub(super) fn add(
        &mut self,
        path: &Path,
        Saved { host, devices }: Saved,
        is_one_of_many: bool,
    ) -> Result<(), Error> {
        let refuse = |cause: String| Error::input(path, cause).with_fix(saved::SAVE_AGAIN);
        self.total += devices.len();
        limits::DEVICES.check(self.total).map_err(|exceeded| Error::input(path, exceeded))?;
        let stem = path.file_stem().map(|stem| text::path(stem.as_ref()).into_owned());
        let fallback = if host.is_none() && is_one_of_many { stem.clone() } else { host };
        let mut by_host = BTreeMap::<_, Vec<Device>>::new();
        for mut device in devices {
            let host = device.host.take().or_else(|| fallback.clone());
            by_host.entry(host).or_default().push(device);
        }
        for (host, devices) in by_host {
            let mut ids = BTreeSet::new();
            if let Some(twice) = devices.iter().find(|device| !ids.insert(&device.id)) {
                return Err(refuse(format!("it lists {} twice for one host", twice.id)));
            }
            if self.hosts.get(&host) == Some(&devices) {
                continue;
            }
            let names = [host.clone(), stem.clone(), Some(text::path(path).into_owned())];
            let free = names.into_iter().find(|name| !self.hosts.contains_key(name));
            let free = free.ok_or_else(|| refuse("it repeats a host of another file".into()))?;
            if let Some(taken) = &host
                && let Some(free) = &free
                && taken != free
            {
                let message = format!(
                    "another file describes host {taken} too, so this one is shown as {free}"
                );
                self.warnings
                    .push(Error::input(path, message).with_fix("remove the stale file, if one is"));
            }
            self.hosts.insert(free, devices);
        }
        Ok(())
    }

    pub(super) fn is_full(&self) -> bool {
        limits::DEVICES.check(self.total).is_err()
    }

    pub(super) fn finish(self, config: &Config) -> Inventory {
        let has_several_hosts = self.hosts.len() > 1;
        let mut all = Inventory { warnings: self.warnings, ..Inventory::default() };
        for (host, devices) in self.hosts {
            for mut device in devices {
                if let Some(host) = host.as_ref().filter(|_| has_several_hosts) {
                    device.id = format!("{host}/{}", device.id);
                }
                all.devices.push(Device { host: host.clone(), ..device });
            }
        }
        all.sorted_with_bans(config)
    }
}
