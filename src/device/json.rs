//! A device in JSON, as `devices --json` writes it and as a saved inventory holds it.
//!
//! These types are the stored format. The library's own types may change without them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::apps::InstalledApp;
use crate::{Emulation, Family, PciAddress, PlatformName, Processor, ShellUuid, Soc, State};

/// A device that takes xclbins. Its JSON form is one entry of an inventory.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
pub(crate) struct Device {
    /// Its PCI address where it has one; `host/address` among several hosts.
    id: String,
    /// The host that it is in.
    host: Option<String>,
    /// What its shell calls itself; empty where that cannot be read.
    name: PlatformName,
    /// The kind of device.
    family: Family,
    /// The board, such as `u50`.
    board: Option<String>,
    /// The FPGA die, such as `xcu50`.
    part: Option<String>,
    /// The address of its user function.
    address: Option<PciAddress>,
    /// The interfaces that its shell offers to binaries.
    interface_uuids: Vec<ShellUuid>,
    /// The UUIDs of the shell itself.
    logic_uuids: Vec<ShellUuid>,
    /// The ROM timestamp, on shells where the driver compares it.
    rom_timestamp: Option<u64>,
    /// Whether the driver takes only signed binaries.
    signature_required: bool,
    /// Set on NPUs of a known model.
    npu: Option<Npu>,
    /// Set on emulated devices.
    emulation: Option<Emulation>,
    /// The processor that would run a binary's ELF code.
    processor: Option<Processor>,
    /// Its condition. A free device is one that is `ready`.
    state: State,
    /// The binaries on it: at most one, except where the driver has slots.
    loaded_uuids: Vec<Uuid>,
    /// The processes that hold a context on it.
    clients: Vec<u32>,
    /// Its node under `/dev`.
    node: Option<PathBuf>,
    /// Which config line keeps it from being used.
    banned: Option<String>,
    /// The attribute in sysfs that could not be read, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    unreadable: Option<String>,
    /// Who has leased it. No verdict depends on that.
    #[serde(skip_serializing_if = "Option::is_none")]
    lease: Option<Holder>,
    /// XRT's index for it, where that was asked for and XRT lists it.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
    /// An edge board's family of chip.
    #[serde(skip_serializing_if = "Option::is_none")]
    soc: Option<Soc>,
    /// The firmware files that an edge board has loaded, where its device tree could be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    firmware: Option<Vec<String>>,
    /// The installed app that an edge board runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    app: Option<String>,
    /// The apps that are installed on an edge board.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    apps: Vec<InstalledApp>,
    /// The release of its host's XRT, such as `2.13.466`.
    #[serde(skip_serializing_if = "Option::is_none")]
    xrt_release: Option<String>,
}

impl From<crate::Device> for Device {
    fn from(own: crate::Device) -> Self {
        Self {
            id: own.id,
            host: own.host,
            name: own.name,
            family: own.family,
            board: own.board,
            part: own.part,
            address: own.address,
            interface_uuids: own.interface_uuids,
            logic_uuids: own.logic_uuids,
            rom_timestamp: own.rom_timestamp,
            signature_required: own.signature_required,
            npu: own.npu.map(Into::into),
            emulation: own.emulation,
            processor: own.processor,
            state: own.state,
            loaded_uuids: own.loaded_uuids,
            clients: own.clients,
            node: own.node,
            banned: own.banned,
            unreadable: own.unreadable,
            lease: own.lease.map(Into::into),
            index: own.index,
            soc: own.soc,
            firmware: own.firmware,
            app: own.app,
            apps: own.apps,
            xrt_release: own.xrt_release,
        }
    }
}

impl From<Device> for crate::Device {
    fn from(stored: Device) -> Self {
        Self {
            id: stored.id,
            host: stored.host,
            name: stored.name,
            family: stored.family,
            board: stored.board,
            part: stored.part,
            address: stored.address,
            interface_uuids: stored.interface_uuids,
            logic_uuids: stored.logic_uuids,
            rom_timestamp: stored.rom_timestamp,
            signature_required: stored.signature_required,
            npu: stored.npu.map(Into::into),
            emulation: stored.emulation,
            processor: stored.processor,
            state: stored.state,
            loaded_uuids: stored.loaded_uuids,
            clients: stored.clients,
            node: stored.node,
            banned: stored.banned,
            unreadable: stored.unreadable,
            lease: stored.lease.map(Into::into),
            index: stored.index,
            soc: stored.soc,
            firmware: stored.firmware,
            app: stored.app,
            apps: stored.apps,
            xrt_release: stored.xrt_release,
            ..Self::default()
        }
    }
}

/// An NPU's model.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
struct Npu {
    /// The number in `npu1` or `npu4`.
    generation: u8,
    /// The width of its array.
    columns: u16,
}

impl From<crate::Npu> for Npu {
    fn from(own: crate::Npu) -> Self {
        Self { generation: own.generation, columns: own.columns }
    }
}

impl From<Npu> for crate::Npu {
    fn from(stored: Npu) -> Self {
        Self { generation: stored.generation, columns: stored.columns }
    }
}

/// The holder of a device's lease. What this process may not see of it is missing.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
struct Holder {
    /// Its process.
    pid: Option<u32>,
    /// Its user's name, or else the number.
    user: Option<String>,
    /// The name of its program, without any argument.
    command: Option<String>,
    /// When it took the lease, in Unix seconds.
    since: Option<u64>,
    /// How many jobs wait for the device.
    waiting: usize,
}

impl From<crate::Holder> for Holder {
    fn from(own: crate::Holder) -> Self {
        Self {
            pid: own.pid,
            user: own.user,
            command: own.command,
            since: own.since,
            waiting: own.waiting,
        }
    }
}

impl From<Holder> for crate::Holder {
    fn from(stored: Holder) -> Self {
        Self {
            pid: stored.pid,
            user: stored.user,
            command: stored.command,
            since: stored.since,
            waiting: stored.waiting,
        }
    }
}
