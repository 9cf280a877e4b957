//! The one JSON document that every command prints. The published schema is made from these types.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::backend::platforms::Platform;
use crate::catalog::Catalog;
use crate::catalog::shell::Shell;
use crate::device::Device;
use crate::device::inventory::Inventory;
use crate::device::saved::SCHEMA;
use crate::device::state::State;
use crate::error::{Error, Problem};
use crate::matching::groups::Groups;
use crate::matching::{self, Match, Reason};
use crate::scan::Scan;
use crate::text::{self, spelled_enum};
use crate::xclbin::Binary;

/// The output of `xclmatch --json`. Each command leaves out the fields that it has no use for.
/// Later releases may add fields and enum values.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(title = "xclmatch output")]
pub(super) struct Report<'a> {
    /// The version of this document's format.
    pub schema: Schema,
    /// The binaries, sorted by path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binaries: Option<Vec<BinaryEntry<'a>>>,
    /// The devices, sorted by id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<&'a [Device]>,
    /// Every pair of a binary and a device.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<MatchEntry>>")]
    pub matches: Option<Matches<'a>>,
    /// What `load` did with each device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loads: Option<&'a [Load]>,
    /// Whether the gate of `check` passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed: Option<bool>,
    /// The ids of the devices that no binary is compatible with, from `check --every-device`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unserved: Option<Vec<&'a str>>,
    /// The OpenCL platforms, from `devices --all`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platforms: Option<&'a [Platform]>,
    /// The catalog, from `shells`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shells: Option<&'a [&'a Shell]>,
    /// The differences, from `diff`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<&'a [crate::diff::Change]>,
    /// The checks of `doctor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<&'a [crate::doctor::Finding]>,
    /// The hosts of `fleet labels`, or those that satisfy `fleet constraint --cards`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<&'a [crate::fleet::Node]>,
    /// What `fleet constraint` prints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constraint: Option<&'a str>,
    /// The files and folders that are damaged or cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<&'a [Problem]>,
    /// Doubts that stop nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warnings: Option<Vec<Problem>>,
    /// Why the command could not do its work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Schema(u64);

impl Default for Schema {
    fn default() -> Self {
        Self(SCHEMA)
    }
}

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
}

/// One binary against one device.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Match")]
struct MatchEntry<'a> {
    /// The binary's path.
    binary: &'a str,
    /// The device's id.
    device: &'a str,
    #[serde(flatten)]
    found: &'a Match,
}

spelled_enum! {
    /// What became of a device.
    #[serde(rename = "Outcome")]
    pub(super) enum LoadOutcome {
        /// It was programmed, and then reported the binary's UUID.
        Loaded = "loaded",
        /// It held the binary already.
        AlreadyLoaded = "already_loaded",
        /// A run without `--dry-run` would program it.
        Planned = "planned",
        /// Nothing was sent to it.
        Skipped = "skipped",
        /// It was chosen, and does not hold its binary or cannot use it.
        Failed = "failed",
    }
}

/// What `load` did with one device.
#[derive(Serialize, JsonSchema)]
pub(super) struct Load {
    /// The device's id.
    pub device: String,
    /// The path of the binary that was chosen for it.
    pub binary: Option<String>,
    /// What became of it.
    pub outcome: LoadOutcome,
    /// Why it was skipped or failed, or why this binary was preferred.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// All pairs, judged while they are written, since there can be millions.
pub(super) struct Matches<'a> {
    binaries: &'a [Binary],
    devices: &'a [Device],
    catalog: &'a Catalog,
}

impl Serialize for Matches<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeSeq;
        let groups = Groups::new(self.devices);
        let mut list = to.serialize_seq(None)?;
        for binary in self.binaries {
            let explain = |device| matching::explain(binary, device, self.catalog);
            let (path, mut by_group) = (text::path(&binary.path), vec![None; groups.members.len()]);
            for (device, &group) in self.devices.iter().zip(&groups.of_device) {
                // The reasons of a blocked device name its own address, node or config line.
                let found = match device.state == State::Ready && device.banned.is_none() {
                    true => Cow::Borrowed(&*by_group[group].get_or_insert_with(|| explain(device))),
                    false => Cow::Owned(explain(device)),
                };
                list.serialize_element(&MatchEntry {
                    binary: &path,
                    device: &device.id,
                    found: &found,
                })?;
            }
        }
        list.end()
    }
}

impl<'a> Report<'a> {
    pub(super) fn of_error(error: &'a Error) -> Self {
        let problems = match error {
            Error::Input(problem) => std::slice::from_ref(problem),
            _ => &[],
        };
        Self { problems: Some(problems), error: Some(error.to_string()), ..Self::default() }
    }

    pub(super) fn of_binaries(binaries: &'a [Binary], catalog: &'a Catalog) -> Self {
        let entry = |binary| BinaryEntry {
            binary,
            shell: matching::shell_of(binary, catalog).map(|shell| shell.name.as_str()),
            defect: matching::defect(binary),
        };
        Self { binaries: Some(binaries.iter().map(entry).collect()), ..Self::default() }
    }

    pub(super) fn of_scan(scan: &'a Scan, catalog: &'a Catalog) -> Self {
        Self::of_binaries(&scan.binaries, catalog).with_troubles(scan)
    }

    /// Adds a scan's problems and warnings.
    pub(super) fn with_troubles(self, scan: &'a Scan) -> Self {
        Self {
            problems: Some(&scan.problems),
            warnings: Some(scan.warnings.iter().cloned().chain(scan.unopened()).collect()),
            ..self
        }
    }

    /// Adds the devices, and their pairs with `binaries`.
    pub(super) fn against(
        mut self,
        binaries: &'a [Binary],
        inventory: &'a Inventory,
        catalog: &'a Catalog,
    ) -> Self {
        self.warnings.get_or_insert_default().extend(inventory.warnings.iter().cloned());
        let devices = inventory.devices.as_slice();
        Self {
            devices: Some(devices),
            matches: Some(Matches { binaries, devices, catalog }),
            ..self
        }
    }
}
