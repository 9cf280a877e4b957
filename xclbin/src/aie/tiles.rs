//! The tiles of an NPU's array that a design uses, from the registers that its PDIs write.

use super::pdi::{Command, Commands};

/// The widest NPU has eight columns, and none has as many rows.
const SIDE: usize = 8;

/// What a design does with one tile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TileUse {
    /// Its core gets a program.
    Core,
    /// It holds or moves data, and runs no program.
    Data,
    /// Streams may pass through it, and nothing else.
    Idle,
}

/// The use of each tile. Row 0 has the shims, row 1 the memory tiles, and the others the cores.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tiles {
    /// Each has one byte for a column, with a bit for each row.
    cores: u64,
    data: u64,
}

impl Tiles {
    /// Returns `None` if an image cannot be followed to its end, or if none sets up any tile. The
    /// instructions then do that.
    pub(super) fn of<'a>(images: impl IntoIterator<Item = &'a [u8]>) -> Option<Self> {
        images.into_iter().try_fold(Self::default(), Self::and)?.if_any()
    }

    pub(super) fn if_any(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }

    /// Adds the tiles of one more image.
    pub(super) fn and(mut self, image: &[u8]) -> Option<Self> {
        let mut commands = Commands::of(image)?;
        for command in commands.by_ref().filter(Command::is_write) {
            let (column, row) = (command.address.column, command.address.row as usize);
            // Compilers set up the switches of idle tiles too, so those prove nothing. What counts is a
            // shim's connection to its DMA, the descriptors of a DMA, and a core's program memory.
            let set = match (row, command.address.register) {
                (0, 0x1_f000..0x1_f008) | (1, 0xa_0000..0xa_0600) | (2.., 0x1_d000..0x1_d200) => {
                    &mut self.data
                }
                (2.., 0x2_0000..0x2_4000) => &mut self.cores,
                _ => continue,
            };
            if column >= SIDE || row >= SIDE {
                return None;
            }
            *set |= 1 << (SIDE * column + row);
        }
        commands.have_all_been_read().then_some(self)
    }

    /// Returns the use of one tile.
    pub fn at(&self, column: usize, row: usize) -> TileUse {
        let has = |set: u64| column < SIDE && row < SIDE && set >> (SIDE * column + row) & 1 == 1;
        if has(self.cores) {
            TileUse::Core
        } else if has(self.data) {
            TileUse::Data
        } else {
            TileUse::Idle
        }
    }

    /// Returns how many columns have a tile in use.
    pub fn columns(&self) -> usize {
        (self.cores | self.data).to_le_bytes().iter().filter(|&&column| column != 0).count()
    }

    /// Returns how many cores get a program.
    pub fn cores(&self) -> usize {
        self.cores.count_ones() as usize
    }
}
