//! The result of `check` as text: its tables, the unserved devices, and the last line.

use std::collections::HashSet;

use xclmatch::catalog::Catalog;
use xclmatch::companion::{Companion, CompanionKind};
use xclmatch::config::FindingName;
use xclmatch::matching::Survey;
use xclmatch::{Device, text};

use super::binaries::{self, Copies, Detail};
use super::cards;
use super::screen::{Screen, Tone};
use crate::gate::Gate;

/// Above this many binaries, only those that fail are listed.
const MOST_LISTED: usize = 40;

/// Prints the shells, the binaries and the devices that no binary serves. With `why`, it lists
/// every binary with every reason.
pub(crate) fn print_tables(
    survey: &Survey,
    copies: &Copies,
    gate: &Gate,
    why: bool,
    catalog: &Catalog,
    screen: &mut Screen,
) {
    if !survey.devices.is_empty() {
        cards::summary(survey.devices, survey.counter(), screen);
        screen.end_line();
    }
    let total = survey.binaries.len();
    let shown =
        if total > MOST_LISTED && !why { gate.misfits.clone() } else { (0..total).collect() };
    if !shown.is_empty() {
        let detail = if why { Detail::All } else { Detail::Nearest };
        binaries::print(survey, copies, shown.into_iter(), detail, catalog, screen);
        screen.end_line();
    }
    let has_several_hosts = cards::hosts(survey.devices).len() > 1;
    print_unserved(&gate.unserved, has_several_hosts, screen);
}

fn print_unserved(unserved: &[&Device], has_several_hosts: bool, screen: &mut Screen) {
    for (shell, devices) in cards::by_shell(unserved.iter().copied()) {
        let ids = text::join(devices.iter().map(|device| &device.id), ", ");
        let places = if has_several_hosts {
            text::join(cards::hosts(devices.iter().copied()), ", ")
        } else if let Some(host) = &devices[0].host {
            format!("{ids} of {host}")
        } else {
            ids
        };
        let count = text::count(devices.len(), "card");
        screen.paragraph(0, Tone::Bad, &format!("unserved: {shell}, {count} at {places}"));
    }
}

/// Prints the findings that the tables do not show, and each different fix once.
pub(crate) fn print_findings(gate: &Gate, screen: &mut Screen) {
    let mut fixes = HashSet::new();
    for finding in &gate.findings {
        if matches!(finding.name, FindingName::FitsNothing | FindingName::UnservedDevice) {
            continue;
        }
        let (tone, allowed) =
            if finding.allowed { (Tone::Doubt, ", allowed") } else { (Tone::Bad, "") };
        let path = text::path(&finding.subject);
        let headline = format!("{path}: {} ({}{allowed})", finding.message, finding.name);
        screen.paragraph(0, tone, &headline);
        if let Some(fix) = finding.fix.as_ref().filter(|&fix| !finding.allowed && fixes.insert(fix))
        {
            screen.paragraph(2, Tone::Plain, &format!("fix: {fix}"));
        }
    }
}

/// Returns the findings of one name in a few words, with that name.
fn summary(name: FindingName, count: usize, survey: &Survey) -> String {
    let (noun, fault) = match name {
        FindingName::FitsNothing => {
            let originals = survey.binaries.iter().filter(|binary| binary.copy_of.is_none());
            let total = text::count(originals.count(), "binary");
            return format!("{count} of {total} compatible with no device ({name})");
        }
        FindingName::UnservedDevice => ("gap", "in what the devices need"),
        FindingName::DamagedFile => ("file", "damaged or unreadable"),
        FindingName::NoInstructions => ("design", "without instructions"),
        FindingName::FaultyInstructions => ("file", "of instructions would not run"),
        FindingName::FaultyModel => ("model", "would not run"),
        FindingName::UncheckedModels => ("model", "not checked"),
        FindingName::DifferentArguments => ("build", "with other arguments"),
        FindingName::DuplicateUuid => ("binary", "with the UUID of another build"),
        _ => ("finding", "of this kind"),
    };
    format!("{} {fault} ({name})", text::count(count, noun))
}

/// Prints the line that says whether the check has passed.
pub(crate) fn print_outcome(
    survey: &Survey,
    companions: &[&Companion],
    gate: &Gate,
    screen: &mut Screen,
) {
    let summaries = |allowed| {
        gate.counts(allowed).into_iter().map(|(name, count)| summary(name, count, survey))
    };
    if !gate.has_passed() {
        let failures = text::join(gate.absences.iter().cloned().chain(summaries(false)), "; ");
        return screen.paragraph(0, Tone::Bad, &format!("failed: {failures}"));
    }
    if !gate.findings.is_empty() {
        let allowed = text::join(summaries(true), "; ");
        return screen.paragraph(0, Tone::Good, &format!("passed, allowing {allowed}"));
    }
    let designs = survey.binaries.iter().filter(|binary| !binary.is_pynq_memory_map()).count();
    let outcome = if designs == 0 {
        let models = companions.iter().filter(|companion| companion.kind == CompanionKind::Model);
        let checked = models.filter(|model| !model.is_unchecked_model()).count();
        format!("{} checked against the DPU", text::count(checked, "model"))
    } else {
        format!("{} checked, each compatible with a device", text::count(designs, "binary"))
    };
    screen.line(Tone::Good, &format!("passed: {outcome}"));
}
