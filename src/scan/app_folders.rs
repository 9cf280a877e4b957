//! Checks the folder of an edge app for what dfx-mgr needs to load it: one bitstream, one overlay, and
//! a `shell.json`, or an `accel.json` in the folder of a slot.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use xclbin::{Family, Target};

use super::found::{Found, Item, Origin, binaries};
use crate::binary::Binary;
use crate::binary::app::BITSTREAM_ENDINGS;
use crate::{archive, companion, os, text};

/// A tree of sources has these in place of an overlay.
const OVERLAY_SOURCES: [&str; 3] = ["dtsi", "dts", "dtso"];

fn is_config(path: &Path) -> bool {
    matches!(text::file_name(path), "shell.json" | "accel.json")
}

pub(super) fn has_app_file_name(path: &Path) -> bool {
    is_config(path)
        || [&BITSTREAM_ENDINGS[..], &OVERLAY_SOURCES, &["dtbo", "hwh"]]
            .iter()
            .any(|endings| os::has_ending(path, endings))
}

/// Returns the item for a file that an app may need. An empty one, or a pointer to it, is of no use.
pub(super) fn note(path: &Path, head: &[u8]) -> Option<Item> {
    let is_of_use = has_app_file_name(path) && !head.is_empty() && !companion::is_lfs_pointer(head);
    is_of_use.then(|| Item::AppFile(path.into()))
}

/// Takes the apps' files out of `found`, and sets the `app_fault` of the edge binaries that were met in
/// folders.
pub(super) fn check(found: &mut Vec<Found>) {
    let mut folders = HashMap::<PathBuf, Vec<PathBuf>>::new();
    let mut add =
        |path: &Path| folders.entry(archive::unpacked_folder(path)).or_default().push(path.into());
    for file in found.extract_if(.., |one| matches!(one.item, Item::AppFile(_))) {
        add(file.item.path());
    }
    // Vitis's tutorials rename a whole binary to `.bin`, which dfx-mgr takes as a bitstream.
    for binary in binaries(found).filter(|binary| binary.family == Family::Edge) {
        if binary.has_image && has_app_file_name(&binary.path) {
            add(&binary.path);
        }
    }
    for one in found.iter_mut().filter(|one| one.origin == Origin::Folder) {
        if let Item::Binary(binary) = &mut one.item
            && (binary.family, binary.target) == (Family::Edge, Target::Hw)
        {
            let files = folders.get(&archive::unpacked_folder(&binary.path));
            binary.app_fault = fault(binary, files.map_or(&[], Vec::as_slice));
        }
    }
}

fn fault(binary: &Binary, files: &[PathBuf]) -> Option<String> {
    let count =
        |endings: &[&str]| files.iter().filter(|file| os::has_ending(file, endings)).count();
    let has_config = files.iter().any(|file| is_config(file));
    let is_for_kria = binary.part.as_ref().is_some_and(|part| part.starts_with("xck2"))
        || binary.platform.board().is_some_and(|board| board.starts_with(['k', 'K']));
    // PYNQ loads a bitstream by its `.hwh`. A binary with logic and no overlay is only what v++ wrote.
    let needs_an_app = count(&["hwh"]) == 0 && (!binary.has_image || count(&["dtbo"]) > 0);
    if !(has_config || (is_for_kria && needs_an_app)) {
        return None;
    }

    let is_source_tree = count(&["bit"]) > 0 && count(&OVERLAY_SOURCES) > 0;
    // An overlay named so is a second one, for drivers that must start late.
    let for_drivers =
        files.iter().filter(|file| text::file_name(file).ends_with("_d.dtbo")).count();
    let overlays = count(&["dtbo"]) - for_drivers;
    let bitstreams = count(&["bin", "pdi"]).max(count(&["bit"]));
    let mut faults = Vec::new();
    for (number, what) in
        [(bitstreams, "bitstream"), (overlays.max(is_source_tree.into()), "overlay")]
    {
        match number {
            0 => faults.push(format!("no {what}")),
            1 => {}
            _ => faults.push(text::count(number, what)),
        }
    }
    if !has_config {
        faults.push("no shell.json".into());
    }
    (!faults.is_empty()).then(|| format!("its app's folder has {}", faults.join(", ")))
}
