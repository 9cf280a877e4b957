//! Devices: from this host's drivers, from saved reports, or made up to stand for a shell.

pub(crate) mod amdxdna;
pub(crate) mod apps;
mod boot_image;
pub(crate) mod edge;
pub(crate) mod emulation;
pub(crate) mod facts;
mod fpga_manager;
pub(crate) mod holder;
pub(crate) mod inventory;
mod merge;
#[doc(hidden)]
pub mod nodes;
#[doc(hidden)]
pub mod npu_setup;
mod processors;
mod report;
pub(crate) mod saved;
pub(crate) mod selector;
mod slurm;
pub(crate) mod stand_in;
pub(crate) mod state;
pub(crate) mod sysfs;
pub(crate) mod trouble;
pub(crate) mod unbound;
pub(crate) mod usage;
pub(crate) mod xocl;
pub(crate) mod zocl;

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xclbin::{Family, PlatformName, Processor};

use self::apps::InstalledApp;
use self::facts::Facts;
pub use self::facts::{CardFacts, EdgeFacts, Npu};
#[doc(hidden)]
pub use self::{
    amdxdna::npu_models, boot_image::compare_boot_images, emulation::MODE_VARIABLE, saved::SCHEMA,
    slurm::GRES_NAME, sysfs::is_driver_loaded,
};
pub use self::{emulation::Emulation, holder::Holder, inventory::Inventory, state::State};
use crate::binary::app;
use crate::catalog::{Catalog, Shell};
use crate::config::lists::{DeviceLists, Subject};
use crate::error::Error;
pub use crate::pci::PciAddress;

/// A device that takes xclbins. Its JSON form is one entry of an inventory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Device {
    /// Its PCI address where it has one; `host/address` among several hosts.
    pub id: String,
    /// The host that it is in.
    pub host: Option<String>,
    /// What its shell calls itself; empty where that cannot be read.
    pub name: PlatformName,
    /// The kind of device.
    pub family: Family,
    /// The board, such as `u50`.
    pub board: Option<String>,
    /// The FPGA die, such as `xcu50`.
    pub part: Option<String>,
    /// The address of its user function.
    pub address: Option<PciAddress>,
    #[serde(flatten)]
    pub(crate) facts: Facts,
    /// Set on emulated devices.
    pub emulation: Option<Emulation>,
    /// The processor that would run a binary's ELF code.
    pub processor: Option<Processor>,
    /// Its condition. A free device is one that is `ready`.
    pub state: State,
    /// The binaries on it: at most one, except where the driver has slots.
    pub loaded_uuids: Vec<Uuid>,
    /// The processes that hold a context on it.
    pub clients: Vec<u32>,
    /// Its node under `/dev`.
    pub node: Option<PathBuf>,
    /// Which config line keeps it from being used.
    pub banned: Option<String>,
    /// The attribute in sysfs that could not be read, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
    /// Who has leased it. No verdict depends on that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<Holder>,
    /// XRT's index for it, where that was asked for and XRT lists it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    /// The driver that holds it in place of XRT's, such as `vfio-pci`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_driver: Option<String>,
    /// Whether the driver that is not bound to it is in the kernel all the same.
    #[serde(skip)]
    pub(crate) is_driver_loaded: bool,
}

/// The devices in one saved file.
struct Saved {
    host: Option<String>,
    devices: Vec<Device>,
}

impl Device {
    /// Returns what is known of a card. For another kind of device, all of that is empty.
    pub fn card(&self) -> &CardFacts {
        static NONE: LazyLock<CardFacts> = LazyLock::new(CardFacts::default);
        if let Facts::Card(card) = &self.facts { card } else { &NONE }
    }

    /// Returns what is known of an edge board. For another kind of device, all of that is empty.
    pub fn edge(&self) -> &EdgeFacts {
        static NONE: LazyLock<EdgeFacts> = LazyLock::new(EdgeFacts::default);
        if let Facts::Edge(edge) = &self.facts { edge } else { &NONE }
    }

    /// Returns the model of an NPU, if that is known.
    pub fn npu(&self) -> Option<Npu> {
        if let Facts::Npu(npu) = &self.facts { npu.model } else { None }
    }

    pub(crate) fn npu_host(&self) -> Option<&facts::NpuHost> {
        if let Facts::Npu(npu) = &self.facts { npu.host.as_deref() } else { None }
    }

