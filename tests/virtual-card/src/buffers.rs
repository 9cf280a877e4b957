//! Device buffers. XRT maps their host side from the node, which is a plain, sparse file here.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

/// Each process gets a range of the file to itself. The first range has the units' registers.
const RANGE_PER_PROCESS: u64 = 1 << 27;
/// The flag of a buffer that lies in the host's own memory.
pub const HOST_ONLY: u32 = 1 << 29;
/// What a card's memory holds before anything is written to it.
const LEFTOVER: u8 = 0xa5;

/// A buffer's bytes. On a card the device has bytes of its own, which only a sync exchanges with the
/// host's. A board or an NPU shares the host's.
#[derive(Default)]
pub struct Memory {
    fd: c_int,
    offset: u64,
    /// The host's own memory, where that stands in for a mapping of the node.
    user_address: Option<usize>,
    device: Option<Mutex<Vec<u8>>>,
}

#[derive(Clone, Default)]
pub struct Buffer {
    pub offset: u64,
    pub size: u64,
    /// The memory bank on a card, and the type on an NPU.
    pub flags: u32,
    /// Where the device sees it.
    pub address: u64,
    pub memory: Arc<Memory>,
}

pub struct Buffers {
    fd: c_int,
    has_device_memory: bool,
    by_handle: BTreeMap<u32, Buffer>,
    last_handle: u32,
    used: u64,
}

impl Buffer {
    /// Copies a range to the device, or back. Gives the errno, or 0.
    pub fn sync(&self, is_to_device: bool, start: u64, length: u64) -> c_int {
        if start.checked_add(length).is_none_or(|end| end > self.size) {
            return libc::EINVAL;
        }
        let Some(device) = &self.memory.device else { return 0 };
        let (start, end) = (start as usize, (start + length) as usize);
        let mut device = device.lock().unwrap();
        grow(&mut device, end);
        if is_to_device {
            self.memory.read_host(start, &mut device[start..end]);
        } else {
            self.memory.write_host(start, &device[start..end]);
        }
        0
    }
}

fn grow(bytes: &mut Vec<u8>, length: usize) {
    if bytes.len() < length {
        bytes.resize(length, LEFTOVER);
    }
}

impl Memory {
    fn read_host(&self, start: usize, bytes: &mut [u8]) {
        let to = bytes.as_mut_ptr();
        let length = bytes.len();
        // SAFETY: both calls stay within `bytes`, and the caller within the buffer.
        unsafe {
            match self.user_address {
                Some(address) => to.copy_from((address + start) as *const u8, length),
                None => {
                    _ = libc::pread(self.fd, to.cast(), length, self.offset as i64 + start as i64)
                }
            }
        }
    }

    fn write_host(&self, start: usize, bytes: &[u8]) {
        let from = bytes.as_ptr();
        let length = bytes.len();
        // SAFETY: both calls stay within `bytes`, and the caller within the buffer.
        unsafe {
            match self.user_address {
                Some(address) => from.copy_to((address + start) as *mut u8, length),
                None => {
                    _ = libc::pwrite(
                        self.fd,
                        from.cast(),
                        length,
                        self.offset as i64 + start as i64,
                    )
                }
            }
        }
    }

    pub fn host_number(&self, start: usize, width: usize) -> u64 {
        let mut bytes = [0; 8];
        self.read_host(start, &mut bytes[..width]);
        u64::from_le_bytes(bytes)
    }

    pub fn set_host_word(&self, start: usize, word: u32) {
        self.write_host(start, &word.to_le_bytes());
    }

    pub fn device_bytes(&self, start: usize, length: usize) -> Vec<u8> {
        let Some(device) = &self.device else {
            let mut bytes = vec![0; length];
            self.read_host(start, &mut bytes);
            return bytes;
        };
        let mut device = device.lock().unwrap();
        grow(&mut device, start + length);
        device[start..start + length].to_vec()
    }

    pub fn set_device_bytes(&self, start: usize, bytes: &[u8]) {
        let Some(device) = &self.device else { return self.write_host(start, bytes) };
        let mut device = device.lock().unwrap();
        grow(&mut device, start + bytes.len());
        device[start..start + bytes.len()].copy_from_slice(bytes);
    }
}

impl Buffers {
    pub fn new(fd: c_int, has_device_memory: bool) -> Self {
        Self { fd, has_device_memory, by_handle: BTreeMap::new(), last_handle: 0, used: 0 }
    }

    pub fn get(&self, handle: u32) -> Buffer {
        self.by_handle.get(&handle).cloned().unwrap_or_default()
    }

    /// Returns the registers of the unit of this index, as XRT maps them.
    pub fn registers_of(&self, unit: usize) -> Memory {
        Memory { fd: self.fd, offset: 4096 * (unit as u64 + 1), ..Memory::default() }
    }

    pub fn has(&self, handle: u32) -> bool {
        self.by_handle.contains_key(&handle)
    }

    pub fn all(&self) -> impl Iterator<Item = &Buffer> {
        self.by_handle.values()
    }

    /// Returns the buffer that the device finds at an address, and how far into it that is.
    pub fn at_address(&self, address: u64) -> Option<(Buffer, usize)> {
        let holds =
            |buffer: &&Buffer| (buffer.address..buffer.address + buffer.size).contains(&address);
        let buffer = self.by_handle.values().find(holds)?;
        Some((buffer.clone(), (address - buffer.address) as usize))
    }

    /// `bank_start` is the first address of the bank that it goes in.
    pub fn create(
        &mut self,
        size: u64,
        flags: u32,
        bank_start: u64,
        user_address: Option<usize>,
    ) -> u32 {
        let offset = u64::from(1 + std::process::id() % 4096) * RANGE_PER_PROCESS + self.used;
        // SAFETY: this only grows the open file.
        unsafe { libc::posix_fallocate(self.fd, (offset + size.max(1) - 1) as i64, 1) };
        let device = (self.has_device_memory && flags & HOST_ONLY == 0).then(Mutex::default);
        let memory = Arc::new(Memory { fd: self.fd, offset, user_address, device });
        self.last_handle += 1;
        let buffer = Buffer { offset, size, flags, address: bank_start + 4096 + self.used, memory };
        self.by_handle.insert(self.last_handle, buffer);
        self.used += size.next_multiple_of(4096);
        self.last_handle
    }

    pub fn close(&mut self, handle: u32) {
        self.by_handle.remove(&handle);
    }
}
