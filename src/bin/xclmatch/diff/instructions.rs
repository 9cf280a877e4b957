//! The changes to an NPU's instructions that a host program would notice.

use std::collections::{BTreeSet, HashMap};

use xclbin::{BufferUse, Footprint};
use xclmatch::companion::Companion;
use xclmatch::config::FindingName;
use xclmatch::{Binary, text};

use super::change::{Change, Changes};

pub(super) fn compare(old: &Binary, new: &Binary, changes: &mut Changes) {
    let [was, is] = [old, new].map(|binary| Vec::from_iter(binary.instructions()));
    let name = |file: &Companion| {
        text::path(file.path.file_name().unwrap_or_default().as_ref()).into_owned()
    };
    if let ([was], [is]) = (&was[..], &is[..]) {
        // A binary that has another name itself may take its instructions along.
        if old.path.file_name() == new.path.file_name() && name(was) != name(is) {
            let message = format!("moved from {} to {}", name(was), name(is));
            changes.add(FindingName::MovedDesign, "instructions", message);
        }
        return compare_files(was, is, "instructions", changes);
    }
    // Among several, a host program picks one by its name.
    let mut unpaired: HashMap<String, &Companion> =
        is.iter().map(|file| (name(file), *file)).collect();
    for file in was {
        if let Some(successor) = unpaired.remove(&name(file)) {
            compare_files(file, successor, &format!("instructions {}", name(file)), changes);
        } else {
            let message = format!("{} lost", text::path(&file.path));
            let lost =
                Change::new(Some(FindingName::NoInstructions), "instructions".into(), message);
            changes.0.push(Change { gist: "instructions lost".into(), ..lost });
        }
    }
    for added in BTreeSet::from_iter(unpaired.into_keys()) {
        changes.add(None, format!("instructions {added}"), "added");
    }
}

pub(super) fn compare_files(
    old: &Companion,
    new: &Companion,
    subject: &str,
    changes: &mut Changes,
) {
    if old.digest != new.digest {
        changes.add(None, subject, "differ");
        compare_buffers(&old.footprint, &new.footprint, subject, changes);
    }
}

/// A host program that was written for the old buffers breaks if one is added or dropped, grows, or
/// gets another direction. A scratchpad of parameters is one more buffer for the host to fill.
pub(super) fn compare_buffers(
    old: &Footprint,
    new: &Footprint,
    subject: &str,
    changes: &mut Changes,
) {
    let [was, is] = [old, new].map(|one| if one.takes_parameters { "used" } else { "not used" });
    changes.compare(Some(FindingName::ChangedBuffers), format!("{subject}, scratchpad"), was, is);
    let (Some(was), Some(is)) = (&old.buffers, &new.buffers) else {
        if let Some(reason) = new.buffers_unknown.as_ref().or(old.buffers_unknown.as_ref()) {
            changes.add(None, format!("{subject}, buffers"), format!("not compared: {reason}"));
        }
        return;
    };
    let indexes: BTreeSet<usize> = was.iter().chain(is).map(|buffer| buffer.index).collect();
    for index in indexes {
        let [was, is] = [was, is].map(|all| all.iter().find(|buffer| buffer.index == index));
        let direction = |buffer: &BufferUse| (buffer.read > 0, buffer.written > 0);
        let still_serves = was.zip(is).is_some_and(|(was, is)| {
            direction(was) == direction(is) && is.read <= was.read && is.written <= was.written
        });
        let [was, is] =
            [was, is].map(|buffer| buffer.map_or("not used".into(), ToString::to_string));
        changes.compare(
            (!still_serves).then_some(FindingName::ChangedBuffers),
            format!("{subject}, buffer {index}"),
            was,
            is,
        );
    }
}
