//! Puts the sections together into one description.

use std::path::Path;

use super::container::{self, Container, Kind};
use super::damage::Damage;
use super::depth::Depth;
use super::source::{Endless, Source};
use super::{Binary, Format, Target, aie, build, family, partition, payload, tables, xml};
use crate::ids::platform::PlatformName;
use crate::ids::{Family, board};
use crate::{limits, os};

/// The sections that are read at every depth.
pub(super) const ESSENTIAL: [Kind; 8] = [
    Kind::EMBEDDED_METADATA,
    Kind::PARTITION_METADATA,
    Kind::MEM_TOPOLOGY,
    Kind::IP_LAYOUT,
    Kind::CONNECTIVITY,
    Kind::GROUP_TOPOLOGY,
    Kind::GROUP_CONNECTIVITY,
    Kind::CLOCK_FREQ_TOPOLOGY,
];

/// The other sections whose sizes count against the metadata limit.
pub(super) const DESCRIPTIVE: [Kind; 3] =
    [Kind::BUILD_METADATA, Kind::KEYVALUE_METADATA, Kind::AIE_METADATA];

/// How the names of shell packages end.
pub(crate) const PACKAGE_ENDINGS: [&str; 2] = ["xsabin", "dsabin"];

/// Flash images and firmware, which only a shell's package holds.
const SHELL_ONLY: [Kind; 5] =
    [Kind::MCS, Kind::BMC, Kind::FIRMWARE, Kind::SCHED_FIRMWARE, Kind::ASK_FLASH];

pub(crate) fn describe(path: &Path, source: &dyn Source, depth: Depth) -> Result<Binary, Damage> {
    let (mut container, mut binary) = Container::open(source)?;
    let sizes = ESSENTIAL
        .iter()
        .chain(&DESCRIPTIVE)
        .filter_map(|&kind| container.first(kind))
        .map(|s| s.size);
    limits::METADATA.check(sizes.fold(0, u64::saturating_add))?;
    container.preload(&ESSENTIAL)?;
    binary.path = path.to_owned();

    if let Some(bytes) = container.read(Kind::EMBEDDED_METADATA)? {
        let xml = xml::parse(&bytes, depth)?;
        binary.platform = platform(binary.platform, &xml.platform);
        binary.part = xml.part;
        binary.kernels = xml.kernels;
        binary.flaws.long_name = xml.long_name;
        if binary.target == Target::Hw {
            binary.target = xml.target;
        }
    } else {
        binary.flaws.has_no_xml = true;
    }
    binary.flaws.has_no_kernel = binary.kernels.is_empty();
    let partition = match container.read(Kind::PARTITION_METADATA)? {
        Some(bytes) => partition::parse(&bytes)?,
        // The driver looks for a device tree even in an empty section.
        None => partition::PartitionMetadata {
            irregular: container.has(Kind::PARTITION_METADATA),
            ..Default::default()
        },
    };
    binary.interface_uuids = partition.interface_uuids;
    binary.flaws.irregular_interfaces = partition.irregular;
    binary.logic_uuid = partition.logic_uuid.as_ref().and_then(|uuid| uuid.parse().ok());
    if SHELL_ONLY.iter().any(|&kind| container.first(kind).is_some_and(|s| s.size > 0))
        || (partition.logic_uuid.is_some() && binary.kernels.is_empty())
        || os::has_ending(path, &PACKAGE_ENDINGS)
    {
        binary.format = Format::ShellPackage;
    }

    let is_wired = tables::read(&container, &mut binary, depth)?;
    payload::read(&container, &mut binary)?;
    aie::read(&container, &mut binary)?;
    if depth == Depth::Full || binary.part.is_none() {
        binary.build = build::build(&container, &mut binary.notes)?;
        binary.part = binary.part.or_else(|| board::die(&binary.build.as_ref()?.fpga_part));
    }
    family::assign(&mut binary);
    if binary.target == Target::Hw && binary.family != Family::Npu && !is_wired {
        binary.flaws.unwired_kernel = kernel_with_pointers(&container)?;
    }
    if binary.family == Family::Npu && (depth == Depth::Full || binary.is_named_by_toolchain()) {
        binary.code_digest = aie::code_digest(&container)?;
    }
    if depth == Depth::Full {
        build::extras(&container, &mut binary)?;
        binary.content = payload::content(&container, &binary);
        binary.sections = container.sections;
        binary.is_described_fully = true;
    }
    Ok(binary)
}

/// Returns what the header of a damaged binary says, with its kernels if their XML is whole.
pub(crate) fn remains(source: &dyn Source) -> Option<Binary> {
    let source = &Endless(source);
    let mut binary = container::header(source).ok()?;
    if let Ok((container, _)) = Container::open(source)
        && let Ok(Some(bytes)) = container.read(Kind::EMBEDDED_METADATA)
        && let Ok(xml) = xml::parse(&bytes, Depth::Brief)
    {
        binary.kernels = xml.kernels;
    }
    Some(binary)
}

/// Returns the first kernel in logic that takes a pointer. A brief description has no arguments,
/// so the XML is read again.
fn kernel_with_pointers(container: &Container) -> Result<Option<Box<str>>, Damage> {
    let Some(bytes) = container.read(Kind::EMBEDDED_METADATA)? else { return Ok(None) };
    for kernel in xml::parse(&bytes, Depth::Full)?.kernels {
        if kernel.kind == "pl" && kernel.args.iter().any(|arg| arg.qualifier == "global") {
            return Ok(Some(kernel.name.into()));
        }
    }
    Ok(None)
}

/// The header's name, unless it is missing or was cut to fit its field.
fn platform(header: PlatformName, xml: &str) -> PlatformName {
    if !header.is_empty() && header.as_str().len() < 63 {
        return header;
    }
    let whole = PlatformName::from(xml);
    if whole.normalised().starts_with(&header.normalised()) { whole } else { header }
}
