//! The sections that are a count and an array: memory, IP layout, connectivity and clocks.
//!
//! XRT trusts their counts and indexes, so they are checked here.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Deserializer, Serialize};
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, Unaligned};

use crate::container::{Container, Kind};
use crate::layout::{self, ClockEntry, IpEntry, MemoryEntry, Wire};
use crate::limits::{self, Limit};
use crate::spelling::{Word, read_word};
use crate::{ClockFlaw, Connection, Error, Kernel, LayoutFlaw, MemoryFlaw, UnitLayout};

// These are kinds of entry in IP_LAYOUT.
const KERNEL: u32 = 1;
const DNA_CHECKER: u32 = 2;
const DDR4_CONTROLLER: u32 = 3;
const PS_KERNEL: u32 = 7;

const MEMORY_KINDS: [&str; 12] = [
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
const CLOCK_KINDS: [&str; 4] = ["unused", "data", "kernel", "system"];

fn read_memory_kind<'de, D: Deserializer<'de>>(from: D) -> Result<Word, D::Error> {
    read_word(from, &MEMORY_KINDS, "UNKNOWN")
}

fn read_clock_kind<'de, D: Deserializer<'de>>(from: D) -> Result<Word, D::Error> {
    read_word(from, &CLOCK_KINDS, "unused")
}

/// A memory bank or stream of the platform.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Memory {
    /// Its tag, such as `HBM[0]`.
    pub name: CompactString,
    /// Its type, such as `DDR4`.
    #[serde(deserialize_with = "read_memory_kind")]
    pub kind: Word,
    /// Whether the design uses it.
    pub used: bool,
    /// Its first address; 0 for a stream.
    pub base_address: u64,
    /// Its size in bytes; 0 for a stream.
    pub size: u64,
}

/// A clock that the driver sets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Clock {
    /// Its name.
    pub name: String,
    /// `data`, `kernel`, `system` or `unused`.
    #[serde(deserialize_with = "read_clock_kind")]
    pub kind: Word,
    /// Its frequency.
    pub mhz: u16,
}

/// An entry, with what it says of the table that holds it.
trait Entry: FromBytes + Immutable + Unaligned {
    type Count: FromBytes + Into<u32>;
    /// Where the first entry stands, after the count and its padding.
    const START: usize;
    const LIMIT: Limit = limits::TABLE_ENTRIES;
}

impl Entry for MemoryEntry {
    type Count = U32;
    const START: usize = 8;
}

impl Entry for IpEntry {
    type Count = U32;
    const START: usize = 8;
}

impl Entry for Wire {
    type Count = U32;
    const START: usize = 4;
    const LIMIT: Limit = limits::WIRES;
}

impl Entry for ClockEntry {
    type Count = U16;
    const START: usize = 2;
}

struct Table<'a, T> {
    kind: Kind,
    bytes: Cow<'a, [u8]>,
    count: usize,
    entry: PhantomData<T>,
}

impl<'a, T: Entry> Table<'a, T> {
    /// An absent or empty section is a table of no entries.
    fn read(container: &'a Container, kind: Kind) -> Result<Self, Error> {
        let bytes = container.read(kind)?.unwrap_or_default();
        let declared = layout::first::<T::Count>(&bytes).map(Into::into);
        let count = declared.unwrap_or(0) as usize;
        let size = bytes.len();
        T::LIMIT.check(count)?;
        let table = Self { kind, bytes, count, entry: PhantomData };
        if (declared.is_none() && size > 0) || table.entries().len() < count {
            let cause = format!("{size} bytes are too few for its count and {count} entries");
            return Err(Error::part(kind.name(), cause));
        }
        Ok(table)
    }

    fn entries(&self) -> &[T] {
        let entries = self.bytes.get(T::START..).and_then(|rest| layout::entries(rest, self.count));
        entries.unwrap_or_default()
    }
}

