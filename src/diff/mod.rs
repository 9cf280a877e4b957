//! What a host program or a card would notice between two binaries.

pub(crate) mod release;

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::Serialize;

use crate::catalog::Catalog;
use crate::companion::Companion;
use crate::error::Problem;
use crate::ids::{Architecture, Family};
use crate::matching::built_for;
use crate::plan::signature::same_type;
use crate::text::{self, spelled_enum};
use crate::xclbin::kernel::{Argument, Kernel};
use crate::xclbin::{Binary, Target};

spelled_enum! {
    /// What a change can break.
    pub(crate) enum Breaks {
        /// A card that took the first binary may not take the second.
        Card = "card",
        /// A host program written for the first may fail with the second.
        Host = "host",
        /// Neither.
        Nothing = "nothing",
    }
}

/// One difference between two binaries.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Change {
    /// What it can break.
    pub breaks: Breaks,
    /// What changed, such as `kernel vadd`.
    pub subject: String,
    /// How it changed.
    pub message: String,
    /// Between releases, what the binaries were built for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
    /// Between releases, the path of the old binary, unless the change is a gain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<String>,
    /// Between releases, the path of the new binary, unless the change is a loss.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<String>,
}

#[derive(Default)]
struct Changes(Vec<Change>);

impl Changes {
    fn add(&mut self, breaks: Breaks, subject: impl Display, message: impl Display) {
        let (subject, message) = (subject.to_string(), message.to_string());
        self.0.push(Change { breaks, subject, message, shell: None, old: None, new: None });
    }

    fn break_something(&self) -> bool {
        self.0.iter().any(|change| change.breaks != Breaks::Nothing)
    }

    fn compare<T: PartialEq + Display>(
        &mut self,
        breaks: Breaks,
        subject: impl Display,
        old: T,
        new: T,
    ) {
        if old != new {
            self.add(breaks, subject, format!("{old} -> {new}"));
        }
    }
}

impl Breaks {
    fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::Nothing }
    }
}

fn listed<T: Display + Ord>(items: impl IntoIterator<Item = T>) -> String {
    let items: BTreeSet<T> = items.into_iter().collect();
    if items.is_empty() { "none".into() } else { text::join(items, ", ") }
}

/// The changes from `old` to `new`, the breaking ones first.
pub(crate) fn changes(old: &Binary, new: &Binary, catalog: &Catalog) -> Vec<Change> {
    let mut changes = between(old, new, &old.kernel_names().collect::<Vec<_>>(), catalog);
    for name in new.kernel_names().filter(|name| old.kernel(name).is_none()) {
        changes.add(Breaks::Nothing, format!("kernel {name}"), "added");
    }
    changes.0.sort_by_key(|change| change.breaks);
    changes.0
}

/// What changes for the cards, and for host programs that use these kernels of `old`.
fn between(old: &Binary, new: &Binary, kernels: &[&str], catalog: &Catalog) -> Changes {
    let mut changes = Changes::default();
    device_side(old, new, catalog, &mut changes);
    for kernel in old.real_kernels().filter(|kernel| kernels.contains(&kernel.name.as_str())) {
        match new.kernel(&kernel.name) {
            Some(other) => kernel_side(kernel, other, &mut changes),
            None => changes.add(Breaks::Host, format!("kernel {}", kernel.name), "removed"),
        }
    }
    npu_code(old, new, &mut changes);
    memory_and_clocks(old, new, &mut changes);
    changes.compare(Breaks::Nothing, "UUID", old.uuid, new.uuid);
    let tool = |binary: &Binary| listed(binary.build.iter().map(|build| &build.tool));
    changes.compare(Breaks::Nothing, "build tool", tool(old), tool(new));
    changes.compare(Breaks::Nothing, "AFI", listed(&old.afi), listed(&new.afi));
    changes
}

/// Other code may be a rebuild or another design, and nothing in the binaries says which.
fn npu_code(old: &Binary, new: &Binary, changes: &mut Changes) {
    if old.code_digest.zip(new.code_digest).is_some_and(|(was, is)| was != is) {
        changes.add(Breaks::Nothing, "NPU code", "differs, so it may compute something else");
    }
    if let (Some(was), Some(is)) = (old.instructions(), new.instructions())
        && was.digest() != is.digest()
    {
        changes.add(Breaks::Nothing, "instructions", "differ");
    }
    if old.companions.iter().all(|companion| companion.fault.is_none()) {
        for Problem { path, message, .. } in new.companions.iter().filter_map(Companion::problem) {
            changes.add(Breaks::Host, text::path(&path), message);
        }
    }
}

