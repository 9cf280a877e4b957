//! A PDI, which is the image that configures an NPU's array. It holds a list of commands.

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::channel::{Address, COLUMNS, Channel, Channels};

/// How far into an image its commands may start.
const COMMANDS_WITHIN: usize = 1024;

const MASKED_WRITE: u32 = 0x102;
const WRITE: u32 = 0x103;
/// This command and the next two start with the high half of their address.
const BLOCK_WRITE: u32 = 0x105;
const WIDE_MASKED_WRITE: u32 = 0x107;
const WIDE_WRITE: u32 = 0x108;

pub(super) struct Command<'a> {
    opcode: u32,
    /// The register that it writes, if it is a write of any kind.
    pub address: Address,
    /// The words after that address.
    operands: &'a [U32],
}

impl<'a> Command<'a> {
    pub(super) fn is_write(&self) -> bool {
        matches!(self.opcode, MASKED_WRITE | WRITE | BLOCK_WRITE | WIDE_MASKED_WRITE | WIDE_WRITE)
    }

    /// Returns the words that it writes from its address on, if it writes a block.
    pub(super) fn block(&self) -> Option<&'a [U32]> {
        (self.opcode == BLOCK_WRITE).then_some(self.operands)
    }
}

/// The commands of an image, as far as they can be followed.
pub(super) struct Commands<'a> {
    rest: &'a [U32],
    is_cut_short: bool,
}

impl<'a> Commands<'a> {
    /// Returns `None` for an image in which no commands are found.
    pub(super) fn of(image: &'a [u8]) -> Option<Self> {
        let start = memchr::memmem::find(&image[..image.len().min(COMMANDS_WITHIN)], b"CDO\0")?;
        let (words, _) = <[U32]>::ref_from_prefix(&image[start..]).ok()?;
        let ([_magic, _version, length, _checksum], rest) = words.split_first_chunk()?;
        Some(match rest.get(..length.get() as usize) {
            Some(rest) => Self { rest, is_cut_short: false },
            None => Self { rest, is_cut_short: true },
        })
    }

    pub(super) fn have_all_been_read(&self) -> bool {
        self.rest.is_empty() && !self.is_cut_short
    }
}

impl<'a> Iterator for Commands<'a> {
    type Item = Command<'a>;

    #[inline]
    fn next(&mut self) -> Option<Command<'a>> {
        let (first, rest) = self.rest.split_first()?;
        // A length of 255 words means that the next word has the real one.
        let (length, rest) = match first.get() >> 16 & 0xff {
            255 => (rest.first()?.get(), &rest[1..]),
            length => (length, rest),
        };
        let (payload, rest) = rest.split_at_checked(length as usize)?;
        self.rest = rest;
        let opcode = first.get() & 0xffff;
        // An image has thousands of commands, so they are not told apart until one is of interest.
        let from_address = payload.get(usize::from(opcode >= BLOCK_WRITE)..).unwrap_or_default();
        let (address, operands) = from_address.split_first().unwrap_or((&U32::MAX_VALUE, &[]));
        Some(Command { opcode, address: Address::new(address.get()), operands })
    }
}

/// The registers of a shim that lead its DMA channels into the array and out of it. The first two
/// connect the channels to the shim's switch. The next four are their ports on that switch. The last
/// is the port by which control packets reach the shim's own registers.
const ROUTING: [u32; 7] = [0x1_f004, 0x1_f000, 0x3_f010, 0x3_f014, 0x3_f114, 0x3_f124, 0x3_f000];
const PORT_IS_ENABLED: u32 = 1 << 31;

/// Returns true for a register of a shim that may give a channel a route, or take it away.
pub(super) fn is_routing(register: u32) -> bool {
    matches!(register, 0x1_f000..0x1_f008 | 0x3_f000..0x3_f400)
}

/// Returns the channels that an image gives a route. There is no answer if its commands cannot be
/// followed to their end, or if it lets control packets make other routes later.
pub(super) fn routed_channels(image: &[u8]) -> Option<Channels> {
    let mut shims = [[0u32; ROUTING.len()]; COLUMNS];
    let mut write = |address: Address, mask: u32, value: u32| {
        if let Some(place) = ROUTING.iter().position(|&known| known == address.register) {
            let held = &mut shims.get_mut(address.column)?[place];
            *held = *held & !mask | value & mask;
        }
        Some(())
    };
    let mut commands = Commands::of(image)?;
    for Command { opcode, address, operands } in
        commands.by_ref().filter(|one| one.address.is_in_shim())
    {
        match (opcode, operands) {
            (MASKED_WRITE | WIDE_MASKED_WRITE, [mask, value]) => {
                write(address, mask.get(), value.get())?
            }
            (WRITE | WIDE_WRITE | BLOCK_WRITE, values) => {
                for (place, value) in values.iter().enumerate() {
                    write(address.after(place), u32::MAX, value.get())?;
                }
            }
            _ => {}
        }
    }
    if !commands.have_all_been_read() {
        return None;
    }

    let mut routed = Channels::default();
    for (column, [to_host, from_host, ports @ .., control_port]) in shims.into_iter().enumerate() {
        if control_port & PORT_IS_ENABLED != 0 {
            return None;
        }
        let connections = [to_host >> 4, to_host >> 6, from_host >> 10, from_host >> 14];
        for number in 0..4 {
            if connections[number] & 3 == 1 && ports[number] & PORT_IS_ENABLED != 0 {
                routed.insert(Channel { column, number });
            }
        }
    }
    Some(routed)
}
