//! The first bytes of what would be loaded: a `.bit` header, an AFI id or an ELF header.

use std::ops::Range;

use zerocopy::FromBytes;
use zerocopy::big_endian::{U16, U32};

use crate::container::{Container, Kind};
use crate::{BitstreamFlaw, Description, Digest, Error, Source, Target, board, elf, layout};

/// The driver reads no more of a `.bit` header.
pub(crate) const HEAD: u64 = 1024;
const LONGEST_AFI: u64 = 64;
const BIT_MAGIC: &[u8] = b"\x00\x09\x0f\xf0\x0f\xf0\x0f\xf0\x0f\xf0\x00\x00\x01";

pub(crate) fn read(container: &Container, binary: &mut Description) -> Result<(), Error> {
    binary.has_bitstream =
        container.has(Kind::BITSTREAM) || container.has(Kind::BITSTREAM_PARTIAL_PDI);
    binary.has_image = [Kind::BITSTREAM, Kind::BITSTREAM_PARTIAL_PDI, Kind::PDI]
        .into_iter()
        .any(|kind| container.first(kind).is_some_and(|section| section.size > 0));
    binary.has_overlay = container.has(Kind::OVERLAY);
    binary.ps_processors = elf::ps_processors(container)?;
    let Some(section) = container.first(Kind::BITSTREAM).filter(|section| section.size > 0) else {
        binary.flaws.bitstream = Some(BitstreamFlaw::Missing);
        return Ok(());
    };
    if binary.target == Target::SwEmu {
        binary.emulation_processor = elf::processor(container, section, 0)?;
        return Ok(());
    }
    let head = container.peek(section, 0, HEAD)?;
    binary.image_digest = Some(Digest::of(&head));
    if section.size <= LONGEST_AFI {
        binary.afi = afi(&head);
    }
    binary.flaws.bitstream = match bit_header(&head) {
        Some((part, Range { end: want, .. })) => {
            binary.bitstream_part = board::die(&layout::string(part));
            (section.size < want).then_some(BitstreamFlaw::Cut { have: section.size, want })
        }
        // A checkpoint is a zip archive.
        None if head.starts_with(b"PK") => Some(BitstreamFlaw::Checkpoint),
        None => Some(BitstreamFlaw::NoHeader),
    };
    Ok(())
}

fn afi(head: &[u8]) -> Option<String> {
    let text = layout::string(head);
    let id = text.trim();
    let digits = id.strip_prefix("agfi-").or_else(|| id.strip_prefix("afi-"))?;
    let is_plain = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_plain.then(|| id.to_owned())
}

/// Returns where the data lies that follows the `.bit` header at `start`.
pub fn configuration_data(source: &dyn Source, start: u64) -> Option<Range<u64>> {
    let head = source.read(start, HEAD.min(source.size().checked_sub(start)?) as usize).ok()?;
    let (_, data) = bit_header(&head)?;
    Some(start + data.start..start + data.end)
}

/// Returns the part that a `.bit` header names, and where it says that the data lies.
fn bit_header(head: &[u8]) -> Option<(&[u8], Range<u64>)> {
    let mut rest = head.strip_prefix(BIT_MAGIC)?;
    let mut field = |key: u8| {
        let (length, after) = U16::read_from_prefix(rest.strip_prefix(&[key])?).ok()?;
        let (value, after) = after.split_at_checked(length.get().into())?;
        rest = after;
        value.strip_suffix(b"\0")
    };
    let _design = field(b'a')?;
    let part = field(b'b')?;
    let _date = field(b'c')?;
    let _time = field(b'd')?;
    let (length, data) = U32::read_from_prefix(rest.strip_prefix(b"e")?).ok()?;
    let start = (head.len() - data.len()) as u64;
    Some((part, start..start + u64::from(length.get())))
}

/// Returns what the binary would load, in words.
pub(crate) fn content(container: &Container, binary: &Description) -> &'static str {
    match binary.flaws.bitstream {
        _ if binary.afi.is_some() => "AFI id",
        _ if binary.target == Target::SwEmu => "software emulation code",
        _ if binary.target == Target::HwEmu => "hardware emulation model",
        Some(BitstreamFlaw::Checkpoint) => "design checkpoint",
        None | Some(BitstreamFlaw::NoHeader | BitstreamFlaw::Cut { .. }) => "bitstream",
        _ if container.has(Kind::BITSTREAM_PARTIAL_PDI) => "partial device image",
        _ if binary.is_pynq_memory_map() => "PYNQ's generated memory map",
        _ if binary.aie.is_some() => "AI engine design",
        _ => "metadata only",
    }
}
