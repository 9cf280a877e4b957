//! The one JSON document that every command prints.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;
use xclmatch::backend::Platform;
use xclmatch::catalog::{Catalog, EdgeBoard, Shell};
use xclmatch::companion::Companion;
use xclmatch::device::SCHEMA;
use xclmatch::load::{Load, Outcome};
use xclmatch::matching::Survey;
use xclmatch::plan::Need;
use xclmatch::scan::{Link, Scan};
use xclmatch::{Binary, Device, Error, ErrorKind, Inventory, text};

use super::lists::{Binaries, BinaryEntry, MatchEntry, Matches};

/// The output of `xclmatch --json`. Each command leaves out the fields that it has no use for.
/// Later releases may add fields and enum values.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(title = "xclmatch output")]
pub(crate) struct Report<'a> {
    /// The version of this document's format.
    pub schema: Schema,
    /// The paths that were given to `info`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<Cow<'a, str>>>,
    /// The binaries, sorted by path.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<BinaryEntry>>")]
    pub binaries: Option<Binaries<'a>>,
    /// Every file of instructions and every model that was found, whether a binary's or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub companions: Option<Vec<&'a Companion>>,
    /// The further paths to those binaries and to their folders, from `info`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub links: Option<&'a [Link]>,
    /// The archives that `info` has met in folders, and has not opened.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unopened_archives: Vec<Cow<'a, str>>,
    /// The devices, sorted by id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<&'a [Device]>,
    /// The jobs that wait for those devices, in the order of the queue, from `jobs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<&'a [xclmatch::load::WaitingJob]>,
    /// Every pair of a binary and a device.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<MatchEntry>>")]
    pub matches: Option<Matches<'a>>,
    /// What `load` did with each device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loads: Option<Vec<LoadEntry<'a>>>,
    /// Whether `check` or `diff` has passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed: Option<bool>,
    /// The ids of the devices that no binary is compatible with, from `check --every-device`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unserved: Option<Vec<&'a str>>,
    /// Each named kernel and design on each device, from `check --every-device`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requirements: Option<Vec<Requirement<'a>>>,
    /// The OpenCL platforms, from `devices --all`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platforms: Option<&'a [Platform]>,
    /// The catalog, from `shells`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shells: Option<&'a [&'a Shell]>,
    /// The catalog's edge boards, from `shells`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boards: Option<&'a [&'a EdgeBoard]>,
    /// The known NPUs, from `shells`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub npus: Option<Vec<NpuModel>>,
    /// The differences, from `diff`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<&'a [crate::diff::Change]>,
    /// The checks of `doctor`, or what `check` holds against a release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Findings<'a>>,
    /// The failures in a text, from the first on, from `explain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanations: Option<&'a [xclmatch::explain::Explanation]>,
    /// The hosts of `fleet labels`, or those that satisfy `fleet constraint --cards`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<&'a [crate::fleet::Node]>,
    /// The cards of `fleet gres`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gres: Option<&'a [crate::fleet::slurm::Gres]>,
    /// What `fleet constraint` prints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constraint: Option<&'a str>,
    /// The files and folders that are damaged or cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<&'a [Error]>,
    /// Doubts that stop nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warnings: Option<Vec<Error>>,
    /// Why the command could not do its work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub(crate) enum Findings<'a> {
    OfHost(&'a [crate::doctor::Finding]),
    OfRelease(&'a [crate::finding::Finding]),
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Schema(u64);

impl Default for Schema {
    fn default() -> Self {
        Self(SCHEMA)
    }
}

/// What `load` did with one device.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Load")]
pub(crate) struct LoadEntry<'a> {
    /// The device's id.
    device: &'a str,
    /// The path of the binary that was chosen for it.
    binary: Option<Cow<'a, str>>,
    /// What became of it.
    outcome: Outcome,
    /// Why it was skipped or failed, or why this binary was preferred.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

impl<'a> LoadEntry<'a> {
    pub(crate) fn new(device: &'a str, load: &'a Load) -> Self {
        let binary = load.binary.as_deref().map(text::path);
        Self {
            device,
            binary,
            outcome: load.outcome,
            message: load.note.as_ref().map(Error::to_string),
        }
    }
}

/// One kernel or design on one device.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Requirement<'a> {
    /// `kernel` or `design`.
    kind: &'static str,
    /// The value of `--kernel` or `--design`.
    name: &'a str,
    /// The device's id.
    device: &'a str,
    /// The device's shell.
    shell: String,
    /// The path of the newest compatible binary that serves it, or null.
    binary: Option<Cow<'a, str>>,
    /// Where there is none, what comes nearest, why it does not serve, and the fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    nearest_miss: Option<String>,
}

impl<'a> Requirement<'a> {
    pub(crate) fn list(needs: &[Need<'a>], survey: &Survey<'a>) -> Vec<Self> {
        let mut list = Vec::new();
        for need in needs {
            for (device, &group) in survey.devices.iter().zip(&survey.groups.of_device) {
                let served = need.served[group].as_ref();
                list.push(Self {
                    kind: need.kind,
                    name: need.name,
                    device: &device.id,
                    shell: device.shell_label(),
                    binary: served.ok().map(|binary| text::path(&binary.path)),
                    nearest_miss: served.err().map(ToString::to_string),
                });
            }
        }
        list
    }
}

/// A model of NPU.
#[derive(Serialize, JsonSchema)]
pub(crate) struct NpuModel {
    /// The driver's name for it, which `--shell` takes.
    pub name: String,
    /// The device that mlir-aie compiles for, to run on it.
    pub mlir_aie_target: &'static str,
    /// The width of its array.
    pub columns: u16,
    /// The chips that have it. `--shell` takes these names too.
    pub chips: &'static [&'static str],
}

impl<'a> Report<'a> {
    pub(crate) fn of_error(error: &'a Error) -> Self {
        let problems =
            if error.kind() == ErrorKind::Input { std::slice::from_ref(error) } else { &[] };
        Self { problems: Some(problems), error: Some(error.to_string()), ..Self::default() }
    }

    pub(crate) fn of_binaries(binaries: &'a [Binary], catalog: &'a Catalog) -> Self {
        Self { binaries: Some(Binaries { binaries, catalog }), ..Self::default() }
    }

    pub(crate) fn of_scan(scan: &'a Scan, catalog: &'a Catalog) -> Self {
        let report = Self::of_binaries(&scan.binaries, catalog).with_troubles(scan);
        report.with_companions(&scan.companions(&scan.binaries))
    }

    pub(crate) fn with_companions(self, companions: &[&'a Companion]) -> Self {
        Self { companions: (!companions.is_empty()).then(|| companions.into()), ..self }
    }

    /// Adds a scan's problems and warnings.
    pub(crate) fn with_troubles(self, scan: &'a Scan) -> Self {
        Self {
            problems: Some(&scan.problems),
            warnings: Some(scan.warnings.iter().cloned().chain(scan.unopened()).collect()),
            ..self
        }
    }

    /// Adds the devices, and their pairs with `binaries`.
    pub(crate) fn against(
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
