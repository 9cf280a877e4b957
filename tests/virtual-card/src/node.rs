//! An open render node, and the driver's answers to its ioctls.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::File;
use std::sync::{Arc, Mutex};

use crate::card::Card;
use crate::checks;

/// XRT maps buffers from the node, which is a plain file here. Each process gets a range of it.
const RANGE_PER_PROCESS: u64 = 1 << 20;

pub struct Node {
    card: Card,
    /// A buffer's handle is its index plus one.
    buffers: Vec<Buffer>,
    contexts: Vec<Option<File>>,
}

#[derive(Clone, Copy, Default)]
struct Buffer {
    offset: u64,
    size: u64,
    /// They name its memory bank.
    flags: u32,
}

static OPEN: Mutex<BTreeMap<c_int, Arc<Mutex<Node>>>> = Mutex::new(BTreeMap::new());

pub fn opened(fd: c_int, card: Card) {
    card.run_hook("on-open");
    let node = Node { card, buffers: Vec::new(), contexts: Vec::new() };
    OPEN.lock().unwrap().insert(fd, Arc::new(Mutex::new(node)));
}

pub fn find(fd: c_int) -> Option<Arc<Mutex<Node>>> {
    OPEN.lock().unwrap().get(&fd).cloned()
}

pub fn closed(fd: c_int) {
    // Dropping a node closes files, which comes back here, so the table is unlocked first.
    let node = OPEN.lock().unwrap().remove(&fd);
    drop(node);
}

impl Node {
    /// Gives the errno, or 0.
    ///
    /// # Safety
    /// `argument` points to the structure that the xocl driver defines for `request`.
    pub unsafe fn ioctl(&mut self, fd: c_int, request: u8, argument: *mut u8) -> c_int {
        let (words, longs) = (argument.cast::<u32>(), argument.cast::<u64>());
        // SAFETY: each arm stays within its request's structure, and XRT passes whole binaries.
        unsafe {
            match request {
                0x4f => {
                    let image = argument.cast::<*const u8>().read();
                    let length = checks::number(std::slice::from_raw_parts(image, 456), 304, 8);
                    return self.card.download(std::slice::from_raw_parts(image, length as usize));
                }
                0x40 => {
                    words.add(2).write(self.create_buffer(fd, longs.read(), words.add(3).read()))
                }
                0x41 => words.add(4).write(self.create_buffer(
                    fd,
                    longs.add(1).read(),
                    words.add(5).read(),
                )),
                0x42 => longs.add(1).write(self.buffer(words.read()).offset),
                0x44 => {
                    let Buffer { size, flags, .. } = self.buffer(words.read());
                    words.add(1).write(flags);
                    longs.add(1).write(size);
                }
                0x48 if words.read() == 0 => self.contexts.push(self.card.open_context()),
                0x48 => {
                    self.contexts.pop();
                    self.card.refresh_clients();
                }
                0x4d => self.execute(fd, words.add(1).read()),
                _ => {}
            }
        }
        0
    }

    fn buffer(&self, handle: u32) -> Buffer {
        self.buffers.get((handle as usize).wrapping_sub(1)).copied().unwrap_or_default()
    }

    fn create_buffer(&mut self, fd: c_int, size: u64, flags: u32) -> u32 {
        let first = u64::from(std::process::id() % 4096) * RANGE_PER_PROCESS;
        let offset = self
            .buffers
            .last()
            .map_or(first, |last| (last.offset + last.size).next_multiple_of(4096));
        // SAFETY: this only grows the open file.
        unsafe { libc::posix_fallocate(fd, offset as i64, size.max(1) as i64) };
        self.buffers.push(Buffer { offset, size, flags });
        self.buffers.len() as u32
    }

    /// Completes a command at once, and journals the mask of the units that it may run on.
    fn execute(&self, fd: c_int, handle: u32) {
        const CONFIGURE: u32 = 2;
        const COMPLETED: u32 = 4;
        let (offset, mut packet) = (self.buffer(handle).offset as i64, [0u32; 2]);
        // SAFETY: both calls stay within `packet`.
        unsafe {
            libc::pread(fd, packet.as_mut_ptr().cast(), 8, offset);
            if packet[0] >> 23 & 0x1f != CONFIGURE {
                self.card.journal(&format!("execute {:#b}", packet[1]));
            }
            packet[0] = packet[0] & !0xf | COMPLETED;
            libc::pwrite(fd, packet.as_ptr().cast(), 4, offset);
        }
    }
}
