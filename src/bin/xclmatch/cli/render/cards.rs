//! Devices: one row each, or one row a shell.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use xclbin::Family;
use xclmatch::device::State;
use xclmatch::{Binary, Device, text};

use super::paths;
use super::screen::{Screen, Tone};
use super::table::{Cell, Table};

/// Above this many devices, `scan` and `check` count them in place of naming them.
const NAMED: usize = 8;

pub(crate) const NO_DEVICE: &str =
    "No Xilinx/AMD device was found; `xclmatch doctor` says what is missing.";

pub(crate) fn hosts<'a>(devices: impl IntoIterator<Item = &'a Device>) -> BTreeSet<&'a str> {
    devices.into_iter().map(|device| device.host.as_deref().unwrap_or_default()).collect()
}

fn are_npus<'a>(devices: impl IntoIterator<Item = &'a Device>) -> bool {
    devices.into_iter().all(|device| device.family == Family::Npu)
}

/// Returns what one of these devices is called.
pub(super) fn noun<'a>(devices: impl IntoIterator<Item = &'a Device>) -> &'static str {
    if are_npus(devices) { "NPU" } else { "card" }
}

/// Returns the title of the column that says what kind of device each is.
pub(super) fn kind_title(devices: &[Device]) -> &'static str {
    if are_npus(devices) { "MODEL" } else { "SHELL" }
}

pub(crate) fn is_fleet(devices: &[Device]) -> bool {
    devices.len() > NAMED || hosts(devices).len() > 1
}

/// Returns a device's id, without the usual PCI domain or, for a catalog shell, the usual vendor.
pub(crate) fn short_id(device: &Device) -> &str {
    ["0000:", "xilinx_"]
        .iter()
        .find_map(|usual| device.id.strip_prefix(usual))
        .unwrap_or(&device.id)
}

pub(super) fn condition(device: &Device) -> &'static str {
    match device.state {
        _ if device.banned.is_some() => "banned",
        State::Ready if !device.card().hung_units.is_empty() => "hung",
        State::InUse if device.lease.is_some() => "leased",
        state => state.as_str(),
    }
}

/// Names what a device holds. A binary goes by its path where it is among `binaries`, or its holder tells it.
pub(super) fn loaded(device: &Device, binaries: &[Binary], prefix: &Path) -> Option<String> {
    // An app says what logic a board runs, and the UUID that zocl has recorded does not.
    if let Some(app) = device.running_app() {
        return Some(format!("app {app}"));
    }
    let told = device.lease.as_ref().and_then(|holder| holder.binary.clone());
    let names = device.loaded_uuids.iter().map(|uuid| {
        match binaries.iter().find(|binary| binary.uuid == *uuid) {
            Some(binary) => paths::relative(&binary.path, prefix).into_owned(),
            None => told.as_ref().map_or(uuid.to_string(), |path| format!("{uuid} ({path})")),
        }
    });
    Some(text::join(names, " ")).filter(|names| !names.is_empty())
}

/// One row a device.
pub(crate) fn each(devices: &[Device], binaries: &[Binary], with_fixes: bool, screen: &mut Screen) {
    let has_indexes = devices.iter().any(|device| device.index.is_some());
    let mut titles = vec!["DEVICE", kind_title(devices), "STATE", "LOADED"];
    if has_indexes {
        titles.push("INDEX");
    }
    let mut table = Table::new(&titles);
    // Only `scan` lists the binaries too, and says which folder they are in.
    let prefix = if with_fixes { Path::new("") } else { paths::common_folder(binaries) };
    let mut fixes = HashSet::new();
    for device in devices {
        let loaded = loaded(device, binaries, prefix).unwrap_or("-".into());
        let tone =
            if condition(device) == State::Ready.as_str() { Tone::Good } else { Tone::Doubt };
        let mut shell = device.shell_label();
        if device.emulation.is_some() {
            shell.push_str(" (emulated)");
        }
        let id = if device.id == device.name.as_str() { "(catalog)" } else { &device.id };
        let mut cells =
            vec![id.into(), shell.into(), Cell::new(tone, condition(device)), loaded.into()];
        if has_indexes {
            cells.push(device.index.map_or("-".into(), |index| index.to_string()).into());
        }
        table.row(cells);
        if with_fixes {
            if let Some(holder) = &device.lease {
                table.note(Tone::Doubt, format!("leased by {holder}"));
            }
            if let Some(ban) = &device.banned {
                table.note(Tone::Doubt, ban);
            }
            if let Some(trouble) = device.trouble() {
                table.note(Tone::Doubt, trouble.message().to_owned());
                let fix = trouble.fix().unwrap_or_default();
                let is_new = fixes.insert(fix.to_owned());
                table.note(Tone::Plain, format!("fix: {}", if is_new { fix } else { "as above" }));
            }
        }
    }
    table.print(screen);
}

/// The devices by the name of their shell.
pub(crate) fn by_shell<'a>(
    devices: impl IntoIterator<Item = &'a Device>,
) -> BTreeMap<String, Vec<&'a Device>> {
    let mut shells = BTreeMap::<_, Vec<_>>::new();
    for device in devices {
        shells.entry(device.shell_label()).or_default().push(device);
    }
    shells
}

/// One row a shell, with the number of binaries that `fitting` gives for its cards.
pub(crate) fn summary(
    devices: &[Device],
    fitting: impl Fn(&[&Device]) -> usize,
    screen: &mut Screen,
) {
    let mut table = Table::new(&[
        kind_title(devices),
        "HOSTS",
        if are_npus(devices) { "NPUS" } else { "CARDS" },
        "BINARIES",
        "STATE",
    ]);
    for (shell, cards) in by_shell(devices) {
        let mut conditions = BTreeMap::<_, usize>::new();
        for card in cards.iter() {
            *conditions.entry(condition(card)).or_default() += 1;
        }
        let conditions =
            text::join(conditions.iter().map(|(name, count)| format!("{count} {name}")), ", ");
        let counts = [hosts(cards.iter().copied()).len(), cards.len(), fitting(&cards)];
        let [hosts, cards, binaries] = counts.map(|count| count.to_string());
        table.row([shell, hosts, cards, binaries, conditions]);
    }
    table.print(screen);
}
