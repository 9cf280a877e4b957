//! The lines of `lspci`, which show an NPU's model, and nothing of a card's shell.

use super::line::unquoted;
use crate::device::{Device, amdxdna};
use crate::pci::PciAddress;

/// What a line has in place of each device id, by the age of the host's list of names.
const NAMES: [(u64, [&str; 3]); 2] = [
    (0x1502, ["1022:1502", "] device 1502", "amd ipu device"]),
    (0x17f0, ["1022:17f0", "] device 17f0", "neural processing unit"]),
];

/// Returns the NPUs in the text.
pub(super) fn npus(text: &str) -> Result<Vec<Device>, String> {
    let mut npus = Vec::new();
    for line in text.to_lowercase().lines().map(unquoted) {
        let first = line.split(' ').next().unwrap_or_default();
        let Ok(address) = first.parse::<PciAddress>() else { continue };
        if line.contains("xilinx corporation") || line.contains(" 10ee:") {
            return Err("`lspci` does not show which shell a card runs".into());
        }
        let is_amd = line.contains("amd") || line.contains("1022:");
        let Some((id, _)) =
            NAMES.iter().find(|(_, names)| is_amd && names.iter().any(|name| line.contains(name)))
        else {
            continue;
        };
        let revision = line
            .split_once("(rev ")
            .and_then(|(_, rest)| u64::from_str_radix(rest.get(..2)?, 16).ok());
        npus.extend(amdxdna::with_ids(address, *id, revision));
    }
    npus.dedup();
    Ok(npus)
}
