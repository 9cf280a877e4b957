//! Device buffers. XRT maps them from the node, which is a plain, sparse file here.

use std::ffi::c_int;

/// Each process gets a range of the file to itself.
const RANGE_PER_PROCESS: u64 = 1 << 27;

#[derive(Clone, Copy, Default)]
pub struct Buffer {
    pub offset: u64,
    pub size: u64,
    /// The memory bank on a card, and the type on an NPU.
    pub flags: u32,
}

pub struct Buffers {
    fd: c_int,
    /// A buffer's handle is its index plus one.
    list: Vec<Buffer>,
}

impl Buffers {
    pub fn new(fd: c_int) -> Self {
        Self { fd, list: Vec::new() }
    }

    pub fn get(&self, handle: u32) -> Buffer {
        self.list.get((handle as usize).wrapping_sub(1)).copied().unwrap_or_default()
    }

    /// The words at an offset in the node.
    pub fn words<const N: usize>(&self, offset: u64) -> [u32; N] {
        let mut words = [0; N];
        // SAFETY: the call stays within `words`.
        unsafe { libc::pread(self.fd, words.as_mut_ptr().cast(), 4 * N, offset as i64) };
        words
    }

    pub fn set_word(&self, offset: u64, word: u32) {
        // SAFETY: the call stays within `word`.
        unsafe { libc::pwrite(self.fd, (&raw const word).cast(), 4, offset as i64) };
    }

    pub fn create(&mut self, size: u64, flags: u32) -> u32 {
        let first = u64::from(std::process::id() % 4096) * RANGE_PER_PROCESS;
        let after = |last: &Buffer| (last.offset + last.size).next_multiple_of(4096);
        let offset = self.list.last().map_or(first, after);
        // SAFETY: this only grows the open file.
        unsafe { libc::posix_fallocate(self.fd, (offset + size.max(1) - 1) as i64, 1) };
        self.list.push(Buffer { offset, size, flags });
        self.list.len() as u32
    }
}
