//! One entry of the catalog.

use serde::{Deserialize, Serialize};
use xclbin::{Family, PlatformName, ShellUuid, spelled_enum};

/// One shell, from the data file or from a user's config.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Shell {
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
    /// Where these facts were published, or the installed package that has them.
    pub source: Option<String>,
    /// Where the entry came from.
    #[serde(skip_deserializing)]
    pub origin: Provenance,
}

spelled_enum! {
    /// Where a catalog entry came from. An earlier origin overrides a later one.
    #[derive(Default)]
    pub enum Provenance {
        /// A config file.
        Config = "config",
        /// A shell package that is installed on the host.
        Installed = "installed",
        /// xclmatch itself.
        #[default]
        BuiltIn = "built-in",
    }
}

impl Shell {
    pub(super) fn has_name(&self, name: &PlatformName) -> bool {
        self.name == *name || self.platform.as_ref() == Some(name)
    }

    pub(super) fn goes_on(&self, base: &Self) -> bool {
        self.needs_base.as_ref().is_some_and(|name| base.has_name(name))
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

    /// Returns true if its interface UUID or its ROM timestamp is known.
    pub fn is_identified(&self) -> bool {
        self.interface_uuid.is_some()
            || self.rom_timestamp.is_some()
            || !self.logic_uuids.is_empty()
    }

    /// Returns what a binary names it by, if it has either.
    pub(super) fn identifier(&self) -> Option<(Option<&ShellUuid>, Option<u64>)> {
        Some((self.interface_uuid.as_ref(), self.rom_timestamp)).filter(|own| *own != (None, None))
    }

    /// Returns true if any of `shells` is programmed onto this one.
    pub(super) fn is_base_among(&self, shells: &[Self]) -> bool {
        shells.iter().any(|shell| shell.goes_on(self))
    }
}
