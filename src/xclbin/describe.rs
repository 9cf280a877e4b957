//! Puts the sections together into one description.

use std::path::Path;

use super::container::{Container, Kind};
use super::damage::Damage;
use super::source::{Source, until_nul};
use super::{Binary, Format, Target, aie, build, elf, family, partition, tables, xml};
use crate::ids::board;
use crate::ids::platform::PlatformName;
use crate::limits;

/// How much of a binary to describe. The depth never changes a verdict or a refusal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// What matching needs: identifiers and kernel names.
    Brief,
    /// Arguments, wiring, memory, clocks and build details too.
    Full,
}

/// The sections that are read at every depth.
const ESSENTIAL: [Kind; 8] = [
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
const DESCRIPTIVE: [Kind; 3] = [Kind::BUILD_METADATA, Kind::KEYVALUE_METADATA, Kind::AIE_METADATA];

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
        if binary.target == Target::Hw {
            binary.target = xml.target;
        }
    }
    let partition = match container.read(Kind::PARTITION_METADATA)? {
        Some(bytes) => partition::parse(&bytes)?,
        // The driver looks for a device tree even in an empty section.
        None => partition::PartitionMetadata {
            irregular: container.has(Kind::PARTITION_METADATA),
            ..Default::default()
        },
    };
    binary.interface_uuids = partition.interface_uuids;
    binary.irregular_interfaces = partition.irregular;
    if SHELL_ONLY.iter().any(|&kind| container.first(kind).is_some_and(|s| s.size > 0))
        || (partition.has_logic_uuid && binary.kernels.is_empty())
        || path.extension().is_some_and(|ending| ending == "xsabin" || ending == "dsabin")
    {
        binary.format = Format::ShellPackage;
    }

    tables::read(&container, &mut binary, depth)?;
    payload(&container, &mut binary)?;
    binary.aie = aie::read(&container, &mut binary.notes)?;
    if depth == Depth::Full || binary.part.is_none() {
        binary.build = build::build(&container, &mut binary.notes)?;
        binary.part = binary.part.or_else(|| board::die(&binary.build.as_ref()?.fpga_part));
    }
    family::assign(&mut binary);
    if depth == Depth::Full {
        build::extras(&container, &mut binary)?;
        binary.content = content(&container, &binary)?;
        binary.sections = container.sections;
    }
    Ok(binary)
}

/// The header's name, unless it is missing or was cut to fit its field.
fn platform(header: PlatformName, xml: &str) -> PlatformName {
    if !header.is_empty() && header.as_str().len() < 63 {
        return header;
    }
    let whole = PlatformName::from(xml);
    if whole.normalised().starts_with(&header.normalised()) { whole } else { header }
}

/// Looks at the first bytes of what would be loaded, where they are an AFI id or an ELF header.
fn payload(container: &Container, binary: &mut Binary) -> Result<(), Damage> {
    const LONGEST_AFI: u64 = 64;
    binary.has_bitstream =
        container.has(Kind::BITSTREAM) || container.has(Kind::BITSTREAM_PARTIAL_PDI);
    binary.ps_processors = elf::ps_processors(container)?;
    let Some(section) = container.first(Kind::BITSTREAM) else { return Ok(()) };
    if binary.target == Target::SwEmu {
        binary.emulation_processor = elf::processor(container, section, 0)?;
    } else if section.size <= LONGEST_AFI {
        let head = container.peek(section, 0, LONGEST_AFI)?;
        let text = String::from_utf8_lossy(until_nul(&head));
        let digits = text.trim().strip_prefix("agfi-").or_else(|| text.trim().strip_prefix("afi-"));
        if digits.is_some_and(|d| !d.is_empty() && d.bytes().all(|b| b.is_ascii_alphanumeric())) {
            binary.afi = Some(text.trim().to_owned());
        }
    }
    Ok(())
}

fn content(container: &Container, binary: &Binary) -> Result<&'static str, Damage> {
    let bitstream = container.first(Kind::BITSTREAM).filter(|section| section.size > 0);
    Ok(match bitstream {
        _ if binary.afi.is_some() => "AFI id",
        _ if binary.target == Target::SwEmu => "software emulation code",
        _ if binary.target == Target::HwEmu => "hardware emulation model",
        // A checkpoint is a zip archive.
        Some(section) if *container.peek(section, 0, 2)? == *b"PK" => "design checkpoint",
        Some(_) => "bitstream",
        None if container.has(Kind::BITSTREAM_PARTIAL_PDI) => "partial device image",
        None if binary.aie.is_some() => "AI engine design",
        None => "metadata only",
    })
}
