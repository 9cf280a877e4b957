//! The zocl driver's answers, as of XRT 2.13 on a flat platform.
//!
//! It takes the metadata of any binary, whatever logic the board runs, and programs nothing.

use std::ffi::c_int;
use std::fs::{self, File};

use crate::buffers::Buffers;
use crate::card::{self, CLIENT, Card};
use crate::node::{Argument, Driver};
use crate::{checks, design, xocl};

const VERSION: u8 = 0x00;
const CREATE_BUFFER: u8 = 0x40;
const CREATE_USER_BUFFER: u8 = 0x41;
const MAP_BUFFER: u8 = 0x43;
const BUFFER_INFO: u8 = 0x45;
const EXECUTE: u8 = 0x49;
const READ_XCLBIN: u8 = 0x4a;
const UNIT_INFO: u8 = 0x4e;
const CONTEXT: u8 = 0x4f;

pub struct Zocl {
    board: Card,
    buffers: Buffers,
    units: Vec<Option<File>>,
}

impl Driver for Zocl {
    fn ioctl(&mut self, request: u8, argument: Argument) -> c_int {
        match request {
            VERSION => argument.follow(24).set(0, *b"zocl"),
            READ_XCLBIN => return self.read_xclbin(argument.follow(0).binary()),
            CREATE_BUFFER => xocl::create_buffer(&self.board, &mut self.buffers, argument),
            CREATE_USER_BUFFER => {
                xocl::create_user_buffer(&self.board, &mut self.buffers, argument)
            }
            MAP_BUFFER => argument.set(8, self.buffers.get(argument.get(0)).offset),
            BUFFER_INFO => xocl::describe_buffer(&self.buffers, argument),
            CONTEXT if argument.get::<u32>(28) == 0 => self.units.push(self.board.hold(CLIENT)),
            CONTEXT => {
                self.units.pop();
            }
            UNIT_INFO => argument.set(8, 0u32),
            EXECUTE => design::execute(&self.board, &self.buffers, argument.get(4)),
            _ => {}
        }
        0
    }
}

impl Zocl {
    pub fn new(board: Card, fd: c_int) -> Self {
        Self { board, buffers: Buffers::new(fd, false), units: Vec::new() }
    }

    fn read_xclbin(&self, image: &[u8]) -> c_int {
        let uuid = checks::uuid(image);
        let recorded = fs::read_to_string(self.board.folder().join("xclbinid")).unwrap_or_default();
        let (outcome, errno) = if recorded.contains(&uuid) {
            ("kept", 0)
        } else if let Some(errno) = self.board.setting("fail") {
            ("failed", errno as c_int)
        } else if self.board.holders(CLIENT).is_empty() {
            self.board.set("xclbinid", &format!("0 {uuid}\n"));
            self.board.set("kds_custat_raw", &card::units(image));
            ("loaded", 0)
        } else {
            ("refused", libc::EBUSY)
        };
        if errno == 0 {
            design::remember(&self.board, image);
        }
        self.board.journal(&format!("download {uuid} {outcome}"));
        errno
    }
}

/// Brings `kds_stat` up to date with the processes that have a unit open.
pub fn refresh_units(board: &Card) {
    let count = board.holders(CLIENT).len();
    board.set("kds_stat", &format!("  CU[0] usage(0) shared(1) refcnt({count}) intr(enable)\n"));
}
