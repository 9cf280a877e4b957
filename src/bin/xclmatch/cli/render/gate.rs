//! The result of `check` as text: its verdict, its tables and the unserved devices.

use xclmatch::catalog::Catalog;
use xclmatch::companion::{Companion, CompanionKind};
use xclmatch::config::FindingName;
use xclmatch::matching::Survey;
use xclmatch::{Device, text};

use super::binaries::{self, Copies, Detail};
use super::cards;
use super::remarks::{self, Level, Remark};
use super::screen::{Screen, Tone};
use crate::finding;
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
        screen.end_line();
        cards::summary(survey.devices, survey.counter(), screen);
    }
    let total = survey.binaries.len();
    let shown =
        if total > MOST_LISTED && !why { gate.misfits.clone() } else { (0..total).collect() };
    if !shown.is_empty() {
        let detail = if why { Detail::All } else { Detail::Nearest };
        screen.end_line();
        binaries::print(survey, copies, shown.into_iter(), detail, catalog, screen);
    }
    if !gate.unserved.is_empty() {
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
        let count = text::count(devices.len(), cards::noun(devices.iter().copied()));
        screen.paragraph(0, Tone::Bad, &format!("unserved: {shell}, {count} at {places}"));
    }
}

/// Prints the findings that the tables do not show. With `why`, like ones are not folded.
pub(crate) fn print_findings(all: &[Remark], why: bool, screen: &mut Screen) {
    let is_in_a_table =
        |name| matches!(name, FindingName::FitsNothing | FindingName::UnservedDevice);
    let findings = all.iter().filter(|remark| remark.name.is_some_and(|name| !is_in_a_table(name)));
    let shown = if why { findings.cloned().collect() } else { remarks::fold(findings) };
    if !shown.is_empty() {
        screen.end_line();
    }
    remarks::print(&shown, 0, screen);
}

/// Returns the line that says whether the check has passed.
pub(crate) fn headline(
    survey: &Survey,
    copies: &Copies,
    companions: &[&Companion],
    gate: &Gate,
    all: &[Remark],
) -> String {
    let builds = survey.binaries.iter().filter(|binary| !binary.is_pynq_memory_map()).count();
    let summary = |(name, count)| match name {
        FindingName::FitsNothing => {
            format!(
                "{count} of {} compatible with no device ({name})",
                text::count(builds, "binary")
            )
        }
        _ => finding::summary(name, count),
    };
    let summaries = |level| remarks::counts(all, level).into_iter().map(summary);
    if !gate.has_passed() {
        let failures = gate.absences.iter().cloned().chain(summaries(Level::Failure));
        return format!("failed: {}", text::join(failures, "; "));
    }
    let checked = if builds == 0 {
        let models = companions.iter().filter(|companion| companion.kind == CompanionKind::Model);
        let checked = models.filter(|model| !model.is_unchecked_model()).count();
        format!("{} checked against the DPU", text::count(checked, "model"))
    } else {
        format!("{} checked", binaries::counted(builds, copies))
    };
    match (gate.findings.is_empty(), builds) {
        (false, _) => {
            format!("passed, allowing {}; {checked}", text::join(summaries(Level::Allowed), "; "))
        }
        (true, 0) => format!("passed: {checked}"),
        (true, _) => format!("passed: {checked}, each compatible with a device"),
    }
}
