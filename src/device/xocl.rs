//! Alveo and AWS cards that the xocl driver is bound to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use uuid::Uuid;
use xclbin::{Board, Family};

use super::download_lock::Reading;
use super::state::State;
use super::sysfs::{self, Folder, Pci};
use super::{Device, nodes};
use crate::catalog::Catalog;
use crate::pci::PciAddress;
use crate::{os, text};

pub(super) const XILINX: u64 = 0x10ee;
pub(super) const AMAZON: u64 = 0x1d0f;

/// The attributes of the user function that cannot be read during a download.
const LOCKED: [&str; 4] = ["kdsstat", "xclbinuuid", "memstat_raw", "kds_custat_raw"];

/// The functions of one card.
struct Functions {
    address: PciAddress,
    user: Folder,
    /// The management function, if xclmgmt is bound to it here.
    management: Option<Folder>,
}

pub(crate) fn list(root: &Path, catalog: &Catalog) -> Vec<Device> {
    let pci = Pci::under(root);
    let managed = pci.bound_to("xclmgmt");
    let release = Folder::new(root).text("sys/module/xocl/version");
    let release = release.and_then(|text| Some(text.split([',', ' ']).next()?.to_owned()));
    let mut cards = Vec::new();
    for address in pci.bound_to("xocl") {
        let management = managed.iter().find(|other| other.slot() == address.slot());
        let management = management.map(|&other| pci.function(other));
        cards.push(Functions { address, user: pci.function(address), management });
    }
    // Several cards are read side by side, but not all at once, since each takes a process and a pipe.
    let readings =
        cards.chunks(16).flat_map(|some| some.iter().map(start_reading_locked).collect::<Vec<_>>());

    let mut devices = Vec::new();
    for (functions, reading) in cards.iter().zip(readings) {
        let Functions { address, user, management } = functions;
        let mut card = read(root, functions);
        add_locked(&mut card, root, user, reading);
        card.xrt_release.clone_from(&release);
        card.on_azure = is_on_azure(root, management.is_some(), &card);
        card.lacks_management_driver = card.state == State::NotReady
            && management.is_none()
            && address.slot() != *address
            && pci.function(address.slot()).number("vendor") == Some(XILINX);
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

/// Returns true if a card of this host is seen to hold a binary.
pub(crate) fn holds(card: PciAddress, binary: Uuid) -> bool {
    let attribute = Pci::under("/".as_ref()).function(card).path_of("xclbinuuid");
    let contents = Reading::start(vec![attribute]).finish().unwrap_or_default();
    let mut texts = contents.into_iter().flat_map(|(_, content)| content);
    texts.any(|text| sysfs::binaries_in(&String::from_utf8_lossy(&text)).contains(&binary))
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

/// Reads all that a card shows even during a download.
fn read(root: &Path, functions: &Functions) -> Device {
    let Functions { address, user, management } = functions;
    let rom = user.sub_device("rom");
    let rom_text = |name| rom.as_ref().and_then(|rom| rom.text(name)).unwrap_or_default();
    let mut device = identify(*address, user, &rom_text("VBNV"));
    device.part = xclbin::die(&rom_text("FPGA"));
    device.interface_uuids = user.shell_uuids("interface_uuids");
    device.logic_uuids = user.shell_uuids("logic_uuids");
    // The driver compares timestamps only where the ROM has no UUID, and never on AWS.
    if rom_text("uuid").is_empty() && device.family != Family::Aws {
        device.rom_timestamp =
            rom.as_ref().and_then(|rom| rom.number("timestamp")).filter(|&time| time != 0);
    }
    device.node = node(user);
    device.node_link = Some(nodes::link_to(*address)).filter(|link| os::under(root, link).exists());
    device.sets_clocks = management.as_ref().and_then(|it| it.sub_device("clock_wizard")).is_some();
    // A card can be used even if these two cannot be read.
    let optional = |sub_device| Some(user.sub_device(sub_device)?.without_faults());
    device.host_memory = user
        .without_faults()
        .number("host_mem_size")
        .or_else(|| optional("address_translator")?.number("host_mem_size"));
    // The driver learns which scheduler a card has at the first download. The newer has version 1.0.
    let scheduler = optional("ert_ctrl").and_then(|it| it.text("status"));
    device.has_older_scheduler = scheduler
        .is_some_and(|status| status.contains("Connected: 1") && !status.contains(" 0x10000\n"));
    device.state = state(root, functions);
    device
}

/// Returns the state of a card, without regard to the programs that use it.
fn state(root: &Path, Functions { user, management, .. }: &Functions) -> State {
    if management.as_ref().is_some_and(runs_recovery_image) {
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

fn start_reading_locked(Functions { user, management, .. }: &Functions) -> Reading {
    let mut attributes = LOCKED.map(|name| user.path_of(name)).to_vec();
    let icap = management.as_ref().and_then(|it| it.sub_device("icap"));
    attributes.extend(icap.map(|icap| icap.path_of("sec_level")));
    Reading::start(attributes)
}

/// Adds what a card holds and who uses it, unless it is downloading.
fn add_locked(card: &mut Device, root: &Path, user: &Folder, reading: Reading) {
    let contents = reading.finish();
    let is_locked = contents.is_none();
    let mut texts = HashMap::new();
    for (path, content) in contents.into_iter().flatten() {
        let name = text::file_name(&path).to_owned();
        // A card can be used even if its statistics cannot be read.
        let folder = if name.ends_with("_raw") { &user.without_faults() } else { user };
        texts.insert(name, folder.text_of(&path, content).unwrap_or_default());
    }
    let text = |name: &str| texts.get(name).map_or("", String::as_str);

    card.signature_required = text("sec_level").parse::<u32>().is_ok_and(|level| level > 0);
    card.loaded_uuids = sysfs::binaries_in(text("xclbinuuid"));
    // With binaries in several slots, the table has the units of all of them.
    if card.loaded_uuids.len() == 1 {
        card.loaded_units = units(text("kds_custat_raw"));
    }
    let (contexts, clients) = clients(text("kdsstat"));
    let is_used = contexts > 0 || has_buffers(text("memstat_raw"));
    // The driver gives the host's pids, and none for a buffer. Otherwise only the open node tells.
    if contexts > 0 && os::is_in_hosts_pid_namespace() {
        card.is_held_here = clients.contains(&std::process::id());
    } else if is_used {
        card.is_held_here =
            card.node.as_ref().is_some_and(|node| os::is_open(&os::under(root, node)));
    }
    card.clients = clients;
    if card.state == State::Ready {
        if is_locked || text("kdsstat").contains("unable to give xclbin id") {
            card.state = State::Downloading;
        } else if is_used {
            card.state = State::InUse;
        }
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
