//! Alveo and AWS cards that the xocl driver is bound to.

use std::path::{Path, PathBuf};

use xclbin::{Board, Family};

use super::Device;
use super::state::State;
use super::sysfs::{self, Folder, Pci};
use crate::catalog::Catalog;
use crate::os;
use crate::pci::PciAddress;

pub(super) const XILINX: u64 = 0x10ee;
pub(super) const AMAZON: u64 = 0x1d0f;

pub(crate) fn list(root: &Path, catalog: &Catalog) -> Vec<Device> {
    let pci = Pci::under(root);
    let managed = pci.bound_to("xclmgmt");
    let release = Folder::new(root).text("sys/module/xocl/version");
    let release = release.and_then(|text| Some(text.split([',', ' ']).next()?.to_owned()));
    let card = |address: PciAddress| {
        let management = managed.iter().find(|other| other.slot() == address.slot());
        let management = management.map(|&other| pci.function(other));
        let icap = management.as_ref().and_then(|function| function.sub_device("icap"));
        let level = icap.and_then(|icap| icap.number("sec_level"));
        let function = pci.function(address);
        let mut card = read(root, address, &function);
        card.xrt_release.clone_from(&release);
        card.on_azure = is_on_azure(root, management.is_some(), &card);
        card.signature_required = level.is_some_and(|level| level > 0);
        card.unreadable = function.fault().or_else(|| management?.fault());
        // A card that says it is down fails other attributes for that very reason.
        if card.unreadable.is_some()
            && function.number("ready") != Some(0)
            && !card.state.is_fault()
        {
            card.state = State::Unreadable;
        }
        card.completed_from(catalog)
    };
    pci.bound_to("xocl").into_iter().map(card).collect()
}

/// Azure gives every machine one asset tag. Where no tag can be read, the sign is Azure's shell
/// without a management function.
fn is_on_azure(root: &Path, has_management: bool, card: &Device) -> Option<bool> {
    const ASSET_TAG: &str = "7783-7084-3265-9085-8269-3286-77";
    let machine = Folder::new(root.join("sys/class/dmi/id"));
    let is_azure = match machine.text("chassis_asset_tag").filter(|tag| !tag.is_empty()) {
        Some(tag) => tag == ASSET_TAG,
        None => {
            let vendor = machine.text("sys_vendor");
            card.has_azures_shell()
                && !has_management
                && vendor.is_none_or(|name| name.starts_with("Microsoft"))
        }
    };
    // On any other shell, saying nothing means the same as saying no.
    (is_azure || card.has_azures_shell()).then_some(is_azure)
}

/// Returns the cards that XRT offers to programs, by address: those that are ready and have a node.
pub(crate) fn listed_by_xrt(root: &Path) -> Vec<PciAddress> {
    let pci = Pci::under(root);
    let is_listed = |&address: &PciAddress| {
        let function = pci.function(address);
        function.number("ready").is_some_and(|ready| ready != 0)
            && sysfs::access(root, node(&function).as_deref()) != State::NoNode
    };
    pci.bound_to("xocl").into_iter().filter(is_listed).collect()
}

fn node(function: &Folder) -> Option<PathBuf> {
    function.entry("drm", "renderD").map(|name| Path::new("/dev/dri").join(name))
}

/// Returns a card, as far as its name and PCI ids tell.
pub(super) fn identify(address: PciAddress, function: &Folder, name: &str) -> Device {
    let mut device = Device::named(address, name);
    if function.number("vendor") == Some(AMAZON) {
        device.family = Family::Aws;
    } else if device.family != Family::Aws {
        device.family = Family::Alveo;
    }
    device.board = device.board.or_else(|| {
        Some(Board::with_pci_id(function.number("device")?.try_into().ok()?)?.name.to_owned())
    });
    device
}

fn read(root: &Path, address: PciAddress, function: &Folder) -> Device {
    let rom = function.sub_device("rom");
    let rom_text = |name| rom.as_ref().and_then(|rom| rom.text(name)).unwrap_or_default();
    let mut device = identify(address, function, &rom_text("VBNV"));
    device.part = xclbin::die(&rom_text("FPGA"));
    device.interface_uuids = function.shell_uuids("interface_uuids");
    device.logic_uuids = function.shell_uuids("logic_uuids");
    // The driver compares timestamps only where the ROM has no UUID, and never on AWS.
    if rom_text("uuid").is_empty() && device.family != Family::Aws {
        device.rom_timestamp =
            rom.as_ref().and_then(|rom| rom.number("timestamp")).filter(|&time| time != 0);
    }
    device.loaded_uuids = function.loaded("xclbinuuid");
    device.node = node(function);
    // A card can be used even if these two cannot be read.
    let optional = function.without_faults();
    device.host_memory = optional
        .number("host_mem_size")
        .or_else(|| optional.sub_device("address_translator")?.number("host_mem_size"));
    // With binaries in several slots, the table has the units of all of them.
    if device.loaded_uuids.len() == 1 {
        device.loaded_units = units(&optional.text("kds_custat_raw").unwrap_or_default());
    }

    let kdsstat = function.text("kdsstat").unwrap_or_default();
    let (contexts, clients) = clients(&kdsstat);
    // The driver gives the host's pids. In a container, only the open node tells.
    if contexts > 0 {
        device.is_held_here = if os::is_in_hosts_pid_namespace() {
            clients.contains(&std::process::id())
        } else {
            device.node.as_ref().is_some_and(|node| os::is_open(&os::under(root, node)))
        };
    }
    device.clients = clients;
    device.state = state(root, function, &kdsstat, contexts);
    device
}

fn state(root: &Path, function: &Folder, kdsstat: &str, contexts: u32) -> State {
    if function.number("dev_offline") == Some(1) {
        return State::Offline;
    }
    if function.number("device_bad_state") == Some(1) {
        return State::BadState;
    }
    if function.number("ready").is_none_or(|ready| ready == 0) {
        return State::NotReady;
    }
    match sysfs::access(root, node(function).as_deref()) {
        State::Ready if kdsstat.contains("unable to give xclbin id") => State::Downloading,
        State::Ready if contexts > 0 => State::InUse,
        state => state,
    }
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
