//! Cards on the bus that have no user function under xocl: on the golden image, or without a driver.

use std::collections::BTreeMap;
use std::path::Path;

use super::Device;
use super::state::State;
use super::sysfs::{self, Folder, Pci};
use super::xocl::{self, AMAZON, XILINX};

/// Amazon's vendor id is on its network and disk controllers too.
const AWS_FPGAS: [u64; 5] = [0x1042, 0xf010, 0xf011, 0x9048, 0x9248];

pub(super) fn list(root: &Path) -> Vec<Device> {
    let pci = Pci::under(root);
    let (served, managed) = (pci.bound_to("xocl"), pci.bound_to("xclmgmt"));
    let mut slots = BTreeMap::new();
    for address in pci.all() {
        if served.iter().all(|user| user.slot() != address.slot())
            && (managed.contains(&address) || is_fpga(&pci.function(address)))
        {
            slots.entry(address.slot()).or_insert_with(Vec::new).push(address);
        }
    }
    let card = |functions: Vec<_>| {
        // The management function comes first, and the user function, if there is one, last.
        let (first, &last) = (pci.function(*functions.first()?), functions.last()?);
        let mut device = xocl::identify(last, &first, "");
        device.board = first.text("board_name").filter(|board| !board.is_empty()).or(device.board);
        let is_golden = first.number("mfg") == Some(1)
            || first.number("device").is_some_and(|id| id >> 8 == 0xd0 && device.board.is_some());
        device.state = if is_golden { State::GoldenImage } else { State::NoDriver };
        device.is_driver_loaded = !is_golden && sysfs::is_loaded(root, "xocl");
        Some(device)
    };
    slots.into_values().filter_map(card).collect()
}

fn is_fpga(function: &Folder) -> bool {
    const NETWORK: u64 = 0x02;
    const BRIDGE: u64 = 0x06;
    match function.number("vendor") {
        Some(XILINX) => {
            !matches!(function.number("class").map(|class| class >> 16), Some(NETWORK | BRIDGE))
        }
        Some(AMAZON) => function.number("device").is_some_and(|id| AWS_FPGAS.contains(&id)),
        _ => false,
    }
}
