//! What the logic in a binary does when it is started. A kernel whose name starts with `vadd` adds, and
//! every other kernel just ends.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::buffers::{Buffers, Memory};
use crate::card::Card;
use crate::checks::{c_string, kind, number, section};

const CONFIGURE: u32 = 2;
const COMPLETED: u32 = 4;
const ERROR: u32 = 5;

/// The design that this process has last sent to each card.
static DESIGNS: Mutex<BTreeMap<String, Arc<Design>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub struct Design {
    /// The banks and the groups of banks, by the number that a buffer names.
    banks: Vec<Bank>,
    /// In the driver's order, which is by their registers' addresses.
    units: Vec<Unit>,
}

#[derive(Clone, Default)]
pub struct Bank {
    pub addresses: Range<u64>,
    pub is_host: bool,
}

struct Unit {
    kernel: String,
    /// Where each argument lies among the registers.
    offsets: Vec<usize>,
    /// Where the registers lie that are no arguments, such as an OpenCL C kernel's `group_id`.
    work_offsets: Vec<usize>,
    /// Pairs of an argument and the addresses of a bank that it is wired to.
    wires: Vec<(u64, Range<u64>)>,
}

fn bank(entry: &[u8]) -> Bank {
    let start = number(entry, 16, 8);
    let end = start.saturating_add(number(entry, 8, 8).saturating_mul(1024));
    Bank { addresses: start..end, is_host: entry[24..].starts_with(b"HOST") }
}

/// Reads the design of a binary that has been sent to a card.
pub fn remember(card: &Card, image: &[u8]) {
    let table = |kind, header: usize, size| {
        section(image, kind)
            .and_then(|bytes| bytes.get(header..))
            .unwrap_or_default()
            .chunks_exact(size)
    };
    let xml = c_string(section(image, kind::XML).unwrap_or_default());
    let mut banks: Vec<Bank> = table(kind::GROUP_MEMORY, 8, 40).map(bank).collect();
    if banks.is_empty() {
        banks = table(kind::MEMORY, 8, 40).map(bank).collect();
    }
    let mut units = Vec::new();
    for (place, ip) in table(kind::IP_LAYOUT, 8, 80).enumerate() {
        let kernel = c_string(&ip[16..]).split(':').next().unwrap_or_default().to_owned();
        let mut wires = Vec::new();
        for wire in table(kind::CONNECTIVITY, 4, 12) {
            if number(wire, 4, 4) == place as u64
                && let Some(bank) = banks.get(number(wire, 8, 4) as usize)
            {
                wires.push((number(wire, 0, 4), bank.addresses.clone()));
            }
        }
        let [offsets, work_offsets] = offsets(&xml, &kernel);
        units.push((number(ip, 8, 8), Unit { kernel, offsets, work_offsets, wires }));
    }
    units.sort_by_key(|(address, _)| *address);
    let design = Design { banks, units: units.into_iter().map(|(_, unit)| unit).collect() };
    DESIGNS.lock().unwrap().insert(card.address.clone(), Arc::new(design));
}

pub fn on(card: &Card) -> Arc<Design> {
    DESIGNS.lock().unwrap().get(&card.address).cloned().unwrap_or_default()
}

/// Returns the register offsets of a kernel's arguments: those with an index, and those without.
fn offsets(xml: &str, kernel: &str) -> [Vec<usize>; 2] {
    let own = xml.split(&format!("<kernel name=\"{kernel}\"")).nth(1).unwrap_or_default();
    let mut offsets = [Vec::new(), Vec::new()];
    for argument in own.split("</kernel>").next().unwrap_or_default().split("<arg ").skip(1) {
        let hex = argument.split(" offset=\"0x").nth(1).and_then(|rest| rest.split('"').next());
        let offset = hex.and_then(|hex| usize::from_str_radix(hex, 16).ok());
        offsets[usize::from(argument.contains(" id=\"\""))].extend(offset);
    }
    offsets
}

impl Design {
    pub fn bank(&self, number: u32) -> Bank {
        self.banks.get(number as usize).cloned().unwrap_or_default()
    }
}

