//! The two lists of a report that can be long: the binaries, and their pairs with the devices.
//!
//! Their entries are made while they are written, so that a large scan is not held in memory twice.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use xclmatch::catalog::Catalog;
use xclmatch::device::State;
use xclmatch::matching::{self, Groups, Match, Reason};
use xclmatch::{Binary, Device, text};

use crate::cli::render::json::{self, Entries};

/// So many entries of either list come to some 100 kB, which stay in a core's cache.
const BINARIES_IN_A_BATCH: usize = 7;
const MATCHES_IN_A_BATCH: usize = 160;

/// A binary, with what the catalog and the rules make of it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Binary")]
pub(super) struct BinaryEntry<'a> {
    #[serde(flatten)]
    binary: &'a Binary,
    /// The catalog's name for the shell that it was built for.
    shell: Option<&'a str>,
    /// What keeps it off every device.
    defect: Option<Reason>,
    /// The mark of its design, where its toolchain gives every design one kernel name.
    #[serde(skip_serializing_if = "Option::is_none")]
    design: Option<String>,
    /// How many columns of an NPU its design uses. It is absent where that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    columns_used: Option<usize>,
    /// How many of an NPU's cores get a program from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    cores_used: Option<usize>,
}

pub(crate) struct Binaries<'a> {
    pub(super) binaries: &'a [Binary],
    pub(super) catalog: &'a Catalog,
}

impl Serialize for Binaries<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let add = |binary: &Binary, entries: &mut Entries| {
            entries.add(&BinaryEntry {
                binary,
                shell: matching::shell_of(binary, self.catalog).map(|shell| shell.name.as_str()),
                defect: matching::defect(binary),
                design: binary.is_named_by_toolchain().then(|| binary.design_mark()),
                columns_used: binary.tiles().map(|tiles| tiles.columns()),
                cores_used: binary.tiles().map(|tiles| tiles.cores()),
            })
        };
        json::long_list(self.binaries, BINARIES_IN_A_BATCH, add, to)
    }
}

/// One binary against one device.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Match")]
pub(super) struct MatchEntry<'a> {
    /// The binary's path.
    binary: &'a str,
    /// The device's id.
    device: &'a str,
    #[serde(flatten)]
    found: &'a Match,
}

/// Every pair of a binary and a device. There can be millions.
pub(crate) struct Matches<'a> {
    pub(super) binaries: &'a [Binary],
    pub(super) devices: &'a [Device],
    pub(super) catalog: &'a Catalog,
}

impl Serialize for Matches<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let groups = Groups::new(self.devices);
        let add = |binary: &Binary, entries: &mut Entries| {
            let path = text::path(&binary.path);
            let mut by_group = vec![None; groups.members.len()];
            for (device, &group) in self.devices.iter().zip(&groups.of_device) {
                // The reasons of a blocked device name its own address, node or config line.
                if device.state != State::Ready || device.banned.is_some() {
                    by_group[group] = None;
                }
                let explain = || matching::explain(binary, device, self.catalog);
                let found = by_group[group].get_or_insert_with(explain);
                entries.add(&MatchEntry { binary: &path, device: &device.id, found })?;
            }
            Ok(())
        };
        let batch_size = MATCHES_IN_A_BATCH.div_ceil(self.devices.len().max(1));
        json::long_list(self.binaries, batch_size, add, to)
    }
}
