//! Feature names: one for each binary, standing for all that it demands of a single card.
//!
//! It has to be one name. Two names joined by "and" could be met by two different cards of a
//! node, and Slurm refuses an "or" as soon as one side is a feature that no node has. So a card
//! lists every demand that it meets. The matcher decides which those are: each is tried on it as
//! a made-up binary.
//!
//! Names are stored in clusters' configs, and must stay the same from release to release.

use std::collections::BTreeSet;

use uuid::Uuid;
use xclbin::{
    AiePartition, Architecture, Board, Description, Evidence, Family, PlatformName, Processor,
    ShellUuid,
};

use crate::binary::Binary;
use crate::catalog::Catalog;
use crate::device::facts::{CardFacts, Facts, NpuFacts};
use crate::device::{Device, Npu, State};
use crate::matching::{self, MOST_UNITS, Verdict};

/// Kubernetes' limit on a label's name.
const LONGEST: usize = 63;
/// Up to this many interfaces on a card, every combination of them is listed.
const COMBINED: usize = 5;

fn digest(text: &str) -> String {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()).simple().to_string()
}

fn name(binary: &Description, has_many_units: bool) -> String {
    let mut name_parts: Vec<String> = vec!["xcl".into()];
    match binary.family {
        Family::Alveo | Family::Unknown => {
            name_parts.extend(
                binary
                    .interface_uuids
                    .iter()
                    .collect::<BTreeSet<_>>()
                    .iter()
                    .map(ToString::to_string),
            );
            name_parts.extend(binary.timestamp().map(|time| format!("ts{time}")));
        }
        Family::Aws => {
            let platform = &binary.platform;
            name_parts.extend(
                [platform.board(), platform.aws_shell_version()]
                    .into_iter()
                    .flatten()
                    .map(str::to_ascii_lowercase),
            );
        }
        Family::Edge => {
            name_parts.extend(["edge".into(), digest(&binary.platform.normalised())]);
            name_parts.extend(binary.ps_processors.iter().map(ToString::to_string));
        }
        Family::Npu => {
            name_parts.extend(binary.aie.map(|aie| {
                let hw_gen = if aie.generation == Some(Architecture::Aie2) { 3 } else { 4 };
                format!("npu-gen{hw_gen}-width{}", aie.columns)
            }));
        }
    }
    if matches!(binary.family, Family::Alveo | Family::Aws) {
        name_parts.extend(binary.part.clone());
        if binary.signed {
            name_parts.push("signed".into());
        }
        if has_many_units {
            name_parts.push("many".into());
        }
    }
    let name = name_parts.join("-");
    let is_plain =
        name.len() <= LONGEST && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    if is_plain && !name.ends_with('-') { name } else { format!("xcl-set-{}", digest(&name)) }
}

/// Returns the feature that a node must have for `binary`, or why no node can be proven to take it.
pub fn needed_by(binary: &Binary, catalog: &Catalog) -> Result<String, String> {
    // A card whose interface a binary needs takes it, whatever its name and part suggest.
    let has_custom_name = binary.platform.family() == Family::Unknown && binary.afi.is_none();
    let is_for_card = (has_custom_name && !binary.interface_uuids.is_empty())
        || catalog
            .with_interfaces(&binary.interface_uuids)
            .is_some_and(|shell| shell.family == Family::Alveo);
    let mut binary = binary.clone();
    if is_for_card {
        binary.family = Family::Alveo;
    }
    let binary = &binary;
    let npu = |aie: AiePartition| match aie.generation {
        Some(Architecture::Aie2) => Npu { generation: 1, columns: 5 },
        _ => Npu { generation: 4, columns: aie.columns.max(8) },
    };
    let mut ideal = Device {
        name: binary.platform.clone(),
        family: binary.family,
        board: binary.platform.board().map(str::to_owned),
        ..Device::default()
    };
    let rom_timestamp = binary.timestamp();
    let mut card = CardFacts { rom_timestamp, has_older_scheduler: true, ..CardFacts::default() };
    if binary.family == Family::Alveo {
        ideal.part.clone_from(&binary.part);
        card.interface_uuids.clone_from(&binary.interface_uuids);
    } else {
        ideal.processor = binary.ps_processors.first().copied();
    }
    ideal.facts = match binary.family {
        Family::Npu => Facts::Npu(NpuFacts { model: binary.aie.map(npu), ..NpuFacts::default() }),
        _ => Facts::Card(card),
    };
    let found = matching::explain(binary, &ideal, catalog);
    let reason = &found.reasons[0];
    match found.verdict {
        Verdict::Compatible => Ok(name(binary, binary.scheduled_units > MOST_UNITS)),
        Verdict::Unknown => Err(format!(
            "it lacks the identifiers that would prove a fit on any card ({})",
            reason.rule
        )),
        Verdict::Blocked | Verdict::Incompatible => Err(reason.message.clone()),
    }
}

/// Returns the features that a card gives its node. A passing state, such as being in use, does not
/// count.
pub fn offered_by(device: &Device, catalog: &Catalog) -> BTreeSet<String> {
    let mut idle = device.idle();
    if matches!(idle.state, State::NoPermission | State::NoNode | State::NotGranted) {
        idle.state = State::Ready;
    }
    // During a download, the driver does not say whether the card demands a signature.
    if let Facts::Card(card) = &mut idle.facts {
        card.signature_required |= device.state == State::Downloading;
    }
    let mut features = BTreeSet::new();
    for description in made_up_binaries(device, catalog) {
        let binary = Binary { description, ..Binary::default() };
        if matching::decide(&binary, &idle, catalog).verdict == Verdict::Compatible {
            features.insert(name(&binary, false));
            features.insert(name(&binary, matching::takes_many_units(device)));
        }
    }
    features
}