impl Table<'_, Wire> {
    /// Checks that each wire joins an argument of a unit to a bank. XRT sizes an array by the
    /// argument's index.
    fn check(&self, ips: &Table<IpEntry>, banks: &Table<MemoryEntry>) -> Result<(), Error> {
        let damaged = |cause: String| Err(Error::part(self.kind.name(), cause));
        for wire in self.entries() {
            if limits::KERNEL_PARTS.check(wire.argument.get()).is_err() {
                return damaged(format!("it wires argument {}", wire.argument.get().cast_signed()));
            }
            let ends = [(wire.ip, ips.kind, ips.count), (wire.bank, banks.kind, banks.count)];
            for (index, table, count) in ends {
                if index.get() as usize >= count {
                    let index = index.get().cast_signed();
                    let name = table.name();
                    return damaged(format!(
                        "it refers to entry {index} of {name}, which has {count}"
                    ));
                }
            }
        }
        Ok(())
    }
}

/// What the tables hold, besides the kernels' units.
pub(crate) struct Tables {
    pub memory: Arc<[Memory]>,
    pub memory_flaw: Option<MemoryFlaw>,
    pub layout_flaw: Option<LayoutFlaw>,
    pub checks_dna: bool,
    pub clocks: Arc<[Clock]>,
    pub clock_flaw: Option<ClockFlaw>,
    /// Whether any argument is wired to memory.
    pub is_wired: bool,
}

/// Checks the tables, and gives each kernel its units.
pub(crate) fn read(container: &Container, kernels: &mut [Kernel]) -> Result<Tables, Error> {
    let ips = Table::read(container, Kind::IP_LAYOUT)?;
    let banks = Table::read(container, Kind::MEM_TOPOLOGY)?;
    let wires = Table::read(container, Kind::CONNECTIVITY)?;
    let groups = Table::read(container, Kind::GROUP_TOPOLOGY)?;
    let group_wires = Table::read(container, Kind::GROUP_CONNECTIVITY)?;
    let clocks = Table::read(container, Kind::CLOCK_FREQ_TOPOLOGY)?;
    // XRT takes each group table where there is one, and the plain table in its place elsewhere.
    let used_wires = if container.has(Kind::GROUP_CONNECTIVITY) { &group_wires } else { &wires };
    let used_banks = if container.has(Kind::GROUP_TOPOLOGY) { &groups } else { &banks };
    // Without units, no wire is ever followed.
    if ips.count > 0 {
        used_wires.check(&ips, used_banks)?;
    }
    let plain_banks: Arc<[Memory]> = banks.entries().iter().map(memory).collect();
    // The plain table names single banks, as people know them. It may be stale.
    if wires.count > 0 && wires.check(&ips, &banks).is_ok() {
        place_units(kernels, ips.entries(), wires.entries(), &plain_banks);
    } else {
        let used_banks: Vec<Memory> = used_banks.entries().iter().map(memory).collect();
        place_units(kernels, ips.entries(), used_wires.entries(), &used_banks);
    }
    Ok(Tables {
        memory: plain_banks,
        memory_flaw: memory_flaw(&banks),
        layout_flaw: layout_flaw(&ips),
        checks_dna: ips.entries().iter().any(|ip| ip.kind == DNA_CHECKER),
        clocks: clocks.entries().iter().map(clock).collect(),
        clock_flaw: clock_flaw(&clocks),
        is_wired: wires.count > 0 || group_wires.count > 0,
    })
}

fn memory_flaw(banks: &Table<MemoryEntry>) -> Option<MemoryFlaw> {
    let want = MemoryEntry::START + size_of_val(banks.entries());
    match banks.bytes.len() {
        0 => Some(MemoryFlaw::Missing),
        have => (have != want).then_some(MemoryFlaw::Size { have, want }),
    }
}

