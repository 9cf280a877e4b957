//! The sections that are a count and an array: memory, IP layout, connectivity and clocks.
//!
//! XRT trusts their counts and indexes, so they are checked at every depth.

use std::borrow::Cow;

use serde::Serialize;

use super::Binary;
use super::container::{Container, Kind};
use super::damage::Damage;
use super::describe::Depth;
use super::kernel::{Connection, UnitLayout};
use super::source::Record;
use crate::limits::{self, Limit};

/// A memory bank or stream of the platform.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Memory {
    /// Its tag, such as `HBM[0]`.
    pub name: String,
    /// Its type, such as `DDR4`.
    pub kind: &'static str,
    /// Whether the design uses it.
    pub used: bool,
    /// Its first address; 0 for a stream.
    pub base_address: u64,
    /// Its size in bytes; 0 for a stream.
    pub size: u64,
}

/// A clock that the driver sets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Clock {
    /// Its name.
    pub name: String,
    /// `data`, `kernel`, `system` or `unused`.
    pub kind: &'static str,
    /// Its frequency.
    pub mhz: u16,
}

/// The width of a table's count, where its entries start, how long each is, and how many may be.
struct Shape(usize, usize, usize, Limit);

const MEMORY: Shape = Shape(4, 8, 40, limits::TABLE_ENTRIES);
const IPS: Shape = Shape(4, 8, 80, limits::TABLE_ENTRIES);
const WIRES: Shape = Shape(4, 4, 12, limits::WIRES);
const CLOCKS: Shape = Shape(2, 2, 136, limits::TABLE_ENTRIES);

struct Table<'a> {
    kind: Kind,
    shape: Shape,
    bytes: Cow<'a, [u8]>,
    count: usize,
}

impl<'a> Table<'a> {
    fn read(container: &'a Container, kind: Kind, shape: Shape) -> Result<Self, Damage> {
        let Shape(count_width, start, entry, limit) = shape;
        let bytes = container.read(kind)?.unwrap_or_default();
        let head = Record(&bytes);
        let count = if count_width == 2 { head.u16(0).into() } else { head.u32(0) as usize };
        limit.check(count)?;
        let size = bytes.len();
        if (1..count_width).contains(&size) || count > size.saturating_sub(start) / entry {
            let cause = format!("{size} bytes are too few for its count and {count} entries");
            return Err(Damage::part(kind.name(), cause));
        }
        Ok(Self { kind, shape, bytes, count })
    }

    fn entries(&self) -> impl Iterator<Item = Record<'_>> {
        let Shape(_, start, entry, _) = self.shape;
        self.bytes.get(start..).unwrap_or_default().chunks_exact(entry).take(self.count).map(Record)
    }

    /// Checks that the index at `at` in each entry names an entry of `target`.
    fn check_indexes(&self, at: usize, target: &Self) -> Result<(), Damage> {
        let mut indexes = self.entries().map(|wire| wire.u32(at));
        match indexes.find(|&index| index as usize >= target.count) {
            Some(index) => {
                let (index, name, count) = (index.cast_signed(), target.kind.name(), target.count);
                let cause = format!("it refers to entry {index} of {name}, which has {count}");
                Err(Damage::part(self.kind.name(), cause))
            }
            None => Ok(()),
        }
    }

    /// XRT sizes an array by each wire's argument index.
    fn check_arguments(&self) -> Result<(), Damage> {
        let mut indexes = self.entries().map(|wire| wire.u32(0));
        indexes.find(|&index| limits::KERNEL_PARTS.check(index).is_err()).map_or(Ok(()), |index| {
            Err(Damage::part(
                self.kind.name(),
                format!("it wires argument {}", index.cast_signed()),
            ))
        })
    }
}

