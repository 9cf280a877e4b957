//! Writes a binary's memory banks, its compute units, and the wires between the two.

use crate::Kernel;
use crate::record::{record, table, words};

const BANKS: usize = 4;
const BANK_BYTES: u64 = 16 << 30;

/// The sections MEM_TOPOLOGY, IP_LAYOUT and CONNECTIVITY.
pub(crate) struct Layout {
    pub memory: Vec<u8>,
    pub units: Vec<u8>,
    pub wires: Vec<u8>,
}

/// Returns the address of a compute unit's registers.
pub(crate) fn unit_base(index: usize) -> u64 {
    0x140_0000 + 0x1_0000 * index as u64
}

impl Layout {
    pub fn of(kernels: &[Kernel]) -> Self {
        let mut units = Vec::new();
        let mut wires = Vec::new();
        let mut is_used = [false; BANKS];
        for kernel in kernels {
            for (number, name) in kernel.unit_names().enumerate() {
                let bank = (kernel.bank + number) % BANKS;
                for (argument, (type_name, _)) in kernel.args.iter().enumerate() {
                    if type_name.ends_with('*') {
                        wires.push(words(&[argument, units.len(), bank]));
                        is_used[bank] = true;
                    }
                }
                units.push(unit_entry(kernel, &name, unit_base(units.len())));
            }
        }
        let banks = (0..BANKS).map(|bank| bank_entry(bank, is_used[bank])).collect();
        Self { memory: table(8, banks), units: table(8, units), wires: table(4, wires) }
    }
}

fn unit_entry(kernel: &Kernel, unit: &str, base: u64) -> Vec<u8> {
    const KERNEL: u64 = 1;
    const PROCESSOR_KERNEL: u64 = 7;
    const DPU_SUBTYPE: u64 = 1;
    let type_and_properties = match kernel.dpu_id {
        Some(id) => PROCESSOR_KERNEL | DPU_SUBTYPE << 32 | id << 48,
        None => KERNEL,
    };
    let name = format!("{}:{unit}", kernel.name);
    let type_and_properties = type_and_properties.to_le_bytes();
    record(80, &[(0, &type_and_properties), (8, &base.to_le_bytes()), (16, name.as_bytes())])
}

fn bank_entry(index: usize, is_used: bool) -> Vec<u8> {
    const DDR4: u8 = 1;
    let kibibytes = (BANK_BYTES / 1024).to_le_bytes();
    let start = (BANK_BYTES * index as u64).to_le_bytes();
    let tag = format!("DDR[{index}]");
    record(40, &[(0, &[DDR4, is_used.into()]), (8, &kibibytes), (16, &start), (24, tag.as_bytes())])
}
