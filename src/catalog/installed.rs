//! The shell packages that are installed on a host.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use xclbin::{Family, PlatformName, ShellUuid};

use super::shell::{Provenance, Shell};
use crate::binary::file::PACKAGE_ENDINGS;
use crate::package::{self, Package};
use crate::{os, text};

/// The vendor's own folder comes first, since its paths name the shells.
const FOLDERS: [&str; 2] = ["opt/xilinx/firmware", "lib/firmware/xilinx"];
const DEEPEST: usize = 4;

/// `listed` are the catalog's other shells, which add the names that a package lacks.
pub(super) fn shells(packages: &[(PathBuf, Package)], listed: &[Shell]) -> Vec<Shell> {
    let shell = |(path, package): &(PathBuf, Package)| {
        let uuids = &package.interface_uuids;
        let others = || packages.iter().map(|(_, other)| other).filter(|other| *other != package);
        // A shell partition lists its base's interface beside its own.
        let mut needed = None;
        let mut base = None;
        if uuids.len() > 1 {
            for uuid in uuids {
                base = base_offering(uuid, listed, others());
                if base.is_some() {
                    needed = Some(uuid);
                    break;
                }
            }
        }
        let shell = Shell {
            name: package.name.clone(),
            platform: None,
            family: Family::Alveo,
            board: None,
            part: None,
            interface_uuid: uuids.iter().rfind(|&uuid| Some(uuid) != needed).cloned(),
            logic_uuids: package.logic_uuid.iter().cloned().collect(),
            rom_timestamp: package.rom_timestamp,
            needs_base: base,
            source: Some(text::path(path).into()),
            origin: Provenance::Installed,
        };
        with_listed_names(shell, listed).completed()
    };
    packages.iter().map(shell).collect()
}

/// The name of the base partition with this interface.
fn base_offering<'a>(
    uuid: &ShellUuid,
    listed: &[Shell],
    mut installed: impl Iterator<Item = &'a Package>,
) -> Option<PlatformName> {
    let offers = |shell: &&Shell| shell.interface_uuid.as_ref() == Some(uuid);
    match listed.iter().filter(offers).find(|shell| shell.is_base_among(listed)) {
        Some(base) => Some(base.name.clone()),
        None => Some(installed.find(|base| base.interface_uuids == [uuid.clone()])?.name.clone()),
    }
}

fn with_listed_names(mut shell: Shell, listed: &[Shell]) -> Shell {
    let identifier = shell.identifier();
    if let Some(twin) =
        listed.iter().find(|other| identifier.is_some() && other.identifier() == identifier)
    {
        shell.platform.clone_from(&twin.platform);
        shell.needs_base = shell.needs_base.or_else(|| twin.needs_base.clone());
    }
    shell
}

/// Each package once, with its path on the host. One that cannot be read names no shell.
pub(super) fn packages(root: &Path) -> Vec<(PathBuf, Package)> {
    let mut packages: Vec<(PathBuf, Package)> = Vec::new();
    let mut seen = HashSet::new();
    for folder in FOLDERS.map(|folder| root.join(folder)) {
        let walk = WalkDir::new(&folder).max_depth(DEEPEST).follow_links(true).sort_by_file_name();
        for file in walk.into_iter().flatten().map(walkdir::DirEntry::into_path) {
            let is_package = os::has_ending(&file, &PACKAGE_ENDINGS);
            if !is_package || !os::identity(&file).is_ok_and(|identity| seen.insert(identity)) {
                continue;
            }
            let Ok(Some(found)) = package::read(&file) else { continue };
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