/// Checks the tables, and adds what they hold to a binary whose kernels are known.
pub(super) fn read(container: &Container, binary: &mut Binary, depth: Depth) -> Result<(), Damage> {
    let ips = Table::read(container, Kind::IP_LAYOUT, IPS)?;
    let banks = Table::read(container, Kind::MEM_TOPOLOGY, MEMORY)?;
    let wires = Table::read(container, Kind::CONNECTIVITY, WIRES)?;
    let groups = Table::read(container, Kind::GROUP_TOPOLOGY, MEMORY)?;
    let group_wires = Table::read(container, Kind::GROUP_CONNECTIVITY, WIRES)?;
    let clocks = Table::read(container, Kind::CLOCK_FREQ_TOPOLOGY, CLOCKS)?;
    // XRT takes each group table where there is one, and the plain table in its place elsewhere.
    let used_wires = if container.has(Kind::GROUP_CONNECTIVITY) { &group_wires } else { &wires };
    let used_banks = if container.has(Kind::GROUP_TOPOLOGY) { &groups } else { &banks };
    // Without units, no wire is ever followed.
    for (wires, banks) in
        [(&wires, &banks), (used_wires, used_banks)].into_iter().filter(|_| ips.count > 0)
    {
        wires.check_arguments()?;
        wires.check_indexes(4, &ips)?;
        wires.check_indexes(8, banks)?;
    }
    if depth == Depth::Full {
        binary.memory = banks.entries().map(memory).collect();
        binary.clocks = clocks.entries().map(clock).collect();
        place_units(binary, &ips, &wires);
    }
    Ok(())
}

fn place_units(binary: &mut Binary, ips: &Table, wires: &Table) {
    let mut connections = vec![Vec::new(); ips.count];
    for wire in wires.entries() {
        let bank = binary.memory.get(wire.u32(8) as usize);
        if let (Some(unit), Some(bank)) = (connections.get_mut(wire.u32(4) as usize), bank) {
            unit.push(Connection { argument: wire.u32(0).into(), memory: bank.name.clone() });
        }
    }
    const KERNEL: u32 = 1;
    const PS_KERNEL: u32 = 7;
    for (ip, connections) in ips.entries().zip(connections) {
        let name = ip.text(16, 64);
        if let (KERNEL | PS_KERNEL, Some((kernel, unit))) = (ip.u32(0), name.split_once(':'))
            && let Some(kernel) = binary.kernels.iter_mut().find(|k| k.name == kernel)
        {
            let base_address = Some(ip.u64(8)).filter(|&address| address != u64::MAX);
            kernel.layout.push(UnitLayout { name: unit.into(), base_address, connections });
        }
    }
    // The layout is what XRT goes by; the XML's instances stand in where there is none.
    for kernel in binary.kernels.iter_mut().filter(|kernel| !kernel.layout.is_empty()) {
        kernel.compute_units = kernel.layout.iter().map(|unit| unit.name.clone()).collect();
    }
}

fn memory(entry: Record) -> Memory {
    const KINDS: [&str; 12] = [
        "DDR3",
        "DDR4",
        "DRAM",
        "STREAMING",
        "PREALLOCATED",
        "AURORA",
        "HBM",
        "BRAM",
        "URAM",
        "STREAMING_CONNECTION",
        "HOST",
        "PS_KERNEL",
    ];
    let kind = KINDS.get(usize::from(entry.u8(0))).unwrap_or(&"UNKNOWN");
    // A stream keeps routing ids where a bank has its size and address.
    let field = |at| if kind.starts_with("STREAMING") { 0 } else { entry.u64(at) };
    Memory {
        name: entry.text(24, 16).into(),
        kind,
        used: entry.u8(1) != 0,
        base_address: field(16),
        size: field(8).saturating_mul(1024),
    }
}

fn clock(entry: Record) -> Clock {
    let kinds = ["unused", "data", "kernel", "system"];
    let kind = kinds.get(usize::from(entry.u8(2))).unwrap_or(&kinds[0]);
    Clock { name: entry.text(8, 128).into(), kind, mhz: entry.u16(0) }
}
