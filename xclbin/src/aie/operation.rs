//! One operation of an instruction stream, in the long form or the short one.

use super::channel::Address;

pub(super) enum Operation<'a> {
    Write {
        address: Address,
        mask: u32,
        value: u32,
    },
    BlockWrite {
        address: Address,
        values: &'a [u32],
    },
    Patch {
        address: Address,
        index: u64,
        offset: u64,
    },
    LoadPdi,
    /// It uses the scratchpad, which holds parameters that the host sets before a run. `adds_to` is
    /// the register that a parameter is added to.
    Scratchpad {
        adds_to: Option<Address>,
    },
    /// It waits, or does something else that moves no data.
    Other,
}

/// Why an operation cannot be read.
pub(super) enum Unreadable {
    Opcode(u8),
    Length,
}

impl Unreadable {
    pub(super) fn at_word(self, word: usize) -> String {
        let byte = 4 * word;
        match self {
            Self::Opcode(opcode) => format!("the opcode {opcode:#x} at byte {byte} is not known"),
            Self::Length => format!("the operation at byte {byte} has a wrong length"),
        }
    }
}

const WRITE: u8 = 0;
const BLOCK_WRITE: u8 = 1;
const MASKED_WRITE: u8 = 3;
const POLL: u8 = 4;
const NO_OP: u8 = 5;
const PREEMPT: u8 = 6;
const BUSY_POLL: u8 = 7;
const LOAD_PDI: u8 = 8;
const START_PROGRAM_LOAD: u8 = 9;
const CREATE_SCRATCHPAD: u8 = 10;
const UPDATE_STATE_TABLE: u8 = 11;
const UPDATE_REGISTER: u8 = 12;
const UPDATE_SCRATCHPAD: u8 = 13;
const WAIT: u8 = 0x80;
const PATCH: u8 = 0x81;
const MERGED_WAIT: u8 = 0x84;

/// Returns the words of the first operation.
pub(super) fn first_operation(words: &[u32], is_short: bool) -> Result<&[u32], Unreadable> {
    // An operation that has its length in bytes in one of its words is at least as long as that.
    let length_in = |word: usize| match words.get(word).map(|&bytes| bytes as usize) {
        Some(bytes) if bytes.is_multiple_of(4) && bytes / 4 > word => Ok(bytes / 4),
        _ => Err(Unreadable::Length),
    };
    let length = match (*words.first().ok_or(Unreadable::Length)? as u8, is_short) {
        (WRITE, true) => 3,
        (WRITE, false) => length_in(5)?,
        (BLOCK_WRITE, true) => length_in(2)?,
        (BLOCK_WRITE, false) => length_in(3)?,
        (MASKED_WRITE | POLL | BUSY_POLL, true) => 4,
        (MASKED_WRITE | POLL | BUSY_POLL, false) => length_in(6)?,
        (NO_OP | PREEMPT | UPDATE_SCRATCHPAD, _) => 1,
        (START_PROGRAM_LOAD | UPDATE_STATE_TABLE, _) => 2,
        (UPDATE_REGISTER, _) => 3,
        (LOAD_PDI | CREATE_SCRATCHPAD, _) => 4,
        (WAIT..=MERGED_WAIT, _) => length_in(1)?,
        (opcode, _) => return Err(Unreadable::Opcode(opcode)),
    };
    words.get(..length).ok_or(Unreadable::Length)
}

impl<'a> Operation<'a> {
    /// Reads the words of one operation. Only the low byte of the first is its opcode.
    pub(super) fn of(words: &'a [u32], is_short: bool) -> Result<Self, Unreadable> {
        let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        Ok(match (words[0] as u8, is_short, words) {
            (WRITE, true, &[_, address, value])
            | (WRITE, false, &[_, _, address, _, value, ..]) => {
                Self::Write { address: Address::new(address), mask: u32::MAX, value }
            }
            (MASKED_WRITE, true, &[_, address, value, mask])
            | (MASKED_WRITE, false, &[_, _, address, _, value, mask, ..]) => {
                Self::Write { address: Address::new(address), mask, value }
            }
            (BLOCK_WRITE, true, [_, address, _, values @ ..])
            | (BLOCK_WRITE, false, [_, _, address, _, values @ ..]) => {
                Self::BlockWrite { address: Address::new(*address), values }
            }
            (PATCH, _, &[_, _, _, _, _, _, address, _, index, _, low, high]) => {
                let address = Address::new(address);
                Self::Patch { address, index: index.into(), offset: wide(low, high) }
            }
            (PATCH, _, &[_, _, address, index, low, high]) => {
                let address = Address::new(address);
                Self::Patch { address, index: (index & 0xff).into(), offset: wide(low, high) }
            }
            (PATCH, ..) => return Err(Unreadable::Length),
            (LOAD_PDI, ..) => Self::LoadPdi,
            (UPDATE_REGISTER, _, &[_, _, address]) => {
                Self::Scratchpad { adds_to: Some(Address::new(address)) }
            }
            (CREATE_SCRATCHPAD..=UPDATE_SCRATCHPAD, ..) => Self::Scratchpad { adds_to: None },
            _ => Self::Other,
        })
    }
}
