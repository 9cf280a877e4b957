//! Edge apps: folders that hold binaries together with the firmware that they describe.

use std::io::Read;
use std::path::{Path, PathBuf};

use xclbin::device_tree;

use crate::{os, text};

/// How much of a device tree overlay is searched.
const OVERLAY: u64 = 1 << 20;
/// A folder with more firmware than this is no app.
const MOST_FILES: usize = 16;

pub(crate) const BITSTREAM_ENDINGS: [&str; 3] = ["bin", "bit", "pdi"];

/// The folder that an edge binary was found in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct App {
    pub name: String,
    /// The names by which a board may know the firmware beside the binary.
    pub firmware: Vec<String>,
}

impl App {
    pub(crate) fn around(binary: &Path) -> Option<Self> {
        // A link may lead here from elsewhere, as /lib/firmware/xilinx/active does.
        let binary = binary.canonicalize().ok()?;
        let folder = binary.parent()?;
        let mut files = os::children(folder);
        // Where several binaries share a folder, each has the firmware of its own name.
        if files.iter().filter(|file| os::has_ending(file, &["xclbin"])).count() > 1 {
            let stem = text::file_name(&binary).split('.').next();
            files.retain(|file| text::file_name(file).split('.').next() == stem);
        }
        files.retain(|file| *file != binary);
        Some(Self { name: name(folder).into(), firmware: firmware_names(&files) })
    }
}

/// Returns the app that a folder belongs to. One for reconfigurable slots has a folder for each,
/// such as `DPU/DPU_slot0`.
pub(crate) fn name(folder: &Path) -> &str {
    let whole = text::file_name(folder);
    whole.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix("_slot").unwrap_or(whole)
}

/// The names that a board shows once it has loaded these files. An overlay gives the name, which
/// is not always that of the firmware's file.
pub(crate) fn firmware_names(files: &[PathBuf]) -> Vec<String> {
    let with_ending = |endings: &'static [&str]| {
        files.iter().filter(move |file| os::has_ending(file, endings)).take(MOST_FILES)
    };
    let from_overlays: Vec<String> =
        with_ending(&["dtbo"]).flat_map(|file| named_in(file)).collect();
    if !from_overlays.is_empty() {
        return from_overlays;
    }
    with_ending(&BITSTREAM_ENDINGS).map(|file| text::file_name(file).to_owned()).collect()
}

fn named_in(overlay: &Path) -> Vec<String> {
    let mut bytes = Vec::new();
    match os::open(overlay).and_then(|file| file.take(OVERLAY).read_to_end(&mut bytes)) {
        Ok(_) => device_tree::strings(&bytes, "firmware-name").unwrap_or_default(),
        Err(_) => Vec::new(),
    }
}

pub(crate) fn is_same_firmware(one: &str, other: &str) -> bool {
    stem(one) == stem(other)
}

/// A file's name without its folder and endings. Apps write `-` and `_` at will.
pub(crate) fn stem(name: &str) -> String {
    let mut stem = name.rsplit('/').next().unwrap_or(name);
    for ending in [".xclbin", ".bin", ".bit", ".pdi"] {
        stem = stem.strip_suffix(ending).unwrap_or(stem);
    }
    stem.replace('_', "-")
}
