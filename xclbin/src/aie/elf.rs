//! An ELF for an NPU, as AMD's assembler writes it. It holds instructions, and relocations that say
//! where XRT puts the address of each buffer.

use std::collections::{BTreeMap, HashMap};

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{EI_ABIVERSION, EI_OSABI};
use goblin::elf::section_header::SHT_NOBITS;
use goblin::elf::{Elf, Reloc, RelocSection, SectionHeader, Sym, Symtab};

use super::descriptor::Target;
use super::stream::{self, Instructions, Patches, StreamHeader};
use crate::{Architecture, Error, limits};

/// The OS/ABI of the two generations whose instructions are streams.
const AIE2_FAMILY: u8 = 69;
/// The machine that the assembler names, which no other toolchain does today.
const MACHINE: u16 = 1;
/// The first version of the format that can hold several kernels, which only a full ELF does.
const GROUPED_VERSION: u8 = 0x10;
const COMPRESSED: u64 = 0x800;
/// Before its data buffers, a kernel of an xclbin takes an opcode, the instructions and their count.
const FIRST_BUFFER: u64 = 3;
/// A symbol with one of these words in its name stands for memory that XRT supplies by itself.
const INTERNAL: [&str; 4] = ["pdi", "scratch-pad", "ctrlpkt", "control-packet"];
/// The symbol of the scratchpad that holds a design's parameters.
const SCRATCHPAD: &str = "scratch-pad-ctrl";

const CODE: &str = ".ctrltext";
pub(super) const CONFIGURATION: &str = ".note.xrt.configuration";

/// An ELF for an NPU. It is either the instructions for an xclbin, or a full ELF, which needs no
/// xclbin and which [`describe`](crate::describe) reads as a binary.
pub struct NpuElf<'a> {
    bytes: &'a [u8],
    pub(super) sections: Vec<Section<'a>>,
    /// The relocations, under the index of the section that each patches.
    relocations: HashMap<usize, Vec<(Reloc, &'a str)>>,
}

pub(super) struct Section<'a> {
    pub name: &'a str,
    pub header: SectionHeader,
    pub bytes: &'a [u8],
}

fn context() -> Ctx {
    Ctx::new(Container::Little, Endian::Little)
}

pub(super) fn damaged(cause: &str) -> Error {
    Error::part("ELF", cause)
}

/// Returns the name that starts at an offset in a table of names.
fn name_at(names: &[u8], offset: usize) -> Result<&str, Error> {
    let rest = names.get(offset..).unwrap_or_default();
    let rest = &rest[..rest.len().min(limits::NAME.max as usize)];
    let name = memchr::memchr(0, rest).and_then(|end| str::from_utf8(&rest[..end]).ok());
    name.ok_or_else(|| damaged("a name lies outside its table, or is no text"))
}

pub(super) fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

impl<'a> NpuElf<'a> {
    /// Returns true if a file that starts so is an ELF for an NPU.
    pub fn is_magic(head: &[u8]) -> bool {
        if !head.starts_with(b"\x7fELF\x01\x01") {
            return false;
        }
        let Ok(header) = Elf::parse_header(head) else { return false };
        header.e_machine == MACHINE
            && matches!(header.e_ident[EI_OSABI], 64 | 65 | AIE2_FAMILY | 70 | 75 | 86 | 105)
    }

    /// Returns true if such an ELF was a full one, for all that its start shows.
    pub fn starts_as_full(head: &[u8]) -> bool {
        Self::is_magic(head) && head[EI_ABIVERSION] >= GROUPED_VERSION
    }

