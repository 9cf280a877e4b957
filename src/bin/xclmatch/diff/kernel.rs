//! The changes to a kernel that a host program would notice.

use std::collections::BTreeSet;

use xclbin::{Argument, Kernel};
use xclmatch::plan::same_type;

use super::change::{Breaks, Changes, listed};
use super::instructions;

pub(super) fn compare(old: &Kernel, new: &Kernel, changes: &mut Changes) {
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
    for was in &old.layout {
        if let Some(is) =
            new.layout.iter().find(|is| is.name == was.name && is.footprint != was.footprint)
        {
            let subject = format!("{subject}:{}", was.name);
            instructions::compare_buffers(&was.footprint, &is.footprint, &subject, changes);
        }
    }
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
            let before = was.banks(arg.index);
            let after = is.banks(other.index);
            if before != after {
                let after: BTreeSet<&str> = after.into_iter().collect();
                let breaks = Breaks::Host.only_if(before.iter().any(|bank| !after.contains(bank)));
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
