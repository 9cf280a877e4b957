//! The shell packages that are installed on a host.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::Package;
use crate::os;

/// The vendor's own folder comes first, since its paths name the shells.
const FOLDERS: [&str; 2] = ["opt/xilinx/firmware", "lib/firmware/xilinx"];
const DEEPEST: usize = 4;

/// Each package once, with its path on the host. One that cannot be read names no shell.
pub(crate) fn list(root: &Path) -> Vec<(PathBuf, Package)> {
    let mut packages: Vec<(PathBuf, Package)> = Vec::new();
    let mut seen = HashSet::new();
    for folder in FOLDERS.map(|folder| root.join(folder)) {
        let walk = WalkDir::new(&folder).max_depth(DEEPEST).follow_links(true).sort_by_file_name();
        for file in walk.into_iter().flatten().map(walkdir::DirEntry::into_path) {
            let is_package =
                file.extension().is_some_and(|ending| ending == "xsabin" || ending == "dsabin");
            if !is_package || !os::identity(&file).is_ok_and(|identity| seen.insert(identity)) {
                continue;
            }
            let Ok(Some(found)) = super::read(&file) else { continue };
            let on_host = Path::new("/").join(file.strip_prefix(root).unwrap_or(&file));
            for mut package in found {
                if package.name.is_empty() {
                    package.name = name_in(file.strip_prefix(&folder).unwrap_or(&file)).into();
                }
                packages.push((on_host.clone(), package));
            }
        }
    }
    packages
}

/// `u50/gen3x16-xdma/base/partition.xsabin` gives `xilinx_u50_gen3x16_xdma_base`.
fn name_in(path: &Path) -> String {
    let named = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(path);
    format!("xilinx_{}", named.to_string_lossy().replace(['/', '-'], "_"))
}
