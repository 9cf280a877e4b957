//! A full ELF: an NPU program that brings its own PDIs and kernels, and so needs no xclbin.

use std::collections::HashSet;

use goblin::elf::section_header::SHT_GROUP;
use goblin::elf::sym::{STT_FUNC, STT_OBJECT};
use uuid::Uuid;

use super::elf::{self, CONFIGURATION, NpuElf, damaged};
use super::tiles::Tiles;
use super::{AiePartition, Evidence, code};
use crate::{
    Architecture, Argument, Description, Digest, Error, Family, Format, Kernel, Source, UnitLayout,
    limits,
};

pub(crate) fn describe(source: &dyn Source) -> Result<Description, Error> {
    let size = source.size();
    limits::NPU_CODE.check(size)?;
    let bytes = source.read(0, size as usize)?;
    let elf = NpuElf::parse(&bytes)?;
    if !elf.is_full() {
        return Err(Error::Magic);
    }
    let columns = note(&elf, CONFIGURATION).and_then(<[u8]>::first_chunk);
    let columns = columns.and_then(|&word| u16::try_from(u32::from_le_bytes(word)).ok());
    let columns = columns.ok_or_else(|| damaged("its note does not give its columns"))?;
    let uuid = note(&elf, ".note.xrt.UID").and_then(|bytes| Uuid::from_slice(bytes).ok());
    let (kernels, named) = kernels(&elf)?;
    let (generation, evidence) = generation(&elf, &named);
    let aie = AiePartition {
        columns,
        operations_per_cycle: 0,
        hw_gen: None,
        generation,
        evidence,
        other_family: elf.other_family(),
        routes: None,
        tiles: Tiles::of(pdis(&elf)),
    };
    Ok(Description {
        format: Format::FullElf,
        family: Family::Npu,
        uuid: uuid.unwrap_or_default(),
        size,
        content: "full ELF",
        aie: Some(aie),
        kernels: kernels.into(),
        code_digest: Some(Digest::of(&bytes)),
        image: 0..size,
        ..Description::default()
    })
}

/// Returns the content of the first note in a section.
fn note<'a>(elf: &NpuElf<'a>, section: &str) -> Option<&'a [u8]> {
    let (header, rest) = elf.section(section)?.bytes.split_at_checked(12)?;
    let [owner_length, length, _kind] = elf::words(header)[..] else { return None };
    rest.get((owner_length as usize).checked_next_multiple_of(4)?..)?.get(..length as usize)
}

fn pdis<'a>(elf: &NpuElf<'a>) -> impl Iterator<Item = &'a [u8]> {
    elf.sections
        .iter()
        .filter(|section| section.name.starts_with(".pdi"))
        .map(|section| section.bytes)
}

/// Weighs the code of the cores against the generations that the streams name.
fn generation(
    elf: &NpuElf,
    named: &HashSet<Option<Architecture>>,
) -> (Option<Architecture>, Evidence) {
    let code = pdis(elf).find_map(code::architecture);
    let all_name = |generation| named.len() == 1 && named.contains(&Some(generation));
    match code {
        _ if elf.other_family().is_some() => (None, Evidence::None),
        // A stream for npu1 is a sign that some part of it was built for that NPU.
        Some(Architecture::Aie2p) if named.contains(&Some(Architecture::Aie2)) => {
            (None, Evidence::None)
        }
        Some(_) => (code, Evidence::Code),
        None if all_name(Architecture::Aie2) => (Some(Architecture::Aie2), Evidence::Instructions),
        None if all_name(Architecture::Aie2p) => {
            (Some(Architecture::Aie2p), Evidence::Instructions)
        }
        None => (None, Evidence::None),
    }
}

/// Returns the kernels, and the generations that their streams name. Each group of sections is one
/// instance of a kernel, and stands here as one of its units.
fn kernels(elf: &NpuElf) -> Result<(Vec<Kernel>, HashSet<Option<Architecture>>), Error> {
    let symbols = elf.symbols(".symtab", ".strtab")?;
    let symbol = |index: usize, kind: u8| {
        let found = symbols.get(index).filter(|(symbol, _)| symbol.st_type() == kind);
        found.ok_or_else(|| damaged("a group of sections names no instance of a kernel"))
    };
    let mut kernels: Vec<Kernel> = Vec::new();
    let mut named = HashSet::new();
    let mut grouped = HashSet::new();
    let mut parts = 0;
    let groups = elf.sections.iter().filter(|section| section.header.sh_type == SHT_GROUP);
    for (number, group) in groups.enumerate() {
        limits::KERNELS.check(number + 1)?;
        let (instance, instance_name) = symbol(group.header.sh_info as usize, STT_OBJECT)?;
        let (_, mangled) = symbol(instance.st_shndx, STT_FUNC)?;
        let kernel = declared_by(mangled)
            .ok_or_else(|| damaged("a kernel's symbol is not a name followed by pointers"))?;
        parts += 1 + kernel.args.len();
        limits::ALL_PARTS.check(parts)?;

        // The first word of a group has its flags.
        let mut members = Vec::new();
        for member in elf::words(group.bytes).into_iter().skip(1).map(|index| index as usize) {
            if member >= elf.sections.len() || !grouped.insert(member) {
                return Err(damaged("a group lists a section that is missing, or is another's"));
            }
            members.push(member);
        }
        let instructions = elf.follow(&members, true);
        named.insert(instructions.generation);

        let place = kernels.iter().position(|known| known.name == kernel.name);
        let place = place.unwrap_or_else(|| {
            kernels.push(kernel);
            kernels.len() - 1
        });
        kernels[place].compute_units.push((*instance_name).into());
        kernels[place].layout.push(UnitLayout {
            name: (*instance_name).into(),
            base_address: None,
            connections: Vec::new(),
            footprint: instructions.footprint,
        });
    }
    Ok((kernels, named))
}

/// Reads a symbol such as `_Z4mainPcPc`. XRT takes only pointers there, and numbers the arguments.
fn declared_by(mangled: &str) -> Option<Kernel> {
    let rest = mangled.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    let (name, types) = rest.split_at_checked(length.parse().ok()?)?;
    let mut args = Vec::new();
    for (index, code) in (0..).zip(types.split_inclusive(|c| c != 'P')) {
        let element = match code.strip_prefix('P')?.trim_start_matches('P') {
            "c" => "char",
            "v" => "void",
            "i" => "int",
            _ => return None,
        };
        args.push(Argument {
            name: compact_str::format_compact!("argv{index}"),
            type_name: compact_str::format_compact!("{element}{}", "*".repeat(code.len() - 1)),
            index,
            qualifier: "global",
            size: 8,
            offset: 8 * index,
            port: "".into(),
        });
    }
    Some(Kernel { name: name.into(), kind: "dpu".into(), args, ..Kernel::default() })
}
