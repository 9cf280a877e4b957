//! The firmware that lies beside an edge binary. A Kria app is a folder of both.

use std::io::Read;
use std::path::Path;

use crate::ids::Family;
use crate::os;
use crate::xclbin::{App, Binary, device_tree};

/// How much of a device tree overlay is searched.
const OVERLAY: u64 = 1 << 20;
/// A folder with more firmware than this is no app.
const MOST_FILES: usize = 16;

/// Notes the names that the board may give this binary's firmware once it is loaded.
pub(super) fn look_beside(binary: &mut Binary) {
    if binary.family != Family::Edge {
        return;
    }
    // A link may lead here from elsewhere, as /lib/firmware/xilinx/active does.
    let Ok(real) = binary.path.canonicalize() else { return };
    let folder = real.parent().unwrap_or(&real);
    let mut files = os::children(folder);
    let is_alone = files.iter().filter(|file| os::has_ending(file, &["xclbin"])).count() <= 1;
    // Where several binaries share a folder, each has the firmware of its own name.
    let stem = |path: &Path| os::file_name(path).split('.').next().map(str::to_owned);
    files.retain(|file| {
        os::has_ending(file, &["bin", "bit", "pdi", "dtbo"])
            && *file != real
            && (is_alone || stem(file) == stem(&real))
    });
    let (overlays, images): (Vec<_>, Vec<_>) =
        files.iter().take(MOST_FILES).partition(|file| os::has_ending(file, &["dtbo"]));
    let mut names: Vec<String> = images.iter().map(|file| os::file_name(file).into()).collect();
    names.extend(overlays.iter().flat_map(|overlay| named_in(overlay)));
    // An app for a reconfigurable slot has a folder for each, as `DPU/DPU_slot0`.
    let name = os::file_name(folder).trim_end_matches(|c: char| c.is_ascii_digit());
    let name = name.strip_suffix("_slot").unwrap_or(os::file_name(folder));
    binary.app = Some(Box::new(App { name: name.into(), firmware: names }));
}

/// The firmware files that an overlay names.
fn named_in(overlay: &Path) -> Vec<String> {
    let mut bytes = Vec::new();
    let read = os::open(overlay).and_then(|file| file.take(OVERLAY).read_to_end(&mut bytes));
    read.ok().and_then(|_| device_tree::strings(&bytes, "firmware-name").ok()).unwrap_or_default()
}
