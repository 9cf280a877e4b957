//! What a host program or a card would notice between two binaries.

mod change;
mod device;
mod instructions;
mod kernel;
pub(crate) mod release;

use std::collections::BTreeSet;

use xclmatch::Binary;
use xclmatch::catalog::Catalog;
use xclmatch::companion::Companion;
use xclmatch::config::FindingName;

use self::change::{Changes, listed};
use crate::finding::Finding;

pub(crate) use self::change::{Breaks, Change};

/// Returns the changes from `old` to `new`.
pub(crate) fn changes(old: &Binary, new: &Binary, catalog: &Catalog) -> Vec<Change> {
    let mut changes = between(old, new, &old.kernel_names().collect::<Vec<_>>(), catalog);
    for name in new.kernel_names().filter(|name| old.kernel(name).is_none()) {
        changes.add(Breaks::Nothing, format!("kernel {name}"), "added");
    }
    changes.0
}

/// Returns what changes for the cards, and for host programs that use these kernels of `old`.
fn between(old: &Binary, new: &Binary, kernels: &[&str], catalog: &Catalog) -> Changes {
    let mut changes = Changes::default();
    device::compare(old, new, catalog, &mut changes);
    for kernel in old.real_kernels().filter(|kernel| kernels.contains(&kernel.name.as_str())) {
        match new.kernel(&kernel.name) {
            Some(other) => kernel::compare(kernel, other, &mut changes),
            None => changes.add(Breaks::Host, format!("kernel {}", kernel.name), "removed"),
        }
    }
    npu_code(old, new, &mut changes);
    memory_and_clocks(old, new, &mut changes);
    changes.compare(Breaks::Nothing, "UUID", old.uuid, new.uuid);
    if keeps_the_uuid_of_other_logic(old, new) {
        let message = "the logic differs and the UUID does not, so a card that holds the old build would keep it";
        changes.0.push(
            Finding::of_file(FindingName::DuplicateUuid, "UUID".as_ref(), message.into()).into(),
        );
    }
    let tool = |binary: &Binary| listed(binary.build.iter().map(|build| &build.tool));
    changes.compare(Breaks::Nothing, "build tool", tool(old), tool(new));
    changes.compare(Breaks::Nothing, "AFI", listed(&old.afi), listed(&new.afi));
    changes
}

/// A cloud's copy of a build has no bitstream of its own, and so is not compared with a raw one.
fn keeps_the_uuid_of_other_logic(old: &Binary, new: &Binary) -> bool {
    old.uuid == new.uuid
        && !old.uuid.is_nil()
        && (old.has_image, old.afi.is_some()) == (new.has_image, new.afi.is_some())
        && (old.image_digest, &old.clocks, &old.kernels)
            != (new.image_digest, &new.clocks, &new.kernels)
}

/// Other code may be a rebuild or another design, and nothing in the binaries says which.
fn npu_code(old: &Binary, new: &Binary, changes: &mut Changes) {
    if old.code_digest.zip(new.code_digest).is_some_and(|(was, is)| was != is) {
        changes.add(Breaks::Nothing, "NPU code", "differs, so it may compute something else");
    }
    instructions::compare(old, new, changes);
    // A fault that the old release had too breaks nothing that worked.
    let had_one_file = old.instructions().count() == 1;
    let was_faulty = |new: &Companion| {
        let is_alike = |own: &&Companion| {
            own.kind == new.kind && (had_one_file || own.path.file_name() == new.path.file_name())
        };
        old.companions.iter().filter(is_alike).any(|own| own.fault.is_some())
    };
    for companion in new.companions.iter().filter(|one| one.fault.is_some() && !was_faulty(one)) {
        changes.0.extend(Finding::of_companion(companion).map(Change::from));
    }
}

fn memory_and_clocks(old: &Binary, new: &Binary, changes: &mut Changes) {
    let used = |binary: &Binary| {
        listed(binary.memory.iter().filter(|bank| bank.used).map(|bank| &bank.name))
    };
    changes.compare(Breaks::Nothing, "memory in use", used(old), used(new));
    for was in old.memory.iter().filter(|bank| bank.used) {
        if let Some(is) = new.memory.iter().find(|bank| bank.used && bank.name == was.name) {
            changes.compare(
                Breaks::Host.only_if(is.size < was.size),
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
        changes.compare(Breaks::Nothing, format!("clock {name}"), mhz(old), mhz(new));
    }
    for was in &old.system_clocks {
        if let Some(is) = new.system_clocks.iter().find(|clock| clock.name == was.name) {
            changes.compare(
                Breaks::Nothing,
                format!("MHz achieved on {}", was.name),
                was.achieved_mhz,
                is.achieved_mhz,
            );
        }
    }
}
