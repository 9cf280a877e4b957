//! Edge boards (Kria, Zynq, Versal), from their device tree and the zocl driver.

use std::path::{Path, PathBuf};

use super::Device;
use super::state::State;
use super::sysfs::{self, Folder};
use crate::ids::edge::{EdgeBoard, Soc};
use crate::ids::{Family, Processor};
use crate::os;

const TREE: &str = "sys/firmware/devicetree/base";

pub(super) fn list(root: &Path) -> Vec<Device> {
    let is_zocl =
        |name: &str| name.starts_with("platform-") && name.ends_with("zyxclmm_drm-render");
    let mut links = os::children(&root.join("dev/dri/by-path"));
    links.retain(|link| is_zocl(os::file_name(link)));
    let top = Folder::new(root);
    let compatible = top.text(&format!("{TREE}/compatible")).unwrap_or_default();
    let board = EdgeBoard::within(&compatible);
    if links.is_empty() && !board.is_some_and(EdgeBoard::is_kria) {
        return Vec::new();
    }

    let platform = top.text("etc/xocl.txt").unwrap_or_default();
    let name = platform.split_whitespace().next().unwrap_or_default();
    let soc = compatible.split('\0').find_map(Soc::of_entry);
    let device = |index: usize| {
        let device = described(format!("zocl:{index}"), name, board);
        Device {
            soc: soc.or(device.soc),
            // Zynq-7000 is the one 32-bit chip that zocl runs on.
            processor: Some(if soc == Some(Soc::Zynq) {
                Processor::Arm
            } else {
                Processor::Aarch64
            }),
            firmware: (!compatible.is_empty()).then(|| firmware(&root.join(TREE))),
            ..device
        }
    };
    if links.is_empty() {
        return vec![Device { state: State::NoFirmware, ..device(0) }];
    }
    links.iter().enumerate().map(|(index, link)| with_node(device(index), root, link)).collect()
}

/// An edge device of a platform name, on a board if that is known.
pub(super) fn described(id: String, name: &str, board: Option<&EdgeBoard>) -> Device {
    let device = Device::named(id, name);
    Device {
        family: Family::Edge,
        board: board.map(|board| board.name.into()).or(device.board.clone()),
        part: board.map(|board| board.die.into()),
        soc: board.and_then(|board| Soc::of_die(board.die)),
        ..device
    }
}

fn with_node(device: Device, root: &Path, link: &Path) -> Device {
    let target = link.read_link().unwrap_or_default();
    let render = os::file_name(&target);
    let node = (!render.is_empty()).then(|| Path::new("/dev/dri").join(render));
    let driver = Folder::new(root.join(format!("sys/class/drm/{render}/device")));
    // A unit that is open locks the slot of its binary.
    let units = driver.text("kds_stat").unwrap_or_default();
    let is_locked = units.split("refcnt(").skip(1).any(|count| !count.starts_with("0)"));
    let state = match sysfs::access(root, node.as_deref()) {
        State::Ready if is_locked => State::InUse,
        state => state,
    };
    Device { loaded_uuids: driver.loaded("xclbinid"), state, node, ..device }
}

/// The firmware that overlays have named on the FPGA's region, and on the regions within it.
fn firmware(tree: &Path) -> Vec<String> {
    let is_region = |node: &PathBuf| {
        let name = os::file_name(node);
        name.starts_with("fpga")
            || name.starts_with("versal-fpga")
            || name.starts_with("versal_fpga")
    };
    let mut regions: Vec<PathBuf> = os::children(tree).into_iter().filter(is_region).collect();
    regions.extend(regions.iter().flat_map(|region| os::children(region)).collect::<Vec<_>>());
    regions.into_iter().filter_map(|region| Folder::new(region).text("firmware-name")).collect()
}
