//! The changes to a kernel that a host program would notice.

use std::collections::BTreeSet;

use xclbin::{Argument, Kernel};
use xclmatch::config::FindingName::{ChangedArguments, ChangedControl, ChangedMemory, LostUnit};
use xclmatch::plan::take_the_same;

use super::change::{Change, Changes, listed};
use super::instructions;

pub(super) fn compare(old: &Kernel, new: &Kernel, changes: &mut Changes) {
    let subject = format!("kernel {}", old.name);
    for index in 0..old.args.len().max(new.args.len()) {
        let subject = format!("{subject}, argument {index}");
        let (was, is) = (old.args.get(index), new.args.get(index));
        let declared =
            |arg: Option<&Argument>| listed(arg.map(|it| format!("`{}`", it.declaration())));
        match (was, is) {
            // No host program passes a stream, and each release of Vitis spells them otherwise.
            _ if was.into_iter().chain(is).all(Argument::is_stream) => {
                if declared(was) != declared(is) {
                    let message = format!("{} -> {}", declared(was), declared(is));
                    let gist = "streams between kernels changed".into();
                    changes.0.push(Change { gist, ..Change::new(None, subject, message) });
                }
            }
            (Some(was), Some(is)) => argument((old, was), (new, is), &subject, changes),
            (Some(_), None) => {
                changes.add(ChangedArguments, subject, format!("{} removed", declared(was)))
            }
            (None, _) => changes.add(ChangedArguments, subject, format!("{} added", declared(is))),
        }
    }
    // XRT starts both of the handshake protocols in the same way.
    let harmless = is_managed(old) && is_managed(new);
    changes.compare(
        (!harmless).then_some(ChangedControl),
        format!("{subject}, protocol"),
        listed(&old.protocol),
        listed(&new.protocol),
    );
    let lost_unit = old.compute_units.iter().any(|unit| !new.compute_units.contains(unit));
    changes.compare(
        lost_unit.then_some(LostUnit),
        format!("{subject}, units"),
        listed(&old.compute_units),
        listed(&new.compute_units),
    );
    for was in &old.layout {
        if let Some(is) =
            new.layout.iter().find(|is| is.name == was.name && is.footprint != was.footprint)
        {
            let subject = format!("{subject}:{}", was.name);
            instructions::compare_buffers(&was.footprint, &is.footprint, &subject, changes);
        }
    }
}

/// A host program that passes a kernel's buffers itself may place them by bank.
pub(super) fn compare_wiring(
    old: &Kernel,
    new: &Kernel,
    is_called_by_host: bool,
    changes: &mut Changes,
) {
    let subject = format!("kernel {}", old.name);
    let has_moved = |(was, is): &(&Argument, &Argument)| {
        was.name != is.name && new.args.iter().any(|arg| arg.name == was.name)
    };
    let kept: Vec<_> = old.args.iter().zip(&new.args).filter(|pair| !has_moved(pair)).collect();
    for was in &old.layout {
        let Some(is) = new.layout.iter().find(|is| is.name == was.name) else { continue };
        for (arg, other) in &kept {
            let before = was.banks(arg.index);
            let after = is.banks(other.index);
            if before != after {
                let after: BTreeSet<&str> = after.into_iter().collect();
                let has_lost_a_bank = before.iter().any(|bank| !after.contains(bank));
                let breaks = (has_lost_a_bank && is_called_by_host && !arg.is_stream())
                    .then_some(ChangedMemory);
                let subject = format!("{subject}, memory of {}.{}", was.name, arg.name);
                changes.compare(breaks, subject, listed(before), listed(after));
            }
        }
    }
}

/// Returns true if XRT, and not the host program, writes the kernel's registers.
fn is_managed(kernel: &Kernel) -> bool {
    matches!(kernel.protocol.as_deref(), None | Some("ap_ctrl_hs" | "ap_ctrl_chain"))
}

fn argument(
    (old, was): (&Kernel, &Argument),
    (new, is): (&Kernel, &Argument),
    subject: &str,
    changes: &mut Changes,
) {
    if was.name != is.name {
        match new.args.iter().position(|arg| arg.name == was.name) {
            Some(index) => {
                return changes.add(
                    ChangedArguments,
                    subject,
                    format!("`{}` moved to position {index}", was.name),
                );
            }
            None => {
                changes.add(None, subject, format!("renamed from `{}` to `{}`", was.name, is.name))
            }
        }
    }
    let subject = format!("{subject} ({})", is.name);
    let is_same_type = take_the_same((old, was), (new, is));
    changes.compare(
        (!is_same_type).then_some(ChangedArguments),
        &subject,
        &was.type_name,
        &is.type_name,
    );
    if is_same_type {
        changes.compare(ChangedArguments, format!("{subject}, bytes"), was.size, is.size);
        changes.compare(ChangedArguments, &subject, was.qualifier, is.qualifier);
    }
    let [before, after] = [was, is].map(|arg| format!("{:#x}", arg.offset));
    changes.compare(
        (!is_managed(new)).then_some(ChangedControl),
        format!("{subject}, register"),
        before,
        after,
    );
}
