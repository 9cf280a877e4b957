//! The table of `scan` and `check`: under each shell, its binaries with their kernels and cards.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use foldhash::fast::FixedState;
use xclbin::{Family, Target};
use xclmatch::catalog::Catalog;
use xclmatch::companion::{Companion, CompanionKind};
use xclmatch::matching::{self, Fit, Reason, Survey};
use xclmatch::{Binary, Device, Verdict, text};

use super::cards;
use super::describe::array;
use super::describe::hardware::missed_timing;
use super::paths::{common_folder, relative};
use super::screen::{Screen, Tone};
use super::table::{Cell, Table};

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

/// Returns how many binaries there are. Where some are copies, it counts builds and files apart.
pub(crate) fn counted(builds: usize, copies: &Copies) -> String {
    match copies.values().map(Vec::len).sum::<usize>() {
        0 => text::count(builds, "binary"),
        copies => format!("{} in {} files", text::count(builds, "build"), builds + copies),
    }
}

/// Prints the binaries of these indexes.
pub(crate) fn print(
    survey: &Survey,
    copies: &Copies,
    shown: impl Iterator<Item = usize>,
    detail: Detail,
    catalog: &Catalog,
    screen: &mut Screen,
) {
    let (designs, others): (Vec<_>, Vec<_>) =
        shown.partition(|&index| survey.binaries[index].family == Family::Npu);
    let lists = [others, designs].into_iter().filter(|list| !list.is_empty());
    for (place, list) in lists.enumerate() {
        if place > 0 {
            screen.end_line();
        }
        print_table(survey, copies, &list, detail, catalog, screen);
    }
}

/// The binaries are either all for NPUs, or none is.
fn print_table(
    survey: &Survey,
    copies: &Copies,
    shown: &[usize],
    detail: Detail,
    catalog: &Catalog,
    screen: &mut Screen,
) {
    let is_for_npus = survey.binaries[shown[0]].family == Family::Npu;
    // By shell, then by what is to be said of them, so that each thing is said once.
    let mut shells = BTreeMap::<_, BTreeMap<Vec<Note>, Vec<usize>>>::new();
    for &index in shown {
        let binary = &survey.binaries[index];
        let shell =
            shells.entry((matching::built_for(binary, catalog), binary.target)).or_default();
        shell.entry(notes(survey, index, detail, catalog)).or_default().push(index);
    }
    let folder = common_folder(survey.binaries);
    let mut titles = if is_for_npus { array::TITLES.into() } else { vec!["BINARY", "KERNELS"] };
    titles.extend((!survey.devices.is_empty()).then_some("FITS"));
    // Binaries with the same row of fits have the same last cell, which is made once.
    let mut fits_cells = HashMap::with_hasher(FixedState::default());
    let is_fleet = cards::is_fleet(survey.devices);
    for row in (0..survey.binaries.len()).map(|index| survey.row(index)) {
        fits_cells.entry(row).or_insert_with(|| fits(survey, row, is_fleet));
    }
    let mut table = Table::new(&titles).indented();
    for ((shell, target), groups) in shells {
        table.heading(match target {
            Target::Hw => format!("built for {shell}"),
            _ => format!("built for {shell} ({target})"),
        });
        for (notes, indexes) in groups {
            for &index in &indexes {
                let binary = &survey.binaries[index];
                let mut cells = Vec::with_capacity(titles.len());
                let name = relative(&binary.path, folder);
                if is_for_npus {
                    cells.extend(array::row(binary, name.into()).map(Cell::from));
                } else {
                    cells.extend([Cell::from(name), Cell::from(kernels(binary))]);
                }
                if !survey.devices.is_empty() {
                    let (tone, devices) = &fits_cells[survey.row(index)];
                    cells.push(Cell::new(*tone, devices));
                }
                table.row(cells);
                if let Some(message) = companions(binary, folder) {
                    table.note(Tone::Plain, message);
                }
                // `check` gives this as a warning.
                if let Some(message) = missed_timing(binary).filter(|_| detail != Detail::Nearest) {
                    table.note(Tone::Doubt, message);
                }
                if !copies.is_empty()
                    && let Some(paths) = copies.get(&*text::path(&binary.path))
                {
                    let paths = paths.iter().map(|path| relative(path, folder));
                    table.note(
                        Tone::Plain,
                        format!("the same build as {}", text::abridged_list(paths, 4)),
                    );
                }
            }
            let scope = if indexes.len() > 1 {
                format!("these {} are ", indexes.len())
            } else {
                String::new()
            };
            for Note { verdict, message, fix } in notes {
                table.note(verdict.into(), format!("{scope}{verdict}{message}"));
                if let Some(fix) = fix {
                    table.note(Tone::Plain, format!("fix: {fix}"));
                }
            }
        }
    }
    table.print(screen);
}

