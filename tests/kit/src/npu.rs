//! Writes AIE_PARTITION: PDIs whose command streams hold made-up code of either instruction set.

use crate::instructions::{Channel, VADD_ROUTES};
use crate::record::{record, words};

pub const KERNEL_ID: u64 = 0x901;

#[derive(Debug, Clone)]
pub struct NpuDesign {
    pub columns: u16,
    pub start_columns: Vec<u16>,
    /// For each PDI, the programs that it writes to cores.
    pub pdis: Vec<Vec<Vec<u8>>>,
    pub kernel_id: u64,
    /// Bytes that each PDI writes to a data memory before its programs.
    pub data: usize,
    /// The channels that each PDI gives a route, each with its column.
    pub routes: Vec<(u32, Channel)>,
}

/// Returns instructions of these lengths in bytes, where 2 is the no-op. The low bits of each mark
/// its length, in a way that differs between generations, and `filler` gives the other bits.
pub fn npu_code(hw_gen: u32, lengths: &[usize], mut filler: impl FnMut() -> u8) -> Vec<u8> {
    let marks = if hw_gen == 3 { [1, 9, 5, 3, 11, 7, 15, 0] } else { [0, 8, 4, 2, 10, 6, 14, 1] };
    let mut code = Vec::new();
    for &length in lengths {
        let mark = marks[length / 2 - 1];
        match length {
            2 => code.extend([mark, 0]),
            _ => {
                code.push(filler() << 4 | mark);
                code.extend((1..length).map(|_| filler()));
            }
        }
    }
    code
}

/// Returns the command that writes a block. A long block has its length in a word of its own.
fn block_write(address: usize, data: &[u8]) -> Vec<u8> {
    let length = 2 + data.len().div_ceil(4);
    let mut command = match length {
        ..255 => words(&[0x105 | length << 16, 0, address]),
        _ => words(&[0x105 | 255 << 16, length, 0, address]),
    };
    command.extend(data);
    command.resize(command.len().next_multiple_of(4), 0);
    command
}

/// Returns the commands that connect a channel to its shim's switch, and enable its port there.
fn route(column: usize, channel: Channel) -> Vec<u8> {
    let (selector, lowest_bit, port) = match channel {
        Channel::Read0 => (0x1_f000, 10, 0x3_f114),
        Channel::Read1 => (0x1_f000, 14, 0x3_f124),
        Channel::Write0 => (0x1_f004, 4, 0x3_f010),
        Channel::Write1 => (0x1_f004, 6, 0x3_f014),
    };
    let masked_write = [0x102 | 3 << 16, column << 25 | selector, 3 << lowest_bit, 1 << lowest_bit];
    let write = [0x108 | 3 << 16, 0, column << 25 | port, 1 << 31];
    words(&[masked_write, write].concat())
}

impl NpuDesign {
    /// Returns a design with one program, in the instruction set of `hw_gen`.
    pub fn new(columns: u16, hw_gen: u32) -> Self {
        let mut next = 0u8;
        let filler = || {
            next = next.wrapping_mul(37).wrapping_add(11);
            next
        };
        let code = npu_code(hw_gen, &[6, 4, 2, 2, 16, 8, 2, 10, 12, 14, 2, 4].repeat(8), filler);
        Self {
            columns,
            start_columns: vec![0],
            pdis: vec![vec![code]],
            kernel_id: KERNEL_ID,
            data: 64,
            routes: VADD_ROUTES.into(),
        }
    }

    pub fn without_code(columns: u16, start_columns: &[u16]) -> Self {
        Self {
            start_columns: start_columns.into(),
            pdis: vec![Vec::new()],
            ..Self::new(columns, 3)
        }
    }

    pub(crate) fn image(&self, programs: &[Vec<u8>]) -> Vec<u8> {
        let mut commands = block_write(2 << 20, &vec![0x11; self.data]);
        for code in programs.iter() {
            commands.extend(block_write(2 << 20 | 0x2_0000, code));
        }
        for &(column, channel) in &self.routes {
            commands.extend(route(column as usize, channel));
        }
        [vec![0; 0x154], b"CDO\0".to_vec(), words(&[0x200, commands.len() / 4, 0]), commands]
            .concat()
    }

    pub fn section(&self) -> Vec<u8> {
        const HEADER: usize = 184;
        let mut heap = Vec::new();
        // Stores an array after the header, and returns the count and the offset that refer to it.
        let mut array = |count: usize, bytes: Vec<u8>| {
            let place = words(&[count, HEADER + heap.len()]);
            heap.extend(bytes);
            heap.resize(heap.len().next_multiple_of(8), 0);
            place
        };
        let starts = self.start_columns.iter().flat_map(|start| start.to_le_bytes()).collect();
        let starts = array(self.start_columns.len(), starts);
        let mut pdis = Vec::new();
        for programs in &self.pdis {
            let image = self.image(programs);
            let image = array(image.len(), image);
            let ids = array(1, self.kernel_id.to_le_bytes().into());
            let groups = array(1, record(96, &[(16, &ids)]));
            pdis.extend(record(96, &[(16, &image), (24, &groups)]));
        }
        let pdis = array(self.pdis.len(), pdis);
        let fields: [(usize, &[u8]); 4] = [
            (8, &2048u32.to_le_bytes()),
            (32, &self.columns.to_le_bytes()),
            (40, &starts),
            (120, &pdis),
        ];
        [record(HEADER, &fields), heap].concat()
    }
}
