//! Devices that stand for a kind of card, where there is none to read.

use xclbin::{Architecture, Family, Format};

use super::facts::{CardFacts, EdgeFacts, Facts};
use super::processors::{self, Processor};
use super::state::State;
use super::{Device, amdxdna, zocl};
use crate::binary::Binary;
use crate::catalog::{Catalog, EdgeBoard, Shell};
use crate::error::{Error, ErrorKind};
use crate::package::Package;
use crate::text;
use crate::text::terms::{CARDS, LIKE, SHELL};

pub(super) fn named(name: &str, catalog: &Catalog) -> Result<Device, Error> {
    // `v++ --platform` takes a platform's file too.
    let name = name.strip_suffix(".xpfm").map_or(name, |file| text::file_name(file.as_ref()));
    if let Some(shell) = catalog.named(&name.into()).or_else(|| catalog.aws(&name.into())) {
        return Ok(running(shell, catalog).completed_from(catalog));
    }
    if let Some(board) = catalog.board(name) {
        return Ok(bare(board));
    }
    let npu = amdxdna::named(name, name);
    if npu.npu().is_some() {
        return Ok(npu);
    }
    let ids = name.trim().to_lowercase();
    let ids = ids.strip_prefix("1022:").and_then(|id| u64::from_str_radix(id, 16).ok());
    if let Some(npu) = ids.and_then(|id| amdxdna::with_ids(name, id, None)) {
        return Ok(npu);
    }
    let generation = match (&*name.to_lowercase().replace([' ', '-'], ""), processors::named(name))
    {
        ("xdna" | "xdna1", _) => 1,
        ("xdna2", _) => 4,
        (_, Some(Processor::WithNpu(Some(generation)))) => generation,
        (_, Some(Processor::WithoutNpu)) => {
            return Err(Error::usage(format!("the processor `{name}` has no NPU")).with_fix(
                "run the design on a Ryzen AI processor, such as an 8845HS or an HX 370",
            ));
        }
        _ => return Err(no_such_shell(name, catalog)),
    };
    Ok(amdxdna::named(name, &format!("npu{generation}")))
}

fn no_such_shell(name: &str, catalog: &Catalog) -> Error {
    let mut known = vec!["phoenix", "strix", "krackan"];
    for shell in catalog.all() {
        known.extend(shell.platform.iter().chain([&shell.name]).map(|name| name.as_str()));
    }
    known.extend(catalog.boards().map(|board| board.name.as_str()));
    let mut lines = vec![format!("the catalog has no shell `{name}`")];
    let similar = text::similar(name, known.into_iter());
    if !similar.is_empty() {
        lines.push(format!("similar: {}", similar.join(", ")));
    }
    Error::of_lines(ErrorKind::Usage, lines).with_fix(format!(
        "pick one from `xclmatch shells`, or give {LIKE} and a binary that was built for yours"
    ))
}

fn bare(board: &EdgeBoard) -> Device {
    zocl::board_device(board.name.clone(), "", Some(board))
}

pub(super) fn like(binary: &Binary, catalog: &Catalog) -> Result<Device, Error> {
    let unidentified = |what: &str| {
        Error::input(
            &binary.path,
            format!("it does not show {what}, so it cannot stand for a device"),
        )
        .with_fix(format!("name another binary, or use {SHELL} or {CARDS}"))
    };
    if binary.format == Format::ShellPackage {
        return Ok(with_package(&Package::of_binary(binary)?, catalog));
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
            ..zocl::board_device(platform.to_string(), platform.as_str(), None)
        },
        _ if binary.identifies_its_shell() => {
            let mut card = with_package(&package, catalog);
            // A card goes by its shell's name, and a binary by its platform's.
            if let Some(shell) = card.identify(catalog) {
                (card.id, card.name) = (shell.name.to_string(), shell.name.clone());
            }
            Device { part: card.part.clone().or(binary.part.clone()), ..card }
        }
        _ => return Err(unidentified("its shell's interface UUID or ROM timestamp")),
    })
}

/// Returns a card as it would be if it ran `shell`.
fn running(shell: &Shell, catalog: &Catalog) -> Device {
    Device {
        family: shell.family,
        board: shell.board.clone(),
        part: shell.part.as_deref().and_then(xclbin::die),
        facts: Facts::Card(CardFacts {
            interface_uuids: catalog.interfaces(shell).cloned().collect(),
            logic_uuids: shell.logic_uuids.clone(),
            rom_timestamp: shell.rom_timestamp,
            ..CardFacts::default()
        }),
        ..Device::named(&shell.name, shell.name.clone())
    }
}

pub(super) fn with_package(package: &Package, catalog: &Catalog) -> Device {
    let mut card = Device {
        family: Family::Alveo,
        facts: Facts::Card(CardFacts {
            interface_uuids: package.interface_uuids.clone(),
            logic_uuids: package.logic_uuid.iter().cloned().collect(),
            rom_timestamp: package.rom_timestamp,
            ..CardFacts::default()
        }),
        ..Device::named("", package.name.clone())
    }
    .completed_from(catalog);
    let uuid = package.interface_uuids.last().or(package.logic_uuid.as_ref());
    card.id = match uuid {
        Some(uuid) if card.name.is_empty() => uuid.to_string(),
        _ => card.name.to_string(),
    };
    card
}

/// Returns the device with nothing in the way that its state put there. A card with a bare base
/// gets the one shell that goes on it; one that shows no shell stays without.
pub(crate) fn without_state(device: Device, catalog: &Catalog) -> Device {
    if device.state == State::OwnDesign {
        return device;
    }
    let shells = match device.bare_base(catalog) {
        Some(base) if device.state == State::BaseShellOnly => catalog.shells_on(base),
        _ => Vec::new(),
    };
    let mut device = Device { state: State::Ready, ..device };
    if device.family == Family::Edge {
        device.facts = Facts::Edge(EdgeFacts { ignores_firmware: true, ..device.edge().clone() });
    } else if let Facts::Card(card) = &mut device.facts {
        card.host_memory = None;
        if let [shell] = shells.as_slice() {
            device.name = shell.name.clone();
            card.interface_uuids = catalog.interfaces(shell).cloned().collect();
            card.logic_uuids.clone_from(&shell.logic_uuids);
        }
    }
    device
}
