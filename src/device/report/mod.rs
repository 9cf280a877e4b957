//! What the vendor's tools print of a host's devices: `xrt-smi`, `xbutil` and `xbmgmt`.

pub(super) mod json;
mod line;
mod lspci;
mod query;
pub(super) mod text;

use std::collections::BTreeSet;

use xclbin::{Family, PlatformName, ShellUuid};

use super::facts::{CardFacts, Facts, NpuFacts};
use super::state::State;
use super::{Device, amdxdna, zocl};
use crate::catalog::Catalog;
use crate::limits;
use crate::pci::PciAddress;

/// What a report says of one device.
#[derive(Debug, Clone, PartialEq)]
struct Entry {
    address: PciAddress,
    name: String,
    /// Logic UUIDs, or in hex a ROM timestamp or the start of a logic UUID.
    ids: Vec<String>,
    interfaces: Vec<ShellUuid>,
    is_ready: bool,
    /// An NPU's architecture and topology.
    shape: Option<(String, String)>,
}

impl Entry {
    fn new(address: PciAddress, name: &str) -> Self {
        let ids = Vec::new();
        let interfaces = Vec::new();
        Self { address, name: name.into(), ids, interfaces, is_ready: true, shape: None }
    }

    /// XRT gives a device that is on no PCI bus this address.
    fn is_edge(&self) -> bool {
        self.address.number() == 0 && self.npu().is_none()
    }

    fn npu(&self) -> Option<Device> {
        let mut device = amdxdna::named(self.address, &self.name);
        let is_npu = PlatformName::from(self.name.as_str()).family() == Family::Npu;
        if let (None, Some((architecture, topology))) = (device.npu(), &self.shape) {
            let model = amdxdna::shaped(architecture, topology);
            device.facts = Facts::Npu(NpuFacts { model, ..NpuFacts::default() });
        }
        (is_npu || device.npu().is_some() || self.shape.is_some()).then_some(device)
    }

    /// Adds what a later part of the report says of the same device.
    fn add(&mut self, later: Self) {
        if !later.interfaces.is_empty() {
            self.name = later.name;
        }
        self.ids.extend(later.ids);
        self.interfaces.extend(later.interfaces);
        self.is_ready &= later.is_ready;
    }

    fn card(&self, xrt_release: Option<&str>, catalog: &Catalog) -> Device {
        let mut device = Device::named(self.address, self.name.as_str());
        let mut card =
            CardFacts { xrt_release: xrt_release.map(Into::into), ..CardFacts::default() };
        if device.family == Family::Aws {
            return Device { facts: Facts::Card(card), ..device };
        }
        device.family = Family::Alveo;
        for id in &self.ids {
            let hex = id
                .to_lowercase()
                .strip_prefix("0x")
                .and_then(|hex| u64::from_str_radix(hex, 16).ok());
            match hex {
                Some(0) => {}
                Some(time) if u32::try_from(time).is_ok() => card.rom_timestamp = Some(time),
                Some(start) => card.logic_uuids.extend(catalog.logic_uuid_from(start).cloned()),
                None => card.logic_uuids.extend(id.parse().ok()),
            }
        }
        card.interface_uuids.clone_from(&self.interfaces);
        for uuids in [&mut card.logic_uuids, &mut card.interface_uuids] {
            let mut seen = BTreeSet::new();
            uuids.retain(|uuid| !uuid.is_nil() && seen.insert(uuid.clone()));
        }
        // `xbmgmt` lists a card by its shell partition's name, and its base's logic UUID.
        device.facts = Facts::Card(card.clone());
        if card.interface_uuids.is_empty()
            && device.name.normalised().contains("_shell_")
            && let Some(base) = device.bare_base(catalog)
        {
            let shell = catalog
                .named(&device.name)
                .filter(|shell| shell.needs_base.as_ref() == Some(&base.name));
            card.logic_uuids = shell.map(|shell| shell.logic_uuids.clone()).unwrap_or_default();
        }
        Device { facts: Facts::Card(card), ..device }
    }
}

/// Turns the entries into devices. The catalog supplies the interface UUIDs that a report leaves
/// out.
fn devices(
    entries: &[Entry],
    xrt_release: Option<&str>,
    catalog: &Catalog,
) -> Result<Vec<Device>, String> {
    if let Some(release) = xrt_release {
        limits::DEVICE_NAME.check(release.len())?;
    }
    let mut edge_ids = (0..).map(|index| format!("zocl:{index}"));
    let device = |entry: &Entry| {
        limits::DEVICE_NAME.check(entry.name.len())?;
        limits::INTERFACES.check(entry.interfaces.len().max(entry.ids.len()))?;
        let mut device = match entry.npu() {
            Some(npu) => npu,
            None if entry.is_edge() => zocl::board_device(
                edge_ids.next().unwrap_or_default(),
                &entry.name,
                catalog.board_in(&entry.name),
            ),
            None => entry.card(xrt_release, catalog),
        };
        let has_word = |wanted| entry.name.to_lowercase().split('_').any(|word| word == wanted);
        if has_word("golden") {
            device.state = State::GoldenImage;
        } else if has_word("recovery") {
            device.state = State::RecoveryImage;
        } else if !entry.is_ready {
            device.state = State::NotReady;
        }
        Ok(device.completed_from(catalog))
    };
    entries.iter().map(device).collect()
}
