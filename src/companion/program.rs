//! An NPU program in ELF, which stands in for an instruction stream.

use goblin::elf::header::{EI_OSABI, SIZEOF_IDENT};
use goblin::elf::{Elf, SectionHeader};

use super::{Content, digest};
use crate::limits;

/// The values of OS/ABI that AMD's assembler writes.
const NPU_ABIS: [u8; 3] = [64, 65, 69];
/// The machine that it names, which no other toolchain does today.
const NPU_MACHINE: u16 = 1;
const CODE_SECTION: &[u8] = b".ctrltext";

pub(super) fn may_start_with(head: &[u8]) -> bool {
    head.len() >= SIZEOF_IDENT
        && head.starts_with(b"\x7fELF\x01")
        && NPU_ABIS.contains(&head[EI_OSABI])
}

/// Returns what a program holds, and what is wrong with it.
pub(super) fn examine(bytes: Result<Vec<u8>, String>) -> Option<(Content, Option<String>)> {
    let bytes = match bytes {
        Ok(bytes) => bytes,
        Err(limit) => return Some((Content::Program { digest: 0 }, Some(limit))),
    };
    let header = Elf::parse_header(&bytes).ok()?;
    let content = Content::Program { digest: digest(0, &bytes) };
    match has_code(&bytes, &header) {
        Some(true) => Some((content, None)),
        None if header.e_machine == NPU_MACHINE => {
            Some((content, Some("the NPU program is cut short or damaged".into())))
        }
        _ => None,
    }
}

/// `None` if its sections do not lie within it.
fn has_code(bytes: &[u8], header: &goblin::elf::Header) -> Option<bool> {
    let context = goblin::container::Ctx::new(header.container().ok()?, header.endianness().ok()?);
    limits::SECTIONS.check(header.e_shnum).ok()?;
    let start = usize::try_from(header.e_shoff).ok()?;
    let sections = SectionHeader::parse(bytes, start, header.e_shnum.into(), context).ok()?;
    let names = bytes.get(sections.get(usize::from(header.e_shstrndx))?.file_range()?)?;
    let mut has_code = false;
    for section in &sections {
        if names.get(section.sh_name..)?.starts_with(CODE_SECTION) {
            bytes.get(section.file_range()?)?;
            has_code = true;
        }
    }
    Some(has_code)
}