fn layout_flaw(ips: &Table<IpEntry>) -> Option<LayoutFlaw> {
    if ips.bytes.is_empty() {
        return Some(LayoutFlaw::Missing);
    }
    for ip in ips.entries().iter().filter(|ip| ip.kind == DDR4_CONTROLLER) {
        let bank = ip.name.strip_prefix(b"SRSR-BANK");
        let names_a_bank = bank.is_some_and(|number| number[0].is_ascii_hexdigit());
        if ip.name[..4].eq_ignore_ascii_case(b"SRSR") && !names_a_bank {
            return Some(LayoutFlaw::SelfRefreshName);
        }
    }
    None
}

fn clock_flaw(table: &Table<ClockEntry>) -> Option<ClockFlaw> {
    // The driver stops reading at the first clock that is unused.
    let all_kinds = table.entries().iter().map(clock_kind);
    let kinds: Vec<&str> = all_kinds.take_while(|&kind| kind != "unused").collect();
    if table.bytes.is_empty() {
        Some(ClockFlaw::Missing)
    } else if table.count > 4 {
        Some(ClockFlaw::TooMany)
    } else if !kinds.contains(&"data") {
        Some(ClockFlaw::NoDataClock)
    } else if !kinds.contains(&"kernel") {
        Some(ClockFlaw::NoKernelClock)
    } else {
        None
    }
}

fn place_units(kernels: &mut [Kernel], ips: &[IpEntry], wires: &[Wire], banks: &[Memory]) {
    let mut connections = vec![Vec::new(); ips.len()];
    for wire in wires {
        let bank = banks.get(wire.bank.get() as usize);
        if let (Some(unit), Some(bank)) = (connections.get_mut(wire.ip.get() as usize), bank) {
            let memory = bank.name.clone();
            unit.push(Connection { argument: wire.argument.get().into(), memory });
        }
    }
    const AP_CTRL_NONE: u32 = 2;
    for (ip, connections) in ips.iter().zip(connections) {
        let name = layout::string(&ip.name);
        if let (KERNEL | PS_KERNEL, Some((kernel, unit))) = (ip.kind.get(), name.split_once(':'))
            && let Some(kernel) = kernels.iter_mut().find(|k| k.name == kernel)
        {
            let base_address = Some(ip.base_address.get()).filter(|&address| address != u64::MAX);
            kernel.layout.push(UnitLayout {
                name: unit.into(),
                base_address,
                connections,
                footprint: Default::default(),
            });
            // XRT goes by the protocol in this table, and older XML names none.
            let protocol = ip.properties.get() >> 8 & 0xff;
            if ip.kind == KERNEL && protocol == AP_CTRL_NONE && kernel.can_be_started() {
                kernel.protocol = Some("ap_ctrl_none".into());
            }
        }
    }
    // The layout is what XRT goes by; the XML's instances stand in where there is none.
    for kernel in kernels.iter_mut().filter(|kernel| !kernel.layout.is_empty()) {
        kernel.layout.shrink_to_fit();
        kernel.compute_units = kernel.layout.iter().map(|unit| unit.name.clone()).collect();
    }
}

fn memory(entry: &MemoryEntry) -> Memory {
    let kind = MEMORY_KINDS.get(usize::from(entry.kind)).unwrap_or(&"UNKNOWN");
    // A stream keeps routing ids where a bank has its size and address.
    let field = |value: U64| if kind.starts_with("STREAMING") { 0 } else { value.get() };
    Memory {
        name: layout::string(&entry.tag).into(),
        kind,
        used: entry.used != 0,
        base_address: field(entry.base_address),
        size: field(entry.kib).saturating_mul(1024),
    }
}

fn clock_kind(entry: &ClockEntry) -> &'static str {
    CLOCK_KINDS.get(usize::from(entry.kind)).unwrap_or(&"unused")
}

fn clock(entry: &ClockEntry) -> Clock {
    Clock {
        name: layout::string(&entry.name).into(),
        kind: clock_kind(entry),
        mhz: entry.mhz.get(),
    }
}
