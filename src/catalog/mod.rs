//! Published shells, so that identifiers have names and absent cards can be described.

use serde::{Deserialize, Serialize};

use crate::ids::platform::PlatformName;
use crate::ids::{Family, ShellUuid};

/// One shell, from the data file or from a user's config.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Shell {
    /// What a card that runs it calls itself.
    pub name: PlatformName,
    /// What `v++ --platform` calls it, where that differs.
    pub platform: Option<PlatformName>,
    /// The kind of device; by default what the name or the identifiers imply.
    #[serde(default)]
    pub family: Family,
    /// The board; by default the one in the name.
    pub board: Option<String>,
    /// The FPGA part.
    pub part: Option<String>,
    /// The interface that it offers to binaries.
    pub interface_uuid: Option<ShellUuid>,
    /// The UUIDs by which vendor reports name it.
    #[serde(default)]
    pub logic_uuids: Vec<ShellUuid>,
    /// The feature ROM timestamp, on shells that have no interface UUID.
    pub rom_timestamp: Option<u64>,
    /// The base partition that it is programmed onto.
    pub needs_base: Option<PlatformName>,
    /// Where these facts were published.
    pub source: Option<String>,
}

impl Shell {
    fn has_name(&self, name: &PlatformName) -> bool {
        self.name == *name || self.platform.as_ref() == Some(name)
    }

    /// Fills in what the name and the identifiers imply.
    pub(crate) fn completed(mut self) -> Self {
        if self.family == Family::Unknown {
            self.family = match self.name.family() {
                Family::Unknown if self.is_identified() => Family::Alveo,
                family => family,
            };
        }
        self.board = self.board.or_else(|| self.name.board().map(str::to_owned));
        self
    }

    pub(crate) fn is_identified(&self) -> bool {
        self.interface_uuid.is_some()
            || self.rom_timestamp.is_some()
            || !self.logic_uuids.is_empty()
    }
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Catalog {
    #[serde(rename = "shell")]
    pub shells: Vec<Shell>,
}

impl Default for Catalog {
    fn default() -> Self {
        let Self { shells } = toml::from_str(include_str!("shells.toml"))
            .expect("the compiled-in catalog is valid, as every test run shows");
        Self { shells: shells.into_iter().map(Shell::completed).collect() }
    }
}

impl Catalog {
    /// Adds a user's shell, in place of any of the same name.
    pub(crate) fn add(&mut self, shell: Shell) {
        self.shells.retain(|known| known.name != shell.name);
        self.shells.insert(0, shell);
    }

    /// The shell of this name, in either of its spellings.
    pub(crate) fn named(&self, name: &PlatformName) -> Option<&Shell> {
        self.shells.iter().find(|shell| shell.has_name(name))
    }

    pub(crate) fn with_logic_uuid(&self, uuid: &ShellUuid) -> Option<&Shell> {
        self.shells.iter().find(|shell| shell.logic_uuids.contains(uuid))
    }

    pub(crate) fn with_timestamp(&self, timestamp: u64) -> Option<&Shell> {
        self.shells.iter().find(|shell| shell.rom_timestamp == Some(timestamp))
    }

    /// The shell that offers all of `uuids`, at least one of them itself and not through its base.
    pub(crate) fn with_interfaces(&self, uuids: &[ShellUuid]) -> Option<&Shell> {
        self.shells.iter().find(|shell| {
            shell.interface_uuid.as_ref().is_some_and(|own| uuids.contains(own))
                && uuids.iter().all(|uuid| self.interfaces(shell).any(|offered| offered == uuid))
        })
    }

    /// The interfaces on a card that runs `shell`: its base's, then its own.
    pub(crate) fn interfaces<'a>(
        &'a self,
        shell: &'a Shell,
    ) -> impl Iterator<Item = &'a ShellUuid> {
        let base = shell.needs_base.as_ref().and_then(|name| self.named(name));
        base.into_iter().chain([shell]).filter_map(|shell| shell.interface_uuid.as_ref())
    }

    /// Whether other shells are programmed onto this one, which takes no binary itself.
    pub(crate) fn is_base(&self, base: &Shell) -> bool {
        self.shells
            .iter()
            .filter_map(|shell| shell.needs_base.as_ref())
            .any(|name| base.has_name(name))
    }

    /// The AWS shell with this platform's board and shell version, or else with its name.
    pub(crate) fn aws(&self, platform: &PlatformName) -> Option<&Shell> {
        let Some(version) = platform.aws_shell_version() else {
            return self.named(platform).filter(|shell| shell.family == Family::Aws);
        };
        self.shells.iter().find(|shell| {
            shell.name.aws_shell_version() == Some(version)
                && shell.name.board() == platform.board()
        })
    }

    /// The logic UUID that starts with these 64 bits, which is all that old tools print of it.
    pub(crate) fn logic_uuid_from(&self, start: u64) -> Option<&ShellUuid> {
        let start = format!("{start:016x}");
        let mut uuids = self.shells.iter().flat_map(|shell| &shell.logic_uuids);
        uuids.find(|uuid| uuid.as_str().starts_with(&start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shell_has_a_source_and_identifiers_of_its_own() {
        let catalog = Catalog::default();
        for shell in &catalog.shells {
            assert!(shell.source.is_some(), "{}", shell.name);
            let found = match (&shell.interface_uuid, shell.rom_timestamp) {
                (Some(uuid), None) => catalog.with_interfaces(std::slice::from_ref(uuid)),
                (None, Some(timestamp)) => catalog.with_timestamp(timestamp),
                _ if shell.is_identified() => catalog.with_logic_uuid(&shell.logic_uuids[0]),
                _ => catalog.aws(&shell.name),
            };
            assert_eq!(found, Some(shell));
            assert!(shell.needs_base.iter().all(|base| catalog.named(base).is_some()));
        }
    }
}
