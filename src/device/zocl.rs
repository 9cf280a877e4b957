//! Edge boards (Kria, Zynq, Versal) under the zocl driver.

use std::path::Path;

use super::Device;
use super::sysfs::{self, Folder};
use crate::ids::{Family, Processor};
use crate::os;

pub(super) fn list(root: &Path) -> Vec<Device> {
    let top = Folder::new(root);
    let is_zocl =
        |name: &str| name.starts_with("platform-") && name.ends_with("zyxclmm_drm-render");
    let links = os::children(&root.join("dev/dri/by-path"));
    let board = |(index, link): (usize, &Path)| {
        let platform = top.text("etc/xocl.txt").unwrap_or_default();
        let name = platform.split_whitespace().next().unwrap_or_default();
        let target = link.read_link().unwrap_or_default();
        let render = Some(os::file_name(&target)).filter(|render| !render.is_empty());
        let node = render.map(|render| Path::new("/dev/dri").join(render));
        // Zynq-7000 is the one 32-bit chip that zocl runs on.
        let chip = top.text("sys/firmware/devicetree/base/compatible").unwrap_or_default();
        Device {
            family: Family::Edge,
            processor: Some(if chip.contains("zynq-7000") {
                Processor::Arm
            } else {
                Processor::Aarch64
            }),
            loaded_uuids: top
                .loaded(&format!("sys/class/drm/{}/device/xclbinid", render.unwrap_or_default())),
            state: sysfs::access(root, node.as_deref()),
            node,
            ..Device::named(format!("zocl:{index}"), name)
        }
    };
    links
        .iter()
        .map(AsRef::as_ref)
        .filter(|link| is_zocl(os::file_name(link)))
        .enumerate()
        .map(board)
        .collect()
}
