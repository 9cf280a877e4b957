//! Text reports, as people paste them: a table of devices, parts on single devices, or both.

use xclbin::ShellUuid;

use super::Entry;
use super::line::{self, Line, WRAPPED};
use crate::catalog::Catalog;
use crate::device::Saved;
use crate::limits;

#[derive(Default)]
struct Parser {
    entries: Vec<Entry>,
    /// The device whose own part is being read.
    part: Option<Entry>,
    /// Whether the next line names the partition that a card runs.
    expects_partition: bool,
    /// Whether the line before was a row that may go on in this one.
    follows_open_row: bool,
    has_heading: bool,
    has_columns: bool,
    /// Whether the table ends with the device's id, as that of XRT 2.12 does.
    lacks_ready_column: bool,
    says_empty: bool,
    /// How many cards the report says that it lists, and how many of them are usable.
    announced: Option<(usize, usize)>,
    is_about_xrt: bool,
    xrt_release: Option<String>,
}

/// `None` if the text is no such report.
pub(crate) fn parse(text: &str, catalog: &Catalog) -> Result<Option<Saved>, String> {
    let is_rule = |line: Option<&str>| {
        line.is_some_and(|line| line.trim_matches([' ', '>']).starts_with("-----"))
    };
    let mut parser = Parser::default();
    let mut above = None;
    let mut lines = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim_matches([' ', '>']).is_empty())
        .peekable();
    while let Some((line, number)) = lines.next() {
        let is_between_rules = is_rule(above) && is_rule(lines.peek().map(|(line, _)| *line));
        parser.take(line, is_between_rules).map_err(|cause| format!("line {number}: {cause}"))?;
        above = Some(line);
    }
    parser.end_part()?;
    if parser.entries.is_empty()
        && let Some(devices) = super::query::cards(text, catalog)?
    {
        return Ok(Some(Saved { host: None, devices }));
    }
    if parser.entries.is_empty() && !parser.has_heading {
        let devices = super::lspci::npus(text)?;
        if !devices.is_empty() {
            return Ok(Some(Saved { host: None, devices }));
        }
    }
    parser.check_nothing_is_lost()?;
    let devices = super::devices(&parser.entries, parser.xrt_release.as_deref(), catalog)?;
    Ok((parser.has_heading || !devices.is_empty()).then_some(Saved { host: None, devices }))
}

impl Parser {
    fn take(&mut self, text: &str, is_between_rules: bool) -> Result<(), String> {
        let follows_open_row = std::mem::take(&mut self.follows_open_row);
        let line = line::classify(text, is_between_rules)?;
        if !matches!(line, Line::Other) {
            crate::text::check_decoded(text)?;
            self.end_part()?;
        }
        match line {
            Line::Row(entry, says_if_ready) => self.row(entry, says_if_ready, text),
            Line::Title(entry) => {
                self.part = Some(entry);
                Ok(())
            }
            Line::Other => {
                let text = text.trim_matches([' ', '\t', '>', '|', '"']);
                let lower = text.to_lowercase();
                let is_cell = |word: &str| {
                    matches!(word, "yes" | "no")
                        || word.starts_with("0x")
                        || word.parse::<ShellUuid>().is_ok()
                };
                if follows_open_row && lower.split([' ', '|']).next().is_some_and(is_cell) {
                    return Err(WRAPPED.into());
                }
                self.heading(&lower)?;
                self.detail(text, &lower)
            }
        }
    }

    fn row(&mut self, entry: Entry, says_if_ready: bool, text: &str) -> Result<(), String> {
        let address = entry.address;
        if !says_if_ready && entry.npu().is_none() {
            // Only the lists of XRT 2.11 and 2.12 have no column for it.
            let is_whole =
                self.lacks_ready_column && text.trim_end_matches([' ', '|', '"']).ends_with(')');
            if self.has_columns && !is_whole {
                return Err(format!("{address}: {WRAPPED}"));
            }
            self.follows_open_row = true;
        }
        match self.entries.iter().find(|known| known.address == address && !known.is_edge()) {
            Some(known) if *known == entry => {}
            Some(_) => {
                return Err(format!("{address} appears twice; keep one host's report to a file"));
            }
            None => self.entries.push(entry),
        }
        Ok(limits::DEVICES.check(self.entries.len())?)
    }

