//! What the logic in a binary does when it is started: `vadd` adds, and every other kernel ends.

use std::collections::BTreeMap;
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
    /// The first address of each memory bank.
    bank_starts: Vec<u64>,
    /// In the driver's order, which is by their registers' addresses.
    units: Vec<Unit>,
}

struct Unit {
    kernel: String,
    /// Where each argument lies among the registers.
    offsets: Vec<usize>,
    /// Pairs of an argument and a bank that it is wired to.
    wires: Vec<(u64, u64)>,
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
    let mut units = Vec::new();
    for (place, ip) in table(kind::IP_LAYOUT, 8, 80).enumerate() {
        let kernel = c_string(&ip[16..]).split(':').next().unwrap_or_default().to_owned();
        let wires =
            table(kind::CONNECTIVITY, 4, 12).filter(|wire| number(wire, 4, 4) == place as u64);
        let wires = wires.map(|wire| (number(wire, 0, 4), number(wire, 8, 4))).collect();
        units.push((number(ip, 8, 8), Unit { offsets: offsets(&xml, &kernel), kernel, wires }));
    }
    units.sort_by_key(|(address, _)| *address);
    let design = Design {
        bank_starts: table(kind::MEMORY, 8, 40).map(|bank| number(bank, 16, 8)).collect(),
        units: units.into_iter().map(|(_, unit)| unit).collect(),
    };
    DESIGNS.lock().unwrap().insert(card.address.clone(), Arc::new(design));
}

pub fn on(card: &Card) -> Arc<Design> {
    DESIGNS.lock().unwrap().get(&card.address).cloned().unwrap_or_default()
}

/// Returns the register offset of each argument of a kernel.
fn offsets(xml: &str, kernel: &str) -> Vec<usize> {
    let own = xml.split(&format!("<kernel name=\"{kernel}\"")).nth(1).unwrap_or_default();
    let arguments = own.split("</kernel>").next().unwrap_or_default().split(" offset=\"0x").skip(1);
    arguments.filter_map(|rest| usize::from_str_radix(rest.split('"').next()?, 16).ok()).collect()
}

impl Design {
    pub fn bank_start(&self, bank: u32) -> u64 {
        self.bank_starts.get(bank as usize).copied().unwrap_or(0)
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
/// While the card's file `hold` exists, the run does not end.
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
        if !is_in_mask || unit.kernel != "vadd" || unit.offsets.len() < 4 {
            continue;
        }
        let register =
            |argument: usize, width| command.host_number(registers + unit.offsets[argument], width);
        let count = register(3, 4) as usize;
        let reach = |argument: usize| {
            let (buffer, start) = buffers.at_address(register(argument, 8))?;
            let is_wired = unit.wires.contains(&(argument as u64, buffer.bank().into()));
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
    let work = move || {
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
