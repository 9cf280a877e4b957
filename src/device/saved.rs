//! Tells the kinds of saved device list apart, and reads xclmatch's own.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::emulation::{self, Emulation};
use super::facts::{CardFacts, EdgeFacts, NpuFacts};
use super::{Device, Saved, report};
use crate::catalog::Catalog;
use crate::error::Error;
use crate::package::{self, Package};
use crate::{input, limits, text};

/// The version of the JSON output, and so of inventories.
pub const SCHEMA: u64 = 1;

pub(super) const SAVE_AGAIN: &str =
    "save it again with `xclmatch devices --json > FILE` on the host that has the cards";

pub(super) fn read(path: &Path, catalog: &Catalog) -> Result<Saved, Error> {
    match package::read(path)? {
        Some(packages) => Ok(of_packages(&packages, catalog)),
        None => from_bytes(path, &input::read(path, limits::INVENTORY)?, catalog),
    }
}

pub(super) fn from_bytes(name: &Path, bytes: &[u8], catalog: &Catalog) -> Result<Saved, Error> {
    parse(bytes, catalog).map_err(|cause| Error::input(name, cause).with_fix(SAVE_AGAIN))
}

fn of_packages(packages: &[Package], catalog: &Catalog) -> Saved {
    let cards = packages.iter().map(|package| super::stand_in::with_package(package, catalog));
    Saved { host: None, devices: cards.collect() }
}

fn parse(bytes: &[u8], catalog: &Catalog) -> Result<Saved, String> {
    limits::INVENTORY.check(bytes.len())?;
    let text = text::decode(bytes)?;
    if text::json::start(&text).is_none() {
        return report::text::parse(&text, catalog)?.ok_or_else(|| {
            let what = if text.trim().is_empty() { "it is empty, not" } else { "it is not" };
            format!("{what} an inventory, an `xrt-smi examine` report or an emconfig.json")
        });
    }
    let json = text::json::object(&text)?;
    if json.get("Platform").is_some() {
        let mode = Emulation::selected().ok().flatten().unwrap_or(Emulation::Either);
        Ok(Saved { host: None, devices: emulation::parse(&json, mode)? })
    } else if json.get("system").is_some() || json.get("schema_version").is_some() {
        report::json::parse(&json, catalog)
    } else if let Some(partition) = json.get("partition_metadata") {
        Ok(of_packages(&[Package::of_json(partition)?], catalog))
    } else if json.get("schema").is_some() {
        inventory(&json)
    } else {
        Err("this JSON is not an inventory, a host report of `xrt-smi examine` or an emconfig.json"
            .into())
    }
}

fn device(entry: &Value) -> Result<Device, String> {
    fn read<T: DeserializeOwned>(entry: &Value) -> Result<T, String> {
        serde_path_to_error::deserialize(entry)
            .map_err(|error| format!("`{}`: {}", error.path(), error.inner()))
    }
    // serde names a faulty field among a family's facts only when those are read by themselves.
    read(entry).or_else(|error| {
        read::<CardFacts>(entry).and(read::<EdgeFacts>(entry)).and(read::<NpuFacts>(entry))?;
        Err(error)
    })
}

fn inventory(json: &Value) -> Result<Saved, String> {
    if json["schema"].as_u64() != Some(SCHEMA) {
        let schema = text::scalar(&json["schema"]);
        return Err(format!("it has schema {schema:.20}, and this release reads schema {SCHEMA}"));
    }
    if let Some(error) = json["error"].as_str() {
        return Err(format!("it records an error in place of devices: {error:.200}"));
    }
    let entries = json["devices"].as_array().ok_or("it has no `devices` list")?;
    limits::DEVICES.check(entries.len())?;
    let read = |(index, entry): (usize, &Value)| {
        let at = |cause: String| format!("device {}: {cause:.200}", index + 1);
        let mut device = device(entry).map_err(at)?;
        // Inventories of xclmatch 0.1 call a leased device `ready`.
        if let Some(holder) = device.lease.take() {
            device.set_lease(holder);
        }
        let host = device.host.as_deref().unwrap_or_default();
        for name in [&device.id, device.name.as_str(), host] {
            limits::DEVICE_NAME.check(name.len()).map_err(|exceeded| at(exceeded.into()))?;
        }
        limits::INTERFACES.check(device.card().interface_uuids.len())?;
        if let Some(own) = device.id.strip_prefix(host).and_then(|id| id.strip_prefix('/')) {
            device.id = own.to_owned();
        }
        if let Ok(address) = device.id.parse() {
            device.address = Some(address);
            device.id = address.to_string();
        }
        if device.id.is_empty() {
            return Err(at("it has no `id`".into()));
        }
        Ok(device.with_implied())
    };
    let devices = entries.iter().enumerate().map(read).collect::<Result<_, _>>()?;
    Ok(Saved { host: None, devices })
}