fn device_side(old: &Binary, new: &Binary, catalog: &Catalog, changes: &mut Changes) {
    changes.compare(Breaks::Card, "family", old.family, new.family);
    changes.compare(Breaks::Card, "target", old.target, new.target);
    // A defect that both have, or that the new one has lost, breaks nothing.
    let (was, is) = (crate::matching::defect(old), crate::matching::defect(new));
    if let Some(defect) = is.filter(|defect| was.is_none_or(|was| was.rule != defect.rule)) {
        changes.add(Breaks::Card, defect.rule, defect.message);
    }
    let shell = |binary: &Binary| {
        let timestamp = binary.timestamp().map(|time| format!("ROM timestamp {time}"));
        listed(
            binary.interface_uuids.iter().map(|uuid| format!("interface {uuid}")).chain(timestamp),
        )
    };
    if shell(old) != shell(new) {
        let side = |binary| format!("{} ({})", built_for(binary, catalog), shell(binary));
        changes.add(
            Breaks::Card.only_if(new.target == Target::Hw),
            "shell",
            format!("{} -> {}", side(old), side(new)),
        );
    }
    let (before, after) = (&old.platform, &new.platform);
    let name_matters = match new.family {
        _ if new.target != Target::Hw => true,
        Family::Aws if after.is_aws_f2() => {
            (before.board(), before.aws_shell_version())
                != (after.board(), after.aws_shell_version())
        }
        Family::Aws => before.board() != after.board(),
        Family::Alveo => !new.identifies_its_shell(),
        Family::Npu => false,
        Family::Edge | Family::Unknown => true,
    };
    changes.compare(Breaks::Card.only_if(name_matters), "platform", before, after);
    let both_have_parts = old.part.is_some() && new.part.is_some();
    changes.compare(
        Breaks::Card.only_if(both_have_parts),
        "part",
        listed(&old.part),
        listed(&new.part),
    );
    changes.compare(Breaks::Card.only_if(old.signed), "signed", old.signed, new.signed);
    let processors =
        |binary: &Binary| listed(binary.ps_processors.iter().chain(&binary.emulation_processor));
    changes.compare(
        Breaks::Card.only_if(processors(new) != "none"),
        "processor",
        processors(old),
        processors(new),
    );
    let [was, is] = [old, new].map(|binary| binary.aie.map(|aie| aie.columns));
    changes.compare(Breaks::Card.only_if(is > was), "NPU columns", listed(was), listed(is));
    let [was, is] = [old, new].map(|binary| listed(binary.aie.and_then(|aie| aie.hw_gen)));
    changes.compare(Breaks::Nothing, "NPU hw_gen", was, is);
    let [was, is] = [old, new].map(|binary| binary.aie.and_then(|aie| aie.generation));
    let was_known = was.is_some();
    let [was, is] = [was, is].map(|known| known.map_or("unknown", Architecture::numbers));
    changes.compare(Breaks::Card.only_if(was_known), "NPU generation", was, is);
}

fn kernel_side(old: &Kernel, new: &Kernel, changes: &mut Changes) {
    let subject = format!("kernel {}", old.name);
    for index in 0..old.args.len().max(new.args.len()) {
        let subject = format!("{subject}, argument {index}");
        let declared = |arg: &Argument| format!("`{}`", arg.declaration());
        match (old.args.get(index), new.args.get(index)) {
            (Some(was), Some(is)) => argument(was, is, new, &subject, changes),
            (Some(was), None) => {
                changes.add(Breaks::Host, subject, format!("{} removed", declared(was)))
            }
            (None, is) => {
                changes.add(Breaks::Host, subject, format!("{} added", listed(is.map(declared))))
            }
        }
    }
    // XRT starts both of the handshake protocols in the same way.
    let harmless = is_managed(old) && is_managed(new);
    changes.compare(
        Breaks::Host.only_if(!harmless),
        format!("{subject}, protocol"),
        listed(&old.protocol),
        listed(&new.protocol),
    );
    let lost_unit = old.compute_units.iter().any(|unit| !new.compute_units.contains(unit));
    changes.compare(
        Breaks::Host.only_if(lost_unit),
        format!("{subject}, units"),
        listed(&old.compute_units),
        listed(&new.compute_units),
    );
    wiring(old, new, &subject, changes);
}

/// Host programs place their buffers by bank.
fn wiring(old: &Kernel, new: &Kernel, subject: &str, changes: &mut Changes) {
    let has_moved = |(was, is): &(&Argument, &Argument)| {
        was.name != is.name && new.args.iter().any(|arg| arg.name == was.name)
    };
    let kept: Vec<_> = old.args.iter().zip(&new.args).filter(|pair| !has_moved(pair)).collect();
    for was in &old.layout {
        let Some(is) = new.layout.iter().find(|is| is.name == was.name) else { continue };
        for (arg, other) in &kept {
            let (before, after) = (was.banks(arg.index), is.banks(other.index));
            if before != after {
                let after: BTreeSet<&str> = after.into_iter().collect();
                let breaks = Breaks::Host.only_if(before.iter().any(|bank| !after.contains(bank)));
                let subject = format!("{subject}, memory of {}.{}", was.name, arg.name);
                changes.compare(breaks, subject, listed(before), listed(after));
            }
        }
    }
}

/// Whether XRT, and not the host program, writes the kernel's registers.
fn is_managed(kernel: &Kernel) -> bool {
    matches!(kernel.protocol.as_deref(), None | Some("ap_ctrl_hs" | "ap_ctrl_chain"))
}

fn argument(was: &Argument, is: &Argument, new: &Kernel, subject: &str, changes: &mut Changes) {
    if was.name != is.name {
        match new.args.iter().position(|arg| arg.name == was.name) {
            Some(index) => {
                return changes.add(
                    Breaks::Host,
                    subject,
                    format!("`{}` moved to position {index}", was.name),
                );
            }
            None => changes.add(
                Breaks::Nothing,
                subject,
                format!("renamed from `{}` to `{}`", was.name, is.name),
            ),
        }
    }
    let subject = format!("{subject} ({})", is.name);
    let is_same_type = same_type(&was.type_name, &is.type_name);
    changes.compare(Breaks::Host.only_if(!is_same_type), &subject, &was.type_name, &is.type_name);
    if is_same_type {
        changes.compare(Breaks::Host, format!("{subject}, bytes"), was.size, is.size);
        changes.compare(Breaks::Host, &subject, was.qualifier, is.qualifier);
    }
    let [before, after] = [was, is].map(|arg| format!("{:#x}", arg.offset));
    changes.compare(
        Breaks::Host.only_if(!is_managed(new)),
        format!("{subject}, register"),
        before,
        after,
    );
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
        old.clocks.iter().chain(&new.clocks).map(|clock| &clock.name).collect();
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
