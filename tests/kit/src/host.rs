//! Writes the `sys/`, `dev/` and `etc/` of a made-up host.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::{Shell, write};

pub struct Host {
    pub root: PathBuf,
}

/// The files of one PCI function.
pub struct CardFiles {
    pub folder: PathBuf,
    pub node: PathBuf,
}

impl CardFiles {
    pub fn set(self, attribute: &str, value: &str) -> Self {
        write(self.folder.join(attribute), format!("{value}\n"));
        self
    }

    /// Makes reading an attribute fail, even for root.
    pub fn unreadable(self, attribute: &str) -> Self {
        let _ = fs::remove_file(self.folder.join(attribute));
        fs::create_dir_all(self.folder.join(attribute)).unwrap();
        self
    }

    pub fn in_use_by(self, pid: u32) -> Self {
        self.set("kdsstat", &format!("xclbin:\t\t\t0\ncontexts:\t\t1\nclient pid:\n\t\t\t{pid}"))
    }
}

impl Host {
    pub fn new(root: impl AsRef<Path>, name: &str) -> Self {
        write(root.as_ref().join("etc/hostname"), format!("{name}\n"));
        Self { root: root.as_ref().to_owned() }
    }

    /// Adds a PCI function, bound to `driver` unless that is empty.
    pub fn function(&self, address: &str, driver: &str, vendor: &str, device: &str) -> CardFiles {
        let bus = self.root.join("sys/bus/pci");
        if !driver.is_empty() {
            let folder = bus.join("drivers").join(driver);
            write(folder.join("bind"), "");
            symlink(format!("../../devices/{address}"), folder.join(address)).unwrap();
        }
        let files = CardFiles { folder: bus.join("devices").join(address), node: PathBuf::new() };
        files.set("vendor", vendor).set("device", device)
    }

    /// Adds the user function of a ready, empty card.
    pub fn card(&self, address: &str, shell: &Shell) -> CardFiles {
        let nodes = self.root.join("dev/dri");
        let render = format!("renderD{}", 128 + fs::read_dir(&nodes).map_or(0, Iterator::count));
        let vendor = if shell.name.contains("aws") { "0x1d0f" } else { "0x10ee" };
        let mut card = CardFiles {
            node: write(nodes.join(&render), ""),
            ..self.function(address, "xocl", vendor, "0x5099")
        }
        .set("ready", "0x1")
        .set(&format!("drm/{render}/dev"), "226:128")
        .set("xclbinuuid", "00000000-0000-0000-0000-000000000000")
        .set("kdsstat", "contexts:\t\t0\nclient pid:")
        .set("memstat_raw", "0 0 0")
        .set("kds_numcdmas", "0")
        .set("rom.u.0/VBNV", shell.name)
        .set("rom.u.0/FPGA", if shell.timestamp == 0 { "" } else { shell.part })
        .set("rom.u.0/timestamp", &shell.timestamp.to_string())
        .set("rom.u.0/uuid", shell.logic);
        write(card.folder.join("kds_scustat_raw"), "");
        if !shell.interfaces.is_empty() {
            card = card
                .set("interface_uuids", &shell.interfaces.join("\n"))
                .set("logic_uuids", shell.logic);
        }
        card
    }

    /// Adds the management function of the card in a slot such as `0000:3b:00`.
    pub fn management(&self, slot: &str, device: &str) -> CardFiles {
        self.function(&format!("{slot}.0"), "xclmgmt", "0x10ee", device).set("mfg", "0")
    }

    pub fn npu(&self, address: &str, device: &str, revision: &str) -> CardFiles {
        let node = write(self.root.join("dev/accel/accel0"), "");
        fs::create_dir_all(self.root.join("sys/kernel/iommu_groups/27")).unwrap();
        CardFiles { node, ..self.function(address, "amdxdna", "0x1022", device) }
            .set("revision", revision)
            .set("vbnv", "NPU")
            .set("iommu_group/type", "identity")
            .set("accel/accel0/dev", "261:0")
    }

    pub fn edge_board(&self, platform: &str, loaded: &str) {
        if !platform.is_empty() {
            write(self.root.join("etc/xocl.txt"), format!("{platform} extra words\n"));
        }
        write(self.root.join("dev/dri/renderD128"), "");
        write(self.root.join("sys/class/drm/renderD128/device/xclbinid"), format!("0 {loaded}\n"));
        fs::create_dir_all(self.root.join("dev/dri/by-path")).unwrap();
        symlink("../renderD128", self.root.join("dev/dri/by-path/platform-axi:zyxclmm_drm-render"))
            .unwrap();
    }
}
