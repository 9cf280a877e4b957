//! The xocl driver's answers.

use std::collections::HashMap;
use std::ffi::c_int;
use std::fs::{self, File};
use std::sync::Arc;

use crate::buffers::{Buffers, HOST_ONLY};
use crate::card::{BUFFER, CLIENT, Card, HARDWARE_CONTEXT};
use crate::node::{Argument, Driver};
use crate::{checks, design};

/// The flag of a buffer that holds a command, and so lies in no bank.
const COMMAND: u32 = 1 << 31;
/// The flag of a context that shares its unit with no other.
const EXCLUSIVE: u32 = 1;

enum Request {
    CreateBuffer,
    CreateUserBuffer,
    CloseBuffer,
    MapBuffer,
    SyncBuffer,
    BufferInfo,
    Context,
    CreateHardwareContext,
    DestroyHardwareContext,
    OpenUnit,
    CloseUnit,
    Execute,
    ReadXclbin,
    Other,
}

impl Request {
    /// Hardware contexts were added in the middle of the list, which renumbered its end.
    fn numbered(number: u8) -> Self {
        let has_hardware_contexts =
            std::env::var("VIRTUAL_CARD_XRT").is_ok_and(|release| release != "2.13");
        match (number, has_hardware_contexts) {
            (0x09, _) => Self::CloseBuffer,
            (0x40, _) => Self::CreateBuffer,
            (0x41, _) => Self::CreateUserBuffer,
            (0x42, _) => Self::MapBuffer,
            (0x43, _) => Self::SyncBuffer,
            (0x44, _) => Self::BufferInfo,
            (0x48, _) => Self::Context,
            (0x49, true) => Self::CreateHardwareContext,
            (0x4a, true) => Self::DestroyHardwareContext,
            (0x4b, true) => Self::OpenUnit,
            (0x4c, true) => Self::CloseUnit,
            (0x4d, false) | (0x51 | 0x52, true) => Self::Execute,
            (0x4f, false) | (0x54, true) => Self::ReadXclbin,
            _ => Self::Other,
        }
    }
}

/// A context on one compute unit.
struct OpenUnit {
    index: u32,
    is_exclusive: bool,
    _mark: Option<File>,
}

pub struct Xocl {
    card: Card,
    buffers: Buffers,
    units: Vec<OpenUnit>,
    hardware_contexts: Vec<Option<File>>,
    /// The buffers that lie in a bank, by their handles.
    in_banks: HashMap<u32, Option<Arc<File>>>,
}

impl Driver for Xocl {
    fn ioctl(&mut self, request: u8, argument: Argument) -> c_int {
        match Request::numbered(request) {
            Request::ReadXclbin => return self.card.download(argument.follow(0).binary()),
            Request::CreateHardwareContext => return self.create_hardware_context(argument),
            Request::DestroyHardwareContext => {
                self.hardware_contexts.pop();
            }
            Request::CreateBuffer => {
                let flags = argument.get::<u32>(12);
                let is_host = design::on(&self.card).bank(flags & 0xffff).is_host;
                if is_host != (flags & HOST_ONLY != 0) {
                    return libc::EINVAL;
                }
                create_buffer(&self.card, &mut self.buffers, argument);
                if flags & COMMAND == 0 {
                    self.occupy_bank(argument.get(8));
                }
            }
            Request::CreateUserBuffer => {
                create_user_buffer(&self.card, &mut self.buffers, argument);
                self.occupy_bank(argument.get(16));
            }
            Request::CloseBuffer => {
                self.buffers.close(argument.get(0));
                self.in_banks.remove(&argument.get(0));
            }
            Request::SyncBuffer => {
                if let Some(errno) = self.card.setting("fail-transfers") {
                    return errno as c_int;
                }
                let buffer = self.buffers.get(argument.get(0));
                let size = argument.get(8);
                let start = argument.get(16);
                let is_to_device = argument.get::<u32>(24) == 0;
                return buffer.sync(is_to_device, start, size);
            }
            Request::MapBuffer => argument.set(8, self.buffers.get(argument.get(0)).offset),
            Request::BufferInfo => describe_buffer(&self.buffers, argument),
            Request::Context if argument.get::<u32>(0) == 0 => {
                return self.open_unit(argument.get(20), argument.get(24));
            }
            Request::OpenUnit => return self.open_named_unit(argument),
            Request::Context => self.close_unit(argument.get(20)),
            Request::CloseUnit => self.close_unit(argument.get(4)),
            Request::Execute => design::execute(&self.card, &self.buffers, argument.get(4)),
            Request::Other => {}
        }
        0
    }

