//! Edge boards (Kria, Zynq, Versal), from their device tree and the zocl driver.

use std::path::{Path, PathBuf};

use xclbin::{Family, Processor, Soc};

use super::facts::{EdgeFacts, Facts};
use super::state::State;
use super::sysfs::{self, Folder};
use super::{Device, apps, boot_image, fpga_manager};
use crate::catalog::{Catalog, EdgeBoard};
use crate::{os, text};

const TREE: &str = "sys/firmware/devicetree/base";
/// XRT fails without this folder, even where it has no link for zocl.
const LINKS: &str = "dev/dri/by-path";

pub(crate) fn list(root: &Path, catalog: &Catalog) -> Vec<Device> {
    let nodes = render_nodes(root);
    let files = Folder::new(root);
    let compatible = files.text(&format!("{TREE}/compatible")).unwrap_or_default();
    let soc = compatible.split('\0').find_map(Soc::of_entry);
    if nodes.is_empty() && compatible.is_empty() {
        return Vec::new();
    }
    let platform = files.text("etc/xocl.txt").unwrap_or_default();
    let platform = platform.split_whitespace().next().unwrap_or_default();
    // A PYNQ board's tree names only the chip, and PYNQ writes the board in these two places.
    let pynq_board = files.text(&format!("{TREE}/chosen/pynq_board")).unwrap_or_default();
    let candidates =
        [catalog.board_in(&compatible), catalog.board_in(&pynq_board), catalog.board(platform)];
    // The small controller on a Versal board has that board's name in its tree too.
    let board = candidates.into_iter().flatten().find(|board| soc.is_none() || board.soc == soc);
    if nodes.is_empty() && board.is_none() && soc.is_none() {
        return Vec::new();
    }

    let mut device = board_device("zocl:0".into(), platform, board);
    let mut edge = EdgeFacts { soc: soc.or(device.edge().soc), ..EdgeFacts::default() };
    // Zynq-7000 is the one 32-bit chip that zocl runs on.
    let is_32_bit = edge.soc == Some(Soc::Zynq);
    device.processor = Some(if is_32_bit { Processor::Arm } else { Processor::Aarch64 });
    if !compatible.is_empty() {
        add_logic(&mut edge, device.is_kria(), root);
    }
    edge.logic_replaced = fpga_manager::has_replaced_logic(root, edge.app.is_some());
    if nodes.is_empty() {
        edge.has_zocl_node = has_zocl_node(&root.join(TREE));
        // zocl comes and goes with an app. A chip on no known board may be anything's processor.
        let is_for_xrt = board.is_some() || !edge.apps.is_empty() || edge.has_zocl_node;
        let device = Device { state: State::NoFirmware, facts: Facts::Edge(edge), ..device };
        return Vec::from_iter(is_for_xrt.then_some(device));
    }
    edge.programs_overlays = fpga_manager::xrt_programs_overlays(root);
    let numbered = |number: usize| Device { id: format!("zocl:{number}"), ..device.clone() };
    let with_node =
        |(number, node): (usize, &String)| with_node(numbered(number), &edge, root, node);
    nodes.iter().enumerate().map(with_node).collect()
}

/// Vitis puts zocl's node at the top of the tree, or on one of its buses.
fn has_zocl_node(tree: &Path) -> bool {
    let mut nodes = os::children(tree);
    for bus in nodes.clone() {
        nodes.extend(os::children(&bus));
    }
    let is_zocl = |compatible: String| compatible.starts_with("xlnx,zocl");
    nodes.into_iter().any(|node| Folder::new(node).text("compatible").is_some_and(is_zocl))
}

/// An edge device of a platform name, on a board if that is known.
pub(super) fn board_device(id: String, name: &str, board: Option<&EdgeBoard>) -> Device {
    let facts = Facts::Edge(EdgeFacts { soc: board.and_then(|it| it.soc), ..EdgeFacts::default() });
    let device = Device { family: Family::Edge, facts, ..Device::named(id, name) };
    match board {
        Some(EdgeBoard { name, part, .. }) => {
            Device { board: Some(name.clone()), part: part.clone(), ..device }
        }
        None => device,
    }
}

