//! What a card holds and who uses it.
//!
//! The driver keeps these attributes locked for as long as the card downloads, and a read then sleeps
//! in the kernel. So a thread reads them, and a card whose thread falls asleep is downloading.

use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::Device;
use super::facts::Facts;
use super::state::State;
use super::sysfs::{self, Pci};
use crate::os;
use crate::os::blocking::BlockingRead;
use crate::pci::PciAddress;

struct Attributes {
    xclbinuuid: String,
    kdsstat: String,
    memstat_raw: String,
    kds_custat_raw: String,
    /// The units that ran both before and after the other attributes were read.
    running_units: Vec<String>,
    sec_level: Option<u64>,
    fault: Option<String>,
}

fn start_reading(root: &Path, card: PciAddress) -> BlockingRead<Attributes> {
    let root = PathBuf::from(root);
    BlockingRead::start(format!("{} {card}", root.display()), move || {
        let pci = Pci::under(&root);
        let user = pci.function(card);
        let icap = pci.management_of(card).and_then(|management| management.sub_device("icap"));
        // A card can be used even if its statistics cannot be read.
        let statistics = |name| user.without_faults().text(name).unwrap_or_default();
        let kds_custat_raw = statistics("kds_custat_raw");
        let (kdsstat, memstat_raw) =
            (user.text("kdsstat").unwrap_or_default(), statistics("memstat_raw"));
        let mut running_units = running_units(&kds_custat_raw);
        if !running_units.is_empty() && statistics("kds_custat_raw") != kds_custat_raw {
            running_units.clear();
        }
        Attributes {
            kdsstat,
            xclbinuuid: user.text("xclbinuuid").unwrap_or_default(),
            memstat_raw,
            kds_custat_raw,
            running_units,
            sec_level: icap.as_ref().and_then(|icap| icap.number("sec_level")),
            fault: user.fault().or_else(|| icap?.fault()),
        }
    })
}

/// Adds the usage to the cards among these devices. One that is known to be downloading is not asked.
pub(crate) fn add<'a>(
    devices: impl IntoIterator<Item = &'a mut Device>,
    root: &Path,
    is_downloading: impl Fn(PciAddress) -> bool,
) {
    let bound = Pci::under(root).bound_to("xocl");
    let mut reads = Vec::new();
    for device in devices {
        if let Some(card) = device.address.filter(|address| bound.contains(address)) {
            reads.push((device, (!is_downloading(card)).then(|| start_reading(root, card))));
        }
    }
    for (device, read) in reads {
        match read.and_then(BlockingRead::finish) {
            Some(attributes) => attributes.add_to(device, root),
            None if device.state == State::Ready => device.state = State::Downloading,
            None => {}
        }
    }
}

/// Returns true if a card of this host is seen to hold a binary.
pub(crate) fn holds(card: PciAddress, binary: Uuid) -> bool {
    let attributes = start_reading("/".as_ref(), card).finish();
    attributes.is_some_and(|read| sysfs::binaries_in(&read.xclbinuuid).contains(&binary))
}

impl Attributes {
    fn add_to(self, device: &mut Device, root: &Path) {
        let Facts::Card(card) = &mut device.facts else { return };
        card.signature_required = self.sec_level.is_some_and(|level| level > 0);
        device.loaded_uuids = sysfs::binaries_in(&self.xclbinuuid);
        // With binaries in several slots, the table has the units of all of them.
        if device.loaded_uuids.len() == 1 {
            card.loaded_units = units(&self.kds_custat_raw);
        }
        let (contexts, clients) = clients(&self.kdsstat);
        let is_used = contexts > 0 || has_buffers(&self.memstat_raw);
        card.hung_units = if is_used { Vec::new() } else { self.running_units };
        // The driver gives the host's pids, and none for a buffer. Otherwise only the open node tells.
        if contexts > 0 && os::is_in_hosts_pid_namespace() {
            card.is_held_here = clients.contains(&std::process::id());
        } else if is_used {
            card.is_held_here =
                device.node.as_ref().is_some_and(|node| os::is_open(&os::under(root, node)));
        }
        device.clients = clients;
        // A card that is down fails its attributes for that very reason.
        if self.fault.is_some() && device.state != State::NotReady && !device.state.is_fault() {
            device.state = State::Unreadable;
        } else if device.state == State::Ready && self.kdsstat.contains("unable to give xclbin id")
        {
            device.state = State::Downloading;
        } else if device.state == State::Ready && is_used {
            device.state = State::InUse;
        }
        device.unreadable = device.unreadable.take().or(self.fault);
    }
}

/// Returns true if a program has a buffer in one of the card's banks.
///
/// The second number of each line of `memstat_raw` counts buffers. The banks come first. A line with a
/// negative count follows, and then a line for each type of buffer.
fn has_buffers(memstat: &str) -> bool {
    const PEER_TO_PEER: usize = 2;
    let mut counts = memstat.lines().filter_map(|line| line.split(' ').nth(1)?.parse::<i32>().ok());
    let in_banks: i64 = counts.by_ref().take_while(|&count| count >= 0).map(i64::from).sum();
    // The driver itself keeps one buffer of this type, for a kernel with a fast adapter.
    let drivers_own = counts.nth(PEER_TO_PEER).is_some_and(|count| count > 0);
    in_banks > i64::from(drivers_own)
}

/// Returns the number of live contexts in `kdsstat`, and the processes that hold them.
fn clients(kdsstat: &str) -> (u32, Vec<u32>) {
    let numbers_after = |label: &str| {
        let rest = kdsstat.split_once(label).map_or("", |(_, rest)| rest);
        rest.split_whitespace().map_while(|word| word.parse::<u32>().ok())
    };
    (numbers_after("contexts:").next().unwrap_or(0), numbers_after("client pid:").collect())
}

/// Returns the names in `kds_custat_raw`, without the copy engine that is the shell's own.
fn units(table: &str) -> Vec<String> {
    let names = table.lines().filter_map(|line| line.split(',').find(|field| field.contains(':')));
    names.filter(|name| !name.starts_with("m2m:")).map(str::to_owned).collect()
}

/// Returns the units that have been started, and were neither done nor idle when the driver last looked.
///
/// A line of the table ends with the unit's control register and its number of runs. When a program leaves a
/// unit that hangs, the driver of 2.25 shows nothing but this, and that of 2.13 also refuses every download.
fn running_units(table: &str) -> Vec<String> {
    const DONE_IDLE_OR_RESTARTING: u32 = 0x86;
    let is_running = |line: &&str| {
        let mut fields = line.rsplit(',');
        let has_run = fields.next().is_some_and(|runs| runs.trim() != "0");
        let control =
            fields.next().and_then(|word| u32::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        has_run && control.is_some_and(|control| control & DONE_IDLE_OR_RESTARTING == 0)
    };
    table.lines().filter(is_running).flat_map(units).collect()
}
