//! Ryzen AI NPUs under the amdxdna driver.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Device;
use super::state::State;
use super::sysfs::{self, Folder, Pci};
use crate::ids::Family;
use crate::ids::pci::PciAddress;

/// An NPU's model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Npu {
    /// The number in `npu1` or `npu4`.
    pub generation: u8,
    /// The width of its array.
    pub columns: u16,
}

const AMD: u64 = 0x1022;

/// Generation, columns, PCI device, PCI revision where it matters, and the driver's other name.
const MODELS: [(u8, u16, u64, Option<u64>, &str); 4] = [
    (1, 5, 0x1502, None, "NPU Phoenix"),
    (4, 8, 0x17f0, Some(0x10), "NPU Strix"),
    (5, 8, 0x17f0, Some(0x11), "NPU Strix Halo"),
    (6, 8, 0x17f0, Some(0x20), "NPU Krackan"),
];

/// The NPU of this name: `npu4`, `RyzenAI-npu4` or `NPU Strix`. Only saved reports, which lack
/// the PCI ids, and `--shell` go by the name.
pub(super) fn named(id: impl ToString, name: &str) -> Device {
    let model = MODELS.iter().find(|(generation, .., other)| {
        name.eq_ignore_ascii_case(other)
            || name.to_lowercase().trim_start_matches("ryzenai-") == format!("npu{generation}")
    });
    npu(id, name, model.map(|&(generation, columns, ..)| Npu { generation, columns }))
}

fn npu(id: impl ToString, name: &str, model: Option<Npu>) -> Device {
    let board = model.map(|model| format!("npu{}", model.generation));
    Device { family: Family::Npu, npu: model, board, ..Device::named(id, name) }
}

pub(super) fn list(root: &Path) -> Vec<Device> {
    let pci = Pci::under(root);
    let bound = pci.bound_to("amdxdna");
    let read = |address| {
        let function = pci.function(address);
        let id = function
            .number("vendor")
            .filter(|&vendor| vendor == AMD)
            .and_then(|_| function.number("device"));
        let mut models = MODELS.iter().filter(|model| Some(model.2) == id).peekable();
        if models.peek().is_none() && !bound.contains(&address) {
            return None;
        }
        let model =
            models.find(|model| model.3.is_none() || model.3 == function.number("revision"));
        let model = model.map(|&(generation, columns, ..)| Npu { generation, columns });
        let mut device = npu(address, &function.text("vbnv").unwrap_or_default(), model);
        device.node = node(&function);
        device.unreadable = function.fault();
        if !bound.contains(&address) {
            device.state = State::NoDriver;
        } else if device.unreadable.is_some() {
            device.state = State::Unreadable;
        } else if device.node.is_some() {
            device.state = sysfs::access(root, device.node.as_deref());
        }
        Some(device)
    };
    pci.all().into_iter().filter_map(read).collect()
}

/// The NPUs that XRT offers to programs where it has their plugin, by address.
pub(crate) fn listed_by_xrt(root: &Path) -> Vec<PciAddress> {
    let pci = Pci::under(root);
    let has_node = |&address: &PciAddress| {
        sysfs::access(root, node(&pci.function(address)).as_deref()) != State::NoNode
    };
    pci.bound_to("amdxdna").into_iter().filter(has_node).collect()
}

fn node(function: &Folder) -> Option<PathBuf> {
    function.entry("accel", "accel").map(|name| Path::new("/dev/accel").join(name))
}