/// Returns the type by which a scheduler counts the cards of one shell, such as `u50_16e2362f`.
///
/// A card and the binaries for it arrive at the same type, each from its own name and identifiers. A
/// shell's name would not do, since a binary does not know it, and two builds may share it.
pub fn shell_type(
    name: &PlatformName,
    interfaces: &[ShellUuid],
    timestamp: Option<u64>,
    catalog: &Catalog,
) -> String {
    let board = name.board().unwrap_or("card").to_ascii_lowercase();
    let board = board.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let is_of_base = |uuid: &ShellUuid| {
        let shell = catalog.with_interfaces(std::slice::from_ref(uuid));
        shell.is_some_and(|shell| catalog.is_base(shell))
    };
    // A card with a shell partition shows its base's interface too, and shows that first.
    let interface = interfaces.iter().rfind(|uuid| !is_of_base(uuid));
    match (timestamp, interface) {
        _ if name.family() == Family::Aws => board,
        (Some(timestamp), _) => format!("{board}_ts{timestamp}"),
        (None, Some(interface)) => format!("{board}_{:.8}", interface.as_str()),
        (None, None) => board,
    }
}

/// Made-up binaries, one for each demand that the device might meet.
fn made_up_binaries(device: &Device, catalog: &Catalog) -> Vec<Description> {
    let plain = Description {
        uuid: Uuid::max(),
        family: device.family,
        platform: device.name.clone(),
        has_bitstream: true,
        has_image: true,
        ..Description::default()
    };
    let shells: Vec<Description> = match device.family {
        Family::Alveo => {
            let shell = |interface_uuids| Description {
                interface_uuids,
                rom_timestamp: device.card().rom_timestamp.unwrap_or(0),
                ps_processors: vec![Processor::Aarch64],
                ..plain.clone()
            };
            combinations(&device.card().interface_uuids).into_iter().map(shell).collect()
        }
        // A card may take the AFIs of the other shells of its board.
        Family::Aws => {
            let board = device.board.as_deref();
            let shells = catalog.listed().iter().filter(|shell| shell.board.as_deref() == board);
            let versionless = board.map(|board| format!("xilinx_{board}").into());
            let names = shells
                .flat_map(|shell| shell.platform.iter().chain([&shell.name]).cloned())
                .chain([device.name.clone()])
                .chain(versionless);
            names
                .map(|platform| Description { platform, afi: Some(String::new()), ..plain.clone() })
                .collect()
        }
        // Edge features go by the platform's name, and leave out the part.
        Family::Edge if device.part.is_none() || device.edge().soc.is_some() => {
            let with_code = Description {
                ps_processors: vec![device.processor.unwrap_or(Processor::Aarch64)],
                ..plain.clone()
            };
            return vec![plain, with_code];
        }
        Family::Npu => {
            let widths = 1..=device.npu().map_or(0, |npu| npu.columns.min(64));
            let partitions = widths.flat_map(|columns| {
                [Architecture::Aie2, Architecture::Aie2p].map(|generation| AiePartition {
                    other_family: None,
                    routes: None,
                    tiles: None,
                    columns,
                    operations_per_cycle: 0,
                    hw_gen: None,
                    generation: Some(generation),
                    evidence: Evidence::Code,
                })
            });
            return partitions.map(|aie| Description { aie: Some(aie), ..plain.clone() }).collect();
        }
        Family::Edge | Family::Unknown => Vec::new(),
    };
    let parts = [None, device.part.clone().or_else(|| usual_die(device))];
    let mut binaries = Vec::new();
    for part in &parts {
        for signed in [false, true] {
            for shell in &shells {
                binaries.push(Description { part: part.clone(), signed, ..shell.clone() });
            }
        }
    }
    binaries
}

/// Returns the part that a card's features assume, where that is no more than a guess from its
/// name.
pub fn guessed_part(device: &Device) -> Option<String> {
    let is_listed =
        device.board.as_deref().and_then(Board::named).is_some_and(|board| board.die.is_some());
    let is_unsure = device.family == Family::Alveo && device.part.is_none() && !is_listed;
    is_unsure.then(|| usual_die(device).unwrap_or("none".into()))
}

/// Guesses a card's die from its board. A card that names no part takes binaries for any, so a
/// wrong guess admits no wrong node.
fn usual_die(device: &Device) -> Option<String> {
    let board = device.board.as_deref()?.to_ascii_lowercase();
    let chip = board.strip_prefix("aws-").unwrap_or(&board).split('-').next()?;
    match Board::named(&board).and_then(|known| known.die) {
        Some(die) => Some(die.to_owned()),
        None => Some(format!("xc{chip}")),
    }
}

fn combinations(uuids: &[ShellUuid]) -> Vec<Vec<ShellUuid>> {
    if uuids.len() > COMBINED {
        return uuids.iter().map(|uuid| vec![uuid.clone()]).chain([uuids.to_vec()]).collect();
    }
    let mut combinations = vec![Vec::new()];
    for uuid in uuids {
        for mut combination in combinations.clone() {
            combination.push(uuid.clone());
            combinations.push(combination);
        }
    }
    combinations
}
