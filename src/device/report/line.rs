//! What one line of a text report is. A row is read whole, or not at all.

use xclbin::ShellUuid;

use super::Entry;
use crate::pci::PciAddress;

pub(super) enum Line {
    /// A device in a list, with whether the row itself says if it is ready.
    Row(Entry, bool),
    /// The start of a device's own part: `1/1 [0000:65:00.1] : name` or `Card [0000:c3:00.0]`.
    Title(Entry),
    Other,
}

pub(super) const WRAPPED: &str = "a row is cut short or wrapped; copy it from a wider terminal, or redirect the tool's output to a file";
const JOINED: &str = "several rows are joined into one line; keep the report's line ends";

/// Returns a line without its indent, and without the marks of a table or a quotation before it.
pub(super) fn unquoted(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '|', '>', '"']).trim_end()
}

/// `is_between_rules` is whether lines of dashes stand above and below, as around a title.
pub(super) fn classify(line: &str, is_between_rules: bool) -> Result<Line, String> {
    let line = unquoted(line);
    // An edge board's `xbutil list` has rows such as `[0]:edge`.
    if let Some((index, name)) = line.strip_prefix('[').and_then(|rest| rest.split_once("]:"))
        && index.parse::<u8>().is_ok()
        && !name.is_empty()
        && !name.contains(' ')
        && let Ok(nowhere) = "0000:00:00.0".parse()
    {
        return Ok(Line::Row(Entry::new(nowhere, name), true));
    }
    let has_instance = line.contains("(inst=");
    let mut addresses = addresses(line);
    let Some((spelled, address)) = addresses.next() else {
        // The tail of a row whose start is on another line.
        return if has_instance { Err(WRAPPED.into()) } else { Ok(Line::Other) };
    };
    let (before, after) = line.split_once(spelled).unwrap_or_default();
    let cells = cells(before, after);
    if (cells.is_some() || has_instance) && addresses.next().is_some() {
        return Err(JOINED.into());
    }
    let before = before.trim_end_matches('[').trim();
    let is_counter = |marks: &str| before.chars().all(|c| c.is_ascii_digit() || marks.contains(c));
    let may_be_title = |cells: &str| is_between_rules && !has_instance && !cells.contains('|');
    match cells {
        _ if before == "Card" || before.starts_with("Validate Device") => {
            Ok(Line::Title(Entry::new(address, "")))
        }
        Some(cells) if before.is_empty() && !may_be_title(&cells) => table_row(address, &cells),
        Some(cells) if is_counter("/") => Ok(Line::Title(Entry::new(address, cells.trim()))),
        None if is_counter("*[] ") && (has_instance || before.ends_with(']')) => {
            listed_row(before, address, after.trim())
        }
        _ if has_instance => Err(JOINED.into()),
        Some(cells) if cells.starts_with("xilinx") => Err(JOINED.into()),
        _ => Ok(Line::Other),
    }
}

/// Returns the whole PCI addresses in a line, each as it is spelled there.
fn addresses(line: &str) -> impl Iterator<Item = (&str, PciAddress)> {
    let words = line.split([' ', '\t', '|', '[', ']', '"', '*']);
    let whole = words.filter(|word| word.matches(':').count() == 2);
    whole.filter_map(|word| Some((word, word.parse().ok()?)))
}

/// Returns what follows an address, if that stands in brackets as in a table or a title.
fn cells(before: &str, after: &str) -> Option<String> {
    let rest = after.strip_prefix(']')?.trim_start();
    let is_in_table = rest.starts_with([':', '|']) || before == "[";
    is_in_table.then(|| rest.trim_start_matches([' ', '\t', '|', ':']).replace('"', ""))
}

/// Returns the cells after `[0000:3b:00.1] :` or `|[0000:3b:00.1] |`.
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
    if name == "NOTE:" {
        // A card that is not ready may have no name, and then the note stands in its place.
        return Ok(Line::Row(Entry { is_ready: false, ..Entry::new(address, "") }, true));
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

/// `*[0] ADDRESS name(ID=0x5e278820) user(inst=131)`, as XRT listed cards up to 2.11. The star
/// marks a card that is not ready.
fn listed_row(before: &str, address: PciAddress, after: &str) -> Result<Line, String> {
    let (shell, instance) = after.split_once(' ').ok_or(WRAPPED)?;
    // A user function's row that has lost its number may have lost its star too.
    let has_its_start = before.ends_with(']') || !after.contains("user(");
    if !(has_its_start && instance.contains("(inst=") && instance.ends_with(')')) {
        return Err(WRAPPED.into());
    }
    let is_ready = !before.starts_with('*');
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
