//! Alveo and AWS cards that the xocl driver is bound to, with all that they show even during a download.

use std::path::{Path, PathBuf};

use xclbin::{Board, Family};

use super::facts::{CardFacts, Facts};
use super::state::State;
use super::sysfs::{self, Folder, Pci};
use super::{Device, nodes};
use crate::catalog::Catalog;
use crate::os;
use crate::pci::PciAddress;

pub(super) const XILINX: u64 = 0x10ee;
pub(super) const AMAZON: u64 = 0x1d0f;

pub(crate) fn list(root: &Path, catalog: &Catalog) -> Vec<Device> {
    let pci = Pci::under(root);
    let mut devices = Vec::new();
    for address in pci.bound_to("xocl") {
        let user = pci.function(address);
        let management = pci.management_of(address);
        let mut card = read(root, address, &user, management.as_ref());
        card.unreadable = user.fault().or_else(|| management.as_ref()?.fault());
        // A card that says it is down fails other attributes for that very reason.
        if card.unreadable.is_some() && user.number("ready") != Some(0) && !card.state.is_fault() {
            card.state = State::Unreadable;
        }
        devices.push(card.completed_from(catalog));
    }
    devices
}

/// Azure gives every machine one asset tag. Where no tag can be read, the sign is Azure's shell
/// without a management function.
fn is_on_azure(root: &Path, has_management: bool, has_azures_shell: bool) -> Option<bool> {
    const ASSET_TAG: &str = "7783-7084-3265-9085-8269-3286-77";
    let machine = Folder::new(root.join("sys/class/dmi/id"));
    let is_azure = match machine.text("chassis_asset_tag").filter(|tag| !tag.is_empty()) {
        Some(tag) => tag == ASSET_TAG,
        None => {
            has_azures_shell
                && !has_management
                && machine.text("sys_vendor").is_none_or(|name| name.starts_with("Microsoft"))
        }
    };
    // On any other shell, saying nothing means the same as saying no.
    (is_azure || has_azures_shell).then_some(is_azure)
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

fn read(root: &Path, address: PciAddress, user: &Folder, management: Option<&Folder>) -> Device {
    let rom = user.sub_device("rom");
    let rom_text = |name| rom.as_ref().and_then(|rom| rom.text(name)).unwrap_or_default();
    let device = identify(address, user, &rom_text("VBNV"));
    let state = state(root, user, management);
    // The driver compares timestamps only where the ROM has no UUID, and never on AWS.
    let dated_rom =
        rom.as_ref().filter(|_| rom_text("uuid").is_empty() && device.family != Family::Aws);
    let release = Folder::new(root).text("sys/module/xocl/version");
    // A card can be used even if its host memory and its scheduler cannot be read.
    let optional = |sub_device| Some(user.sub_device(sub_device)?.without_faults());
    let host_memory = user.without_faults().number("host_mem_size");
    // The driver learns which scheduler a card has at the first download. The newer has version 1.0.
    let scheduler = optional("ert_ctrl").and_then(|it| it.text("status")).unwrap_or_default();
    let mut card = CardFacts {
        interface_uuids: user.shell_uuids("interface_uuids"),
        logic_uuids: user.shell_uuids("logic_uuids"),
        rom_timestamp: dated_rom.and_then(|rom| rom.number("timestamp")).filter(|&time| time != 0),
        node_link: Some(nodes::link_to(address)).filter(|link| os::under(root, link).exists()),
        xrt_release: release.and_then(|text| Some(text.split([',', ' ']).next()?.to_owned())),
        host_memory: host_memory
            .or_else(|| optional("address_translator")?.number("host_mem_size")),
        sets_clocks: management.and_then(|it| it.sub_device("clock_wizard")).is_some(),
        has_older_scheduler: scheduler.contains("Connected: 1")
            && !scheduler.contains(" 0x10000\n"),
        lacks_management_driver: state == State::NotReady
            && management.is_none()
            && address.slot() != address
            && Pci::under(root).function(address.slot()).number("vendor") == Some(XILINX),
        ..CardFacts::default()
    };
    card.on_azure = is_on_azure(root, management.is_some(), card.has_azures_shell());
    let part = xclbin::die(&rom_text("FPGA"));
    Device { part, node: node(user), state, facts: Facts::Card(card), ..device }
}

/// Returns the state of a card, without regard to the programs that use it.
fn state(root: &Path, user: &Folder, management: Option<&Folder>) -> State {
    if management.is_some_and(runs_recovery_image) {
        return State::RecoveryImage;
    }
    // A reset sets this attribute to 1, and then to an error. For a while it removes them all.
    let offline = user.text("dev_offline");
    let ready = user.number("ready");
    if offline.is_some_and(|value| value != "0") || (ready.is_none() && user.fault().is_none()) {
        State::Offline
    } else if user.number("device_bad_state") == Some(1) {
        State::BadState
    } else if ready.is_none_or(|ready| ready == 0) {
        State::NotReady
    } else {
        sysfs::access(root, node(user).as_deref())
    }
}

/// The function has an attribute `recovery` too, which must not be read. The driver answers it from the
/// card's registers, and crashes the kernel if the card is being reset.
pub(super) fn runs_recovery_image(management: &Folder) -> bool {
    let name = management.sub_device("rom").and_then(|rom| rom.text("VBNV"));
    name.is_some_and(|name| name.ends_with("_recovery"))
}
