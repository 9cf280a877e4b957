//! Whether the firmware that an edge board runs can be the logic of a binary in its app's folder.
//!
//! dfx-mgr loads the bitstream and never looks at the binary, so copying one file makes them disagree.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::app;
use crate::{input, limits, os, text};

/// Changes of a file's status that lie so close together belong to one installation.
const ONE_INSTALLATION: i64 = 2;

/// A binary in the folder of the loaded app, whose logic may not be what runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub(crate) struct DoubtfulBinary {
    /// Its UUID.
    pub uuid: Uuid,
    /// What shows that.
    pub cause: String,
}

/// Returns the binaries in a folder, each with its UUID.
pub(crate) fn binaries_in(folder: &Path) -> Vec<(PathBuf, Uuid)> {
    let uuid_of = |file: &Path| Some(xclbin::remains(&os::open(file).ok()?)?.uuid);
    let files = os::children(folder).into_iter();
    files.filter_map(|file| uuid_of(&file).map(|uuid| (file, uuid))).collect()
}

/// Returns the doubtful binaries of the app in `folder`. `overlay` is the folder that dfx-mgr made
/// when it loaded the app, and `all_apps` are the folders of the installed apps.
pub(crate) fn doubtful_binaries(
    folder: &Path,
    overlay: Option<&Path>,
    all_apps: &[&Path],
    root: &Path,
) -> Vec<DoubtfulBinary> {
    let loaded = overlay.and_then(|overlay| overlay.metadata().ok());
    let mut doubtful = Vec::new();
    for (file, uuid) in binaries_in(folder) {
        let cause = if loaded.as_ref().is_some_and(|loaded| is_written_after(&file, loaded, root)) {
            Some("it was written after the app was loaded".into())
        } else {
            sign_of_other_logic(&file, uuid, folder, all_apps)
        };
        doubtful.extend(cause.map(|cause| DoubtfulBinary { uuid, cause }));
    }
    doubtful
}

/// Returns what shows that a binary's logic is not the firmware in its folder. This reads whole
/// bitstreams.
fn sign_of_other_logic(
    file: &Path,
    uuid: Uuid,
    folder: &Path,
    all_apps: &[&Path],
) -> Option<String> {
    if let Some(is_held) = is_in_firmware(file, folder) {
        return (!is_held).then(|| "its bitstream is not the one in the app's folder".into());
    }
    let other = all_apps.iter().find(|other| {
        app::name(other) != app::name(folder)
            && binaries_in(other).iter().any(|&(_, own)| own == uuid)
            && bitstreams(other) != bitstreams(folder)
    })?;
    let other = text::printable(app::name(other));
    Some(format!("the app {other} has the same binary, and another bitstream"))
}

/// Returns when the host booted, in Unix seconds by today's clock.
pub(crate) fn boot_time(root: &Path) -> Option<i64> {
    let statistics = fs::read_to_string(root.join("proc/stat")).ok()?;
    statistics.lines().find_map(|line| line.strip_prefix("btime ")?.parse().ok())
}

/// Many boards set their clock only after they have loaded their first app, and a file may bring a time
/// from another machine. So the app counts as loaded no earlier than the boot, and a time in the
/// future does not count.
fn is_written_after(file: &Path, overlay: &Metadata, root: &Path) -> bool {
    let Ok(file) = file.metadata() else { return false };
    let boot = (boot_time(root).unwrap_or(0), 0);
    let now = os::now().cast_signed();
    let loaded = (overlay.mtime(), overlay.mtime_nsec()).max(boot);
    // `cp -p` and package managers keep a file's old time, and only its status shows that it is new.
    ((file.mtime(), file.mtime_nsec()) > loaded && file.mtime() <= now)
        || (file.ctime() > overlay.ctime().max(boot.0) + ONE_INSTALLATION && file.ctime() <= now)
}

fn bitstreams(folder: &Path) -> Vec<Vec<u8>> {
    let mut files = os::children(folder);
    files.retain(|file| os::has_ending(file, &app::BITSTREAM_ENDINGS));
    files.iter().filter_map(|file| input::read(file, limits::FIRMWARE).ok()).collect()
}

/// Returns whether the folder's firmware holds the binary's bitstream. There is no answer for a
/// binary that is only metadata, or where the firmware cannot be read.
fn is_in_firmware(binary: &Path, folder: &Path) -> Option<bool> {
    let description = xclbin::describe(&os::open(binary).ok()?).ok()?;
    if description.flaws.bitstream.is_some() {
        return None;
    }
    let whole = input::read(binary, limits::FIRMWARE).ok()?;
    let place = xclbin::configuration_data(&whole.as_slice(), description.image.start)?;
    let own = whole.get(place.start as usize..place.end as usize)?;
    // bootgen writes the bytes of each word the other way round, and Vivado does not.
    let swapped: Vec<u8> = own.chunks(4).flat_map(|word| word.iter().rev()).copied().collect();
    let firmware = bitstreams(folder);
    let is_held = |data: &[u8]| firmware.iter().any(|file| memmem::find(file, data).is_some());
    (!firmware.is_empty()).then(|| is_held(&swapped) || is_held(own))
}
