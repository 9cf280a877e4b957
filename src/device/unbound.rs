//! The cards on the bus that have no user function under xocl. Such a card is on its golden image,
//! lacks its driver, or runs a design that has nothing to do with XRT.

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
    let served = pci.bound_to("xocl");
    let managed = pci.bound_to("xclmgmt");
    let mut slots = BTreeMap::new();
    for address in pci.all() {
        if served.iter().all(|user| user.slot() != address.slot())
            && (managed.contains(&address) || is_fpga(&pci.function(address)))
        {
            slots.entry(address.slot()).or_insert_with(Vec::new).push(address);
        }
    }
    let mut cards = Vec::new();
    for functions in slots.values() {
        // The management function comes first, and the user function, if there is one, last.
        let (Some(&first), Some(&last)) = (functions.first(), functions.last()) else { continue };
        let function = pci.function(first);
        let mut card = xocl::identify(last, &function, "");
        card.board = function.text("board_name").filter(|name| !name.is_empty()).or(card.board);
        card.state = state(&function, card.board.as_deref(), managed.contains(&first));
        card.is_driver_loaded =
            card.state == State::NoDriver && sysfs::is_driver_loaded(root, "xocl");
        card.other_driver = functions.iter().rev().find_map(|&address| pci.other_driver(address));
        cards.push(card);
    }
    cards
}

/// `is_managed` is whether XRT's management driver is bound to the function.
fn state(function: &Folder, board: Option<&str>, is_managed: bool) -> State {
    let id = function.number("device");
    let has_golden_id = board.is_some() && id.is_some_and(|id| id >> 8 == 0xd0);
    if has_golden_id || function.number("mfg") == Some(1) {
        return State::GoldenImage;
    }
    if xocl::runs_recovery_image(function) {
        return State::RecoveryImage;
    }
    let has_foreign_id =
        function.number("vendor") == Some(XILINX) && id.is_some_and(|id| !may_be_shell(id));
    if !is_managed && (has_foreign_id || board == Some("v80")) {
        return State::OwnDesign;
    }
    State::NoDriver
}

/// Returns true for a PCI device id in the ranges that XRT's drivers list. The ids that Vivado's
/// PCIe blocks have by default, such as 0x903f, lie outside them.
fn may_be_shell(id: u64) -> bool {
    matches!(id >> 8, 0x40..=0x6f | 0x78 | 0x79 | 0xa8 | 0xa9 | 0xd0..=0xff)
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
