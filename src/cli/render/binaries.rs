//! The table of `scan` and `check`: under each shell, its binaries with their kernels and cards.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::cards;
use super::paths::{common_folder, relative};
use super::screen::{Screen, Tone};
use super::table::{Cell, Table};
use crate::catalog::Catalog;
use crate::companion::CompanionKind;
use crate::device::Device;
use crate::error::Problem;
use crate::matching::findings::Fit;
use crate::matching::survey::Survey;
use crate::matching::{self, Reason, Verdict};
use crate::text;
use crate::xclbin::{Binary, Target};

/// Which refusals get their reasons printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// For a binary that fits nothing, the nearest device if it is near.
    NearMiss,
    /// For a binary that fits nothing, the nearest device.
    Nearest,
    /// Every distinct device.
    All,
}

/// The copies of a build, by the path of the binary that stands for them.
pub(crate) type Copies = HashMap<String, Vec<PathBuf>>;

/// Prints the binaries of these indexes.
pub(crate) fn print(
    survey: &Survey,
    copies: &Copies,
    shown: impl Iterator<Item = usize>,
    detail: Detail,
    catalog: &Catalog,
    screen: &mut Screen,
) {
    // By shell, then by what is to be said of them, so that each thing is said once.
    let mut shells = BTreeMap::<_, BTreeMap<Vec<Note>, Vec<usize>>>::new();
    for index in shown {
        let binary = &survey.binaries[index];
        let shell =
            shells.entry((matching::built_for(binary, catalog), binary.target)).or_default();
        shell.entry(notes(survey, index, detail, catalog)).or_default().push(index);
    }
    let folder = common_folder(survey.binaries);
    let titles = ["BINARY", "KERNELS", "FITS"];
    let mut table = Table::new(&titles[..if survey.devices.is_empty() { 2 } else { 3 }]).indented();
    let is_fleet = cards::is_fleet(survey.devices);
    // Binaries with the same row of fits have the same last cell.
    let mut fits_cells = HashMap::new();
    for ((shell, target), groups) in shells {
        table.heading(match target {
            Target::Hw => format!("built for {shell}"),
            _ => format!("built for {shell} ({target})"),
        });
        for (notes, indexes) in groups {
            for &index in &indexes {
                let (binary, row) = (&survey.binaries[index], survey.row(index));
                let fits = (!row.is_empty()).then(|| {
                    let (tone, words): &(Tone, String) =
                        fits_cells.entry(row).or_insert_with(|| fits(survey, row, is_fleet));
                    Cell::new(*tone, words.clone())
                });
                let cells = [relative(&binary.path, folder).into(), kernels(binary).into()];
                table.row(cells.into_iter().chain(fits));
                if let Some(words) = companions(binary, folder) {
                    table.note(Tone::Plain, words);
                }
                if !copies.is_empty()
                    && let Some(paths) = copies.get(&*text::path(&binary.path))
                {
                    let paths = paths.iter().map(|path| relative(path, folder));
                    table.note(Tone::Plain, format!("the same build as {}", text::some(paths, 4)));
                }
            }
            let scope = if indexes.len() > 1 {
                format!("these {} are ", indexes.len())
            } else {
                String::new()
            };
            for Note { verdict, words, fix } in notes {
                table.note(verdict.into(), format!("{scope}{verdict}{words}"));
                fix.iter().for_each(|fix| table.note(Tone::Plain, format!("fix: {fix}")));
            }
        }
    }
    table.print(screen);
}

/// A name that a toolchain gives every design is followed by a mark of the code behind it.
fn kernels(binary: &Binary) -> String {
    let names = text::some(binary.kernel_names(), 6);
    if binary.is_named_by_toolchain() {
        return format!("{names} (design {})", binary.design_mark());
    }
    if names.is_empty() { "-".into() } else { names }
}

