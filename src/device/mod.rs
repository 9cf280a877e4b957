//! Devices: from this host's drivers, from saved reports, or made up to stand for a shell.

pub(crate) mod amdxdna;
pub(crate) mod apps;
mod boot_image;
mod download_lock;
pub(crate) mod edge;
pub(crate) mod emulation;
mod fpga_manager;
pub(crate) mod holder;
pub(crate) mod inventory;
mod merge;
pub mod nodes;
mod npu_setup;
mod report;
pub(crate) mod saved;
pub(crate) mod selector;
mod slurm;
pub(crate) mod stand_in;
pub(crate) mod state;
pub(crate) mod sysfs;
pub(crate) mod trouble;
pub(crate) mod unbound;
pub(crate) mod xocl;
pub(crate) mod zocl;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xclbin::{Family, PlatformName, Processor, ShellUuid, Soc};

pub use self::amdxdna::{Npu, npu_models};
use self::apps::InstalledApp;
pub use self::boot_image::compare_boot_images;
pub use self::emulation::{Emulation, MODE_VARIABLE};
pub use self::holder::Holder;
pub use self::inventory::Inventory;
pub use self::saved::SCHEMA;
pub use self::slurm::GRES_NAME;
pub use self::state::State;
pub use self::sysfs::is_driver_loaded;
use crate::binary::app;
use crate::binary::file::BootImage;
use crate::catalog::{Catalog, Shell};
use crate::config::lists::{DeviceLists, Subject};
use crate::error::Error;
pub use crate::pci::PciAddress;

/// The interface of `xilinx_u250_gen3x16_xdma_shell_2_1`.
pub(crate) const AZURES_INTERFACE: &str = "8e4e5c27e1d0742bd3d00d65c691a382";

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
    /// The interfaces that its shell offers to binaries.
    pub interface_uuids: Vec<ShellUuid>,
    /// The UUIDs of the shell itself.
    pub logic_uuids: Vec<ShellUuid>,
    /// The ROM timestamp, on shells where the driver compares it.
    pub rom_timestamp: Option<u64>,
    /// Whether the driver takes only signed binaries.
    pub signature_required: bool,
    /// Set on NPUs of a known model.
    pub npu: Option<Npu>,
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
    /// The link to a card's node that is named after its address, if udev has made one. The node itself
    /// may get another number in a reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_link: Option<PathBuf>,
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
    /// An edge board's family of chip.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soc: Option<Soc>,
    /// The firmware files that an edge board has loaded, where its device tree could be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware: Option<Vec<String>>,
    /// The installed app that an edge board runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    /// The apps that are installed on an edge board.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) apps: Vec<InstalledApp>,
    /// The release of its host's XRT, such as `2.13.466`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub xrt_release: Option<String>,
    /// The bytes of the host's memory that the card may use, where the driver says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_memory: Option<u64>,
    /// Whether the card is in a virtual machine of Azure, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_azure: Option<bool>,
    /// The driver that holds it in place of XRT's, such as `vfio-pci`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_driver: Option<String>,
    /// The firmware files that are installed for an NPU, if its driver has not taken it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub npu_firmware: Option<Vec<String>>,
    /// Whether PYNQ or `fpgautil` has programmed an edge board since its boot or its last app.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub logic_replaced: bool,
    /// Whether an edge board's XRT can program a binary that has an overlay. That takes libdfx and root.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub programs_overlays: bool,
    /// Whether a card's driver sets the kernels' clocks from each binary's table.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sets_clocks: bool,
    /// Whether a card runs XRT's older scheduler, which takes 128 compute units in place of 64.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_older_scheduler: bool,
    /// Whether a card's management function is in this machine, and xclmgmt is not bound to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_management_driver: bool,
    /// The compute units of the binary on a card, each as `kernel:unit`.
    #[serde(skip)]
    pub(crate) loaded_units: Vec<String>,
    /// Whether `xrt.ini` has XRT program an edge board again with a UUID that it holds.
    #[serde(skip)]
    pub(crate) forces_programming: bool,
    /// Whether an edge board's device tree has a node for zocl.
    #[serde(skip)]
    pub(crate) has_zocl_node: bool,
    /// Whether the driver that is not bound to it is in the kernel all the same.
    #[serde(skip)]
    pub(crate) is_driver_loaded: bool,
    /// Whether an edge board is to be judged whatever firmware it has loaded.
    #[serde(skip)]
    pub(crate) ignores_firmware: bool,
    /// The image from which an edge board got its logic, if no app has replaced that.
    #[serde(skip)]
    pub(crate) boot_image: Option<BootImage>,
    /// Whether `xrt.ini` has XRT program an edge board with a flat binary's bitstream.
    #[serde(skip)]
    pub(crate) programs_flat: bool,
    /// Whether an edge board is known to have no region for partial bitstreams.
    #[serde(skip)]
    pub(crate) ignores_partial: bool,
    /// Whether this very process is among its clients.
    #[serde(skip)]
    pub(crate) is_held_here: bool,
}

