//! Says what has become of the models of a release, and of the instructions that are no binary's. A
//! host program opens each of them by its path.

use std::collections::{HashMap, HashSet};

use xclmatch::companion::{Companion, CompanionKind};
use xclmatch::config::FindingName::{ChangedModel, LostModel, NoInstructions};

use super::change::{Change, Changes, listed};
use super::release::Release;
use super::{instructions, places};
use crate::finding::Finding;

pub(super) fn changes(old: &Release, new: &Release) -> Vec<Change> {
    let [old_names, new_names] =
        [old, new].map(|side| Vec::from_iter(side.companions.iter().map(|file| &file.names)));
    let mut changes = Vec::new();
    let mut earlier = vec![None; new.companions.len()];
    let partners = places::pair(&old_names, &new_names);
    let taken: HashSet<&usize> = partners.iter().flatten().collect();
    let mut at_new_paths = HashMap::new();
    for (_, is) in new.companions.iter().enumerate().filter(|(index, _)| !taken.contains(index)) {
        at_new_paths.insert((is.path.file_name(), is.content.digest, &is.content.fingerprints), is);
    }
    for (was, &partner) in old.companions.iter().zip(&partners) {
        let kind = was.content.kind;
        let Some(partner) = partner else {
            let name = if kind == CompanionKind::Model { LostModel } else { NoInstructions };
            if !old.is_owned(was.content) {
                let fate = |fate| Change::of_file(Some(name), kind.as_str(), was.name(), fate);
                let change = match at_new_paths.get(&(
                    was.path.file_name(),
                    was.content.digest,
                    &was.content.fingerprints,
                )) {
                    Some(is) => fate("moved").and(format_args!("to {}", is.name())),
                    None => fate("lost"),
                };
                changes.push(change.between(Some(&was.path), None));
            }
            continue;
        };
        earlier[partner] = Some(was.content);
        let is = &new.companions[partner];
        if !old.is_owned(was.content) {
            for change in between(was.content, is.content, is.name()).0 {
                changes.push(change.between(Some(&was.path), Some(&is.path)));
            }
        }
    }
    for (is, was) in new.companions.iter().zip(earlier) {
        if new.is_owned(is.content) {
            continue;
        }
        if was.is_none() {
            let added = Change::of_file(None, is.content.kind.as_str(), is.name(), "added");
            changes.push(added.between(None, Some(&is.path)));
        }
        // A fault that the old release had too breaks nothing that worked.
        if was.is_none_or(|was| was.fault.is_none()) {
            changes.extend(Finding::of_companion(is.content).map(Change::from));
        }
    }
    changes
}

fn between(old: &Companion, new: &Companion, name: &str) -> Changes {
    let mut changes = Changes::default();
    instructions::compare_files(old, new, &format!("instructions {name}"), &mut changes);
    // A file that cannot be read has no fingerprint, and is a finding of its own.
    let is_a_break =
        !old.fingerprints.is_empty() && (new.fault.is_none() || !new.fingerprints.is_empty());
    let [was, is] = [old, new].map(|model| listed(&model.fingerprints));
    if was != is {
        let change = Change::of_file(
            is_a_break.then_some(ChangedModel),
            "model",
            name,
            "has another fingerprint,",
        );
        changes.0.push(Change {
            gist: "model has another fingerprint".into(),
            ..change.and(format_args!("{was} -> {is}"))
        });
    }
    changes
}
