//! XRT's indexes, worked out as XRT works them out.
//!
//! They cannot be asked of XRT without harm: it opens a card for any question about it, whoever
//! has that card.

use std::path::Path;
use std::sync::LazyLock;

use super::Fault;
use super::installation::{Installation, Release};
use crate::device::{Device, amdxdna, nodes, xocl, zocl};
use crate::pci::PciAddress;

/// The first release that counts its cards upward by PCI address.
const ASCENDING_FROM: Release = Release(2, 15);

/// The first release whose edge build lists the devices of plug-ins.
const EDGE_PLUGINS_FROM: Release = Release(2, 20);

/// Returns the cards that XRT lists, in its order. A release that is not known is taken for a
/// recent one.
pub(crate) fn cards(root: &Path, release: Option<Release>) -> Vec<PciAddress> {
    let mut cards = xocl::listed_by_xrt(root);
    if release.is_some_and(|release| release < ASCENDING_FROM) {
        cards.reverse();
    }
    cards
}

/// Gives each of this host's devices the index that XRT has for it, if XRT lists it.
pub(crate) fn set_indexes(root: &Path, devices: &mut [Device]) {
    let indexes = indexes(root, devices);
    for (device, index) in devices.iter_mut().zip(indexes) {
        device.index = index;
    }
}

/// XRT's index for each of a host's devices that it lists. NPUs come after the cards.
pub(crate) fn indexes(root: &Path, devices: &[Device]) -> Vec<Option<usize>> {
    let xrt = Installation::find();
    let mut addresses = cards(root, xrt.release);
    addresses.extend(amdxdna::listed_by_xrt(root));
    let index = |device: &Device| match device.address {
        Some(address) => addresses.iter().position(|&listed| listed == address),
        None if device.is_zocl() => Some(before_zocl(root, &xrt) + device.number_in_id()?),
        None => device.number_in_id(),
    };
    devices.iter().map(index).collect()
}

/// Returns how many devices XRT's edge build lists before zocl's. A plug-in lists one NPU at most.
pub(super) fn before_zocl(root: &Path, xrt: &Installation) -> usize {
    let loads_plugins = xrt.release.is_none_or(|release| release >= EDGE_PLUGINS_FROM);
    let has_npu = !zocl::bound_to(&root.join("sys/class/accel"), "amdxdna").is_empty();
    usize::from(loads_plugins && xrt.npu_plugin().is_some() && has_npu)
}

/// Fails for a card whose node has changed since this process first loaded any. Cards may swap their
/// nodes in a reset, and XRT would go on to open the old one, which is then another card's.
pub(super) fn check_node(device: &Device) -> Result<(), Fault> {
    type Nodes = Vec<(Option<PciAddress>, Vec<String>)>;
    static AT_FIRST: LazyLock<Nodes> = LazyLock::new(|| nodes::of_every_device("/".as_ref()));
    let own = |all: &Nodes| all.iter().find(|(address, _)| *address == device.address).cloned();
    if device.is_xocl() && own(&AT_FIRST) != own(&nodes::of_every_device("/".as_ref())) {
        return Err(if own(&AT_FIRST).is_some() { Fault::StaleList } else { Fault::Unlisted });
    }
    Ok(())
}
