//! Whether a binary fits a device. The rules read nothing but their arguments.

pub(crate) mod closeness;
pub mod feature;
pub(crate) mod findings;
pub(crate) mod groups;
mod rules;
pub(crate) mod survey;

use serde::Serialize;
use xclbin::{Architecture, Family, Target, spelled_enum};

pub use self::closeness::Closeness;
use self::findings::Findings;
pub use self::findings::Fit;
pub use self::groups::Groups;
pub use self::survey::Survey;
use crate::binary::Binary;
use crate::catalog::{Catalog, Shell};
use crate::device::Device;
use crate::error::Error;

/// The scheduler of a card takes this many compute units, unless it is XRT's older one.
const MOST_UNITS: usize = 64;

/// Returns true if a card takes more units than that. From 2.13, XRT brings the newer scheduler for
/// every shell, so only a shell with firmware of its own still has the older.
fn takes_many_units(card: &Device) -> bool {
    card.card().has_older_scheduler || card.xrt_minor().is_some_and(|minor| minor < 13)
}

spelled_enum! {
    /// How well a binary fits a device. The greater verdict is the better one.
    pub enum Verdict {
        /// A rule fails.
        Incompatible = "incompatible",
        /// Nothing rules it out and nothing proves it.
        Unknown = "unknown",
        /// It fits, but the device cannot take it now.
        Blocked = "blocked",
        /// It was built for this device's shell, and nothing stands in the way.
        Compatible = "compatible",
    }
}

spelled_enum! {
    /// The check that a reason comes from.
    #[non_exhaustive]
    pub enum Rule {
        /// The file is a user binary that XRT 2.x reads.
        Format = "format",
        /// Its UUID is not zero.
        NullUuid = "null-uuid",
        /// Its XRT major version is the driver's.
        XrtVersion = "xrt-version",
        /// Hardware binaries go to hardware, and emulation binaries to their own mode.
        Target = "target",
        /// Both sides are of one family.
        Family = "family",
        /// An AWS binary points to an AFI.
        AwsAfi = "aws-afi",
        /// The shell offers every interface that the binary needs.
        InterfaceUuid = "interface-uuid",
        /// The binary was built against the shell's ROM timestamp.
        RomTimestamp = "rom-timestamp",
        /// The names agree, where there is no identifier.
        PlatformName = "platform-name",
        /// Both sides name the same FPGA.
        Part = "part",
        /// The binary is signed where the card demands it.
        Signature = "signature",
        /// The NPU is wide enough.
        NpuColumns = "npu-columns",
        /// The NPU is of the binary's generation.
        NpuGeneration = "npu-generation",
        /// ELF code is for the processor that will run it.
        ElfMachine = "elf-machine",
        /// No process holds another binary on the device.
        InUse = "in-use",
        /// The driver is bound and reports the device as ready.
        NotReady = "not-ready",
        /// This process can open the device's node.
        NoAccess = "no-access",
        /// The card is not on its factory image.
        GoldenImage = "golden-image",
        /// The card's shell partition is programmed.
        BaseShellOnly = "base-shell-only",
        /// The config does not ban the device.
        Banned = "banned",
        /// It holds a whole bitstream or device image that the driver will program.
        Bitstream = "bitstream",
        /// It has the XML, kernels and memory table that XRT needs.
        Metadata = "metadata",
        /// An NPU kernel has a PDI to run from.
        NpuPdi = "npu-pdi",
        /// The driver has not given up on the card.
        BadState = "bad-state",
        /// An edge board runs the logic that the binary describes.
        Firmware = "firmware",
        /// The card has host memory, where an argument is wired to that.
        HostMemory = "host-memory",
        /// The NPU can run a full ELF, where the binary is one.
        NpuFullElf = "npu-full-elf",
        /// Its table of clocks is one from which the driver can set the shell's.
        Clocks = "clocks",
        /// It has no more compute units than the card's scheduler takes.
        ComputeUnits = "compute-units",
        /// The card is not on its recovery image.
        RecoveryImage = "recovery-image",
    }
}

/// What one rule found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Reason {
    /// The rule.
    pub rule: Rule,
    /// The best verdict that this finding allows.
    pub verdict: Verdict,
    /// The values on both sides.
    pub message: String,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

/// A verdict and its grounds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Match {
    /// The worst of what the rules found.
    pub verdict: Verdict,
    /// At least one reason, the deciding one first.
    pub reasons: Vec<Reason>,
}

impl Match {
    /// Returns what stands against the pair, with the fixes.
    pub fn objections(&self) -> Vec<Error> {
        let mut objections = Vec::new();
        for reason in self.reasons.iter().filter(|reason| reason.verdict != Verdict::Compatible) {
            let mut problem = Error::no_fit(format!("{}: {}", reason.rule, reason.message));
            problem.fix.clone_from(&reason.fix);
            objections.push(problem);
        }
        objections
    }
}

/// Applies every rule to one binary and one device. [`judge`](crate::judge) also compares the binary with
/// the image that a board has booted, which this takes as done.
pub fn explain(binary: &Binary, device: &Device, catalog: &Catalog) -> Match {
    let mut findings = Findings::explained();
    rules::apply(&rules::Pair { binary, device, catalog }, &mut findings);
    findings.into_match()
}

/// Returns the same verdict as `explain`, without the cost of words.
pub(crate) fn decide(binary: &Binary, device: &Device, catalog: &Catalog) -> Fit {
    let mut findings = Findings::default();
    rules::apply(&rules::Pair { binary, device, catalog }, &mut findings);
    findings.fit()
}

/// Returns what keeps a binary off every device.
pub fn defect(binary: &Binary) -> Option<Reason> {
    let mut findings = Findings::explained();
    rules::apply_alone(binary, &mut findings);
    findings.into_match().reasons.into_iter().find(|reason| reason.verdict == Verdict::Incompatible)
}

/// Returns true for a binary that lies without firmware, and is a copy from an app that one of these
/// boards has installed. A host program may keep such a copy, and its folder is no app.
#[doc(hidden)]
pub fn is_copy_from_an_app(binary: &Binary, devices: &[Device]) -> bool {
    binary.app.as_ref().is_none_or(|app| app.firmware.is_empty())
        && binary.archive.is_none()
        && devices.iter().any(|device| device.app_with(binary.uuid).is_some())
}

/// Returns the catalog shell that a binary's identifiers point to.
pub fn shell_of<'a>(binary: &Binary, catalog: &'a Catalog) -> Option<&'a Shell> {
    match binary.family {
        Family::Aws => catalog.aws(&binary.platform),
        _ if binary.interface_uuids.is_empty() => catalog.with_timestamp(binary.timestamp()?),
        _ => catalog.with_interfaces(&binary.interface_uuids),
    }
}

/// The name of what a binary was built for: its NPU's generation, or its shell where that is known,
/// or else its platform.
pub fn built_for<'a>(binary: &'a Binary, catalog: &'a Catalog) -> &'a str {
    if binary.family == Family::Npu {
        let generation = binary.aie.and_then(|aie| aie.generation);
        return generation.map_or("an NPU of unknown generation", Architecture::models);
    }
    match shell_of(binary, catalog) {
        Some(shell) if binary.target == Target::Hw => shell.name.as_str(),
        _ if binary.platform.is_empty() => "an unnamed platform",
        _ => binary.platform.as_str(),
    }
}
