//! The nodes under `/dev` that belong to XRT's devices.

use std::path::Path;

use super::sysfs::Pci;
use super::zocl;
use crate::ids::pci::PciAddress;
use crate::os;

/// The address of each card, NPU and edge device, with the names of all its nodes.
pub(crate) fn of_every_device(root: &Path) -> Vec<(Option<PciAddress>, Vec<String>)> {
    let pci = Pci::under(root);
    let mut devices = Vec::new();
    for (driver, class) in [("xocl", "drm"), ("amdxdna", "accel")] {
        for address in pci.bound_to(driver) {
            devices.push((Some(address), pci.function(address).entries(class)));
        }
    }
    let edge = zocl::list(root).into_iter().filter_map(|device| device.node);
    devices.extend(edge.map(|node| (None, vec![os::file_name(&node).to_owned()])));
    devices
}
