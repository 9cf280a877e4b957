//! The channels by which an NPU's array reaches the host's memory.

use std::fmt;

/// How many columns a [`Channels`] has room for. The widest NPU has eight.
pub(super) const COLUMNS: usize = 32;

/// One of the four DMA channels in a column's shim, which is the tile in row 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Channel {
    pub(super) column: usize,
    /// The channels 0 and 1 write to the host, and 2 and 3 read from it.
    pub(super) number: usize,
}

impl Channel {
    pub(super) fn writes_to_host(self) -> bool {
        self.number < 2
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.writes_to_host() { "S2MM" } else { "MM2S" };
        write!(f, "{direction} {} of column {}", self.number % 2, self.column)
    }
}

/// A set of channels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Channels(u128);

impl Channels {
    pub(super) fn insert(&mut self, channel: Channel) {
        self.0 |= 1 << (4 * channel.column + channel.number);
    }

    /// Returns the first of these channels that `others` lacks.
    pub fn first_outside(self, others: Self) -> Option<Channel> {
        let outside = self.0 & !others.0;
        let bit = outside.trailing_zeros() as usize;
        (outside != 0).then_some(Channel { column: bit / 4, number: bit % 4 })
    }
}

/// A register of one tile of the array.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub column: usize,
    pub row: u32,
    pub register: u32,
}

impl Address {
    pub(super) fn new(bits: u32) -> Self {
        Self { column: (bits >> 25) as usize, row: bits >> 20 & 0x1f, register: bits & 0xf_ffff }
    }

    pub(super) fn is_in_shim(self) -> bool {
        self.row == 0
    }

    /// Returns the register that lies so many words further on.
    pub(super) fn after(self, words: usize) -> Self {
        Self { register: self.register + 4 * words as u32, ..self }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "register {:#x} of column {}, row {}", self.register, self.column, self.row)
    }
}
