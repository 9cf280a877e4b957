//! The commands that change the app of an edge board, as advice for a person.

use super::Device;
use super::apps::InstalledApp;
use crate::text;

pub(crate) fn unload_command(device: &Device) -> &'static str {
    if device.is_kria() { "sudo xmutil unloadapp" } else { "sudo dfx-mgr-client -remove" }
}

/// Returns the commands that make the board run this app, in words.
pub(crate) fn how_to_load(device: &Device, app: &str) -> String {
    let tool = if device.is_kria() { "xmutil loadapp" } else { "dfx-mgr-client -load" };
    let load = format!("`sudo {tool} {}`", text::shell_word(app));
    match device.running_app() {
        Some(_) => format!("run `{}`, then {load}", unload_command(device)),
        None => format!("run {load}"),
    }
}

/// Returns the cause and the fix for a board that has no zocl device.
pub(super) fn lack_of_zocl(device: &Device) -> (String, String) {
    if !device.is_kria() && device.edge().apps.is_empty() {
        let board = device.board.as_deref().unwrap_or("board");
        if device.edge().has_zocl_node {
            let cause =
                format!("the zocl driver has not taken the node in this {board}'s device tree");
            return (cause, "run `sudo modprobe zocl`, and see `dmesg`".into());
        }
        let cause =
            format!("the device tree of this {board} has no zocl node, so XRT has no device");
        let fix = "boot an image that was built for a Vitis platform, or add a node with `compatible = \
                   \"xlnx,zocl\"` to the tree; on PYNQ, load an overlay";
        return (cause, fix.into());
    }
    let cause = match device.running_app() {
        Some(app) => format!("the board runs the app {app}, which has brought no zocl device"),
        None => "the board has no app loaded, and so no zocl device".into(),
    };
    let is_for_xrt = |app: &&InstalledApp| !app.uuids.is_empty();
    if device.edge().apps.iter().filter(is_for_xrt).any(|app| app.loaded == Some(true)) {
        return (cause, "run `sudo modprobe zocl`, and see `dmesg`".into());
    }
    let names: Vec<&String> =
        device.edge().apps.iter().filter(is_for_xrt).map(|app| &app.name).collect();
    let choice = match names.as_slice() {
        [] => "no app with a binary is installed yet".into(),
        names => format!("the apps with binaries are {}", text::abridged_list(names, 6)),
    };
    (cause, format!("{}; {choice}", how_to_load(device, "APP")))
}
