//! Tells AIE2 from AIE2P by the programs that a binary writes to its cores.
//!
//! The two sets encode an instruction's length differently. Stepping through real code with the
//! right lengths meets no-ops and no other two-byte instruction; the wrong lengths soon land
//! inside an instruction.

use zerocopy::IntoBytes;

use super::pdi::{Command, Commands};
use crate::{Architecture, limits};

/// Where a core's program memory starts. Rows 0 and 1 have no cores.
const PROGRAM_MEMORY: u32 = 0x2_0000;
const FIRST_ROW_OF_CORES: u32 = 2;
/// How much of one program is stepped through.
const SAMPLE: usize = 2048;
/// A shorter program might fit the wrong set by chance.
const FEWEST_INSTRUCTIONS: usize = 4;

struct InstructionSet {
    /// An instruction's length, by the low four bits of its first byte.
    lengths: [usize; 16],
    nop: [u8; 2],
}

const AIE2: InstructionSet = InstructionSet {
    lengths: [16, 2, 16, 8, 16, 6, 16, 12, 16, 4, 16, 10, 16, 6, 16, 14],
    nop: [1, 0],
};

const AIE2P: InstructionSet = InstructionSet {
    lengths: [2, 16, 8, 16, 6, 16, 12, 16, 4, 16, 10, 16, 6, 16, 14, 16],
    nop: [0, 0],
};

impl InstructionSet {
    fn reads(&self, mut code: &[u8]) -> bool {
        let mut nops = 0;
        let mut longer = 0;
        while let Some(start) = code.first_chunk::<2>() {
            let length = self.lengths[usize::from(start[0] & 0xf)];
            match length {
                2 if *start == self.nop => nops += 1,
                2 => return false,
                _ => longer += 1,
            }
            code = code.get(length..).unwrap_or_default();
        }
        nops > 0 && longer >= FEWEST_INSTRUCTIONS
    }
}

fn architecture_of(program: &[u8]) -> Option<Architecture> {
    // Padding would read as AIE2P's no-ops.
    let used = program.iter().rposition(|&byte| byte != 0)? + 1;
    let code = program.get(..used.next_multiple_of(2))?;
    match (AIE2.reads(code), AIE2P.reads(code)) {
        (true, false) => Some(Architecture::Aie2),
        (false, true) => Some(Architecture::Aie2p),
        _ => None,
    }
}

/// Returns the instruction set of the first program in a PDI that shows it. Past the limit there is no
/// answer.
pub(super) fn architecture(image: &[u8]) -> Option<Architecture> {
    let is_program = |command: &Command| {
        command.address.register == PROGRAM_MEMORY && command.address.row >= FIRST_ROW_OF_CORES
    };
    let programs = Commands::of(image)?.filter(is_program).filter_map(|command| command.block());
    let mut programs = programs.map(IntoBytes::as_bytes).take(limits::NPU_PROGRAMS.max as usize);
    programs.find_map(|program| architecture_of(&program[..program.len().min(SAMPLE)]))
}
