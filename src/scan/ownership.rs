//! Works out which binary each companion belongs to. Where that is not plain, it is nobody's.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xclbin::Family;

use super::found::{Found, Item, Origin};
use crate::binary::Binary;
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
    /// The binaries that take instructions, and any that only lie beside a named one.
    binaries: HashSet<PathBuf>,
    instructions: Vec<Companion>,
    dpu: Option<Result<Dpu, Error>>,
    /// The models in it, and below it, that belong to the DPU binaries in it.
    models: Vec<Companion>,
    /// The names of the DPU kernels in it, such as `DPUCZDX8G`.
    dpu_kernels: BTreeSet<String>,
}

/// The instructions that may belong to a binary.
struct Candidates {
    first: Companion,
    are_alike: bool,
    paths: Arc<[PathBuf]>,
}

impl Candidates {
    fn of(files: &[&Companion]) -> Option<Self> {
        let first = *files.first()?;
        Some(Self {
            first: first.clone(),
            are_alike: files.iter().all(|other| other.digest() == first.digest()),
            paths: files.iter().map(|file| file.path.clone()).collect(),
        })
    }
}

/// A folder's instructions, sorted once by the binaries that may own them.
struct Claims {
    by_design: HashMap<String, Candidates>,
    /// Those that no binary is named like. A binary whose name has no design in it may own any.
    unclaimed: Option<Candidates>,
    /// Those of the unclaimed that name no design themselves.
    unnamed: Option<Candidates>,
    has_one_binary: bool,
}

impl Claims {
    fn of(folder: &Folder) -> Self {
        let designs: HashSet<String> =
            folder.binaries.iter().map(|binary| design_words(binary, "final")).collect();
        let mut by_design = HashMap::<String, Vec<&Companion>>::new();
        let mut unclaimed = Vec::new();
        let mut unnamed = Vec::new();
        for file in &folder.instructions {
            let design = design_words(&file.path, "insts");
            if designs.contains(&design) {
                by_design.entry(design).or_default().push(file);
                continue;
            }
            unclaimed.push(file);
            // `insts_conv.bin` is not for `gemm.xclbin`, even where they are alone together.
            if design.is_empty() || design == design_words(&file.path, "") {
                unnamed.push(file);
            }
        }
        let candidates =
            |(design, files): (String, Vec<_>)| Some((design, Candidates::of(&files)?));
        Self {
            by_design: by_design.into_iter().filter_map(candidates).collect(),
            unclaimed: Candidates::of(&unclaimed),
            unnamed: Candidates::of(&unnamed),
            has_one_binary: folder.binaries.len() == 1,
        }
    }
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
        if binary.has_dpu() {
            let kernels = binary.kernel_names().filter(|name| binary.is_toolchain_name(name));
            folder.dpu_kernels.extend(kernels.map(str::to_owned));
        }
    }
    let mut leftovers = sort_into_folders(extras, &mut folders, dpu);

    let claims: HashMap<&Path, Claims> =
        folders.iter().map(|(path, folder)| (path.as_path(), Claims::of(folder))).collect();
    for binary in binaries(found) {
        let Some(folder) = folders.get(folder_of(&binary.path)) else { continue };
        if binary.has_dpu() {
            binary.companions.clone_from(&folder.models);
        } else if binary.family == Family::Npu {
            give_instructions(binary, &claims[folder_of(&binary.path)]);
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

/// Gives an NPU binary the instructions that are named like it, or else the only ones beside it.
fn give_instructions(binary: &mut Binary, claims: &Claims) {
    let design = design_words(&binary.path, "final");
    let namesakes = claims.by_design.get(&design);
    let others = if design.is_empty() { &claims.unclaimed } else { &claims.unnamed };
    let Some(candidates) = namesakes.or(others.as_ref()) else { return };
    if !candidates.are_alike || !(namesakes.is_some() || claims.has_one_binary) {
        binary.possible_instructions = Arc::clone(&candidates.paths);
        return;
    }
    let mut instructions = candidates.first.clone();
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
