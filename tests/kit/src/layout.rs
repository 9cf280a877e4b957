//! Writes a binary's memory banks, its compute units, and the wires between the two.

use std::ops::RangeInclusive;

use crate::Kernel;
use crate::record::{record, table, words};

const BANKS: usize = 4;
const STREAMING_CONNECTION: u8 = 9;
const BANK_BYTES: u64 = 16 << 30;
/// On a card with HBM, the host's memory comes after the other banks.
const HOST_BANK: usize = BANKS;

/// The sections MEM_TOPOLOGY, IP_LAYOUT and CONNECTIVITY.
pub(crate) struct Layout {
    pub memory: Vec<u8>,
    pub units: Vec<u8>,
    pub wires: Vec<u8>,
    /// GROUP_TOPOLOGY and GROUP_CONNECTIVITY, for a card with HBM. They repeat the plain tables, and
    /// add one entry for each range of banks.
    pub groups: Option<(Vec<u8>, Vec<u8>)>,
}

/// Returns the address of a compute unit's registers.
pub(crate) fn unit_base(first: u64, index: usize) -> u64 {
    first + 0x1_0000 * index as u64
}

/// Returns the banks that a name such as `HBM[0:3]` stands for.
fn banks_named(name: &str) -> RangeInclusive<usize> {
    let Some(range) = name.strip_prefix("HBM[") else { return HOST_BANK..=HOST_BANK };
    let numbers: Vec<usize> = range.split([':', ']']).flat_map(str::parse).collect();
    numbers[0]..=numbers[numbers.len() - 1]
}

impl Layout {
    pub fn of(kernels: &[Kernel], first_unit: u64) -> Self {
        let has_hbm = kernels.iter().any(|kernel| !kernel.wires.is_empty());
        let mut is_used = vec![false; BANKS + usize::from(has_hbm)];
        let mut connections = 0;
        let mut units = Vec::new();
        let mut wires = Vec::new();
        let mut ranges = Vec::new();
        let mut range_wires = Vec::new();
        for kernel in kernels {
            for (number, name) in kernel.unit_names().enumerate() {
                let own_bank = (kernel.bank + number) % BANKS;
                let mut named = kernel.wires.iter().map(|name| banks_named(name));
                let mut streams = kernel.streams.iter().map(|(_, first)| first + number);
                for (argument, (type_name, _)) in kernel.args.iter().enumerate() {
                    if let Some(stream) =
                        type_name.starts_with("hls::stream").then(|| streams.next()).flatten()
                    {
                        wires.push(words(&[argument, units.len(), is_used.len() + stream]));
                        connections = connections.max(stream + 1);
                    }
                    if !type_name.ends_with('*') {
                        continue;
                    }
                    let banks = named.next().unwrap_or(own_bank..=own_bank);
                    for bank in banks.clone() {
                        wires.push(words(&[argument, units.len(), bank]));
                        is_used[bank] = true;
                    }
                    if banks.start() < banks.end() {
                        if !ranges.contains(&banks) {
                            ranges.push(banks.clone());
                        }
                        let place = ranges.iter().position(|known| *known == banks).unwrap();
                        range_wires.push(words(&[argument, units.len(), is_used.len() + place]));
                    }
                }
                units.push(unit_entry(kernel, &name, unit_base(first_unit, units.len())));
            }
        }
        let bank = |(index, &is_used)| bank_entry(index..=index, is_used, has_hbm);
        let mut banks: Vec<_> = is_used.iter().enumerate().map(bank).collect();
        assert!(
            connections == 0 || ranges.is_empty(),
            "the kit cannot number streams among ranges of banks"
        );
        for number in 0..connections {
            banks.push(record(
                40,
                &[(0, &[STREAMING_CONNECTION, 1]), (24, format!("dc_{number}").as_bytes())],
            ));
        }
        let groups = has_hbm.then(|| {
            let ranges = ranges.into_iter().map(|range| bank_entry(range, true, true));
            let all_banks = banks.iter().cloned().chain(ranges).collect();
            (table(8, all_banks), table(4, [wires.clone(), range_wires].concat()))
        });
        Self { memory: table(8, banks), units: table(8, units), wires: table(4, wires), groups }
    }
}

fn unit_entry(kernel: &Kernel, unit: &str, base: u64) -> Vec<u8> {
    const KERNEL: u64 = 1;
    const PROCESSOR_KERNEL: u64 = 7;
    const DPU_SUBTYPE: u64 = 1;
    const AP_CTRL_NONE: u64 = 2;
    let base = if kernel.protocol == "ap_ctrl_none" { u64::MAX } else { base };
    let type_and_properties = match kernel.dpu_id {
        Some(id) => PROCESSOR_KERNEL | DPU_SUBTYPE << 32 | id << 48,
        None if kernel.protocol == "ap_ctrl_hs" => KERNEL,
        None => KERNEL | AP_CTRL_NONE << 40,
    };
    let name = format!("{}:{unit}", kernel.name);
    let type_and_properties = type_and_properties.to_le_bytes();
    record(80, &[(0, &type_and_properties), (8, &base.to_le_bytes()), (16, name.as_bytes())])
}

fn bank_entry(banks: RangeInclusive<usize>, is_used: bool, has_hbm: bool) -> Vec<u8> {
    const DDR4: u8 = 1;
    const DRAM: u8 = 2;
    const HBM: u8 = 6;
    let (first, last) = banks.into_inner();
    let (kind, tag) = match first {
        _ if !has_hbm => (DDR4, format!("DDR[{first}]")),
        HOST_BANK => (DRAM, "HOST[0]".into()),
        _ if first == last => (HBM, format!("HBM[{first}]")),
        _ => (HBM, "MBG".into()),
    };
    let kibibytes = ((last - first + 1) as u64 * BANK_BYTES / 1024).to_le_bytes();
    let start = (BANK_BYTES * first as u64).to_le_bytes();
    record(40, &[(0, &[kind, is_used.into()]), (8, &kibibytes), (16, &start), (24, tag.as_bytes())])
}
