//! Works out which binary each companion belongs to. Where that is not plain, it is nobody's.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use xclbin::AiePartition;

use super::found::{Found, Item, Origin, binaries};
use super::pairing::Pairing;
use crate::archive::unpacked_folder;
use crate::companion::{Companion, CompanionKind, Dpu};
use crate::error::Error;
use crate::os;

/// What is left when the binaries have got their companions.
#[derive(Default)]
pub(super) struct Leftovers {
    /// The companions that are nobody's.
    pub loose: Vec<Companion>,
    pub warnings: Vec<Error>,
}

/// What one folder holds.
#[derive(Default)]
struct Folder {
    /// The binaries that take companions, and any that only lie beside a named one. Each has the part
    /// of an NPU that it occupies.
    binaries: HashMap<PathBuf, Option<AiePartition>>,
    instructions: Vec<Companion>,
    dpu: Option<Result<Dpu, Error>>,
    /// The models in it, and below it, that belong to the DPU binaries in it.
    models: Vec<Companion>,
    /// The names of the DPU kernels in it, such as `DPUCZDX8G`.
    dpu_kernels: BTreeSet<String>,
}

/// Takes all but the binaries and problems out of `found`. `dpu` outranks every `arch.json`.
pub(super) fn assign(found: &mut Vec<Found>, dpu: Option<&Dpu>) -> Leftovers {
    let is_extra = |one: &mut Found| {
        matches!(one.item, Item::Companion(_) | Item::ArchFile(..) | Item::Neighbour(..))
    };
    let extras: Vec<Found> = found.extract_if(.., is_extra).collect();
    if extras.is_empty() {
        return Leftovers::default();
    }
    let mut folders = HashMap::<PathBuf, Folder>::new();
    for binary in binaries(found).filter(|binary| binary.takes_companions()) {
        let folder = folders.entry(unpacked_folder(&binary.path)).or_default();
        folder.binaries.insert(binary.path.clone(), binary.aie);
        if binary.has_dpu() {
            let kernels = binary.kernel_names().filter(|name| binary.is_toolchain_name(name));
            folder.dpu_kernels.extend(kernels.map(str::to_owned));
        }
    }
    let mut leftovers = sort_into_folders(extras, &mut folders, dpu);

    let mut pairings = HashMap::new();
    for (path, folder) in &folders {
        pairings.insert(path.as_path(), Pairing::new(&folder.binaries, &folder.instructions));
    }
    for binary in binaries(found).filter(|binary| binary.takes_companions()) {
        let folder = unpacked_folder(&binary.path);
        let folder = folder.as_path();
        if binary.has_dpu() {
            binary.companions.clone_from(&folders[folder].models);
        } else {
            (binary.companions, binary.possible_instructions) = pairings[folder].of(&binary.path);
            binary.check_instructions();
        }
    }
    let owned: HashSet<&Path> = binaries(found)
        .flat_map(|binary| &binary.companions)
        .map(|one| one.path.as_path())
        .collect();
    leftovers.loose.retain(|companion| !owned.contains(companion.path.as_path()));
    leftovers
}

/// Puts each companion into the folder whose binaries may own it. The leftovers that it returns
/// still include the instructions that will find an owner.
fn sort_into_folders(
    mut extras: Vec<Found>,
    folders: &mut HashMap<PathBuf, Folder>,
    given_dpu: Option<&Dpu>,
) -> Leftovers {
    extras.sort_by(Found::by_path);
    extras.dedup_by(|later, earlier| later.item.path() == earlier.item.path());
    let mut leftovers = Leftovers::default();
    let mut models = Vec::new();
    for Found { item, origin, .. } in extras {
        let folder = folders.get_mut(&unpacked_folder(item.path()));
        match (item, folder) {
            (Item::Neighbour(path, partition), Some(folder)) => {
                folder.binaries.insert(path, partition.map(|boxed| *boxed));
            }
            (Item::ArchFile(_, dpu), Some(folder)) => folder.dpu = Some(*dpu),
            (Item::Companion(model), _) if model.kind == CompanionKind::Model => {
                models.push((*model, origin));
            }
            (Item::Companion(instructions), folder) => {
                // A pointer to an ELF may stand for any program, unless a binary owns it.
                let may_be_other =
                    instructions.is_pointer() && os::has_ending(&instructions.path, &["elf"]);
                if origin != Origin::Beside && !may_be_other {
                    leftovers.loose.push((*instructions).clone());
                }
                if let Some(folder) = folder {
                    folder.instructions.push(*instructions);
                }
            }
            _ => {}
        }
    }

    let dpu_folders: HashSet<PathBuf> = folders
        .iter()
        .filter(|(_, folder)| !folder.dpu_kernels.is_empty())
        .map(|(path, _)| path.clone())
        .collect();
    for (mut model, origin) in models {
        // A model belongs to the nearest DPU binary above it, or else to the only one that there is.
        let own_folder = unpacked_folder(&model.path);
        let mut home = own_folder.ancestors().find(|folder| dpu_folders.contains(*folder));
        if home.is_none() && dpu_folders.len() == 1 {
            home = dpu_folders.iter().next().map(PathBuf::as_path);
        }
        let folder = home.and_then(|home| folders.get_mut(home));
        match (given_dpu, folder.as_ref().and_then(|folder| folder.dpu.as_ref())) {
            (Some(dpu), _) | (None, Some(Ok(dpu))) => model.check_against_dpu(dpu),
            (None, Some(Err(problem))) => leftovers.warnings.push(problem.clone()),
            (None, None) => {}
        }
        match folder {
            Some(folder) => {
                model.check_against_kernels(&folder.dpu_kernels);
                folder.models.push(model);
            }
            None if origin != Origin::Beside => leftovers.loose.push(model),
            None => {}
        }
    }
    leftovers.warnings.dedup();
    leftovers
}
