//! Ryzen AI NPUs under the amdxdna driver.

use std::path::{Path, PathBuf};

use xclbin::Family;

use super::facts::{Facts, Npu, NpuFacts};
use super::state::State;
use super::sysfs::{self, Folder, Pci};
use super::{Device, npu_setup};
use crate::pci::PciAddress;

/// Each known model, with the names of the chips that have it.
pub fn npu_models() -> impl Iterator<Item = (Npu, &'static [&'static str])> {
    MODELS.iter().map(|model| (model.npu, model.names))
}

const AMD: u64 = 0x1022;

struct Model {
    npu: Npu,
    device: u64,
    /// Where it matters.
    revision: Option<u64>,
    /// Its chips. Drivers put `NPU` before such a name, and may add a number.
    names: &'static [&'static str],
}

const fn model(
    generation: u8,
    columns: u16,
    device: u64,
    revision: Option<u64>,
    names: &'static [&'static str],
) -> Model {
    Model { npu: Npu { generation, columns }, device, revision, names }
}

const MODELS: [Model; 5] = [
    model(1, 5, 0x1502, None, &["Phoenix", "Hawk Point"]),
    model(2, 8, 0x17f0, Some(0), &[]),
    model(4, 8, 0x17f0, Some(0x10), &["Strix", "Strix Point", "Gorgon Point"]),
    model(5, 8, 0x17f0, Some(0x11), &["Strix Halo"]),
    model(6, 8, 0x17f0, Some(0x20), &["Krackan", "Krackan Point"]),
];

/// Later NPUs, whose instruction set is neither of the two that are known.
const LATER_DEVICES: [u64; 6] = [0x17f1, 0x17f2, 0x17f3, 0x1b0a, 0x1b0b, 0x1b0c];

/// The NPU of this name: `npu4`, `RyzenAI-npu4` or `NPU Strix`. Only saved reports, which lack
/// the PCI ids, and `--shell` go by the name.
pub(super) fn named(id: impl ToString, name: &str) -> Device {
    let lower = name.to_lowercase();
    let bare = lower.trim_start_matches("ryzenai-").trim_start_matches("npu ");
    let unnumbered =
        bare.trim_end_matches(|c: char| c.is_ascii_digit() || c == ' ').replace(['-', '_'], " ");
    let model = MODELS.iter().find(|model| {
        model.names.iter().any(|name| name.eq_ignore_ascii_case(&unnumbered))
            || bare == format!("npu{}", model.npu.generation)
    });
    npu(id, name, model.map(|model| model.npu))
}

/// Returns the NPU with a PCI device id and a revision. All the revisions of one id run the same designs, so
/// the commonest stands in for one that is not known.
pub(super) fn with_ids(id: impl ToString, device: u64, revision: Option<u64>) -> Option<Device> {
    let revision = revision.or(Some(0x10));
    let is_it = |model: &&Model| {
        model.device == device && model.revision.is_none_or(|own| Some(own) == revision)
    };
    let model = MODELS.iter().find(is_it)?.npu;
    Some(npu(id, &format!("npu{}", model.generation), Some(model)))
}

/// Returns the first model of an architecture such as `aie2p`, with the width in a topology such as
/// `6x8`.
pub(super) fn shaped(architecture: &str, topology: &str) -> Option<Npu> {
    let generation = match architecture.to_lowercase().as_str() {
        "aie2" => 1,
        "aie2p" => 4,
        _ => return None,
    };
    Some(Npu { generation, columns: topology.split_once('x')?.1.parse().ok()? })
}

fn npu(id: impl ToString, name: &str, model: Option<Npu>) -> Device {
    let board = model.map(|model| format!("npu{}", model.generation));
    let facts = Facts::Npu(NpuFacts { model, ..NpuFacts::default() });
    Device { family: Family::Npu, facts, board, ..Device::named(id, name) }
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
        let mut models = MODELS.iter().filter(|model| Some(model.device) == id).peekable();
        let is_later = id.is_some_and(|id| LATER_DEVICES.contains(&id));
        if models.peek().is_none() && !is_later && !bound.contains(&address) {
            return None;
        }
        if is_physical_function(&function) {
            return None;
        }
        let revision = function.number("revision");
        let model = models.find(|model| model.revision.is_none() || model.revision == revision);
        let model = model.map(|model| model.npu);
        let mut device = npu(address, &function.text("vbnv").unwrap_or_default(), model);
        device.node = node(&function);
        device.unreadable = function.fault();
        if !bound.contains(&address) {
            device.state = State::NoDriver;
            device.other_driver = pci.other_driver(address);
            device.is_driver_loaded = sysfs::is_driver_loaded(root, "amdxdna");
        } else if device.unreadable.is_some() {
            device.state = State::Unreadable;
        } else if npu_setup::lacks_iommu(root, &function, device.node.as_deref()) {
            device.state = State::NoIommu;
        } else if device.node.is_some() {
            device.state = sysfs::access(root, device.node.as_deref());
        }
        let has_driver = bound.contains(&address) || device.is_driver_loaded;
        let firmware =
            model.filter(|_| has_driver).and_then(|npu| npu_setup::installed_firmware(root, npu));
        let host = npu_setup::host(root, &function.without_faults());
        device.facts = Facts::Npu(NpuFacts { model, firmware, host });
        Some(device)
    };
    pci.all().into_iter().filter_map(read).collect()
}

/// Returns the NPUs that XRT offers to programs where it has their plugin, by address.
pub(crate) fn listed_by_xrt(root: &Path) -> Vec<PciAddress> {
    let pci = Pci::under(root);
    let is_listed = |&address: &PciAddress| {
        let function = pci.function(address);
        let has_node = sysfs::access(root, node(&function).as_deref()) != State::NoNode;
        has_node && !is_physical_function(&function)
    };
    pci.bound_to("amdxdna").into_iter().filter(is_listed).collect()
}

/// Under SR-IOV the physical function only manages the NPU, and programs run on the virtual ones.
fn is_physical_function(function: &Folder) -> bool {
    function.number("device_type") == Some(2)
}

fn node(function: &Folder) -> Option<PathBuf> {
    function.entry("accel", "accel").map(|name| Path::new("/dev/accel").join(name))
}
