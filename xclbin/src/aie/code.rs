//! Tells AIE2 from AIE2P by the programs that a binary writes to its cores.
//!
//! The two sets encode an instruction's length differently. Stepping through real code with the
//! right lengths meets no-ops and no other two-byte instruction; the wrong lengths soon land
//! inside an instruction.

use zerocopy::little_endian::U32;

use super::window::Window;
use crate::layout::{BlockWrite, Command, Pdi, StreamHeader};
use crate::{Architecture, Error, limits};

/// How far into an image its command stream may start.
const STREAM_WITHIN: u64 = 1024;
const BLOCK_WRITE: u16 = 0x105;
/// How much of one program is stepped through.
const SAMPLE: u64 = 2048;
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

/// Returns true if an address is the start of a core's program memory. Rows 0 and 1 have no cores.
fn is_program(address: u32) -> bool {
    let row = address >> 20 & 0x1f;
    let offset = address & 0xf_ffff;
    row >= 2 && offset == 0x2_0000
}

/// Returns the instruction set of the first program that shows it. Past the limits there is no
/// answer.
pub(super) fn architecture(
    window: &mut Window,
    pdis: &[Pdi],
) -> Result<Option<Architecture>, Error> {
    let mut commands = 0u64;
    let mut programs = 0u64;
    for pdi in pdis {
        let Some((mut at, end)) = stream(window, pdi)? else { continue };
        while let Some((opcode, start, after)) = command(window, at, end)? {
            at = after;
            commands += 1;
            let code = start + size_of::<BlockWrite>() as u64;
            if opcode == BLOCK_WRITE
                && code < after
                && is_program(window.get::<BlockWrite>(start)?.address.get())
            {
                programs += 1;
                let program = window.bytes(code, (after - code).min(SAMPLE) as usize)?;
                if let Some(found) = architecture_of(program) {
                    return Ok(Some(found));
                }
            }
            if commands >= limits::NPU_COMMANDS.max || programs >= limits::NPU_PROGRAMS.max {
                return Ok(None);
            }
        }
    }
    Ok(None)
}

/// Returns where the commands of a PDI start and end.
fn stream(window: &mut Window, pdi: &Pdi) -> Result<Option<(u64, u64)>, Error> {
    let (start, end) = window.place::<u8>(pdi.image)?;
    let head = window.bytes(start, (end - start).min(STREAM_WITHIN) as usize)?;
    let Some(found) = memchr::memmem::find(head, b"CDO\0") else { return Ok(None) };
    let header = start + found as u64;
    let first = header + size_of::<StreamHeader>() as u64;
    if first > end {
        return Ok(None);
    }
    let words = window.get::<StreamHeader>(header)?.words.get();
    Ok(Some((first, end.min(first + 4 * u64::from(words)))))
}

/// Returns the opcode of the command at `at`, and where its payload starts and ends, if before
/// `end`.
fn command(window: &mut Window, at: u64, end: u64) -> Result<Option<(u16, u64, u64)>, Error> {
    if at + 8 > end {
        return Ok(None);
    }
    let command = window.get::<Command>(at)?;
    let (start, words) = match command.words {
        u8::MAX => (at + 8, window.get::<U32>(at + 4)?.get()),
        words => (at + 4, words.into()),
    };
    let after = start + 4 * u64::from(words);
    Ok((after <= end).then_some((command.opcode.get(), start, after)))
}
