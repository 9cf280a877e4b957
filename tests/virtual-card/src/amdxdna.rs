//! The amdxdna driver's answers. An NPU takes no download: each process creates a context of so
//! many tiles, and then configures its compute units, each with an image of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::fs::{self, File};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use crate::array::{Array, HostMemory};
use crate::buffers::{Buffer, Buffers};
use crate::card::Card;
use crate::node::{Argument, Driver};
use crate::solver;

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
/// The type of the buffers that XRT calls `host_only`, which are the only ones that can hold data.
const SHARED: u32 = 1;
/// The type of the buffers that lie inside the heap, and so are not mapped by themselves.
const IN_HEAP: u32 = 3;
const HEAP: u32 = 2;
const HEAP_ADDRESS: u64 = 0x400_0000;

/// The request with which XRT waits for a run. Other threads use the node meanwhile.
pub const WAIT_FOR_RUN: u8 = 0xca;

/// The numbers of the runs that the control `hold` keeps from ending.
static HELD_RUNS: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// Waits until a run has ended or a deadline on the monotonic clock has passed. Gives the errno, or 0.
pub fn wait_for_run(argument: Argument) -> c_int {
    let (number, deadline) = (argument.follow(8).get::<u64>(0), argument.get::<i64>(16));
    while HELD_RUNS.lock().unwrap().contains(&number) {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call only fills in the structure.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
        if now.tv_sec * 1_000_000_000 + now.tv_nsec >= deadline {
            return libc::ETIME;
        }
        thread::sleep(Duration::from_micros(200));
    }
    0
}

pub struct Amdxdna {
    card: Card,
    buffers: Buffers,
    heap: Buffer,
    /// The contexts of this node, by their handles.
    contexts: BTreeMap<u32, File>,
}

/// The addresses at which this process has mapped its data buffers.
struct DataBuffers(Vec<Range<u64>>);

impl HostMemory for DataBuffers {
    fn word(&self, address: u64) -> Option<*mut u32> {
        let holds = |buffer: &Range<u64>| {
            buffer.start <= address && address.saturating_add(4) <= buffer.end
        };
        self.0.iter().any(holds).then_some(address as *mut u32)
    }
}

impl Driver for Amdxdna {
    fn ioctl(&mut self, request: u8, argument: Argument) -> c_int {
        match request {
            CREATE_CONTEXT => return self.create_context(argument),
            DESTROY_CONTEXT => {
                self.contexts.remove(&argument.get(0));
                self.card.journal("end-context");
            }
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
                if !self.contexts.contains_key(&argument.get(16)) {
                    return libc::EINVAL;
                }
                argument.set(48, self.execute(argument.get(24)));
            }
            QUERY if argument.get::<u32>(0) == 1 => {
                let metadata = argument.follow(8);
                metadata.set(4, solver::columns(&self.card) as u16);
                metadata.set(6, ROWS);
                metadata.set(16, ROWS_OF_CORES);
            }
            QUERY if argument.get::<u32>(0) == 5 => {
                let room = argument.get::<u32>(4) as usize / 64;
                for (place, context) in solver::contexts(&self.card).iter().take(room).enumerate() {
                    argument.follow(8).set(64 * place + 16, context.pid);
                }
            }
            _ => {}
        }
        0
    }
}

