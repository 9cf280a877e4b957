//! ELF inside a binary (emulation and PS kernels), and binaries inside a host ELF.

use std::ops::Range;

use goblin::container::Ctx;
use goblin::elf::section_header::SHT_PROGBITS;
use goblin::elf::{Elf, SectionHeader, header};

use crate::container::{Container, Kind};
use crate::layout::{self, SoftKernel};
use crate::{Error, Processor, Section, Source, limits};

const ELF_HEADER: u64 = 64;

/// Returns the processor of the ELF at `at` in a section, if one starts there.
pub(crate) fn processor(
    container: &Container,
    section: &Section,
    at: u64,
) -> Result<Option<Processor>, Error> {
    let head = container.peek(section, at, ELF_HEADER)?;
    Ok(Elf::parse_header(&head).ok().map(|elf| match elf.e_machine {
        header::EM_X86_64 => Processor::X86_64,
        header::EM_AARCH64 => Processor::Aarch64,
        header::EM_ARM => Processor::Arm,
        header::EM_PPC64 => Processor::Ppc64,
        _ => Processor::Other,
    }))
}

/// Returns the distinct processors of the PS kernels.
pub(crate) fn ps_processors(container: &Container) -> Result<Vec<Processor>, Error> {
    let mut processors = Vec::new();
    for (index, section) in container.all(Kind::SOFT_KERNEL).filter(|s| s.size > 0).enumerate() {
        limits::KERNELS.check(index + 1)?;
        let head = container.peek(section, 0, size_of::<SoftKernel>() as u64)?;
        let image = |kernel: SoftKernel| {
            let [name, start, size] = [kernel.name_offset, kernel.image_offset, kernel.image_size]
                .map(|field| u64::from(field.get()));
            (name < section.size && start + size <= section.size).then_some(start)
        };
        let Some(start) = layout::first(&head).and_then(image) else {
            return Err(Error::part("SOFT_KERNEL", "its name or image lies outside the section"));
        };
        processors.push(processor(container, section, start)?.unwrap_or(Processor::Other));
    }
    processors.sort();
    processors.dedup();
    Ok(processors)
}

/// Returns the offsets in an executable or library at which a binary's magic stands.
pub fn embedded(source: &dyn Source) -> Result<Vec<u64>, Error> {
    const MAGIC: &[u8] = b"xclbin2\0";
    const CHUNK: u64 = 1 << 20;
    let finder = memchr::memmem::Finder::new(MAGIC);
    let mut spans =
        data_spans(source).unwrap_or_else(|| std::iter::once(0..source.size()).collect());
    spans.sort_by_key(|span| span.start);
    let mut offsets = Vec::new();
    let mut searched = 0;
    for span in spans {
        let end = span.end.min(source.size());
        for start in (span.start.max(searched)..end).step_by(CHUNK as usize) {
            // The overlap finds a magic that straddles two chunks.
            let chunk =
                source.read(start, (end - start).min(CHUNK + MAGIC.len() as u64 - 1) as usize)?;
            offsets.extend(finder.find_iter(&chunk).map(|at| start + at as u64));
            limits::EMBEDDED.check(offsets.len())?;
        }
        searched = searched.max(end);
    }
    Ok(offsets)
}

/// Returns the sections that hold program data; `None` where the section table is stripped or
/// unsound.
fn data_spans(source: &dyn Source) -> Option<Vec<Range<u64>>> {
    let elf = Elf::parse_header(&source.read(0, ELF_HEADER as usize).ok()?).ok()?;
    let context = Ctx::new(elf.container().ok()?, elf.endianness().ok()?);
    let count = usize::from(elf.e_shnum);
    // goblin takes offset 0 to mean "no table", so the byte before the table is read too.
    let table =
        source.read(elf.e_shoff.checked_sub(1)?, 1 + count * SectionHeader::size(context)).ok()?;
    if count == 0 {
        return None;
    }
    let sections = SectionHeader::parse(&table, 1, count, context).ok()?;
    let data = sections.iter().filter(|section| section.sh_type == SHT_PROGBITS);
    Some(
        data.map(|section| section.sh_offset..section.sh_offset.saturating_add(section.sh_size))
            .collect(),
    )
}