fn companions(binary: &Binary, folder: &Path) -> Option<String> {
    let name = |path: &Path| relative(path, folder).into_owned();
    if !binary.possible_instructions.is_empty() {
        let names = binary.possible_instructions.iter().map(|path| name(path));
        return Some(format!(
            "it is not plain which instructions are its own: {}",
            text::some(names, 4)
        ));
    }
    let kind = binary.companions.first()?.kind;
    let label = if kind == CompanionKind::Model { "models" } else { kind.as_str() };
    Some(format!("{label}: {}", text::some(binary.companions.iter().map(|one| name(&one.path)), 4)))
}

/// Prints what is wrong with instructions and models. Each fix is said once.
pub(crate) fn print_faults(faults: &[Problem], screen: &mut Screen) {
    let mut fixes = HashSet::new();
    for Problem { path, message, fix, .. } in faults {
        screen.paragraph(0, Tone::Bad, &format!("{}: {message}", text::path(path)));
        if let Some(fix) = fix.as_ref().filter(|&fix| fixes.insert(fix)) {
            screen.paragraph(2, Tone::Plain, &format!("fix: {fix}"));
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Note {
    verdict: Verdict,
    words: String,
    fix: Option<String>,
}

fn notes(survey: &Survey, index: usize, detail: Detail, catalog: &Catalog) -> Vec<Note> {
    let note = |place: &str, reason: Reason| Note {
        verdict: reason.verdict,
        words: format!("{place} ({}): {}", reason.rule, reason.message),
        fix: reason.fix,
    };
    let binary = &survey.binaries[index];
    if detail != Detail::All && survey.fits_somewhere(index) {
        return Vec::new();
    }
    if let Some(defect) = matching::defect(binary) {
        return vec![note("", defect)];
    }
    let groups = match (detail, survey.nearest(index)) {
        (Detail::All, _) => 0..survey.groups.members.len(),
        (_, Some((closeness, group))) if detail == Detail::Nearest || closeness.is_near() => {
            group..group + 1
        }
        _ => 0..0,
    };
    // Each distinct reason, with the devices that share it.
    let mut reasons: Vec<(Reason, Vec<&Device>)> = Vec::new();
    for members in &survey.groups.members[groups] {
        let found = matching::explain(binary, members[0], catalog);
        let is_telling = |reason: &Reason| {
            reason.verdict != Verdict::Compatible || found.verdict == Verdict::Compatible
        };
        for reason in found.reasons.into_iter().filter(is_telling) {
            match reasons.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, devices)) => devices.extend(members),
                None => reasons.push((reason, members.clone())),
            }
        }
    }
    let mut fixes = HashSet::new();
    let placed = |(mut reason, devices): (Reason, Vec<&Device>)| {
        reason.fix = reason.fix.filter(|fix| fixes.insert(fix.clone()));
        note(&format!(" on {}", text::some(devices.into_iter().map(cards::short_id), 2)), reason)
    };
    reasons.into_iter().map(placed).collect()
}

fn fits(survey: &Survey, row: &[Fit], is_fleet: bool) -> (Tone, String) {
    let list = |verdict: Verdict| {
        let all = survey.devices.iter().zip(&survey.groups.of_device);
        let devices: Vec<&Device> = all
            .filter(|&(_, &group)| row[group].verdict == verdict)
            .map(|(device, _)| device)
            .collect();
        let count = devices.len();
        (count > 0).then(|| match verdict {
            Verdict::Compatible if is_fleet => {
                format!(
                    "{} on {}",
                    text::count(count, "card"),
                    text::count(cards::hosts(devices).len(), "host")
                )
            }
            _ if is_fleet => format!("{count} {verdict}"),
            Verdict::Compatible => text::join(devices.into_iter().map(cards::short_id), " "),
            _ => {
                format!("{verdict}: {}", text::join(devices.into_iter().map(cards::short_id), " "))
            }
        })
    };
    let lists = [Verdict::Compatible, Verdict::Blocked, Verdict::Unknown].map(list);
    match row.iter().map(|fit| fit.verdict).max() {
        Some(best) if best > Verdict::Incompatible => {
            (best.into(), text::join(lists.iter().flatten(), "; "))
        }
        _ => (Tone::Bad, "none".into()),
    }
}
