//! The apps that are installed on an edge board, and which of them runs.
//!
//! An app is a folder with firmware, a device tree overlay and binaries, which dfx-mgr loads by the
//! folder's name. The live device tree names only the firmware file.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use uuid::Uuid;
use walkdir::WalkDir;

use crate::binary::app;
use crate::binary::firmware::{self, DoubtfulBinary, doubtful_binaries};
use crate::{input, limits, os, text};

const USUAL_FOLDER: &str = "/lib/firmware/xilinx";
const DAEMON_CONFIG: &str = "etc/dfx-mgrd/daemon.conf";
/// Each overlay that dfx-mgr has applied has a folder in one of these, named `<app>_image_<n>`.
const APPLIED_OVERLAYS: [&str; 2] =
    ["sys/kernel/config/device-tree/overlays", "configfs/device-tree/overlays"];
/// An app for a reconfigurable slot lies deepest, as `<base>/<app>/<app>_slot0`.
const DEEPEST: usize = 3;

/// An app that is installed on an edge board. One for reconfigurable slots is listed for each slot.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct InstalledApp {
    /// The name by which dfx-mgr loads it.
    pub name: String,
    /// The UUIDs of the binaries in its folder.
    pub uuids: Vec<Uuid>,
    /// Whether it runs; null where several apps have firmware of the loaded name.
    pub loaded: Option<bool>,
    /// If it runs, those of its binaries whose logic may not be its firmware.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubtful: Vec<DoubtfulBinary>,
}

/// Returns the folders in which dfx-mgr looks for apps.
pub(crate) fn folders(root: &Path) -> Vec<PathBuf> {
    #[derive(Deserialize)]
    struct DaemonConfig {
        firmware_location: Vec<PathBuf>,
    }
    let bytes = input::read(&root.join(DAEMON_CONFIG), limits::CONFIG).unwrap_or_default();
    let listed = match serde_json::from_slice::<DaemonConfig>(&bytes) {
        Ok(config) => config.firmware_location,
        Err(_) => vec![USUAL_FOLDER.into()],
    };
    listed.iter().map(|folder| os::under(root, folder)).filter(|folder| folder.is_dir()).collect()
}

/// `loaded_firmware` are the names in the live device tree.
pub(super) fn installed(root: &Path, loaded_firmware: &[String]) -> Vec<InstalledApp> {
    let mut apps = Vec::new();
    let mut claims = Vec::new();
    for folder in app_folders(root) {
        let names = app::firmware_names(&os::children(&folder));
        if names.is_empty() {
            continue;
        }
        let uuids = firmware::binaries_in(&folder).into_iter().map(|(_, uuid)| uuid).collect();
        let name = app::name(&folder).into();
        apps.push(InstalledApp { name, uuids, loaded: Some(false), doubtful: Vec::new() });
        claims.push((folder, names));
    }
    let folders: Vec<&Path> = claims.iter().map(|(folder, _)| folder.as_path()).collect();
    let overlays = BTreeMap::from_iter(applied_overlays(root));
    let overlay_of = |app: usize| overlays.get(text::file_name(folders[app])).map(PathBuf::as_path);
    for firmware in loaded_firmware {
        let mut owners: Vec<usize> = (0..apps.len()).collect();
        owners.retain(|&app| claims[app].1.iter().any(|own| app::is_same_firmware(own, firmware)));
        // Vitis gives the firmware of every new project the same name.
        if owners.len() > 1 && owners.iter().any(|&app| overlay_of(app).is_some()) {
            owners.retain(|&app| overlay_of(app).is_some());
        }
        for &owner in &owners {
            apps[owner].loaded = (owners.len() == 1).then_some(true);
            apps[owner].doubtful =
                doubtful_binaries(folders[owner], overlay_of(owner), &folders, root);
        }
    }
    apps
}

/// Every folder that may be an app, each once, however many links lead to it.
fn app_folders(root: &Path) -> Vec<PathBuf> {
    let mut found: Vec<(bool, PathBuf)> = Vec::new();
    for top in folders(root) {
        let walk = WalkDir::new(top).min_depth(1).max_depth(DEEPEST).follow_links(true);
        for entry in walk.into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
            found.push((entry.path_is_symlink(), entry.into_path()));
        }
    }
    found.sort();
    let mut seen = HashSet::new();
    let folders = found.into_iter().map(|(_, folder)| folder);
    folders.filter(|folder| seen.insert(os::identity(folder).ok())).collect()
}

/// Returns the folder of each overlay that dfx-mgr has applied, with the name of its app.
fn applied_overlays(root: &Path) -> Vec<(String, PathBuf)> {
    let overlays = APPLIED_OVERLAYS.iter().flat_map(|folder| os::children(&root.join(folder)));
    let with_app = |overlay: PathBuf| {
        Some((text::file_name(&overlay).rsplit_once("_image_")?.0.to_owned(), overlay))
    };
    overlays.filter_map(with_app).collect()
}

/// Returns when dfx-mgr has last loaded an app that still runs, if its overlay can be seen.
pub(super) fn last_applied(root: &Path) -> Option<SystemTime> {
    let overlays = applied_overlays(root).into_iter();
    overlays.filter_map(|(_, overlay)| overlay.metadata().ok()?.modified().ok()).max()
}