impl Amdxdna {
    pub fn new(card: Card, fd: c_int) -> Self {
        Self {
            card,
            buffers: Buffers::new(fd, false),
            heap: Buffer::default(),
            contexts: BTreeMap::new(),
        }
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

    /// Runs a command. Journals `execute <words written> <how many of the five data buffers have an
    /// address>`, or `fault <cause>`, and returns the run's number.
    fn execute(&self, handle: u32) -> u64 {
        static RUNS: AtomicU64 = AtomicU64::new(1);
        const COMPLETED: u32 = 4;
        const ERROR: u32 = 5;
        let command = self.buffers.get(handle);
        let (state, entry) = match self.run(&command) {
            Ok((words, addresses)) => (COMPLETED, format!("execute {words} {addresses}")),
            Err(cause) => (ERROR, format!("fault {cause}")),
        };
        self.card.journal(&entry);
        let number = RUNS.fetch_add(1, Ordering::Relaxed);
        let end = move || {
            command.memory.set_host_word(0, command.memory.host_number(0, 4) as u32 & !0xf | state);
        };
        let hold = self.card.control("hold");
        if !hold.exists() {
            end();
            return number;
        }
        HELD_RUNS.lock().unwrap().insert(number);
        thread::spawn(move || {
            while hold.exists() {
                thread::sleep(Duration::from_millis(2));
            }
            end();
            HELD_RUNS.lock().unwrap().remove(&number);
        });
        number
    }

    fn run(&self, command: &Buffer) -> Result<(usize, usize), &'static str> {
        // The kinds of command: with a stream as an argument, with an ELF, and with a full ELF.
        const START_UNIT: u64 = 0;
        const START_NPU: u64 = 20;
        const START_FULL_ELF: u64 = 22;
        // The argument has two words. mlir-aie's hosts set only the first, and for a full ELF the driver
        // sends no other.
        const STREAM_OPCODE: u64 = 3;
        let number = |at, width| command.memory.host_number(at, width);
        let kind = number(0, 4) >> 23 & 0x1f;
        let (address, length, first_buffer) = match kind {
            START_UNIT if number(8, 4) == STREAM_OPCODE => (number(16, 8), number(24, 4), 28),
            START_NPU if number(24, 4) == STREAM_OPCODE => (number(8, 8), number(16, 4), 44),
            START_FULL_ELF if solver::is_phoenix(&self.card) => return Err("no-preemption"),
            START_FULL_ELF => (number(8, 8), number(32, 4), 48),
            _ => return Err("opcode"),
        };
        let stream = self.stream_at(address).ok_or("not-cacheable")?;
        // Some hosts count a stream's words, and some its bytes.
        if ![length, 4 * length].contains(&stream.get(3).copied().unwrap_or(0).into()) {
            return Err("length");
        }
        let arguments: Vec<u64> =
            (0..16).map(|place| number(first_buffer + 8 * place, 8)).collect();
        let patches = (kind == START_UNIT).then_some(&arguments[..]);
        let words = Array::default().run(&stream, patches, &self.data_buffers())?;
        Ok((words, arguments[..5].iter().filter(|&&address| address != 0).count()))
    }

    /// Returns the words from an address to the end of its buffer, which must lie in the heap.
    fn stream_at(&self, address: u64) -> Option<Vec<u32>> {
        let mut in_heap = self.buffers.all().filter(|buffer| buffer.flags == IN_HEAP);
        let buffer = in_heap.find(|buffer| self.address(buffer) == address)?;
        let bytes =
            self.heap.memory.device_bytes((address - HEAP_ADDRESS) as usize, buffer.size as usize);
        Some(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }

    /// An NPU uses the process's own addresses, so those are found in its list of mappings.
    fn data_buffers(&self) -> DataBuffers {
        let mut mapped = Vec::new();
        let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
        for line in maps.lines().filter(|line| line.contains("/accel")) {
            let fields: Vec<&str> = line.split(' ').collect();
            let (start, end) = fields[0].split_once('-').unwrap_or_default();
            let [start, end, offset] =
                [start, end, fields[2]].map(|hex| u64::from_str_radix(hex, 16).unwrap_or(0));
            // Neighbouring mappings may have been merged.
            for buffer in self.buffers.all().filter(|buffer| buffer.flags == SHARED) {
                if (offset..offset + (end - start)).contains(&buffer.offset) {
                    let first = start + buffer.offset - offset;
                    mapped.push(first..first + buffer.size);
                }
            }
        }
        DataBuffers(mapped)
    }

    /// Journals `context <columns> <outcome>`, and gives the errno or 0.
    fn create_context(&mut self, argument: Argument) -> c_int {
        let columns = argument.get::<u32>(36) / u32::from(ROWS_OF_CORES);
        let handle = self.contexts.last_key_value().map_or(1, |(last, _)| last + 1);
        let (outcome, errno) =
            match (solver::allocate(&self.card, columns), self.card.setting("fail")) {
                (Err(errno), _) => ("refused", errno),
                (Ok(_), Some(errno)) => ("failed", errno as c_int),
                (Ok(context), None) => {
                    self.contexts.insert(handle, context);
                    ("created", 0)
                }
            };
        argument.set(48, handle);
        argument.set(52, 1u32);
        self.card.journal(&format!("context {columns} {outcome}"));
        errno
    }
}
