//! The amdxdna driver's answers. An NPU takes no download: each process creates a context of so
//! many tiles, and then configures its compute units, each with an image of its own.

use std::ffi::c_int;
use std::fs;

use crate::buffers::{Buffer, Buffers};
use crate::card::Card;
use crate::node::{Argument, Driver};

const CLOSE_BUFFER: u8 = 0x09;
const CREATE_CONTEXT: u8 = 0x40;
const DESTROY_CONTEXT: u8 = 0x41;
const CONFIGURE_CONTEXT: u8 = 0x42;
const CREATE_BUFFER: u8 = 0x43;
const BUFFER_INFO: u8 = 0x44;
const EXECUTE: u8 = 0x46;
const QUERY: u8 = 0x47;

const ROWS: u16 = 6;
const ROWS_OF_CORES: u16 = 4;
/// The type of the buffers that lie inside the heap, and so are not mapped by themselves.
const IN_HEAP: u32 = 3;
const HEAP: u32 = 2;
const HEAP_ADDRESS: u64 = 0x400_0000;

pub struct Amdxdna {
    card: Card,
    buffers: Buffers,
    heap: Buffer,
}

impl Driver for Amdxdna {
    fn ioctl(&mut self, request: u8, argument: Argument) -> c_int {
        match request {
            CREATE_CONTEXT => return self.create_context(argument),
            DESTROY_CONTEXT => self.card.journal("end-context"),
            CONFIGURE_CONTEXT if argument.get::<u32>(4) == 0 => {
                self.card.journal(&format!("configure {}", argument.follow(8).get::<u16>(0)));
            }
            CREATE_BUFFER => {
                let handle = self.buffers.create(argument.get(16), argument.get(24), 0, None);
                if argument.get::<u32>(24) == HEAP {
                    self.heap = self.buffers.get(handle);
                }
                argument.set(28, handle);
            }
            BUFFER_INFO => {
                let buffer = self.buffers.get(argument.get(16));
                argument.set(24, if buffer.flags == IN_HEAP { u64::MAX } else { buffer.offset });
                argument.set(40, self.address(&buffer));
            }
            CLOSE_BUFFER => self.buffers.close(argument.get(0)),
            EXECUTE => {
                // The driver pins each buffer that the command names.
                let mut named = 0..argument.get::<u32>(44) as usize;
                if !named.all(|place| self.buffers.has(argument.follow(32).get(4 * place))) {
                    return libc::ENOENT;
                }
                self.execute(argument.get(24));
            }
            QUERY if argument.get::<u32>(0) == 1 => {
                let metadata = argument.follow(8);
                metadata.set(4, self.columns());
                metadata.set(6, ROWS);
                metadata.set(16, ROWS_OF_CORES);
            }
            _ => {}
        }
        0
    }
}

impl Amdxdna {
    pub fn new(card: Card, fd: c_int) -> Self {
        Self { card, buffers: Buffers::new(fd, false), heap: Buffer::default() }
    }

    /// The buffers that are made after the heap lie in it in the order in which they lie in the
    /// node.
    fn address(&self, buffer: &Buffer) -> u64 {
        match buffer.flags {
            HEAP => HEAP_ADDRESS,
            IN_HEAP => HEAP_ADDRESS + buffer.offset - self.heap.offset - self.heap.size,
            _ => u64::MAX,
        }
    }

    /// Runs an mlir-aie command, which must have the opcode of a stream and that stream's length.
    /// The stream's last word says how many numbers to add. Journals `execute <that word> <how many of
    /// the five data buffers have an address>`.
    fn execute(&self, handle: u32) {
        const STREAM_OPCODE: u64 = 3;
        const COMPLETED: u32 = 4;
        const ERROR: u32 = 5;
        let command = self.buffers.get(handle).memory;
        let [header, opcode, address, count] =
            [(0, 4), (8, 8), (16, 8), (24, 4)].map(|(at, width)| command.host_number(at, width));
        let in_stream = |at: u64| {
            self.heap.memory.host_number((address.saturating_sub(HEAP_ADDRESS) + at) as usize, 4)
        };
        let data = [28, 36, 44].map(|at| command.host_number(at, 8) as *mut i32);
        let is_sound =
            opcode == STREAM_OPCODE && in_stream(0) & 0xffff == 0x100 && in_stream(12) == 4 * count;
        if !is_sound || data.iter().any(|buffer| buffer.is_null()) {
            self.card.journal("fault");
            return command.set_host_word(0, header as u32 & !0xf | ERROR);
        }
        let numbers = in_stream(4 * count - 4);
        for index in 0..numbers as usize {
            // SAFETY: an NPU uses the process's own addresses, and the tests' buffers are long enough.
            unsafe { *data[2].add(index) = *data[0].add(index) + *data[1].add(index) };
        }
        let addresses = (0..5).filter(|place| command.host_number(28 + 8 * place, 8) != 0).count();
        self.card.journal(&format!("execute {numbers} {addresses}"));
        command.set_host_word(0, header as u32 & !0xf | COMPLETED);
    }

    fn columns(&self) -> u16 {
        let id = fs::read_to_string(self.card.folder().join("device")).unwrap_or_default();
        if id.trim() == "0x1502" { 5 } else { 8 }
    }

    /// Journals `context <columns> <outcome>`, and gives the errno or 0.
    fn create_context(&self, argument: Argument) -> c_int {
        let columns = argument.get::<u32>(36) / u32::from(ROWS_OF_CORES);
        let (outcome, errno) = match self.card.setting("fail") {
            _ if columns == 0 || columns > self.columns().into() => ("refused", libc::EINVAL),
            Some(errno) => ("failed", errno as c_int),
            None => ("created", 0),
        };
        argument.set(48, 1u32);
        argument.set(52, 1u32);
        self.card.journal(&format!("context {columns} {outcome}"));
        errno
    }
}