    fn heading(&mut self, lower: &str) -> Result<(), String> {
        if lower.contains("devices present") || lower.contains("device(s) present") {
            if self.has_heading && !self.entries.is_empty() {
                return Err("it holds several reports; keep each in a file of its own".into());
            }
            self.has_heading = true;
        }
        if lower.starts_with("bdf") {
            self.has_columns = true;
            self.lacks_ready_column = lower.ends_with("device id");
        } else if self.entries.is_empty() && !lower.starts_with('-') {
            // The titles of the columns go on in this line.
            self.lacks_ready_column = false;
        }
        self.says_empty |= lower.starts_with("0 devices found");
        if let Some((_, counts)) = lower.split_once("found total") {
            let mut numbers = counts.split(' ').filter_map(|word| word.parse().ok());
            self.announced = numbers.next().zip(numbers.next());
        }
        if self.is_about_xrt
            && let Some(("version", release)) = key_and_value(lower)
        {
            self.xrt_release.get_or_insert(release.into());
        }
        self.is_about_xrt = lower == "xrt";
        Ok(())
    }

    /// Reads a line in a device's own part.
    fn detail(&mut self, text: &str, lower: &str) -> Result<(), String> {
        if lower.contains("installed in system") {
            return self.end_part();
        }
        let expects_partition =
            std::mem::replace(&mut self.expects_partition, lower.ends_with("running on fpga:"));
        let Some(entry) = &mut self.part else { return Ok(()) };
        entry.is_ready &= !lower.contains("device is not ready");
        let (key, value) = key_and_value(text).unwrap_or_default();
        let is_given = !matches!(value, "" | "N/A");
        let uuid =
            || value.parse::<ShellUuid>().map_err(|_| format!("its {key} is cut short or wrapped"));
        match key.to_lowercase().as_str() {
            _ if expects_partition => {
                let (name, ids) = line::named_id(text);
                entry.name = name.into();
                entry.ids = ids;
            }
            "platform" | "xsa name" if is_given => entry.name = value.into(),
            "platform id" => entry.ids.push(value.into()),
            "platform uuid" | "logic uuid" if value.starts_with("0x") => {
                entry.ids.push(value.into())
            }
            "platform uuid" | "logic uuid" if is_given => entry.ids.push(uuid()?.to_string()),
            "interface uuid" if is_given => entry.interfaces.push(uuid()?),
            _ => return Ok(()),
        }
        crate::text::check_decoded(text)
    }

    fn end_part(&mut self) -> Result<(), String> {
        let Some(part) = self.part.take() else { return Ok(()) };
        let is_same = |known: &&mut Entry| known.address.slot() == part.address.slot();
        match self.entries.iter_mut().find(is_same) {
            Some(known)
                if known.name == part.name
                    || known.address != part.address
                    || !part.interfaces.is_empty() =>
            {
                known.add(part)
            }
            Some(_) => {
                return Err(format!(
                    "{} appears twice; keep one host's report to a file",
                    part.address
                ));
            }
            None => self.entries.push(part),
        }
        Ok(limits::DEVICES.check(self.entries.len())?)
    }

    fn check_nothing_is_lost(&self) -> Result<(), String> {
        let listed = self.entries.len();
        let ready = self.entries.iter().filter(|entry| entry.is_ready).count();
        match self.announced {
            Some((total, usable)) if listed > 0 && (listed != total || ready > usable) => {
                Err(format!(
                    "it announces {total} cards with {usable} usable, and lists {listed} with {ready} ready"
                ))
            }
            _ if self.has_heading && listed == 0 && !self.says_empty => {
                Err("the \"Devices present\" table has no rows".into())
            }
            _ => Ok(()),
        }
    }
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    line.split_once(':').map(|(key, value)| (key.trim(), value.trim()))
}
