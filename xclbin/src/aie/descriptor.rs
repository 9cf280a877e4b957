//! A descriptor of a shim's DMA, which says how one transfer steps through a buffer.

/// The place in memory that a descriptor's address has been patched to.
#[derive(Debug, Clone, Copy)]
pub(super) enum Target {
    /// So many bytes into one of the host's data buffers.
    Buffer { index: u64, offset: u64 },
    /// Memory that XRT supplies by itself, such as a scratchpad.
    Internal,
}

pub(super) const WORDS: usize = 8;
/// The word that has the low half of the address.
pub(super) const ADDRESS_WORD: usize = 1;
/// The words that the extent of a transfer depends on, one bit each.
const SHAPE_WORDS: u8 = 0b1111_1001;

#[derive(Clone, Copy, Default)]
pub(super) struct Descriptor {
    words: [u32; WORDS],
    /// The words that have been written, one bit each.
    written: u8,
    pub target: Option<Target>,
}

impl Descriptor {
    pub(super) fn new(words: [u32; WORDS]) -> Self {
        Self { words, written: u8::MAX, target: None }
    }

    pub(super) fn write(&mut self, word: usize, mask: u32, value: u32) {
        self.words[word] = self.words[word] & !mask | value & mask;
        if mask == u32::MAX {
            self.written |= 1 << word;
        }
        if word == ADDRESS_WORD {
            self.target = None;
        }
    }

    pub(super) fn is_written(&self) -> bool {
        self.written & SHAPE_WORDS == SHAPE_WORDS
    }

    /// Returns the address as it was written, before any patch.
    pub(super) fn address(&self) -> u64 {
        self.field(2, 0, 16) << 32 | self.field(ADDRESS_WORD, 0, 32) & !3
    }

    /// Returns the descriptor that follows it in a chain.
    pub(super) fn next(&self) -> Option<usize> {
        (self.field(7, 26, 1) == 1).then_some(self.field(7, 27, 4) as usize)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.words[0] == 0
    }

    /// Carries out its transfer so many times. Returns how many bytes from its address on it reaches.
    ///
    /// Each transfer starts one iteration step further on, until the iteration wraps. The hardware
    /// keeps that count in the descriptor, so a later start goes on from there.
    pub(super) fn carry_out(&mut self, times: u64) -> u64 {
        let first = self.field(6, 26, 6);
        let wrap = self.field(6, 20, 6) + 1;
        let last = (first + times - 1).min(wrap - 1).max(first);
        self.write(6, 0x3f << 26, (((first + times) % wrap) as u32) << 26);
        4 * (last * self.step(6) + self.furthest_word() + 1)
    }

    /// Returns how far from its start the furthest word of one transfer lies. That need not be the
    /// last word, since an inner dimension may have the larger step.
    fn furthest_word(&self) -> u64 {
        let [step0, step1, step2] = [3, 4, 5].map(|word| self.step(word));
        // A wrap of 0 never wraps, and no transfer has this many words.
        let [wrap0, wrap1] = [3, 4].map(|word| match self.field(word, 20, 10) {
            0 => 1 << 32,
            wrap => wrap,
        });
        let last = self.field(0, 0, 32).saturating_sub(1);
        let (inner, middle, outer) = (last % wrap0, last / wrap0 % wrap1, last / wrap0 / wrap1);
        let place = |inner, middle, outer| inner * step0 + middle * step1 + outer * step2;
        let mut furthest = place(inner, middle, outer);
        if middle > 0 {
            furthest = furthest.max(place(wrap0 - 1, middle - 1, outer));
        }
        if outer > 0 {
            furthest = furthest.max(place(wrap0 - 1, wrap1 - 1, outer - 1));
        }
        furthest
    }

    /// Returns the step in this word, in words. The hardware stores it less one.
    fn step(&self, word: usize) -> u64 {
        self.field(word, 0, 20) + 1
    }

    fn field(&self, word: usize, lowest_bit: u32, bits: u32) -> u64 {
        u64::from(self.words[word]) >> lowest_bit & ((1 << bits) - 1)
    }
}
