//! The table of `check --every-device`: kernels and designs against shells, and each gap.

use std::collections::BTreeMap;

use xclmatch::matching::Survey;
use xclmatch::plan::{Gap, Need};

use super::screen::{Screen, Tone};
use super::table::{Cell, Table};

/// With more kernels and designs than this, only the gaps are shown.
const MOST_COLUMNS: usize = 8;

pub(crate) fn print(needs: &[Need], gaps: &[Gap], survey: &Survey, why: bool, screen: &mut Screen) {
    if needs.len() <= MOST_COLUMNS {
        screen.end_line();
        print_table(needs, survey, screen);
    }
    if !gaps.is_empty() {
        screen.end_line();
    }
    let shown = if why { gaps.len() } else { gaps.len().min(MOST_COLUMNS) };
    for gap in &gaps[..shown] {
        screen.paragraph(0, Tone::Bad, &gap.headline());
        for line in gap.miss.to_string().lines() {
            screen.paragraph(2, Tone::Plain, line);
        }
    }
    if shown < gaps.len() {
        let rest = format!("and {} more, which --why lists", gaps.len() - shown);
        screen.paragraph(0, Tone::Bad, &rest);
    }
}

/// A shell's name is long, so the shells are the rows.
fn print_table(needs: &[Need], survey: &Survey, screen: &mut Screen) {
    let mut groups_of_shells = BTreeMap::<String, Vec<usize>>::new();
    for (group, members) in survey.groups.members.iter().enumerate() {
        groups_of_shells.entry(members[0].shell_label()).or_default().push(group);
    }
    let mut table = Table::default();
    let titles = [super::cards::kind_title(survey.devices)]
        .into_iter()
        .chain(needs.iter().map(|need| need.name));
    table.row(titles.map(|title| Cell::new(Tone::Title, title.to_owned())));
    for (shell, groups) in groups_of_shells {
        let mut cells = vec![Cell::from(shell)];
        for need in needs {
            let is_served = groups.iter().all(|&group| need.served[group].is_ok());
            cells.push(if is_served {
                Cell::new(Tone::Good, "ok")
            } else {
                Cell::new(Tone::Bad, "MISSING")
            });
        }
        table.row(cells);
    }
    table.print(screen);
}
