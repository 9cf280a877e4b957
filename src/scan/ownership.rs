//! Works out which binary each companion belongs to. Where that is not plain, it is nobody's.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use xclbin::Family;

use super::found::{Found, Item, Origin};
use crate::binary::Binary;
use crate::companion::{Companion, CompanionKind, Dpu};
use crate::error::Error;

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
    /// The binaries that take instructions, and any that only lie beside a named one.
    binaries: HashSet<PathBuf>,
    instructions: Vec<Companion>,
    dpu: Option<Result<Dpu, Error>>,
    /// The models in it, and below it, that belong to the DPU binaries in it.
    models: Vec<Companion>,
    has_dpu_binary: bool,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// Takes all but the binaries and problems out of `found`. `dpu` outranks every `arch.json`.
pub(super) fn assign(found: &mut Vec<Found>, dpu: Option<&Dpu>) -> Leftovers {
    let is_extra = |one: &mut Found| {
        matches!(one.item, Item::Companion(_) | Item::ArchFile(..) | Item::Neighbour(_))
    };
    let extras: Vec<Found> = found.extract_if(.., is_extra).collect();
    if extras.is_empty() {
        return Leftovers::default();
    }
    let mut folders = HashMap::<PathBuf, Folder>::new();
    for binary in binaries(found).filter(|binary| binary.family == Family::Npu || binary.has_dpu())
    {
        let folder = folders.entry(folder_of(&binary.path).into()).or_default();
        folder.binaries.insert(binary.path.clone());
        folder.has_dpu_binary |= binary.has_dpu();
    }
    let mut leftovers = sort_into_folders(extras, &mut folders, dpu);

    for binary in binaries(found) {
        let Some(folder) = folders.get(folder_of(&binary.path)) else { continue };
        if binary.has_dpu() {
            binary.companions.clone_from(&folder.models);
        } else if binary.family == Family::Npu {
            give_instructions(binary, folder);
        }
    }
    let owned: HashSet<&Path> = binaries(found)
        .flat_map(|binary| &binary.companions)
        .map(|one| one.path.as_path())
        .collect();
    leftovers.loose.retain(|companion| !owned.contains(companion.path.as_path()));
    leftovers
}

fn binaries(found: &mut [Found]) -> impl Iterator<Item = &mut Binary> {
    found.iter_mut().filter_map(|one| match &mut one.item {
        Item::Binary(binary) => Some(&mut **binary),
        _ => None,
    })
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
        let folder = folders.get_mut(folder_of(item.path()));
        match (item, folder) {
            (Item::Neighbour(path), Some(folder)) => {
                folder.binaries.insert(path);
            }
            (Item::ArchFile(_, dpu), Some(folder)) => folder.dpu = Some(*dpu),
            (Item::Companion(model), _) if model.kind == CompanionKind::Model => {
                models.push((*model, origin));
            }
            (Item::Companion(instructions), folder) => {
                if origin != Origin::Beside {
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
        .filter(|(_, folder)| folder.has_dpu_binary)
        .map(|(path, _)| path.clone())
        .collect();
    for (mut model, origin) in models {
        // A model belongs to the nearest DPU binary above it, or else to the only one that there is.
        let mut home = model.path.ancestors().find(|folder| dpu_folders.contains(*folder));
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
            Some(folder) => folder.models.push(model),
            None if origin != Origin::Beside => leftovers.loose.push(model),
            None => {}
        }
    }
    leftovers.warnings.dedup();
    leftovers
}

/// Gives an NPU binary the instructions that are named like it, or else the only ones beside it.
fn give_instructions(binary: &mut Binary, folder: &Folder) {
    let design = design_words(&binary.path, "final");
    let is_namesake = |file: &&Companion| design_words(&file.path, "insts") == design;
    let mut candidates: Vec<&Companion> = folder.instructions.iter().filter(is_namesake).collect();
    let is_by_name = !candidates.is_empty();
    if !is_by_name {
        // `insts_conv.bin` is not for `gemm.xclbin`, even where they are alone together.
        let is_for_another = |file: &&Companion| {
            let name = design_words(&file.path, "insts");
            let names_another_design =
                !name.is_empty() && !design.is_empty() && name != design_words(&file.path, "");
            names_another_design
                || folder.binaries.iter().any(|other| design_words(other, "final") == name)
        };
        candidates = folder.instructions.iter().filter(|file| !is_for_another(file)).collect();
    }
    let Some(&first) = candidates.first() else { return };
    let are_alike = candidates.iter().all(|other| other.digest() == first.digest());
    if !are_alike || !(is_by_name || folder.binaries.len() == 1) {
        binary.possible_instructions = candidates.iter().map(|file| file.path.clone()).collect();
        return;
    }
    let mut instructions = first.clone();
    if let Some(generation) = binary.aie.and_then(|aie| aie.generation) {
        instructions.check_generation(generation, "their binary");
    }
    binary.companions.push(instructions);
}

/// Returns the words of a file's stem without `usual`, which the toolchain gives every such file.
/// So `final_gemm_512.xclbin` and `gemm_512.insts.txt` have the same ones.
fn design_words(path: &Path, usual: &str) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let words = stem.split(['.', '_', '-']).filter(|word| !word.is_empty() && *word != usual);
    words.collect::<Vec<_>>().join("_")
}
