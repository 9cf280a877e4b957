//! Alveo and AWS cards that the xocl driver is bound to.

use std::path::Path;

use super::sysfs::{self, Folder, Pci};
use super::{Device, State};
use crate::catalog::Catalog;
use crate::ids::{self, Board, Family, PciAddress};

pub(super) const XILINX: u64 = 0x10ee;
pub(super) const AMAZON: u64 = 0x1d0f;

pub(super) fn list(root: &Path, catalog: &Catalog) -> Vec<Device> {
    let pci = Pci::under(root);
    let managed = pci.bound_to("xclmgmt");
    let card = |address: PciAddress| {
        let management = managed.iter().find(|other| other.slot() == address.slot());
        let icap = management.and_then(|&other| pci.function(other).sub_device("icap"));
        let signature_required =
            icap.and_then(|icap| icap.number("sec_level")).is_some_and(|level| level > 0);
        Device { signature_required, ..read(root, address, &pci.function(address)) }
            .consult(catalog)
    };
    pci.bound_to("xocl").into_iter().map(card).collect()
}

/// A card, as far as its name and PCI ids tell.
pub(super) fn identify(address: PciAddress, function: &Folder, name: &str) -> Device {
    let mut device = Device::named(address, name);
    if function.number("vendor") == Some(AMAZON) {
        device.family = Family::Aws;
    } else if device.family != Family::Aws {
        device.family = Family::Alveo;
    }
    device.board = device.board.or_else(|| {
        Some(Board::with_pci_id(function.number("device")?.try_into().ok()?)?.name.to_owned())
    });
    device
}

fn read(root: &Path, address: PciAddress, function: &Folder) -> Device {
    let rom = function.sub_device("rom");
    let rom_text = |name| rom.as_ref().and_then(|rom| rom.text(name)).unwrap_or_default();
    let mut device = identify(address, function, &rom_text("VBNV"));
    device.part = ids::die(&rom_text("FPGA"));
    device.interface_uuids = function.shell_uuids("interface_uuids");
    device.logic_uuids = function.shell_uuids("logic_uuids");
    // The driver compares timestamps only where the ROM has no UUID, and never on AWS.
    if rom_text("uuid").is_empty() && device.family != Family::Aws {
        device.rom_timestamp =
            rom.as_ref().and_then(|rom| rom.number("timestamp")).filter(|&time| time != 0);
    }
    device.loaded_uuids = function.loaded("xclbinuuid");
    device.node = function.entry("drm", "renderD").map(|name| Path::new("/dev/dri").join(name));

    let (contexts, clients) = clients(&function.text("kdsstat").unwrap_or_default());
    device.clients = clients;
    device.state = match sysfs::access(root, device.node.as_deref()) {
        _ if function.number("ready").is_none_or(|ready| ready == 0) => State::NotReady,
        State::Ready if contexts > 0 => State::InUse,
        state => state,
    };
    device
}

/// The number of live contexts in `kdsstat`, and the processes that hold them.
fn clients(kdsstat: &str) -> (u32, Vec<u32>) {
    let numbers_after = |label: &str| {
        let rest = kdsstat.split_once(label).map_or("", |(_, rest)| rest);
        rest.split_whitespace().map_while(|word| word.parse::<u32>().ok())
    };
    (numbers_after("contexts:").next().unwrap_or(0), numbers_after("client pid:").collect())
}
