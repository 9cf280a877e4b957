//! The changes that decide which devices take a binary.

use xclbin::{Architecture, Family, Target};
use xclmatch::Binary;
use xclmatch::catalog::Catalog;
use xclmatch::config::FindingName::{ChangedDevice, LostSignature};
use xclmatch::matching::built_for;

use super::change::{Changes, listed};

pub(super) fn compare(old: &Binary, new: &Binary, catalog: &Catalog, changes: &mut Changes) {
    changes.compare(ChangedDevice, "family", old.family, new.family);
    changes.compare(ChangedDevice, "target", old.target, new.target);
    let shell = |binary: &Binary| {
        let timestamp = binary.timestamp().map(|time| format!("ROM timestamp {time}"));
        listed(
            binary.interface_uuids.iter().map(|uuid| format!("interface {uuid}")).chain(timestamp),
        )
    };
    if shell(old) != shell(new) {
        let side = |binary| format!("{} ({})", built_for(binary, catalog), shell(binary));
        changes.add(
            (new.target == Target::Hw).then_some(ChangedDevice),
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
        // An app brings its platform with it, and only a partial bitstream goes into one that is there.
        Family::Edge if !new.has_image || new.flaws.is_flat => {
            let [was, is] = [before, after].map(|name| catalog.board_in(name.as_str()));
            was.zip(is).is_none_or(|(was, is)| was.name != is.name)
        }
        Family::Edge | Family::Unknown => true,
    };
    changes.compare(name_matters.then_some(ChangedDevice), "platform", before, after);
    let both_have_parts = old.part.is_some() && new.part.is_some();
    changes.compare(
        both_have_parts.then_some(ChangedDevice),
        "part",
        listed(&old.part),
        listed(&new.part),
    );
    changes.compare(old.signed.then_some(LostSignature), "signed", old.signed, new.signed);
    let processors =
        |binary: &Binary| listed(binary.ps_processors.iter().chain(&binary.emulation_processor));
    changes.compare(
        (processors(new) != "none").then_some(ChangedDevice),
        "processor",
        processors(old),
        processors(new),
    );
    let [was, is] = [old, new].map(|binary| binary.aie.map(|aie| aie.columns));
    changes.compare((is > was).then_some(ChangedDevice), "NPU columns", listed(was), listed(is));
    let [was, is] = [old, new].map(|binary| listed(binary.aie.and_then(|aie| aie.hw_gen)));
    changes.compare(None, "NPU hw_gen", was, is);
    let [was, is] = [old, new].map(|binary| binary.aie.and_then(|aie| aie.generation));
    let was_known = was.is_some();
    let [was, is] = [was, is].map(|known| known.map_or("unknown", Architecture::numbers));
    changes.compare(was_known.then_some(ChangedDevice), "NPU generation", was, is);
}
