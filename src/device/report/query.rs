//! What `xbutil query` printed up to XRT 2.11. It has each value on the line below its heading, and
//! does not give a card's address.

use xclbin::ShellUuid;

use super::Entry;
use super::line::WRAPPED;
use crate::catalog::Catalog;
use crate::device::Device;
use crate::pci::PciAddress;
use crate::{limits, text};

/// Returns `None` if the text is no such report.
pub(super) fn cards(report: &str, catalog: &Catalog) -> Result<Option<Vec<Device>>, String> {
    let stand_in: PciAddress = "0000:01:00.1".parse().map_err(|_| "no address")?;
    let mut entries: Vec<Entry> = Vec::new();
    let mut heading = String::new();
    for line in report.lines() {
        let line = line.trim_matches([' ', '\t', '>', '|', '"']);
        let Some(first) = line.split_whitespace().next() else { continue };
        let uuid = first.parse::<ShellUuid>();
        if heading.starts_with("shell fpga") {
            text::check_decoded(line)?;
            limits::DEVICE_NAME.check(first.len())?;
            if !first.contains('_') {
                return Err(WRAPPED.into());
            }
            entries.push(Entry::new(stand_in, first));
            limits::DEVICES.check(entries.len())?;
        } else if let Some(entry) = entries.last_mut() {
            let is_cut = first.chars().all(|c| c.is_ascii_hexdigit());
            match (heading.as_str(), uuid) {
                ("interface uuid", Ok(uuid)) => entry.interfaces.push(uuid),
                ("logic uuid", Ok(uuid)) => entry.ids.push(uuid.to_string()),
                ("interface uuid" | "logic uuid", Err(_)) if is_cut => return Err(WRAPPED.into()),
                _ => {}
            }
            limits::INTERFACES.check(entry.interfaces.len().max(entry.ids.len()))?;
        }
        // A heading may have several UUIDs below it.
        if first.parse::<ShellUuid>().is_err() {
            heading = text::join(line.split_whitespace(), " ").to_lowercase();
        }
    }
    let mut cards = super::devices(&entries, None, catalog)?;
    for (number, card) in cards.iter_mut().enumerate() {
        card.id = format!("card:{number}");
        card.address = None;
    }
    Ok((!cards.is_empty()).then_some(cards))
}