    /// Reads its sections and its relocations.
    ///
    /// # Errors
    /// It fails for any other file, and for one that is cut short or damaged.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let header = Elf::parse_header(bytes).ok().filter(|_| Self::is_magic(bytes));
        let header = header.ok_or(Error::Magic)?;
        let count = usize::from(header.e_shnum);
        let want = header.e_shoff + (count * SectionHeader::size(context())) as u64;
        let headers = SectionHeader::parse(bytes, header.e_shoff as usize, count, context());
        let headers = match headers {
            Ok(headers) if count > 0 => headers,
            _ if want > bytes.len() as u64 => {
                return Err(Error::Truncated { have: bytes.len() as u64, want });
            }
            _ => return Err(damaged("it has no table of sections")),
        };
        let content = |header: &SectionHeader| match header.file_range() {
            Some(range) if header.sh_type != SHT_NOBITS => {
                bytes.get(range).ok_or_else(|| damaged("a section lies outside the file"))
            }
            _ => Ok(&[][..]),
        };
        let names = headers.get(usize::from(header.e_shstrndx)).map(content).transpose()?;
        let mut sections = Vec::new();
        let mut total = 0;
        for header in &headers {
            let name = name_at(names.unwrap_or_default(), header.sh_name)?;
            let bytes = content(header)?;
            total += bytes.len();
            sections.push(Section { name, bytes, header: header.clone() });
        }
        // Sections that overlap would have the same bytes read many times over.
        if total > bytes.len() {
            return Err(damaged("its sections overlap"));
        }
        let mut elf = Self { bytes, sections, relocations: HashMap::new() };
        elf.read_relocations()?;
        Ok(elf)
    }

    /// Returns true if it is a full ELF.
    pub fn is_full(&self) -> bool {
        self.section(CONFIGURATION).is_some()
    }

    /// Returns the name of its family of arrays, unless that may be AIE2 or AIE2P.
    pub fn other_family(&self) -> Option<&'static str> {
        match self.bytes[EI_OSABI] {
            64 | 70 => Some("AIE2PS"),
            75 | 86 | 105 => Some("AIE4"),
            _ => None,
        }
    }

    /// Follows the instructions that it holds for an xclbin. Returns `None` if it holds none.
    pub fn instructions(&self) -> Option<Instructions> {
        self.sections.iter().find(|section| section.name.starts_with(CODE))?;
        let mut instructions = self.follow(&Vec::from_iter(0..self.sections.len()), false);
        // AMD's own programs for npu1 name the later generation too, so only npu1's name is evidence.
        instructions.generation.take_if(|named| *named != Architecture::Aie2);
        Some(instructions)
    }

    pub(super) fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// Returns the symbols in one section, each with its name from another.
    pub(super) fn symbols(&self, table: &str, names: &str) -> Result<Vec<(Sym, &'a str)>, Error> {
        let (Some(table), Some(names)) = (self.section(table), self.section(names)) else {
            return Ok(Vec::new());
        };
        let count = table.bytes.len() / Sym::size(Container::Little);
        limits::NPU_SYMBOLS.check(count)?;
        let symbols = Symtab::parse(table.bytes, 0, count, context());
        let symbols = symbols.map_err(|_| damaged("its symbols cannot be read"))?;
        symbols.iter().map(|symbol| Ok((symbol, name_at(names.bytes, symbol.st_name)?))).collect()
    }

    fn read_relocations(&mut self) -> Result<(), Error> {
        let Some(table) = self.section(".rela.dyn").map(|section| section.bytes) else {
            return Ok(());
        };
        let symbols = self.symbols(".dynsym", ".dynstr")?;
        let relocations = RelocSection::parse(table, 0, table.len(), true, context());
        let relocations = relocations.map_err(|_| damaged("its relocations cannot be read"))?;
        limits::NPU_SYMBOLS.check(relocations.len())?;
        for relocation in &relocations {
            let symbol = symbols.get(relocation.r_sym);
            let (symbol, name) = symbol.ok_or_else(|| damaged("a relocation has no symbol"))?;
            // XRT joins the sections of a later family, and unpacks a compressed one, before it patches.
            let lies_outside = self.sections.get(symbol.st_shndx).is_none_or(|section| {
                section.header.sh_flags & COMPRESSED == 0
                    && relocation.r_offset >= section.bytes.len() as u64
            });
            if lies_outside && self.bytes[EI_OSABI] == AIE2_FAMILY {
                return Err(damaged("a relocation lies outside its section"));
            }
            self.relocations.entry(symbol.st_shndx).or_default().push((relocation, name));
        }
        Ok(())
    }

    /// Follows the one stream among the sections of these indexes.
    pub(super) fn follow(&self, members: &[usize], is_full: bool) -> Instructions {
        let mut instructions = self.follow_stream(members, is_full);
        // The scratchpad's symbol shows the parameters even where the stream cannot be read.
        let mut relocations = members.iter().filter_map(|one| self.relocations.get(one)).flatten();
        instructions.footprint.takes_parameters |= relocations.any(|(_, name)| *name == SCRATCHPAD);
        instructions
    }

    fn follow_stream(&self, members: &[usize], is_full: bool) -> Instructions {
        if self.bytes[EI_OSABI] != AIE2_FAMILY {
            return Instructions::unknown("they are for an array whose instructions are not read");
        }
        let is_code = |index: &&usize| self.sections[**index].name.starts_with(CODE);
        let [&code] = members.iter().filter(is_code).collect::<Vec<_>>()[..] else {
            return Instructions::unknown("they are not one stream");
        };
        if self.sections[code].header.sh_flags & COMPRESSED != 0 {
            return Instructions::unknown("they are compressed");
        }
        let words = words(self.sections[code].bytes);
        let Some(header) = StreamHeader::of(&words) else {
            return Instructions::unknown("they have no layout that is known");
        };
        match self.targets(members, code, is_full) {
            Ok(targets) => {
                Instructions::with_header(&words, header, &Patches::Relocations(&targets))
            }
            Err(why) => {
                Instructions { generation: header.generation, ..Instructions::unknown(why) }
            }
        }
    }

    /// Returns what XRT patches each descriptor in the section `code` to, by its first word there.
    fn targets(
        &self,
        members: &[usize],
        code: usize,
        is_full: bool,
    ) -> Result<BTreeMap<usize, Target>, String> {
        const DESCRIPTOR: u32 = 5;
        let mut targets = BTreeMap::new();
        for &member in members {
            for (relocation, name) in self.relocations.get(&member).into_iter().flatten() {
                let addend = relocation.r_addend.unwrap_or(0) as u32;
                let (kind, offset) = match self.bytes[EI_ABIVERSION] {
                    1 => (addend & 0xf, u64::from(addend >> 4)),
                    _ => (relocation.r_type, u64::from(addend)),
                };
                let is_internal = INTERNAL.iter().any(|word| name.contains(word));
                let target = match name.parse::<u64>() {
                    _ if is_internal => Target::Internal,
                    _ if member != code => {
                        return Err("control packets use a buffer, and are not read".into());
                    }
                    _ if kind != DESCRIPTOR => {
                        return Err("an argument sets a register that is no address".into());
                    }
                    Ok(index) if is_full => Target::Buffer { index, offset },
                    Ok(argument @ FIRST_BUFFER..) => {
                        let index = argument - FIRST_BUFFER;
                        Target::Buffer { index, offset: stream::without_aperture(index, offset) }
                    }
                    _ => return Err("a relocation does not give the number of a buffer".into()),
                };
                let is_address = member == code && kind == DESCRIPTOR;
                if is_address && targets.insert(relocation.r_offset as usize / 4, target).is_some()
                {
                    return Err("two relocations patch one descriptor".into());
                }
            }
        }
        Ok(targets)
    }
}
