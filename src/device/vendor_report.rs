//! What `xrt-smi examine` and `xbutil examine` print, as JSON or as the "Devices present" table.

use serde_json::Value;

use super::state::State;
use super::{Device, Saved, amdxdna};
use crate::catalog::Catalog;
use crate::ids::pci::PciAddress;
use crate::ids::platform::PlatformName;
use crate::ids::{Family, ShellUuid};
use crate::limits;
use crate::text::scalar;

/// `id` is a logic UUID or a ROM timestamp in hex. The catalog supplies the interface UUID.
fn device(
    address: PciAddress,
    name: &str,
    id: &str,
    ready: bool,
    catalog: &Catalog,
) -> Result<Device, String> {
    limits::DEVICE_NAME.check(name.len())?;
    let mut device = match PlatformName::from(name).family() {
        Family::Npu => amdxdna::named(address, name),
        Family::Aws => Device::named(address, name),
        _ => {
            let timestamp = id
                .to_lowercase()
                .strip_prefix("0x")
                .and_then(|hex| u32::from_str_radix(hex, 16).ok());
            Device {
                family: Family::Alveo,
                logic_uuids: id
                    .parse()
                    .into_iter()
                    .filter(|uuid: &ShellUuid| !uuid.is_nil())
                    .collect(),
                rom_timestamp: timestamp.filter(|&time| time != 0).map(u64::from),
                ..Device::named(address, name)
            }
        }
    };
    if name.to_lowercase().split('_').any(|word| word == "golden" || word == "recovery") {
        device.state = State::GoldenImage;
    } else if !ready {
        device.state = State::NotReady;
    }
    Ok(device.consult(catalog))
}

pub(super) fn from_json(json: &Value, catalog: &Catalog) -> Result<Saved, String> {
    let host = &json["system"]["host"];
    let entries = match &host["devices"] {
        Value::Array(entries) => entries.as_slice(),
        // The tools write an empty list as an empty string.
        Value::String(text) if text.is_empty() => &[],
        _ => return Err("the report has no system.host.devices list".into()),
    };
    limits::DEVICES.check(entries.len())?;
    let hostname = scalar(&host["os"]["hostname"]);
    limits::DEVICE_NAME.check(hostname.len())?;
    let read = |entry: &Value| {
        let address =
            scalar(&entry["bdf"]).parse().map_err(|error| format!("a device's bdf: {error}"))?;
        let name = scalar(entry.get("vbnv").unwrap_or(&entry["name"]));
        let ready = match &entry["is_ready"] {
            Value::Null => true,
            Value::Bool(ready) => *ready,
            other => ["true", "yes", "1"].contains(&scalar(other).to_lowercase().as_str()),
        };
        device(address, &name, &scalar(&entry["id"]), ready, catalog)
    };
    Ok(Saved {
        host: Some(hostname).filter(|name| !name.is_empty()),
        devices: entries.iter().map(read).collect::<Result<_, _>>()?,
    })
}

/// `None` if the text is no such report.
pub(super) fn from_text(text: &str, catalog: &Catalog) -> Result<Option<Saved>, String> {
    let mut devices: Vec<Device> = Vec::new();
    let (mut has_heading, mut has_ready_column, mut is_empty) = (false, false, false);
    for (index, line) in text.lines().enumerate() {
        let lower = line.to_lowercase();
        if (lower.contains("devices present") || lower.contains("device(s) present"))
            && std::mem::replace(&mut has_heading, true)
            && !devices.is_empty()
        {
            return Err(format!(
                "line {}: it holds several reports; keep each in a file of its own",
                index + 1
            ));
        }
        has_ready_column |= lower.contains("bdf") && lower.contains("ready");
        is_empty |= lower.trim().starts_with("0 devices found");
        let Some((address, cells)) = row(line) else { continue };
        let at_line = |cause: String| format!("line {}: {cause}", index + 1);
        let name =
            name(&cells).ok_or_else(|| at_line(format!("the row of {address} names no shell")))?;
        let words = || cells.split(['|', '[', ']', ' ', '\t']).map(str::to_lowercase);
        let id = words().find(|word| word.starts_with("0x") || word.parse::<ShellUuid>().is_ok());
        let ready = words().find(|word| word == "yes" || word == "no");
        let device = device(
            address,
            &name,
            &id.unwrap_or_default(),
            ready.as_deref() != Some("no"),
            catalog,
        );
        let device = device.map_err(at_line)?;
        match devices.iter().find(|known| known.address == device.address) {
            // Later parts of a report repeat a device's address and shell as their title.
            Some(known) if known.name == device.name => continue,
            Some(_) => {
                return Err(at_line(format!(
                    "{address} appears twice; keep one host's report to a file"
                )));
            }
            None if has_ready_column && ready.is_none() && device.family != Family::Npu => {
                return Err(at_line(format!("the row of {address} is cut short or wrapped")));
            }
            None => devices.push(device),
        }
        limits::DEVICES.check(devices.len())?;
    }
    if has_heading && devices.is_empty() && !is_empty {
        return Err("the \"Devices present\" table has no rows".into());
    }
    Ok((has_heading || !devices.is_empty()).then_some(Saved { host: None, devices }))
}

/// Splits `[0000:3b:00.1] : rest` or `|[0000:3b:00.1] | rest`, also when quoted as in a mail.
fn row(line: &str) -> Option<(PciAddress, String)> {
    let line = line.trim_start_matches([' ', '\t', '|', '>', '"']);
    let (address, rest) = line.strip_prefix('[')?.split_once(']')?;
    Some((address.parse().ok()?, rest.trim_start_matches([' ', '\t', '|', ':']).replace('"', "")))
}

/// The first cell. Only an NPU's name has spaces in it.
fn name(cells: &str) -> Option<String> {
    let cell = cells.split(['|', '\t']).next()?.split("  ").next()?.trim();
    let name = if cell.starts_with("NPU ") { cell } else { cell.split(' ').next()? };
    (!name.is_empty()).then(|| name.to_owned())
}
