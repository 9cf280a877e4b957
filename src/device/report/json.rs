//! The reports of `examine --format JSON`: of a host, of single devices, or of both.

use serde_json::Value;

use super::Entry;
use crate::catalog::Catalog;
use crate::device::Saved;
use crate::limits;
use crate::text::scalar;

pub(crate) fn parse(json: &Value, catalog: &Catalog) -> Result<Saved, String> {
    let host = &json["system"]["host"];
    if host["devices"].is_null() && json["devices"].is_null() {
        return Err("the report has no system.host.devices list".into());
    }
    let mut entries: Vec<Entry> =
        list(&host["devices"])?.iter().map(listed).collect::<Result<_, _>>()?;
    for detail in list(&json["devices"])?.iter().filter_map(detailed) {
        let detail = detail?;
        match entries.iter_mut().find(|entry| entry.address == detail.address) {
            Some(entry) => entry.add(detail),
            None => entries.push(detail),
        }
    }
    if entries.is_empty() && host["devices"].is_null() {
        return Err("the report names no shell; make it with `--report platform`".into());
    }
    let hostname = scalar(&host["os"]["hostname"]);
    limits::DEVICE_NAME.check(hostname.len())?;
    Ok(Saved {
        host: Some(hostname).filter(|name| !name.is_empty()),
        devices: super::devices(&entries, host["xrt"]["version"].as_str(), catalog)?,
    })
}

fn list(value: &Value) -> Result<&[Value], String> {
    match value {
        Value::Array(entries) => {
            Ok(limits::DEVICES.check(entries.len()).map(|()| entries.as_slice())?)
        }
        // The tools write an empty list as an empty string.
        Value::String(text) if text.is_empty() => Ok(&[]),
        Value::Null => Ok(&[]),
        _ => Err("the report's devices are not a list".into()),
    }
}

fn entry(address: &Value, name: &Value) -> Result<Entry, String> {
    let address = scalar(address).parse().map_err(|error| format!("a device's bdf: {error}"))?;
    Ok(Entry::new(address, &scalar(name)))
}

/// A device in the host's list.
fn listed(device: &Value) -> Result<Entry, String> {
    let is_ready = match &device["is_ready"] {
        Value::Null => true,
        Value::Bool(ready) => *ready,
        other => ["true", "yes", "1"].contains(&scalar(other).to_lowercase().as_str()),
    };
    let architecture =
        device["aie_architecture_version"].as_str().filter(|text| text.starts_with("aie"));
    Ok(Entry {
        ids: vec![scalar(&device["id"])],
        is_ready,
        shape: architecture.map(|text| (text.into(), scalar(&device["aie_topology"]))),
        ..entry(&device["bdf"], device.get("vbnv").unwrap_or(&device["name"]))?
    })
}

/// Returns a device's own report, if it has the part on its platform.
fn detailed(device: &Value) -> Option<Result<Entry, String>> {
    let platform = &device["platform"];
    let managed = platform["current_partitions"].as_array().into_iter().flatten();
    let partitions: Vec<&Value> =
        [&platform["current_shell"], &device["platforms"][0]["static_region"]]
            .into_iter()
            .chain(managed)
            .filter(|partition| partition.is_object())
            .collect();
    let top = partitions.last()?;
    let address = device.get("device_id").unwrap_or(&platform["bdf"]);
    Some(entry(address, top.get("vbnv").unwrap_or(&top["name"])).map(|mut entry| {
        for partition in partitions {
            let values = |keys: [&str; 2]| keys.map(|key| scalar(&partition[key]));
            let mut logic = values(["logic-uuid", "logic_uuid"]).into_iter();
            entry.ids.push(
                logic
                    .find(|id| id.contains(|c| matches!(c, '1'..='9')))
                    .unwrap_or_else(|| scalar(&partition["id"])),
            );
            let interfaces = values(["interface-uuid", "interface_uuid"]);
            entry.interfaces.extend(interfaces.iter().filter_map(|uuid| uuid.parse().ok()));
        }
        entry
    }))
}
