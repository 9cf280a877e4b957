//! What `load` did with each device.

use std::collections::{BTreeMap, HashSet};

use xclmatch::load::{Load, Outcome};
use xclmatch::{Error, ErrorKind, text};

use super::screen::{Screen, Tone};
use super::table::{Cell, Table};

/// Returns what the table says below a device.
fn note(load: &Load) -> Option<Error> {
    if load.is_of_other_board {
        return Some(Error::no_fit("none of these binaries was built for this board"));
    }
    // An XRT that does not start is reported once for all cards, on standard error.
    load.note.clone().filter(|note| note.kind() != ErrorKind::Setup)
}

/// Devices with the same note stand together, and it is said once. So is each fix.
pub(crate) fn print(loads: &BTreeMap<String, Load>, screen: &mut Screen) {
    let mut groups: Vec<(Option<Error>, Vec<&String>)> = Vec::new();
    for (device, load) in loads {
        let note = note(load);
        match groups.iter_mut().find(|(other, _)| note.is_some() && *other == note) {
            Some((_, devices)) => devices.push(device),
            None => groups.push((note, vec![device])),
        }
    }
    let mut table = Table::new(&["DEVICE", "OUTCOME", "BINARY"]);
    let mut fixes = HashSet::new();
    for (note, devices) in &groups {
        for &device in devices {
            let Load { outcome, binary, .. } = &loads[device];
            let tone = match outcome {
                Outcome::Failed => Tone::Bad,
                Outcome::Skipped => Tone::Doubt,
                _ => Tone::Good,
            };
            let binary = binary.as_deref().map_or("-".into(), text::path).into_owned();
            table.row([device.as_str().into(), Cell::new(tone, outcome.as_str()), binary.into()]);
        }
        let Some(note) = note else { continue };
        let these =
            if devices.len() > 1 { format!("these {}: ", devices.len()) } else { String::new() };
        for (place, problem) in [note].into_iter().chain(note.causes()).enumerate() {
            table.note(
                Tone::Plain,
                format!("{}{}", if place == 0 { &these } else { "" }, problem.headline()),
            );
            if let Some(fix) = problem.fix()
                && problem.causes().is_empty()
                && fixes.insert(fix)
            {
                table.note(Tone::Plain, format!("fix: {fix}"));
            }
        }
    }
    table.print(screen);
}
