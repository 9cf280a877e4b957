//! The changes to an NPU's instructions that a host program would notice.

use std::collections::{BTreeSet, HashMap};

use xclbin::{BufferUse, Footprint};
use xclmatch::companion::Companion;
use xclmatch::config::FindingName;
use xclmatch::{Binary, text};

use super::change::{Breaks, Changes};
use crate::finding::Finding;

pub(super) fn compare(old: &Binary, new: &Binary, changes: &mut Changes) {
    let [was, is] = [old, new].map(|binary| Vec::from_iter(binary.instructions()));
    if let ([was], [is]) = (&was[..], &is[..]) {
        return compare_files(was, is, "instructions", changes);
    }
    // Among several, a host program picks one by its name.
    let name = |file: &Companion| {
        text::path(file.path.file_name().unwrap_or_default().as_ref()).into_owned()
    };
    let mut unpaired: HashMap<String, &Companion> =
        is.iter().map(|file| (name(file), *file)).collect();
    for file in was {
        if let Some(successor) = unpaired.remove(&name(file)) {
            compare_files(file, successor, &format!("instructions {}", name(file)), changes);
        } else {
            let message = format!("{} lost", text::path(&file.path));
            let lost =
                Finding::of_file(FindingName::NoInstructions, "instructions".as_ref(), message);
            changes.0.push(lost.into());
        }
    }
    for added in BTreeSet::from_iter(unpaired.into_keys()) {
        changes.add(Breaks::Nothing, format!("instructions {added}"), "added");
    }
}

fn compare_files(old: &Companion, new: &Companion, subject: &str, changes: &mut Changes) {
    if old.digest() != new.digest() {
        changes.add(Breaks::Nothing, subject, "differ");
        compare_buffers(&old.footprint, &new.footprint, subject, changes);
    }
}

/// A host program that was written for the old buffers breaks if one is added or dropped, grows, or
/// gets another direction.
pub(super) fn compare_buffers(
    old: &Footprint,
    new: &Footprint,
    subject: &str,
    changes: &mut Changes,
) {
    let (Some(was), Some(is)) = (&old.buffers, &new.buffers) else {
        if let Some(reason) = new.buffers_unknown.as_ref().or(old.buffers_unknown.as_ref()) {
            changes.add(
                Breaks::Nothing,
                format!("{subject}, buffers"),
                format!("not compared: {reason}"),
            );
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
            Breaks::Host.only_if(!still_serves),
            format!("{subject}, buffer {index}"),
            was,
            is,
        );
    }
}
