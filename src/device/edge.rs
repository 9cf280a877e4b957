//! What an edge board runs, and the commands that change it.

use uuid::Uuid;

use super::Device;
use super::apps::InstalledApp;
use crate::ids::Family;
use crate::text;
use crate::xclbin::app;

impl Device {
    /// Returns true for a real board under the zocl driver.
    pub(crate) fn is_zocl(&self) -> bool {
        self.emulation.is_none() && self.family == Family::Edge
    }

    /// Returns true if it stands for a kind of board, as `--shell kv260` does, and not for one that
    /// runs.
    pub(crate) fn is_bare_board(&self) -> bool {
        let is_named_by_id = self.board.as_ref() == Some(&self.id) || self.name.as_str() == self.id;
        self.family == Family::Edge && (self.ignores_firmware || is_named_by_id)
    }

    /// A Kria has no logic but that of an app, and it alone has `xmutil`.
    pub(crate) fn is_kria(&self) -> bool {
        self.part.as_deref().is_some_and(|die| die.starts_with("xck2"))
    }

    /// The installed app that holds this binary. Of several, it is the one that runs.
    pub(crate) fn app_with(&self, binary: Uuid) -> Option<&InstalledApp> {
        let holders = self.apps.iter().filter(|app| app.uuids.contains(&binary));
        holders.min_by_key(|app| app.loaded != Some(true))
    }

    /// The app that runs. Where no installed one is known to, it is named after the firmware.
    pub(crate) fn running_app(&self) -> Option<String> {
        self.app.clone().or_else(|| Some(app::stem(self.firmware.as_ref()?.last()?)))
    }

    pub(crate) fn unload_command(&self) -> &'static str {
        if self.is_kria() { "sudo xmutil unloadapp" } else { "sudo dfx-mgr-client -remove" }
    }

    /// The commands that make the board run this app, in words.
    pub(crate) fn how_to_load(&self, app: &str) -> String {
        let tool = if self.is_kria() { "xmutil loadapp" } else { "dfx-mgr-client -load" };
        let load = format!("`sudo {tool} {}`", text::shell_word(app));
        match self.running_app() {
            Some(_) => format!("run `{}`, then {load}", self.unload_command()),
            None => format!("run {load}"),
        }
    }

    /// The cause and the fix for a board that has no zocl device.
    pub(super) fn lack_of_zocl(&self) -> (String, String) {
        let cause = match self.running_app() {
            Some(app) => format!("the board runs the app {app}, which has brought no zocl device"),
            None => "the board has no app loaded, and so no zocl device".into(),
        };
        let is_for_xrt = |app: &&InstalledApp| !app.uuids.is_empty();
        if self.apps.iter().filter(is_for_xrt).any(|app| app.loaded == Some(true)) {
            return (cause, "run `sudo modprobe zocl`, and see `dmesg`".into());
        }
        let names: Vec<&String> =
            self.apps.iter().filter(is_for_xrt).map(|app| &app.name).collect();
        let choice = match names.as_slice() {
            [] => "no app with a binary is installed yet".into(),
            names => format!("the apps with binaries are {}", text::some(names, 6)),
        };
        (cause, format!("{}; {choice}", self.how_to_load("APP")))
    }
}