/// The names of zocl's nodes, such as `renderD128`.
pub(crate) fn render_nodes(root: &Path) -> Vec<String> {
    let mut nodes = bound_to(&root.join("sys/class/drm"), "zocl-drm");
    nodes.retain(|node| node.starts_with("renderD"));
    for link in os::children(&root.join(LINKS)) {
        let name = text::file_name(&link);
        if name.starts_with("platform-") && name.ends_with("zyxclmm_drm-render") {
            nodes.push(text::file_name(&link.read_link().unwrap_or_default()).to_owned());
        }
    }
    nodes.sort();
    nodes.dedup();
    nodes
}

/// Returns the entries of a class in sysfs whose device has this driver.
pub(crate) fn bound_to(class: &Path, driver: &str) -> Vec<String> {
    let mut entries = os::children(class);
    entries.retain(|entry| {
        entry.join("device/driver").read_link().is_ok_and(|link| text::file_name(&link) == driver)
    });
    entries.iter().map(|entry| text::file_name(entry).to_owned()).collect()
}

fn with_node(device: Device, edge: &EdgeFacts, root: &Path, render: &str) -> Device {
    let node = (!render.is_empty()).then(|| Path::new("/dev/dri").join(render));
    let folder = root.join(format!("sys/class/drm/{render}/device"));
    let driver = Folder::new(&folder);
    // A unit that is open locks the slot of its binary.
    let units = driver.text("kds_stat").unwrap_or_default();
    let is_locked = units.split("refcnt(").skip(1).any(|count| !count.starts_with("0)"));
    let state = match sysfs::access(root, node.as_deref()) {
        State::Ready if !root.join(LINKS).is_dir() => State::NoNode,
        State::Ready if is_locked => State::InUse,
        state => state,
    };
    // zocl programs a partial bitstream only where the tree tells it how to isolate the region.
    let tree_node = folder.join("of_node");
    let ignores_partial = tree_node.is_dir() && !tree_node.join("xlnx,pr-isolation-addr").exists();
    let loaded_uuids = sysfs::binaries_in(&driver.text("xclbinid").unwrap_or_default());
    let facts = Facts::Edge(EdgeFacts { ignores_partial, ..edge.clone() });
    Device { loaded_uuids, state, node, facts, ..device }
}

/// Adds the signs of which logic runs: the firmware and its app, or else the boot image.
fn add_logic(edge: &mut EdgeFacts, is_kria: bool, root: &Path) {
    let firmware = firmware(&root.join(TREE));
    edge.apps = apps::installed(root, &firmware);
    // Of a base design and the app in its slot, only the app has binaries.
    let loaded = edge.apps.iter().filter(|app| app.loaded == Some(true));
    edge.app = loaded.min_by_key(|app| app.uuids.is_empty()).map(|app| app.name.clone());
    // A Kria boots from its flash, whatever its SD card holds.
    if let Some(soc) = edge.soc
        && firmware.is_empty()
        && !is_kria
    {
        edge.boot_image = boot_image::booted(root, soc);
    }
    edge.firmware = Some(firmware);
}

/// Returns the firmware that overlays have named on the FPGA's region, and on the regions within
/// it.
fn firmware(tree: &Path) -> Vec<String> {
    let is_region = |node: &PathBuf| {
        let name = text::file_name(node);
        ["fpga", "versal-fpga", "versal_fpga"].iter().any(|start| name.starts_with(start))
    };
    let mut regions: Vec<PathBuf> = os::children(tree).into_iter().filter(is_region).collect();
    for region in regions.clone() {
        regions.extend(os::children(&region));
    }
    regions.into_iter().filter_map(|region| Folder::new(region).text("firmware-name")).collect()
}