/// The two inputs and the output of one addition, each with where in it that starts.
struct Addition {
    buffers: Vec<(Arc<Memory>, usize)>,
    count: usize,
}

/// Runs a command, and journals `execute <the mask of its units>`. The scheduler may pick any unit in
/// the mask, so the command fails unless all of them reach its buffers.
///
/// For an OpenCL C kernel it also journals `work-group <the registers that are no arguments>`, and
/// for a kernel named `mixed` it journals `registers <the first word of each argument>`.
pub fn execute(card: &Card, buffers: &Buffers, handle: u32) {
    let command = buffers.get(handle).memory;
    let [header, mask] = [0, 4].map(|at| command.host_number(at, 4) as u32);
    let finish =
        move |command: &Memory, state: u32| command.set_host_word(0, header & !0xf | state);
    let opcode = header >> 23 & 0x1f;
    if opcode == CONFIGURE {
        return finish(&command, COMPLETED);
    }
    let design = on(card);
    // The registers follow the header, the first mask and any further masks.
    let further_masks = header as usize >> 10 & 3;
    let registers = 8 + 4 * further_masks;
    let mut addition = None;
    for (index, unit) in design.units.iter().enumerate().take(32) {
        let is_in_mask = mask & 1 << index != 0;
        let words_at = |offsets: &[usize]| {
            let word = |offset: &usize| command.host_number(registers + offset, 4).to_string();
            offsets.iter().map(word).collect::<Vec<_>>().join(" ")
        };
        if is_in_mask && !unit.work_offsets.is_empty() {
            card.journal(&format!("work-group {}", words_at(&unit.work_offsets)));
        }
        if is_in_mask && unit.kernel == "mixed" {
            card.journal(&format!("registers {}", words_at(&unit.offsets)));
        }
        if !is_in_mask || !unit.kernel.starts_with("vadd") || unit.offsets.len() < 4 {
            continue;
        }
        // A register that the command does not carry keeps what the host has written to the unit. XRT
        // sets the arguments of a kernel with a mailbox in that way.
        let end_of_command = 4 + 4 * (header as usize >> 12 & 0x7ff);
        let register = |argument: usize, width| {
            let offset = unit.offsets[argument];
            if registers + offset < end_of_command {
                command.host_number(registers + offset, width)
            } else {
                buffers.registers_of(index).host_number(offset, width)
            }
        };
        let count = register(3, 4) as usize;
        let reach = |argument: usize| {
            let (buffer, start) = buffers.at_address(register(argument, 8))?;
            let is_wired = unit.wires.iter().any(|(own, addresses)| {
                *own == argument as u64 && addresses.contains(&buffer.address)
            });
            let is_long_enough = start + 4 * count <= buffer.size as usize;
            if is_wired && is_long_enough { Some((buffer.memory, start)) } else { None }
        };
        let Some(buffers) = (0..3).map(reach).collect() else {
            card.journal("fault");
            return finish(&command, ERROR);
        };
        addition = Some(Addition { buffers, count });
    }
    card.journal(&format!("execute {mask:#b}"));
    let failed_state = card.setting("fail-runs");
    let work = move || {
        if let Some(state) = failed_state {
            return finish(&command, state as u32);
        }
        if let Some(addition) = &addition {
            addition.perform();
        }
        finish(&command, COMPLETED);
    };
    let hold = card.control("hold");
    if !hold.exists() {
        return work();
    }
    thread::spawn(move || {
        while hold.exists() {
            thread::sleep(Duration::from_millis(2));
        }
        work();
    });
}

impl Addition {
    fn perform(&self) {
        let read = |which: usize| {
            self.buffers[which].0.device_bytes(self.buffers[which].1, 4 * self.count)
        };
        let mut sums = read(0);
        let other = read(1);
        for (sum, other) in sums.as_chunks_mut().0.iter_mut().zip(other.as_chunks().0) {
            *sum = i32::from_le_bytes(*sum).wrapping_add(i32::from_le_bytes(*other)).to_le_bytes();
        }
        self.buffers[2].0.set_device_bytes(self.buffers[2].1, &sums);
    }
}
