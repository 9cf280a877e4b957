//! The result of `diff`: its verdict, and its changes one by one or folded.

use std::collections::{HashMap, HashSet};

use xclmatch::config::FindingName;
use xclmatch::text;

use super::remarks::{self, Level, Outcome, Remark};
use super::screen::{Screen, Tone};
use super::table::Table;
use crate::diff::{Breaks, Change, Release};
use crate::finding;

pub(crate) fn outcome(changes: &[Change], old: &Release, new: &Release) -> Outcome {
    let remarks: Vec<Remark> = remarks(changes).into_iter().map(|(_, remark)| remark).collect();
    let summaries = |level| {
        let counts = remarks::counts(&remarks, level).into_iter();
        text::join(counts.map(|(name, count)| finding::summary(name, count)), "; ")
    };
    let (failures, allowed) = (summaries(Level::Failure), summaries(Level::Allowed));
    let mut headline = if !failures.is_empty() {
        format!("failed: {failures}")
    } else if !allowed.is_empty() {
        format!("passed, allowing {allowed}")
    } else if changes.is_empty() {
        "passed: No difference in the metadata".into()
    } else {
        "passed: no change breaks a device or a host program".into()
    };
    if !old.is_one_file {
        let touched: HashSet<&str> = changes.iter().filter_map(|one| one.new.as_deref()).collect();
        let unchanged = new.paths().filter(|path| !touched.contains(&*text::path(path))).count();
        let before = text::count(old.paths().count(), "file");
        headline += &format!(
            ". {before} before, and {} now, of which {unchanged} unchanged",
            new.paths().count()
        );
    }
    let checked = new.paths().map(Into::into).collect();
    Outcome { command: "diff", has_passed: failures.is_empty(), headline, remarks, checked }
}

/// Returns a remark for each change, with what it breaks. Any rebuild has a new UUID, so that is left
/// out where more has changed.
fn remarks(changes: &[Change]) -> Vec<(Breaks, Remark)> {
    let mut changes_of_pairs = HashMap::<_, usize>::new();
    for change in changes {
        *changes_of_pairs.entry((&change.old, &change.new)).or_default() += 1;
    }
    let shells: HashSet<&String> =
        changes.iter().filter_map(|change| change.shell.as_ref()).collect();
    let mut remarks = Vec::new();
    for change in changes {
        let Change { breaks, subject, finding, old, new, .. } = change;
        let level = match (breaks, finding) {
            (Breaks::Nothing, None) => Level::Harmless,
            (Breaks::Nothing, Some(_)) => Level::Allowed,
            _ => Level::Failure,
        };
        // A file's own name is the remark's subject already.
        let noun = change.file_noun.unwrap_or(subject);
        let mut message = format!("{noun} {}", change.message).trim_start().to_owned();
        let mut gist = change.gist.clone();
        if (level, subject.as_str()) == (Level::Harmless, "UUID") {
            if changes_of_pairs[&(old, new)] > 1 {
                continue;
            }
            gist = "only the UUID changed".into();
            message.clone_from(&gist);
        }
        if level == Level::Failure && change.file_noun.is_none() {
            if let (Some(shell), None, 2..) = (&change.shell, new, shells.len()) {
                message += &format!(" for {shell}");
            }
            gist.clone_from(&message);
        }
        let is_at_old_path =
            change.file_noun.is_some() && *finding == Some(FindingName::MovedDesign);
        let file = if is_at_old_path { old.as_ref() } else { new.as_ref().or(old.as_ref()) };
        let remark = Remark {
            level,
            name: *finding,
            title: "change",
            subjects: file.map(Into::into).into_iter().collect(),
            is_about_files: true,
            message,
            gist,
            fix: change.fix.clone().filter(|_| level == Level::Failure),
        };
        remarks.push((*breaks, remark));
    }
    remarks
}

/// Prints changes that are sorted by what they break. With `one_by_one`, each has a row of its own.
pub(crate) fn print(changes: &[Change], one_by_one: bool, screen: &mut Screen) {
    let remarks = remarks(changes);
    for group in changes.chunk_by(|a, b| a.breaks == b.breaks) {
        let breaks = group[0].breaks;
        let folded = remarks::fold(remarks.iter().filter(|one| one.0 == breaks).map(|one| &one.1));
        if folded.is_empty() && !one_by_one {
            continue;
        }
        match breaks {
            Breaks::Card => screen.line(Tone::Bad, "Breaks a device"),
            Breaks::Host => screen.line(Tone::Bad, "Breaks a host program"),
            Breaks::Nothing => screen.line(Tone::Good, "Breaks neither"),
        }
        if one_by_one {
            print_tables(group, screen);
        } else {
            remarks::print(&folded, 2, screen);
        }
    }
}

fn print_tables(changes: &[Change], screen: &mut Screen) {
    for pair in changes.chunk_by(|a, b| {
        a.shell == b.shell && (a.shell.is_none() || (&a.old, &a.new) == (&b.old, &b.new))
    }) {
        if let Some(shell) = &pair[0].shell {
            let files = text::join(pair[0].old.iter().chain(&pair[0].new), " -> ");
            screen.paragraph(1, Tone::Title, &format!("for {shell}: {files}"));
        }
        let mut table = Table::default().indented();
        for Change { breaks, subject, message, finding, fix, .. } in pair {
            let allowed = if *breaks == Breaks::Nothing { ", allowed" } else { "" };
            let name = finding.map(|name| format!(" ({name}{allowed})")).unwrap_or_default();
            table.row([subject.clone(), format!("{message}{name}")]);
            if let Some(fix) = fix {
                table.note(Tone::Plain, format!("fix: {fix}"));
            }
        }
        table.print(screen);
    }
}
