//! What can program an edge board's logic besides an app and the boot image.

use std::path::Path;
use std::time::SystemTime;

use memchr::memmem;

use super::apps;
use crate::{input, limits, os};

const MANAGER: &str = "sys/class/fpga_manager/fpga0";

/// Returns true if PYNQ or `fpgautil` has programmed the logic since the boot, or since dfx-mgr has
/// last loaded an app.
///
/// They open two of the manager's attributes for writing, which moves the time of the last change
/// past that of the last access.
pub(super) fn has_replaced_logic(root: &Path, runs_an_app: bool) -> bool {
    let written = |attribute: &str| -> Option<SystemTime> {
        let file = root.join(MANAGER).join(attribute).metadata().ok()?;
        file.modified().ok().filter(|&changed| file.accessed().is_ok_and(|read| changed > read))
    };
    let last_write = written("firmware").max(written("flags"));
    if !runs_an_app {
        return last_write.is_some();
    }
    match apps::last_applied(root) {
        Some(applied) => last_write > Some(applied),
        // dfx-mgr itself writes the flags, so they show nothing without the time of its overlay.
        None => written("firmware").is_some(),
    }
}

/// Returns true if XRT would program a binary that has an overlay. Debian's build does not.
pub(super) fn xrt_programs_overlays(root: &Path) -> bool {
    if !nix::unistd::geteuid().is_root() {
        return false;
    }
    let homes = os::env_path("XILINX_XRT").into_iter().chain(["/usr".into()]);
    let folders = ["lib", "lib64", "lib/aarch64-linux-gnu", "lib/arm-linux-gnueabihf"];
    for home in homes {
        for folder in folders {
            let core = os::under(root, &home).join(folder).join("libxrt_core.so.2");
            if let Ok(bytes) = input::read(&core, limits::INVENTORY) {
                return memmem::find(&bytes, b"libdfx").is_some();
            }
        }
    }
    false
}
