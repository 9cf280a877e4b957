//! An NPU's instruction stream, which is a list of operations on the array's registers.

use std::collections::BTreeMap;

use super::channel::{Address, Channels};
use super::descriptor::{self, Descriptor, Target};
use super::footprint::Footprint;
use super::operation::{Operation, Unreadable, first_operation};
use super::shim::Shims;
use crate::Architecture;

const HEADER_WORDS: usize = 4;

/// The 16 bytes with which a stream starts, unless it has the old layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamHeader {
    /// The generation that it names, if that is a known one.
    pub generation: Option<Architecture>,
    /// The length of the whole stream in bytes. It is missing if the header itself is cut short.
    pub length: Option<u32>,
    /// Whether the operations have the short form, which leaves out their padding and lengths.
    is_short: bool,
}

impl StreamHeader {
    /// Returns the header that these words start with, or start to.
    pub fn of(words: &[u32]) -> Option<Self> {
        // The first bytes are the version, the generation, the rows and columns of the array, and its
        // rows of memory tiles.
        let (is_short, generation) = match words.first()?.to_le_bytes() {
            [0, 1, generation @ 2..=9, 3..=16] => (false, generation),
            [1, 0, generation @ 2..=9, 3..=16] => (true, generation),
            _ => return None,
        };
        if words.get(1).is_some_and(|word| !matches!(word.to_le_bytes(), [1..=64, 0..=4, ..])) {
            return None;
        }
        let generation = match generation {
            3 => Some(Architecture::Aie2),
            4 => Some(Architecture::Aie2p),
            _ => None,
        };
        Some(Self { generation, length: words.get(3).copied(), is_short })
    }
}

/// What an NPU's instructions will do, as far as that shows in them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instructions {
    /// The buffers that they use.
    pub footprint: Footprint,
    /// The channels that they start, and so need their binary to route. It is missing if they make
    /// their own routes, or cannot be followed to their end.
    pub channels: Option<Channels>,
    /// The generation of NPU that they are for, where they show it.
    pub generation: Option<Architecture>,
}

/// Who puts the addresses of the buffers into the descriptors.
pub(super) enum Patches<'a> {
    /// The firmware does, as the stream's own operations tell it to.
    Operations,
    /// XRT does, by an ELF's relocations. Each is listed under the word of the stream at which its
    /// descriptor starts.
    Relocations(&'a BTreeMap<usize, Target>),
}

impl Instructions {
    /// Follows a stream of the long form, the short form or the old layout.
    pub fn of_stream(words: &[u32]) -> Self {
        match StreamHeader::of(words) {
            Some(header) => Self::with_header(words, header, &Patches::Operations),
            None => Self::by_following(|shims| follow_old_layout(words, shims)),
        }
    }

    /// Returns instructions that cannot be followed, for this reason.
    pub(super) fn unknown(reason: impl Into<String>) -> Self {
        Self { footprint: Footprint::unknown(reason), ..Self::default() }
    }

    pub(super) fn with_header(words: &[u32], header: StreamHeader, patches: &Patches) -> Self {
        let followed = Self::by_following(|shims| follow(words, header, patches, shims));
        Self { generation: header.generation, ..followed }
    }

    fn by_following(follow: impl FnOnce(&mut Shims) -> Result<(), String>) -> Self {
        let mut shims = Shims::default();
        let outcome = follow(&mut shims);
        let takes_parameters = shims.takes_parameters;
        let (channels, footprint) = match outcome {
            Ok(()) => (shims.channels_to_route(), shims.into_footprint()),
            Err(reason) => (None, Footprint::unknown(reason)),
        };
        Self { footprint: Footprint { takes_parameters, ..footprint }, channels, generation: None }
    }
}

/// The firmware moves only the first five buffers to where the array sees the host's memory. For the
/// others, mlir-aie adds that distance to the offset, and it is no part of the buffer.
pub(super) fn without_aperture(index: u64, offset: u64) -> u64 {
    const APERTURE: u64 = 0x8000_0000;
    if index >= 5 && offset >= APERTURE { offset - APERTURE } else { offset }
}