    /// This is the rule of the driver's `kds_map_cu_addr`.
    fn may_map_unit(&self, index: u32) -> bool {
        self.units.iter().any(|unit| unit.index == index && unit.is_exclusive)
    }
}

impl Xocl {
    pub fn new(card: Card, fd: c_int) -> Self {
        // XRT maps each unit's registers from a page near the start of the node.
        // SAFETY: this only grows the open file.
        unsafe { libc::posix_fallocate(fd, 1 << 20, 1) };
        Self {
            card,
            buffers: Buffers::new(fd, true),
            units: Vec::new(),
            hardware_contexts: Vec::new(),
            in_banks: HashMap::new(),
        }
    }

    /// All the buffers of this node share one mark.
    fn occupy_bank(&mut self, handle: u32) {
        let mark = self.in_banks.values().next().cloned();
        self.in_banks.insert(handle, mark.unwrap_or_else(|| self.card.hold(BUFFER).map(Arc::new)));
    }

    fn create_hardware_context(&mut self, argument: Argument) -> c_int {
        let errno = self.card.download(argument.follow(0).follow(0).binary());
        if errno == 0 {
            argument.set(12, self.hardware_contexts.len() as u32);
            self.hardware_contexts.push(self.card.hold(HARDWARE_CONTEXT));
        }
        errno
    }

    fn open_named_unit(&mut self, argument: Argument) -> c_int {
        let name = checks::c_string(&argument.get::<[u8; 64]>(4));
        let units = fs::read_to_string(self.card.folder().join("kds_custat_raw"));
        let is_wanted = |line: &str| line.split(',').nth(2) == Some(&name);
        let Some(index) = units.unwrap_or_default().lines().position(is_wanted) else {
            return libc::ENOENT;
        };
        argument.set(72, index as u32);
        self.open_unit(index as u32, argument.get(68))
    }

    /// Only this node's own contexts are counted against one that is exclusive.
    fn open_unit(&mut self, index: u32, flags: u32) -> c_int {
        let is_exclusive = flags & EXCLUSIVE != 0;
        let conflicts =
            |unit: &OpenUnit| unit.index == index && (is_exclusive || unit.is_exclusive);
        if self.units.iter().any(conflicts) {
            return libc::EINVAL;
        }
        self.units.push(OpenUnit { index, is_exclusive, _mark: self.card.hold(CLIENT) });
        0
    }

    fn close_unit(&mut self, index: u32) {
        if let Some(place) = self.units.iter().position(|unit| unit.index == index) {
            self.units.remove(place);
        }
        self.card.refresh_clients();
    }
}

// The three requests below have the same structures in zocl. The low half of a buffer's flags is
// its bank.

pub fn create_buffer(card: &Card, buffers: &mut Buffers, argument: Argument) {
    let size = argument.get(0);
    let flags = argument.get(12);
    let bank_start = design::on(card).bank(flags & 0xffff).addresses.start;
    let handle = buffers.create(size, flags, bank_start, None);
    argument.set(8, handle);
}

pub fn create_user_buffer(card: &Card, buffers: &mut Buffers, argument: Argument) {
    let address = argument.get(0);
    let size = argument.get(8);
    let flags = argument.get(20);
    let bank_start = design::on(card).bank(flags & 0xffff).addresses.start;
    let handle = buffers.create(size, flags, bank_start, Some(address));
    argument.set(16, handle);
}

pub fn describe_buffer(buffers: &Buffers, argument: Argument) {
    let buffer = buffers.get(argument.get(0));
    argument.set(4, buffer.flags);
    argument.set(8, buffer.size);
    argument.set(16, buffer.address);
}
