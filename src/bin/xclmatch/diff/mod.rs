//! What a host program or a card would notice between two binaries, or between two releases.
//!
//! `release` lists the files of a side, `places` pairs them by their paths, and `pairs` and `models` say
//! what has become of each. This file compares two binaries.

mod change;
mod device;
mod instructions;
mod kernel;
mod models;
mod pairs;
mod places;
mod release;

use std::collections::BTreeSet;

use xclbin::Amounts;
use xclmatch::catalog::Catalog;
use xclmatch::config::FindingName;
use xclmatch::{Binary, text};

use self::change::{Changes, listed};
use crate::finding::Finding;

pub(crate) use self::change::{Breaks, Change};
pub(crate) use self::release::Release;

/// Returns the changes from `old` to `new`.
pub(crate) fn changes(old: &Release, new: &Release, catalog: &Catalog) -> Vec<Change> {
    let mut changes = pairs::changes(old, new, catalog);
    changes.extend(models::changes(old, new));
    changes
}

/// Returns what changes for the cards, and for host programs that use these kernels of `old`.
fn between(old: &Binary, new: &Binary, kernels: &[&str], catalog: &Catalog) -> Changes {
    let mut changes = Changes::default();
    device::compare(old, new, catalog, &mut changes);
    for kernel in old.real_kernels().filter(|kernel| kernels.contains(&kernel.name.as_str())) {
        match new.kernel(&kernel.name) {
            Some(other) => {
                kernel::compare(kernel, other, &mut changes);
                // The Vitis AI runtime reads a DPU's wiring from the binary, and places its buffers so.
                let is_dpu = old.has_dpu() && old.is_toolchain_name(&kernel.name);
                kernel::compare_wiring(kernel, other, !is_dpu, &mut changes);
            }
            None => {
                changes.add(FindingName::LostKernel, format!("kernel {}", kernel.name), "removed")
            }
        }
    }
    npu_code(old, new, &mut changes);
    memory_and_clocks(old, new, &mut changes);
    resources(old, new, &mut changes);
    if old.app_fault.is_none() {
        changes.0.extend(Finding::of_app(new).map(Change::from));
    }
    changes.compare(None, "UUID", old.uuid, new.uuid);
    if keeps_the_uuid_of_other_logic(old, new) {
        let message = "the logic differs and the UUID does not, so a card that holds the old build would keep it";
        changes.add(FindingName::DuplicateUuid, "UUID", message);
    }
    let tool = |binary: &Binary| listed(binary.build.iter().map(|build| &build.tool));
    changes.compare(None, "build tool", tool(old), tool(new));
    changes.compare(None, "AFI", listed(&old.afi), listed(&new.afi));
    changes
}

/// A cloud's copy of a build has no bitstream of its own, and so is not compared with a raw one.
fn keeps_the_uuid_of_other_logic(old: &Binary, new: &Binary) -> bool {
    old.uuid == new.uuid
        && !old.uuid.is_nil()
        && (old.has_image, old.afi.is_some()) == (new.has_image, new.afi.is_some())
        && ((old.image_digest, &old.clocks) != (new.image_digest, &new.clocks)
            || !old.has_kernels_of(new))
}

/// Other code may be a rebuild or another design, and nothing in the binaries says which.
fn npu_code(old: &Binary, new: &Binary, changes: &mut Changes) {
    if old.code_digest.zip(new.code_digest).is_some_and(|(was, is)| was != is) {
        changes.add(None, "NPU code", "differs, so it may compute something else");
    }
    instructions::compare(old, new, changes);
    // A fault that the old release had too breaks nothing that worked.
    let had_one_file = old.instructions().count() == 1;
    for companion in new.instructions() {
        let mut earlier = old
            .instructions()
            .filter(|own| had_one_file || own.path.file_name() == companion.path.file_name());
        if earlier.any(|own| own.fault.is_some()) {
            continue;
        }
        changes.0.extend(Finding::of_companion(companion).map(Change::from));
    }
}

fn memory_and_clocks(old: &Binary, new: &Binary, changes: &mut Changes) {
    let used = |binary: &Binary| {
        listed(binary.memory.iter().filter(|bank| bank.used).map(|bank| &bank.name))
    };
    changes.compare(None, "memory in use", used(old), used(new));
    for was in old.memory.iter().filter(|bank| bank.used) {
        if let Some(is) = new.memory.iter().find(|bank| bank.used && bank.name == was.name) {
            changes.compare(
                (is.size < was.size).then_some(FindingName::ChangedMemory),
                format!("bytes in {}", was.name),
                was.size,
                is.size,
            );
        }
    }
    let names: BTreeSet<&String> =
        old.clocks.iter().chain(new.clocks.iter()).map(|clock| &clock.name).collect();
    for name in names {
        let mhz = |binary: &Binary| {
            listed(
                binary.clocks.iter().filter(|c| c.name == *name).map(|c| format!("{} MHz", c.mhz)),
            )
        };
        changes.compare(None, format!("clock {name}"), mhz(old), mhz(new));
    }
    for was in &old.system_clocks {
        if let Some(is) = new.system_clocks.iter().find(|clock| clock.name == was.name) {
            changes.compare(
                None,
                format!("MHz achieved on {}", was.name),
                was.achieved_mhz,
                is.achieved_mhz,
            );
        }
    }
}

fn resources(old: &Binary, new: &Binary, changes: &mut Changes) {
    let (Some(old), Some(new)) = (&old.resources, &new.resources) else { return };
    for was in &old.units {
        let Some(is) = new.units.iter().find(|unit| unit.name == was.name) else { continue };
        let mut moves = Vec::new();
        for (name, amounts) in
            Amounts::NAMES.iter().zip(was.amounts.all().into_iter().zip(is.amounts.all()))
        {
            if let (Some(before), Some(after)) = amounts
                && before != after
            {
                moves.push(format!("{name} {before} -> {after} ({:+})", after - before));
            }
        }
        if !moves.is_empty() {
            let estimated = if was.is_estimate || is.is_estimate { "estimated " } else { "" };
            changes.add(
                None,
                format!("{estimated}resources of {}", was.name),
                text::join(moves, ", "),
            );
        }
    }
}
