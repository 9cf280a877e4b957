//! Devices that stand for a kind of card, where there is none to read.

use std::path::Path;

use super::inventory::Inventory;
use super::state::State;
use super::{Device, amdxdna, zocl};
use crate::catalog::Catalog;
use crate::catalog::board::EdgeBoard;
use crate::catalog::shell::Shell;
use crate::config::Config;
use crate::error::{Error, Problem};
use crate::ids::{Architecture, Family, board};
use crate::package::{self, Package};
use crate::scan::search::Search;
use crate::xclbin::{Binary, Format};
use crate::{os, text};

impl Inventory {
    /// One ready device for each catalog shell, named in either of its spellings, or for each
    /// NPU model (`npu1`, `npu4` to `npu6`) or edge board (`kv260`).
    ///
    /// # Errors
    /// [`Error::Usage`] for a name that the catalog lacks, with similar ones.
    pub fn from_shells(
        names: impl IntoIterator<Item = impl AsRef<str>>,
        config: &Config,
    ) -> Result<Self, Error> {
        let devices = names.into_iter().map(|name| named(name.as_ref().trim(), &config.catalog));
        Ok(Self::of_distinct(devices.collect::<Result<_, _>>()?, config))
    }

    /// One ready device for each shell that these binaries were built for. An emulation build
    /// stands for the real card too.
    ///
    /// # Errors
    /// [`Error::Input`] for a binary that cannot be read, or does not identify its shell.
    pub fn like(
        binaries: impl IntoIterator<Item = impl AsRef<Path>>,
        config: &Config,
    ) -> Result<Self, Error> {
        let mut devices = Vec::new();
        for path in binaries {
            let path = path.as_ref();
            package::platform::refuse(path)?;
            let found = Search::default().path(path).run()?.binaries;
            if found.is_empty() {
                return Err(Problem::new(path, "it holds no binary").fix("name one").into());
            }
            for binary in &found {
                devices.push(like(binary, &config.catalog)?);
            }
        }
        Ok(Self::of_distinct(devices, config))
    }

    /// Two shells of one name are told apart by a number.
    fn of_distinct(devices: Vec<Device>, config: &Config) -> Self {
        let mut distinct: Vec<Device> = Vec::new();
        for device in devices {
            if !distinct.contains(&device) {
                distinct.push(device);
            }
        }
        Self::default().joined(Self { devices: distinct, ..Self::default() }, config)
    }
}

fn named(name: &str, catalog: &Catalog) -> Result<Device, Error> {
    // `v++ --platform` takes a platform's file too.
    let name = name.strip_suffix(".xpfm").map_or(name, |file| os::file_name(file.as_ref()));
    if let Some(shell) = catalog.named(&name.into()).or_else(|| catalog.aws(&name.into())) {
        return Ok(Device::running(shell, catalog).consult(catalog));
    } else if let Some(board) = catalog.board(name) {
        return Ok(bare(board));
    }
    Some(amdxdna::named(name, name)).filter(|device| device.npu.is_some()).ok_or_else(|| {
        let shells = catalog.all();
        let spellings = shells.iter().flat_map(|shell| shell.platform.iter().chain([&shell.name]));
        let boards = catalog.boards().map(|board| board.name.as_str());
        let similar = text::similar(name, spellings.map(|name| name.as_str()).chain(boards).chain(["phoenix", "strix", "krackan"]));
        let hint = (!similar.is_empty()).then(|| format!("similar: {}", similar.join(", ")));
        let fix = "fix: pick one from `xclmatch shells`, or give --like and a binary that was built for yours";
        let lines = [Some(format!("the catalog has no shell `{name}`")), hint, Some(fix.into())];
        Error::Usage(text::lines(lines.into_iter().flatten()))
    })
}

fn bare(board: &EdgeBoard) -> Device {
    zocl::described(board.name.clone(), "", Some(board))
}

fn like(binary: &Binary, catalog: &Catalog) -> Result<Device, Problem> {
    let unidentified = |what: &str| {
        Problem::new(
            &binary.path,
            format!("it does not show {what}, so it cannot stand for a device"),
        )
        .fix("name another binary, or use --shell or --cards")
    };
    if binary.format == Format::ShellPackage {
        return Ok(Device::with_package(&Package::of_binary(binary)?, catalog));
    }
    if binary.is_pynq_memory_map() {
        return Err(unidentified("a board, being PYNQ's generated memory map"));
    }
    let platform = &binary.platform;
    let package = Package {
        name: platform.clone(),
        interface_uuids: binary.interface_uuids.clone(),
        logic_uuid: None,
        rom_timestamp: binary.timestamp(),
    };
    Ok(match (binary.family, catalog.board_in(platform.as_str())) {
        (Family::Aws, _) => Device::named(platform, platform.clone()),
        (Family::Npu, _) => match binary.aie.and_then(|aie| aie.generation) {
            Some(Architecture::Aie2) => amdxdna::named("npu1", "npu1"),
            Some(Architecture::Aie2p) => amdxdna::named("npu4", "npu4"),
            None => return Err(unidentified("its NPU's generation")),
        },
        (Family::Edge, Some(board)) => bare(board),
        (Family::Edge, None) if package.interface_uuids.is_empty() => Device {
            part: binary.part.clone(),
            ..zocl::described(platform.to_string(), platform.as_str(), None)
        },
        _ if binary.identifies_its_shell() => {
            let mut card = Device::with_package(&package, catalog);
            // A card goes by its shell's name, and a binary by its platform's.
            if let Some(shell) = card.identify(catalog) {
                (card.id, card.name) = (shell.name.to_string(), shell.name.clone());
            }
            Device { part: card.part.clone().or(binary.part.clone()), ..card }
        }
        _ => return Err(unidentified("its shell's interface UUID or ROM timestamp")),
    })
}

impl Device {
    /// A card as it would be if it ran `shell`.
    fn running(shell: &Shell, catalog: &Catalog) -> Self {
        Self {
            family: shell.family,
            board: shell.board.clone(),
            part: shell.part.as_deref().and_then(board::die),
            interface_uuids: catalog.interfaces(shell).cloned().collect(),
            logic_uuids: shell.logic_uuids.clone(),
            rom_timestamp: shell.rom_timestamp,
            ..Self::named(&shell.name, shell.name.clone())
        }
    }

    pub(super) fn with_package(package: &Package, catalog: &Catalog) -> Self {
        let mut card = Self {
            family: Family::Alveo,
            interface_uuids: package.interface_uuids.clone(),
            logic_uuids: package.logic_uuid.iter().cloned().collect(),
            rom_timestamp: package.rom_timestamp,
            ..Self::named("", package.name.clone())
        }
        .consult(catalog);
        let uuid = package.interface_uuids.last().or(package.logic_uuid.as_ref());
        card.id = match uuid.filter(|_| card.name.is_empty()) {
            Some(uuid) => uuid.to_string(),
            None => card.name.to_string(),
        };
        card
    }

    /// The device with nothing in the way that its state put there. A card with a bare base gets
    /// the one shell that goes on it; one that shows no shell stays without.
    pub(crate) fn whatever_its_state(self, catalog: &Catalog) -> Self {
        let base = self.bare_base(catalog).filter(|_| self.state == State::BaseShellOnly);
        let shells = base.map(|base| catalog.shells_on(base)).unwrap_or_default();
        let mut device = Self { state: State::Ready, ignores_firmware: true, ..self };
        if let [shell] = shells.as_slice() {
            let Self { name, interface_uuids, logic_uuids, .. } = Self::running(shell, catalog);
            device = Self { name, interface_uuids, logic_uuids, ..device };
        }
        device
    }
}
