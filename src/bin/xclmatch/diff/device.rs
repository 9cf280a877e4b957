//! The changes that decide which devices take a binary.

use xclbin::{Architecture, Family, Target};
use xclmatch::Binary;
use xclmatch::catalog::Catalog;
use xclmatch::matching::built_for;

use super::change::{Breaks, Changes, listed};

pub(super) fn compare(old: &Binary, new: &Binary, catalog: &Catalog, changes: &mut Changes) {
    changes.compare(Breaks::Card, "family", old.family, new.family);
    changes.compare(Breaks::Card, "target", old.target, new.target);
    // A defect that both have, or that the new one has lost, breaks nothing.
    let was = xclmatch::matching::defect(old);
    let is = xclmatch::matching::defect(new);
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
    let before = &old.platform;
    let after = &new.platform;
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