/// A name that a toolchain gives every design is followed by a mark of the code behind it.
fn kernels(binary: &Binary) -> String {
    let names = text::abridged_list(binary.kernel_names(), 6);
    if binary.is_named_by_toolchain() {
        return format!("{names} (design {})", binary.design_mark());
    }
    if names.is_empty() { "-".into() } else { names }
}

fn companions(binary: &Binary, folder: &Path) -> Option<String> {
    let name = |path: &Path| relative(path, folder).into_owned();
    if binary.companions.is_empty() && !binary.possible_instructions.is_empty() {
        return Some(format!(
            "it is not plain which instructions are its own: {}",
            text::abridged_list_by(&binary.possible_instructions, 4, |file| name(&file.path))
        ));
    }
    let is_model = |file: &&Companion| file.kind == CompanionKind::Model;
    let models = text::abridged_list(
        binary.companions.iter().filter(is_model).map(|one| name(&one.path)),
        4,
    );
    (!models.is_empty()).then(|| format!("models: {models}"))
}

/// Prints what is wrong with instructions and models. Each fix is said once.
pub(crate) fn print_faults(companions: &[&Companion], screen: &mut Screen) {
    let mut fixes = HashSet::new();
    for problem in companions.iter().filter_map(|one| one.problem()) {
        screen.paragraph(0, Tone::Bad, &problem.headline());
        if let Some(fix) = problem.fix()
            && fixes.insert(fix.to_owned())
        {
            screen.paragraph(2, Tone::Plain, &format!("fix: {fix}"));
        }
    }
}

/// A reason that is printed under a binary.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Note {
    verdict: Verdict,
    message: String,
    fix: Option<String>,
}

fn notes(survey: &Survey, index: usize, detail: Detail, catalog: &Catalog) -> Vec<Note> {
    let note = |place: &str, reason: Reason| Note {
        verdict: reason.verdict,
        message: format!("{place} ({}): {}", reason.rule, reason.message),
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
    let mut notes = Vec::new();
    for (mut reason, devices) in reasons {
        if let Some(fix) = &reason.fix
            && !fixes.insert(fix.clone())
        {
            reason.fix = None;
        }
        let devices = text::abridged_list(devices.into_iter().map(cards::short_id), 2);
        notes.push(note(&format!(" on {devices}"), reason));
    }
    notes
}

/// Returns the cell that says on which devices a binary with this row of fits can run.
fn fits(survey: &Survey, row: &[Fit], is_fleet: bool) -> (Tone, String) {
    let best = row.iter().map(|fit| fit.verdict).max().unwrap_or(Verdict::Incompatible);
    if best == Verdict::Incompatible {
        return (Tone::Bad, "none".into());
    }
    let mut lists = Vec::new();
    for verdict in [Verdict::Compatible, Verdict::Blocked, Verdict::Unknown] {
        let mut devices = Vec::new();
        for (device, &group) in survey.devices.iter().zip(&survey.groups.of_device) {
            if row[group].verdict == verdict {
                devices.push(device);
            }
        }
        if !devices.is_empty() {
            lists.push(device_list(verdict, devices, is_fleet));
        }
    }
    (best.into(), lists.join("; "))
}

/// Names the devices that give one verdict. In a fleet, it only counts them.
fn device_list(verdict: Verdict, devices: Vec<&Device>, is_fleet: bool) -> String {
    let count = devices.len();
    if is_fleet && verdict == Verdict::Compatible {
        let hosts = text::count(cards::hosts(devices.iter().copied()).len(), "host");
        return format!("{} on {hosts}", text::count(count, cards::noun(devices)));
    }
    if is_fleet {
        return format!("{count} {verdict}");
    }
    let ids = text::join(devices.into_iter().map(cards::short_id), " ");
    if verdict == Verdict::Compatible { ids } else { format!("{verdict}: {ids}") }
}
