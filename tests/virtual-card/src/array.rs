//! An NPU's array, as far as the host sees it. It carries out a stream word by word, as the hardware
//! does, and shares nothing with the product's decoder.
//!
//! Its cores add up the words that the reading channels bring them, and each writing channel takes the
//! sums.

use std::collections::BTreeMap;

/// The array sees the host's memory this far above where the process does.
pub const APERTURE: u64 = 0x8000_0000;

/// The host's memory. An address outside every buffer that the NPU may use gives `None`.
pub trait HostMemory {
    fn word(&self, address: u64) -> Option<*mut u32>;
}

#[derive(Default)]
pub struct Array {
    registers: BTreeMap<u32, u32>,
    /// The address of each word that a channel has been told to move, under its column and number.
    queued: BTreeMap<(u32, u32), Vec<u64>>,
}

impl Array {
    /// Runs a stream of the long or the short form, and returns how many words it has written.
    /// `arguments` are the addresses that the firmware patches in. An ELF's are patched already.
    pub fn run(
        mut self,
        stream: &[u32],
        arguments: Option<&[u64]>,
        memory: &dyn HostMemory,
    ) -> Result<usize, &'static str> {
        self.follow(stream, arguments).ok_or("stream")?;
        let mut sums: Vec<u32> = Vec::new();
        for (_, addresses) in self.queued.iter().filter(|((_, channel), _)| *channel >= 2) {
            sums.resize(sums.len().max(addresses.len()), 0);
            for (sum, &address) in sums.iter_mut().zip(addresses) {
                let word = memory.word(address.wrapping_sub(APERTURE)).ok_or("overrun")?;
                // SAFETY: the word lies in a buffer that is mapped.
                *sum = sum.wrapping_add(unsafe { word.read() });
            }
        }
        let mut written = 0;
        for (_, addresses) in self.queued.iter().filter(|((_, channel), _)| *channel < 2) {
            for (place, &address) in addresses.iter().enumerate() {
                let word = memory.word(address.wrapping_sub(APERTURE)).ok_or("overrun")?;
                // SAFETY: as above.
                unsafe { word.write(sums.get(place).copied().unwrap_or(0)) };
                written += 1;
            }
        }
        Ok(written)
    }

    fn follow(&mut self, stream: &[u32], arguments: Option<&[u64]>) -> Option<()> {
        let is_long = match stream.first()? & 0xffff {
            0x100 => true,
            0x001 => false,
            _ => return None,
        };
        let mut rest = stream.get(4..*stream.get(3)? as usize / 4)?;
        for _ in 0..stream[2] {
            let word = |place: usize| rest.get(place).copied();
            let length = match (word(0)? & 0xff, is_long) {
                (0, true) => self.write(word(2)?, word(4)?).map(|()| 6)?,
                (0, false) => self.write(word(1)?, word(2)?).map(|()| 3)?,
                (1, _) => {
                    let first = 3 + usize::from(is_long);
                    let length = word(first - 1)? as usize / 4;
                    for (place, &value) in (0..).zip(rest.get(first..length)?) {
                        self.write(word(first - 2)? + 4 * place, value)?;
                    }
                    length
                }
                (3, true) => self.mask(word(2)?, word(4)?, word(5)?).and(word(6))? as usize / 4,
                (3, false) => self.mask(word(1)?, word(2)?, word(3)?).map(|()| 4)?,
                (8, _) => 4,
                (0x80, _) => word(1)? as usize / 4,
                (0x81, _) => {
                    let (register, index, offset) = match word(1)? {
                        48 => (word(6)?, word(8)?, word(10)?),
                        _ => (word(2)?, word(3)?, word(4)?),
                    };
                    if let Some(arguments) = arguments {
                        // The firmware moves only the first five buffers into the aperture.
                        let moved = if index < 5 { APERTURE } else { 0 };
                        let address = arguments.get(index as usize)? + moved + u64::from(offset);
                        self.registers.insert(register, address as u32);
                        self.registers.insert(register + 4, (address >> 32) as u32);
                    }
                    word(1)? as usize / 4
                }
                _ => return None,
            };
            rest = rest.get(length..)?;
        }
        Some(())
    }

    fn mask(&mut self, address: u32, value: u32, mask: u32) -> Option<()> {
        let held = self.registers.get(&address).copied().unwrap_or(0);
        self.write(address, held & !mask | value & mask)
    }

    fn write(&mut self, address: u32, value: u32) -> Option<()> {
        let (column, in_column) = (address >> 25, address & 0x1ff_ffff);
        if !matches!(in_column, 0x1_d204 | 0x1_d20c | 0x1_d214 | 0x1_d21c) {
            self.registers.insert(address, value);
            return Some(());
        }
        for _ in 0..=value >> 16 & 0xff {
            let mut number = Some(value & 0xf);
            // A chain that is longer than this goes round for ever, and the run times out.
            for _ in 0..16 {
                let Some(own) = number else { break };
                number = self.queue(column, (in_column - 0x1_d204) / 8, own)?;
            }
            if number.is_some() {
                return None;
            }
        }
        Some(())
    }

    /// Steps the counters of one descriptor through its transfer, and returns the next descriptor.
    fn queue(&mut self, column: u32, channel: u32, number: u32) -> Option<Option<u32>> {
        let first = column << 25 | (0x1_d000 + 0x20 * number);
        let mut words = [0; 8];
        for (place, word) in (0..).zip(&mut words) {
            *word = *self.registers.get(&(first + 4 * place))?;
        }
        let step = |word: usize| u64::from(words[word] & 0xf_ffff) + 1;
        let iteration = words[6] >> 26;
        let start = (u64::from(words[2] & 0xffff) << 32 | u64::from(words[1]))
            + 4 * u64::from(iteration) * step(6);
        let mut counters = [0u64; 3];
        for _ in 0..words[0] {
            let place = counters[0] * step(3) + counters[1] * step(4) + counters[2] * step(5);
            self.queued.entry((column, channel)).or_default().push(start + 4 * place);
            for (dimension, counter) in counters.iter_mut().enumerate() {
                *counter += 1;
                if dimension == 2 || *counter != u64::from(words[3 + dimension] >> 20 & 0x3ff) {
                    break;
                }
                *counter = 0;
            }
        }
        let later = if iteration == words[6] >> 20 & 0x3f { 0 } else { iteration + 1 };
        self.registers.insert(first + 24, words[6] & 0x3ff_ffff | later << 26);
        Some((words[7] >> 26 & 1 == 1).then_some(words[7] >> 27 & 0xf))
    }
}
