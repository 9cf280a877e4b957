//! Puts the sections together into one description.

use std::mem;

use crate::container::{self, Container, Kind};
use crate::source::Endless;
use crate::{
    Description, Error, Family, Format, Kernel, NpuElf, PlatformName, Source, Target, aie, board,
    details, family, limits, partition, payload, tables, xml,
};

/// The sections that are always read.
pub(crate) const ESSENTIAL: [Kind; 8] = [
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
pub(crate) const DESCRIPTIVE: [Kind; 3] =
    [Kind::BUILD_METADATA, Kind::KEYVALUE_METADATA, Kind::AIE_METADATA];

/// Flash images and firmware, which only a shell's package holds.
const SHELL_ONLY: [Kind; 5] =
    [Kind::MCS, Kind::BMC, Kind::FIRMWARE, Kind::SCHED_FIRMWARE, Kind::ASK_FLASH];

/// Describes one binary, with all its details.
///
/// # Errors
/// It fails unless the bytes are a whole, sound binary.
pub fn describe(source: &dyn Source) -> Result<Description, Error> {
    Reader::new().describe(source)
}

/// Describes binaries, with or without their details.
#[derive(Default)]
pub struct Reader {
    skips_details: bool,
}

impl Reader {
    /// Returns a reader that gives all there is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns a reader that leaves out `build`, `resources`, `key_values`, and the `system_clocks` that have
    /// met timing. They lie in large JSON sections, and none of them bears on where a binary runs.
    pub fn without_details() -> Self {
        Self { skips_details: true }
    }

    /// Describes one binary.
    ///
    /// # Errors
    /// It fails unless the bytes are a whole, sound binary.
    pub fn describe(&self, source: &dyn Source) -> Result<Description, Error> {
        let (mut container, mut binary) = match Container::open(source) {
            Err(Error::Magic)
                if NpuElf::is_magic(&source.read(0, source.size().min(64) as usize)?) =>
            {
                return aie::full_elf::describe(source);
            }
            opened => opened?,
        };
        let metadata =
            ESSENTIAL.iter().chain(&DESCRIPTIVE).filter_map(|&kind| container.first(kind));
        limits::METADATA
            .check(metadata.map(|section| section.size).fold(0, u64::saturating_add))?;
        let details: &[Kind] = if self.skips_details { &[] } else { &[Kind::BUILD_METADATA] };
        container.preload(ESSENTIAL.iter().chain(details))?;

        let is_wired = add_kernels(&container, &mut binary)?;
        add_partition(&container, &mut binary)?;
        payload::read(&container, &mut binary)?;
        aie::read(&container, &mut binary)?;
        if !self.skips_details {
            binary.build = details::build(&container, &mut binary.notes)?.map(Box::new);
            details::extras(&container, &mut binary)?;
        } else if binary.target == Target::Hw && binary.aie.is_none() {
            binary.system_clocks = details::slowed_clocks(&container)?;
        }
        if binary.part.is_none() {
            let build = details::build(&container, &mut Vec::new())?;
            binary.part = build.and_then(|build| board::die(&build.fpga_part));
        }
        family::assign(&mut binary);
        if binary.family != Family::Npu && binary.target == Target::Hw && !is_wired {
            let kernel = binary.kernels.iter().find(|kernel| takes_pointers(kernel));
            binary.flaws.unwired_kernel = kernel.map(|kernel| kernel.name.as_str().into());
        }
        binary.content = payload::content(&container, &binary);
        binary.sections = container.sections;
        Ok(binary)
    }
}

/// Adds what the XML and the tables say. Returns true if any argument is wired to memory.
fn add_kernels(container: &Container, binary: &mut Description) -> Result<bool, Error> {
    let mut kernels = Vec::new();
    match container.read(Kind::EMBEDDED_METADATA)? {
        None => binary.flaws.has_no_xml = true,
        Some(bytes) => {
            let xml = xml::parse(&bytes)?;
            binary.platform = platform(mem::take(&mut binary.platform), &xml.platform);
            binary.part = xml.part;
            binary.flaws.long_name = xml.long_name;
            if binary.target == Target::Hw {
                binary.target = xml.target;
            }
            kernels = xml.kernels;
        }
    }
    let tables = tables::read(container, &mut kernels)?;
    binary.flaws.has_no_kernel = kernels.is_empty();
    let units = kernels.iter().flat_map(|kernel| &kernel.layout);
    binary.scheduled_units = units.filter(|unit| unit.base_address.is_some()).count();
    binary.kernels = kernels.into();
    binary.memory = tables.memory;
    binary.clocks = tables.clocks;
    binary.flaws.memory = tables.memory_flaw;
    binary.flaws.layout = tables.layout_flaw;
    binary.flaws.clocks = tables.clock_flaw;
    binary.flaws.checks_dna = tables.checks_dna;
    Ok(tables.is_wired)
}

fn add_partition(container: &Container, binary: &mut Description) -> Result<(), Error> {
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
    if partition.has_clock_generator {
        binary.flaws.clocks = None;
    }
    binary.logic_uuid = partition.logic_uuid.as_ref().and_then(|uuid| uuid.parse().ok());
    if SHELL_ONLY.iter().any(|&kind| container.first(kind).is_some_and(|s| s.size > 0))
        || (partition.logic_uuid.is_some() && binary.kernels.is_empty())
    {
        binary.format = Format::ShellPackage;
    }
    Ok(())
}

fn takes_pointers(kernel: &Kernel) -> bool {
    kernel.kind == "pl" && kernel.args.iter().any(|arg| arg.qualifier == "global")
}

/// Returns what the header of a binary says, even if the rest is damaged or missing. It has the
/// kernels too if their XML is whole.
pub fn remains(source: &dyn Source) -> Option<Description> {
    let source = &Endless(source);
    let mut binary = container::header(source).ok()?;
    if let Ok((container, _)) = Container::open(source)
        && let Ok(Some(bytes)) = container.read(Kind::EMBEDDED_METADATA)
        && let Ok(xml) = xml::parse(&bytes)
    {
        binary.kernels = xml.kernels.into();
    }
    Some(binary)
}

/// The header's name, unless it is missing or was cut to fit its field.
fn platform(header: PlatformName, xml: &str) -> PlatformName {
    if !header.is_empty() && header.as_str().len() < 63 {
        return header;
    }
    let whole = PlatformName::from(xml);
    if whole.normalised().starts_with(&header.normalised()) { whole } else { header }
}

#[cfg(test)]
mod tests {
    use kit::shells::{U50, U200};
    use kit::{Kernel, Xclbin};

    use super::*;

    /// Returns binaries that share their kernels' XML, and differ in their shell or their banks.
    fn relatives() -> Vec<Vec<u8>> {
        let mut binaries = Vec::new();
        for (shell, bank) in [(U50, 0), (U200, 0), (U50, 1), (U50, 0)] {
            binaries
                .push(Xclbin::holding(&shell, [Kernel { bank, ..Kernel::new("vadd") }]).bytes());
        }
        binaries
    }

    #[test]
    fn leaving_out_the_details_changes_nothing_else() {
        for bytes in relatives() {
            let brief = Reader::without_details().describe(&bytes.as_slice()).unwrap();
            let full = crate::describe(&bytes.as_slice()).unwrap();
            let Description { build, system_clocks, key_values, .. } = full.clone();
            assert_eq!(Description { build, system_clocks, key_values, ..brief }, full);
        }
    }

    #[test]
    fn a_binary_that_is_cut_anywhere_is_refused() {
        let bytes = Xclbin::new(&U50, &["vadd"]).bytes();
        for length in 0..bytes.len() {
            assert!(crate::describe(&&bytes[..length]).is_err(), "{length}");
        }
    }
}
