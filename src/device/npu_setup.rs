//! The two commonest faults in the set-up of an NPU: no IOMMU, and firmware that does not suit.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::Npu;
use super::sysfs::Folder;
use crate::{os, text};

/// Returns true if the NPU has no IOMMU. The driver binds all the same, and then refuses every open.
pub(super) fn lacks_iommu(root: &Path, function: &Folder, node: Option<&Path>) -> bool {
    if function.entries("").iter().any(|name| name == "iommu_group") {
        return false;
    }
    // A copy of sysfs may have left out all that concerns the IOMMU.
    let command_line = Folder::new(root.join("proc")).text("cmdline").unwrap_or_default();
    let is_plain = ["sys/kernel/iommu_groups", "sys/class/iommu"]
        .iter()
        .any(|folder| root.join(folder).is_dir())
        || command_line.split(' ').any(|word| matches!(word, "amd_iommu=off" | "iommu=off"));
    // A driver that has been given memory of its own works without one.
    let opens = |node: &Path| {
        let file = os::open(&os::under(root, node)).and_then(|file| file.metadata());
        file.is_ok_and(|file| file.file_type().is_char_device())
    };
    is_plain && !node.is_some_and(opens)
}

/// Returns the folder in which the driver looks for a model's firmware.
fn firmware_folder(npu: Npu) -> &'static str {
    match npu.generation {
        1 => "amdnpu/1502_00",
        2 => "amdnpu/17f0_00",
        5 => "amdnpu/17f0_11",
        _ => "amdnpu/17f0_10",
    }
}

/// Lists the files that some release of the driver would load. A link is listed with its target, whose
/// name has the version. Returns `None` where no firmware at all can be seen, as in a container.
pub(super) fn installed_firmware(root: &Path, npu: Npu) -> Option<Vec<String>> {
    let homes = ["lib/firmware", "usr/lib/firmware"].map(|home| root.join(home));
    let home = homes.into_iter().find(|home| home.is_dir())?;
    let mut files = Vec::new();
    for folder in [home.join("updates"), home] {
        for path in os::children(&folder.join(firmware_folder(npu))) {
            let name = text::file_name(&path);
            let plain = name.trim_end_matches(".zst").trim_end_matches(".xz");
            if !matches!(plain, "npu.sbin" | "npu_7.sbin" | "npu.dev.sbin") || !path.exists() {
                continue;
            }
            files.push(match fs::read_link(&path) {
                Ok(target) => format!("{name} -> {}", text::file_name(&target)),
                Err(_) => name.to_owned(),
            });
        }
    }
    files.sort();
    Some(files)
}

/// Says what the firmware has to do with a driver that did not take an NPU, and gives the fix.
pub(super) fn firmware_trouble(npu: Npu, files: &[String]) -> (String, String) {
    let folder = format!("/lib/firmware/{}", firmware_folder(npu));
    let refusal = "the amdxdna driver is loaded, but did not take the device";
    let reload = "and then reboot; `dmesg` has the driver's own words";
    if files.is_empty() {
        return (
            format!("{refusal}, and its firmware is missing from {folder}"),
            format!("install a current release of linux-firmware, {reload}"),
        );
    }
    // Strix's firmware has changed its protocol from 6 to 7 with the version 1.1.
    let is_too_new =
        |file: &&String| file.starts_with("npu.sbin") && file.contains("-> npu.sbin.1.1.");
    if let Some(file) = files.iter().find(is_too_new) {
        return (
            format!(
                "{refusal}; its firmware {folder}/{file} speaks protocol 7, and the drivers up to \
                 Linux 6.19 take only protocol 6"
            ),
            format!("point npu.sbin to a version 1.0 or install a later driver, {reload}"),
        );
    }
    (
        format!(
            "{refusal}; most often its firmware does not suit it, and {folder} has {}",
            text::join(files, ", ")
        ),
        format!("install the firmware that comes with this driver, {reload}"),
    )
}
