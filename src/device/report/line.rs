//! What one line of a text report is. A row is read whole, or not at all.

use super::Entry;
use crate::ids::ShellUuid;
use crate::ids::pci::PciAddress;

pub(super) enum Line {
    /// A device in a list, with whether the row itself says if it is ready.
    Row(Entry, bool),
    /// The start of a device's own part: `1/1 [0000:65:00.1] : name` or `Card [0000:c3:00.0]`.
    Title(Entry),
    Other,
}

pub(super) const WRAPPED: &str = "a row is cut short or wrapped; copy it from a wider terminal, or redirect the tool's output to a file";
const JOINED: &str = "several rows are joined into one line; keep the report's line ends";

/// `is_between_rules` is whether lines of dashes stand above and below, as around a title.
pub(super) fn classify(line: &str, is_between_rules: bool) -> Result<Line, String> {
    let line = line.trim_start_matches([' ', '\t', '|', '>', '"']).trim_end();
    let words = || line.split([' ', '\t', '|', '[', ']', '"', '*']).filter(|word| !word.is_empty());
    let is_address =
        |word: &&str| word.matches(':').count() == 2 && word.parse::<PciAddress>().is_ok();
    let has_instance = line.contains("(inst=");
    let Some(spelled) = words().find(is_address) else {
        // The tail of a row whose start is on another line.
        return if has_instance { Err(WRAPPED.into()) } else { Ok(Line::Other) };
    };
    let (before, after) = line.split_once(spelled).unwrap_or_default();
    let address = spelled.parse().map_err(|_| WRAPPED)?;
    let cells = after
        .strip_prefix(']')
        .map(str::trim_start)
        .filter(|rest| rest.starts_with([':', '|']) || before == "[");
    if (cells.is_some() || has_instance) && words().filter(is_address).count() > 1 {
        return Err(JOINED.into());
    }
    let before = before.trim_end_matches('[').trim();
    let is_counter =
        |text: &str, marks: &str| text.chars().all(|c| c.is_ascii_digit() || marks.contains(c));
    match cells.map(|cells| cells.trim_start_matches([' ', '\t', '|', ':']).replace('"', "")) {
        _ if before == "Card" => Ok(Line::Title(Entry::new(address, ""))),
        Some(cells)
            if before.is_empty()
                && !(is_between_rules && !has_instance && !cells.contains('|')) =>
        {
            table_row(address, &cells)
        }
        Some(cells) if is_counter(before, "/") => {
            Ok(Line::Title(Entry::new(address, cells.trim())))
        }
        None if is_counter(before, "*[] ") && (has_instance || before.ends_with(']')) => {
            // A user function's row starts with its number, and before that the mark for not ready.
            if after.contains("user(") && !before.ends_with(']') {
                return Err(WRAPPED.into());
            }
            listed_row(address, after.trim(), !before.starts_with('*'))
        }
        _ if has_instance => Err(JOINED.into()),
        Some(cells) if cells.starts_with("xilinx") => Err(JOINED.into()),
        _ => Ok(Line::Other),
    }
}

/// The cells after `[0000:3b:00.1] :` or `|[0000:3b:00.1] |`.
fn table_row(address: PciAddress, cells: &str) -> Result<Line, String> {
    // Only an NPU's name has spaces in it.
    let first = cells
        .split(['|', '\t'])
        .next()
        .and_then(|cell| cell.split("  ").next())
        .unwrap_or_default()
        .trim();
    let name =
        if first.starts_with("NPU ") { first } else { first.split(' ').next().unwrap_or_default() };
    if name.is_empty() {
        return Err(format!("the row of {address} names no shell; {WRAPPED}"));
    }
    let rest = cells.split_once(name).map_or("", |(_, rest)| rest).to_lowercase();
    let words: Vec<&str> =
        rest.split(['|', '[', ']', ' ', '\t']).filter(|word| !word.is_empty()).collect();
    let id = words.iter().find(|word| word.starts_with("0x") || word.parse::<ShellUuid>().is_ok());
    let ready = words.iter().find(|word| matches!(**word, "yes" | "no"));
    let shape = words.iter().position(|word| word.starts_with("aie"));
    let entry = Entry {
        ids: id.map(|&id| id.into()).into_iter().collect(),
        is_ready: ready != Some(&"no") && !rest.contains("not ready"),
        shape: shape
            .map(|at| (words[at].into(), words.get(at + 1).copied().unwrap_or_default().into())),
        ..Entry::new(address, name)
    };
    Ok(Line::Row(entry, ready.is_some()))
}

/// `name(ID=0x5e278820) user(inst=131)`, as XRT listed cards up to 2.11.
fn listed_row(address: PciAddress, rest: &str, is_ready: bool) -> Result<Line, String> {
    let (shell, instance) = rest.split_once(' ').ok_or(WRAPPED)?;
    if !(instance.contains("(inst=") && instance.ends_with(')')) {
        return Err(WRAPPED.into());
    }
    let (name, ids) = named_id(shell);
    Ok(Line::Row(Entry { ids, is_ready, ..Entry::new(address, name) }, true))
}

/// Splits `name(ID=0x…)`, `name(ts=0x…)` or `name,[ID=0x…],[SC=…]`.
pub(super) fn named_id(text: &str) -> (&str, Vec<String>) {
    let name = text.split(['(', ',']).next().unwrap_or_default();
    let id = ["ID=", "ts=", "TS="].into_iter().find_map(|key| text.split_once(key));
    let id = id.and_then(|(_, rest)| rest.split_once([')', ']']));
    (name, id.map(|(id, _)| id.into()).into_iter().collect())
}