/// The devices in one saved file.
struct Saved {
    host: Option<String>,
    devices: Vec<Device>,
}

impl Device {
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
        let by_interface = self
            .interface_uuids
            .iter()
            .filter_map(|uuid| catalog.with_interfaces(std::slice::from_ref(uuid)));
        let by_logic = self.logic_uuids.iter().filter_map(|uuid| catalog.with_logic_uuid(uuid));
        let by_timestamp =
            self.rom_timestamp.iter().filter_map(|&time| catalog.with_timestamp(time));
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
        let has_identifier = !self.interface_uuids.is_empty() || self.rom_timestamp.is_some();
        match self.identify(catalog) {
            None if !has_identifier => catalog.named(&self.name),
            identified => identified,
        }
    }

    /// Returns the minor version of its host's XRT, such as 13 for XRT 2.13.
    pub(crate) fn xrt_minor(&self) -> Option<u32> {
        self.xrt_release.as_ref()?.strip_prefix("2.")?.split('.').next()?.parse().ok()
    }

    /// Returns the base partition that is all a card has. Where no identifier is known, a base's
    /// name is reason enough to hold binaries back.
    pub(crate) fn bare_base<'a>(&self, catalog: &'a Catalog) -> Option<&'a Shell> {
        let has_one_partition = self.interface_uuids.len() <= 1 && self.logic_uuids.len() <= 1;
        let shell = self.identify(catalog).or_else(|| catalog.named(&self.name));
        shell.filter(|shell| has_one_partition && catalog.is_base(shell))
    }

    /// Returns true if all that a card has is a base partition that the catalog lacks. Such a base is
    /// named like a known one, with another number.
    pub(crate) fn has_unknown_bare_base(&self, catalog: &Catalog) -> bool {
        let stem = |name: &PlatformName| {
            name.normalised().trim_end_matches(|c: char| c.is_ascii_digit()).to_owned()
        };
        let own = stem(&self.name);
        own.ends_with("_base_")
            && self.interface_uuids.len() <= 1
            && self.logic_uuids.len() <= 1
            && self.identify(catalog).or_else(|| catalog.named(&self.name)).is_none()
            && catalog.listed().iter().any(|base| stem(&base.name) == own && catalog.is_base(base))
    }

    /// Adds what the catalog knows of an Alveo card's identifiers. A name never supplies one.
    fn completed_from(mut self, catalog: &Catalog) -> Self {
        if let Some(shell) = self.identify(catalog) {
            if self.interface_uuids.is_empty() {
                self.interface_uuids = catalog.interfaces(shell).cloned().collect();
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

    /// Returns true for the U250's shell that Azure's NP machines have.
    pub(crate) fn has_azures_shell(&self) -> bool {
        self.interface_uuids.iter().any(|uuid| uuid.as_str() == AZURES_INTERFACE)
    }

    /// Returns true for a card whose driver shows nothing of its shell, as during a reset and just after it.
    pub(crate) fn hides_its_shell(&self) -> bool {
        let has_identifier = !self.interface_uuids.is_empty() || self.rom_timestamp.is_some();
        let is_down = matches!(self.state, State::Offline | State::NotReady);
        self.is_xocl() && is_down && (self.name.is_empty() || !has_identifier)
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
        self.family == Family::Edge && (self.ignores_firmware || is_named_by_id)
    }

    /// A Kria has no logic but that of an app, and it alone has `xmutil`.
    pub(crate) fn is_kria(&self) -> bool {
        self.part.as_deref().is_some_and(|die| die.starts_with("xck2"))
    }

    /// Returns the installed app that holds this binary. Of several, it is the one that runs.
    pub(crate) fn app_with(&self, binary: Uuid) -> Option<&InstalledApp> {
        let holders = self.apps.iter().filter(|app| app.uuids.contains(&binary));
        holders.min_by_key(|app| app.loaded != Some(true))
    }

    /// Returns the app that runs. Where no installed one is known to, it is named after the
    /// firmware.
    pub fn running_app(&self) -> Option<String> {
        self.app.clone().or_else(|| Some(app::stem(self.firmware.as_ref()?.last()?)))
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