fn follow(
    words: &[u32],
    header: StreamHeader,
    patches: &Patches,
    shims: &mut Shims,
) -> Result<(), String> {
    let words = header.length.and_then(|length| words.get(..length as usize / 4));
    let words = words.filter(|words| words.len() >= HEADER_WORDS).ok_or("they are cut short")?;
    let count = words[2];
    let mut at = HEADER_WORDS;
    for _ in 0..count {
        let own = first_operation(&words[at..], header.is_short).map_err(|why| why.at_word(at))?;
        let operation = Operation::of(own, header.is_short).map_err(|why| why.at_word(at))?;
        at += own.len();
        match (operation, patches) {
            (Operation::Write { address, mask, value }, _) if address.is_in_shim() => {
                shims.write(address, mask, value)?;
            }
            (Operation::BlockWrite { address, values }, _) if address.is_in_shim() => {
                shims.write_block(address, values)?;
                if let Patches::Relocations(relocations) = patches {
                    relocate(relocations, at - values.len()..at, address, shims)?;
                }
            }
            (Operation::Patch { address, index, offset }, Patches::Operations) => {
                // The descriptor often has the offset too, and the patch replaces that.
                if let Some(descriptor) = shims.patched(address)? {
                    let offset = without_aperture(index, offset);
                    descriptor.target = Some(Target::Buffer { index, offset });
                }
            }
            (Operation::Scratchpad { adds_to }, _) => {
                shims.takes_parameters = true;
                // A parameter that is added to an address moves a transfer on, so the sizes are still
                // the least. One that goes to a tile inside the array touches no buffer.
                if let Some(address) = adds_to.filter(|address| address.is_in_shim()) {
                    shims.patched(address)?;
                }
            }
            (Operation::LoadPdi, _) => shims.sets_routes = true,
            _ => {}
        }
    }
    if at < words.len() {
        return Err(format!("their header counts {count} operations, and more follow those"));
    }
    Ok(())
}

/// Applies the relocations in the words of a block that has just been written to `address`. XRT adds
/// to the address that a descriptor has.
fn relocate(
    relocations: &BTreeMap<usize, Target>,
    block: std::ops::Range<usize>,
    address: Address,
    shims: &mut Shims,
) -> Result<(), String> {
    for (word, target) in relocations.range(block.clone()) {
        let address = address.after(word - block.start + descriptor::ADDRESS_WORD);
        if let Some(descriptor) = shims.patched(address)? {
            descriptor.target = Some(match *target {
                Target::Buffer { index, offset } => {
                    Target::Buffer { index, offset: offset + descriptor.address() }
                }
                Target::Internal => Target::Internal,
            });
        }
    }
    Ok(())
}

/// Follows the layout that mlir-aie wrote until 2024. Its first word is the length of a preamble.
fn follow_old_layout(words: &[u32], shims: &mut Shims) -> Result<(), String> {
    const OLD_NO_OP: u8 = 0;
    const OLD_WRITE: u8 = 2;
    const OLD_WAIT: u8 = 3;
    const OLD_DESCRIPTOR: u8 = 6;
    let preamble = words.first().map(|&length| length as usize);
    let mut at = preamble
        .filter(|length| (1..=words.len()).contains(length))
        .ok_or("they have no layout that is known")?;
    while let Some(first) = words.get(at) {
        let [numbers, row_or_count, column, opcode] = first.to_le_bytes();
        let column = usize::from(column);
        at += match (opcode, &words[at + 1..]) {
            (OLD_NO_OP, _) => 1,
            (OLD_WAIT, [_, ..]) => 2,
            (OLD_WRITE, &[register, value, ..]) => {
                if row_or_count == 0 {
                    shims.write(Address { column, row: 0, register }, u32::MAX, value)?;
                }
                3
            }
            (OLD_DESCRIPTOR, [_, values @ ..]) if values.len() >= descriptor::WORDS => {
                for column in column..column + usize::from(row_or_count.max(1)) {
                    let descriptor = shims.descriptor(column, usize::from(numbers & 0xf))?;
                    *descriptor = Descriptor::new(std::array::from_fn(|word| values[word]));
                    let index = u64::from(numbers >> 4);
                    descriptor.target =
                        Some(Target::Buffer { index, offset: descriptor.address() });
                }
                2 + descriptor::WORDS
            }
            (OLD_WAIT | OLD_WRITE | OLD_DESCRIPTOR, _) => {
                return Err(Unreadable::Length.at_word(at));
            }
            _ => return Err(Unreadable::Opcode(opcode).at_word(at)),
        };
    }
    Ok(())
}
