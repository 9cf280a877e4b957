//! The nodes under `/dev` that belong to XRT's devices.

use std::path::{Path, PathBuf};

use super::state::State;
use super::sysfs::{self, Pci};
use super::zocl;
use crate::pci::PciAddress;

/// Returns the address of each card, NPU and edge device, with the names of all its nodes.
pub fn of_every_device(root: &Path) -> Vec<(Option<PciAddress>, Vec<String>)> {
    let pci = Pci::under(root);
    let mut devices = Vec::new();
    for (driver, class) in [("xocl", "drm"), ("amdxdna", "accel")] {
        for address in pci.bound_to(driver) {
            devices.push((Some(address), pci.function(address).entries(class)));
        }
    }
    devices.extend(zocl::render_nodes(root).into_iter().map(|node| (None, vec![node])));
    devices
}

/// Returns the nodes of the cards and the edge boards that this process could open.
pub fn of_reachable_cards(root: &Path) -> Vec<PathBuf> {
    let names = of_every_device(root).into_iter().flat_map(|(_, names)| names);
    let mut nodes: Vec<PathBuf> = names
        .filter(|name| name.starts_with("renderD"))
        .map(|name| Path::new("/dev/dri").join(name))
        .collect();
    nodes.retain(|node| sysfs::access(root, Some(node)) == State::Ready);
    nodes
}

/// Returns the path at which udev links to a card's node.
pub(super) fn link_to(card: PciAddress) -> PathBuf {
    format!("/dev/dri/by-path/pci-{card}-render").into()
}
