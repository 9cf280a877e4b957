//! What only one family of devices has.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use xclbin::{Architecture, ShellUuid, Soc};

use super::apps::InstalledApp;
use crate::binary::file::BootImage;

/// The interface of `xilinx_u250_gen3x16_xdma_shell_2_1`, which Azure's NP machines have.
pub(crate) const AZURES_INTERFACE: &str = "8e4e5c27e1d0742bd3d00d65c691a382";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(from = "Stored", into = "Stored")]
pub(crate) enum Facts {
    Card(CardFacts),
    Edge(EdgeFacts),
    Npu(NpuFacts),
}

/// What is known of an Alveo or AWS card.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct CardFacts {
    /// The interfaces that its shell offers to binaries.
    pub interface_uuids: Vec<ShellUuid>,
    /// The UUIDs of the shell itself.
    pub logic_uuids: Vec<ShellUuid>,
    /// The ROM timestamp, on shells where the driver compares it.
    pub rom_timestamp: Option<u64>,
    /// Whether the driver takes only signed binaries.
    pub signature_required: bool,
    /// The link to a card's node that is named after its address, if udev has made one. The node itself
    /// may get another number in a reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_link: Option<PathBuf>,
    /// The release of its host's XRT, such as `2.13.466`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub xrt_release: Option<String>,
    /// The bytes of the host's memory that the card may use, where the driver says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_memory: Option<u64>,
    /// Whether the card is in a virtual machine of Azure, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_azure: Option<bool>,
    /// Whether a card's driver sets the kernels' clocks from each binary's table.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sets_clocks: bool,
    /// Whether a card runs XRT's older scheduler, which takes 128 compute units in place of 64.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_older_scheduler: bool,
    /// Whether a card's management function is in this machine, and xclmgmt is not bound to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_management_driver: bool,
    /// The compute units that were still running when the last program left the card.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hung_units: Vec<String>,
    /// The compute units of its binary, each as `kernel:unit`.
    #[serde(skip)]
    pub(crate) loaded_units: Vec<String>,
    /// Whether this very process is among its clients.
    #[serde(skip)]
    pub(crate) is_held_here: bool,
}

impl CardFacts {
    pub(crate) fn has_azures_shell(&self) -> bool {
        self.interface_uuids.iter().any(|uuid| uuid.as_str() == AZURES_INTERFACE)
    }

    pub(crate) fn has_identifier(&self) -> bool {
        !self.interface_uuids.is_empty() || self.rom_timestamp.is_some()
    }

    pub(super) fn has_one_partition(&self) -> bool {
        self.interface_uuids.len() <= 1 && self.logic_uuids.len() <= 1
    }
}

/// What is known of an edge board.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct EdgeFacts {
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
    /// Whether PYNQ or `fpgautil` has programmed an edge board since its boot or its last app.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub logic_replaced: bool,
    /// Whether an edge board's XRT can program a binary that has an overlay. That takes libdfx and root.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub programs_overlays: bool,
    /// Whether `xrt.ini` has XRT program it again with a UUID that it holds.
    #[serde(skip)]
    pub(crate) forces_programming: bool,
    /// Whether `xrt.ini` has XRT program it with a flat binary's bitstream.
    #[serde(skip)]
    pub(crate) programs_flat: bool,
    /// Whether its device tree has a node for zocl.
    #[serde(skip)]
    pub(crate) has_zocl_node: bool,
    /// Whether it is to be judged whatever firmware it has loaded.
    #[serde(skip)]
    pub(crate) ignores_firmware: bool,
    /// Whether it is known to have no region for partial bitstreams.
    #[serde(skip)]
    pub(crate) ignores_partial: bool,
    /// The image from which it got its logic, if no app has replaced that.
    #[serde(skip)]
    pub(crate) boot_image: Option<BootImage>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct NpuFacts {
    /// Set on NPUs of a known model.
    #[serde(rename = "npu")]
    pub model: Option<Npu>,
    /// The firmware files that are installed for an NPU.
    #[serde(rename = "npu_firmware", skip_serializing_if = "Option::is_none")]
    pub firmware: Option<Vec<String>>,
    /// The software that an NPU runs under.
    #[serde(rename = "npu_host", skip_serializing_if = "Option::is_none")]
    pub host: Option<Box<NpuHost>>,
}

/// The software that an NPU runs under. What its host does not show is absent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct NpuHost {
    /// The release of Linux.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// `linux` for the kernel's own driver, and `amd` for that of amd/xdna-driver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    /// The version of AMD's driver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver_version: Option<String>,
    /// The version of the firmware that runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware: Option<String>,
    /// The release of XRT, from `devices` and `doctor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub xrt: Option<String>,
    /// Whether the host is a virtual machine.
    pub is_virtual: bool,
    /// Why these do not go together, from `devices` and `doctor`. It is absent if they do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<String>,
}

/// An NPU's model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Npu {
    /// The number in `npu1` or `npu4`.
    pub generation: u8,
    /// The width of its array.
    pub columns: u16,
}

impl Npu {
    /// Its cores' instruction set.
    pub fn architecture(self) -> Option<Architecture> {
        match self.generation {
            1 => Some(Architecture::Aie2),
            2 | 4..=6 => Some(Architecture::Aie2p),
            _ => None,
        }
    }

    /// Returns how many contexts its driver allows at a time.
    pub(crate) fn most_contexts(self) -> usize {
        if self.generation == 1 { 6 } else { 16 }
    }

    /// Returns the fix for a binary that was built for something else.
    pub(crate) fn how_to_compile(self) -> String {
        let own = format!("npu{}", self.generation);
        match self.architecture().map(Architecture::mlir_aie_target) {
            Some(target) => {
                format!("compile it for {own}; in mlir-aie that is the device `{target}`")
            }
            None => format!("compile it for {own}"),
        }
    }
}

// In an inventory, every device has the fields of all the families, and those of the others are empty.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct Stored {
    #[serde(flatten)]
    card: CardFacts,
    #[serde(flatten)]
    edge: EdgeFacts,
    #[serde(flatten)]
    npu: NpuFacts,
}

impl From<Facts> for Stored {
    fn from(facts: Facts) -> Self {
        match facts {
            Facts::Card(card) => Self { card, ..Self::default() },
            Facts::Edge(edge) => Self { edge, ..Self::default() },
            Facts::Npu(npu) => Self { npu, ..Self::default() },
        }
    }
}

impl From<Stored> for Facts {
    fn from(Stored { card, edge, npu }: Stored) -> Self {
        if npu != NpuFacts::default() {
            Self::Npu(npu)
        } else if edge != EdgeFacts::default() {
            Self::Edge(edge)
        } else {
            Self::Card(card)
        }
    }
}

impl Default for Facts {
    fn default() -> Self {
        Self::Card(CardFacts::default())
    }
}