    /// Returns a ready device, with the board and family that its name implies.
    fn named(id: impl ToString, name: impl Into<PlatformName>) -> Self {
        let id = id.to_string();
        let name = name.into();
        Self { address: id.parse().ok(), id, name, ..Self::default() }.with_implied()
    }

    fn with_implied(mut self) -> Self {
        if self.family == Family::Unknown {
            self.family = self.name.family();
        }
        self.board = self.board.or_else(|| self.name.board().map(str::to_owned));
        self.part = self.part.as_deref().and_then(xclbin::die);
        self
    }

    /// Returns the catalog's entry for the shell that an Alveo card's identifiers point to.
    fn identify<'a>(&self, catalog: &'a Catalog) -> Option<&'a Shell> {
        let CardFacts { interface_uuids, logic_uuids, rom_timestamp, .. } = self.card();
        let by_interface =
            interface_uuids.chunks(1).filter_map(|uuid| catalog.with_interfaces(uuid));
        let by_logic = logic_uuids.iter().filter_map(|uuid| catalog.with_logic_uuid(uuid));
        let by_timestamp = rom_timestamp.iter().filter_map(|&time| catalog.with_timestamp(time));
        // A card with a shell partition shows its base's identifiers too.
        let mut base = None;
        for shell in by_interface.chain(by_logic).chain(by_timestamp) {
            if !catalog.is_base(shell) {
                return Some(shell);
            }
            base = base.or(Some(shell));
        }
        base
    }

    /// Returns the catalog's entry for its shell. Only a device without identifiers goes by its
    /// name.
    pub(crate) fn shell<'a>(&self, catalog: &'a Catalog) -> Option<&'a Shell> {
        match self.identify(catalog) {
            None if !self.card().has_identifier() => catalog.named(&self.name),
            identified => identified,
        }
    }

    /// Returns the minor version of its host's XRT, such as 13 for XRT 2.13.
    pub(crate) fn xrt_minor(&self) -> Option<u32> {
        self.card().xrt_release.as_ref()?.strip_prefix("2.")?.split('.').next()?.parse().ok()
    }

    /// Returns the base partition that is all a card has. Where no identifier is known, a base's
    /// name is reason enough to hold binaries back.
    pub(crate) fn bare_base<'a>(&self, catalog: &'a Catalog) -> Option<&'a Shell> {
        let shell = self.identify(catalog).or_else(|| catalog.named(&self.name));
        shell.filter(|shell| self.card().has_one_partition() && catalog.is_base(shell))
    }

    /// Returns true if all that a card has is a base partition that the catalog lacks. Such a base is
    /// named like a known one, with another number.
    pub(crate) fn has_unknown_bare_base(&self, catalog: &Catalog) -> bool {
        let stem = |name: &PlatformName| {
            name.normalised().trim_end_matches(|c: char| c.is_ascii_digit()).to_owned()
        };
        let own = stem(&self.name);
        own.ends_with("_base_")
            && self.card().has_one_partition()
            && self.identify(catalog).or_else(|| catalog.named(&self.name)).is_none()
            && catalog.listed().iter().any(|base| stem(&base.name) == own && catalog.is_base(base))
    }

    /// Adds what the catalog knows of an Alveo card's identifiers. A name never supplies one.
    fn completed_from(mut self, catalog: &Catalog) -> Self {
        if let Some(shell) = self.identify(catalog) {
            if let Facts::Card(card) = &mut self.facts
                && card.interface_uuids.is_empty()
            {
                card.interface_uuids = catalog.interfaces(shell).cloned().collect();
            }
            self.part = self.part.or_else(|| xclbin::die(shell.part.as_ref()?));
            if self.name.is_empty() {
                self.name = shell.name.clone();
                self.board.clone_from(&shell.board);
            }
        }
        if self.state != State::Unreadable
            && !self.state.is_fault()
            && (self.bare_base(catalog).is_some() || self.has_unknown_bare_base(catalog))
        {
            self.state = State::BaseShellOnly;
        }
        self
    }

    /// Returns what is the matter with it and the fix, unless it is ready.
    pub fn trouble(&self) -> Option<Error> {
        let (cause, fix) = trouble::cause_and_fix(self, "the shell that you build for")?;
        Some(Error::of_device(cause).with_fix(fix))
    }

    /// Records that a job holds it.
    pub(crate) fn set_lease(&mut self, holder: Holder) {
        self.lease = Some(holder);
        if self.state == State::Ready {
            self.state = State::Leased;
        }
    }

    /// Marks it as banned if the lists say so.
    pub(crate) fn apply_bans(&mut self, lists: &DeviceLists) {
        if let Some(ban) = lists.objection(&self.subject()) {
            self.banned = Some(ban);
        }
    }

    /// Returns what the config's allow and ban lists see of it.
    pub(crate) fn subject(&self) -> Subject<'_> {
        let is_npu = self.family == Family::Npu;
        Subject {
            platform: if is_npu { "" } else { "Xilinx" },
            // A card whose shell cannot be read is still of its board.
            name: if self.name.is_empty() {
                self.board.as_deref().unwrap_or_default()
            } else {
                self.name.as_str()
            },
            vendor: if is_npu { "AMD" } else { "Xilinx AMD" },
            types: self.types(),
            address: self.address,
        }
    }

    /// Returns true for a card whose driver shows nothing of its shell, as during a reset and just after it.
    pub(crate) fn hides_its_shell(&self) -> bool {
        let is_down = matches!(self.state, State::Offline | State::NotReady);
        self.is_xocl() && is_down && (self.name.is_empty() || !self.card().has_identifier())
    }

    /// Returns true if the binary of this UUID is on it.
    pub(crate) fn holds(&self, binary: Uuid) -> bool {
        self.loaded_uuids.contains(&binary)
    }

    /// Returns the number that an edge board or an emulated device has in its id.
    pub(crate) fn number_in_id(&self) -> Option<usize> {
        if self.address.is_some() {
            return None;
        }
        self.id.rsplit_once(':')?.1.parse().ok()
    }

    /// Its OpenCL types, as `--type` and the config spell them.
    pub fn types(&self) -> &'static [&'static str] {
        if self.family == Family::Npu { &["accelerator"] } else { &["accelerator", "fpga"] }
    }

    /// Returns true if OpenCL loads it, and it keeps the binary when the process ends.
    pub(crate) fn is_for_opencl(&self) -> bool {
        self.is_xocl() || self.is_zocl()
    }

    /// Returns true for a real card under the xocl driver.
    pub fn is_xocl(&self) -> bool {
        self.emulation.is_none() && matches!(self.family, Family::Alveo | Family::Aws)
    }

    /// Returns true for a real board under the zocl driver.
    pub fn is_zocl(&self) -> bool {
        self.emulation.is_none() && self.family == Family::Edge
    }

    /// Returns true if it stands for a kind of board, as `--shell kv260` does, and not for one that
    /// runs.
    pub(crate) fn is_bare_board(&self) -> bool {
        let is_named_by_id = self.board.as_ref() == Some(&self.id) || self.name.as_str() == self.id;
        self.family == Family::Edge && (self.edge().ignores_firmware || is_named_by_id)
    }

    /// A Kria has no logic but that of an app, and it alone has `xmutil`.
    pub(crate) fn is_kria(&self) -> bool {
        self.part.as_deref().is_some_and(|die| die.starts_with("xck2"))
    }

    /// Returns the installed app that holds this binary. Of several, it is the one that runs.
    pub(crate) fn app_with(&self, binary: Uuid) -> Option<&InstalledApp> {
        let holders = self.edge().apps.iter().filter(|app| app.uuids.contains(&binary));
        holders.min_by_key(|app| app.loaded != Some(true))
    }

    /// Returns the app that runs. Where no installed one is known to, it is named after the
    /// firmware.
    pub fn running_app(&self) -> Option<String> {
        self.edge().app.clone().or_else(|| Some(app::stem(self.edge().firmware.as_ref()?.last()?)))
    }

    /// Returns the device as it will be once every job and reset has ended.
    pub(crate) fn idle(&self) -> Self {
        Self {
            state: if self.state.is_temporary() { State::Ready } else { self.state },
            ..self.clone()
        }
    }

    /// The shell's name, or as much as is known where it has none.
    pub fn shell_label(&self) -> String {
        if !self.name.is_empty() {
            return self.name.to_string();
        }
        let shell = if self.state == State::OwnDesign { "no shell" } else { "shell unknown" };
        match &self.board {
            Some(board) if self.family == Family::Edge => board.clone(),
            Some(board) => format!("({board}, {shell})"),
            None => format!("({shell})"),
        }
    }
}
