//! What `load` did with each device.

use std::collections::HashSet;
use std::path::PathBuf;

use super::screen::{Screen, Tone};
use super::table::{Cell, Table};
use crate::backend::cause::Cause;
use crate::cli::json::report::{Load, LoadOutcome};
use crate::error::Problem;
use crate::plan::shortfall::Skip;
use crate::text;

pub(crate) struct Row {
    pub device: String,
    pub outcome: LoadOutcome,
    pub binary: Option<PathBuf>,
    pub detail: Detail,
}

pub(crate) enum Detail {
    /// A binary was chosen. The remark says that there was a choice, or that it was forced.
    Chosen(Option<String>),
    Skipped(Skip),
    /// The binaries are for other boards, and have gone there. Only the JSON gives the nearest miss.
    ForOtherBoards(Skip),
    Failed(Cause),
}

impl Detail {
    fn explain(&self, device: Option<&str>) -> Vec<Problem> {
        match self {
            Self::Chosen(remark) => remark.iter().map(Problem::plain).collect(),
            Self::Skipped(skip) => skip.explain(device),
            Self::ForOtherBoards(_) if device.is_none() => {
                vec![Problem::plain("none of these binaries was built for this board")]
            }
            Self::ForOtherBoards(skip) => skip.explain(device),
            Self::Failed(cause) => vec![cause.problem()],
        }
    }

    /// Returns true if one note in the table serves for both.
    fn reads_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Chosen(own), Self::Chosen(other)) => own == other,
            (Self::Skipped(own), Self::Skipped(other)) => own == other,
            (Self::ForOtherBoards(_), Self::ForOtherBoards(_)) => true,
            (Self::Failed(own), Self::Failed(other)) => own == other,
            _ => false,
        }
    }

    /// Returns false where there is nothing to say. An XRT that does not start is reported once for
    /// all cards, on standard error.
    fn is_shown_in_table(&self) -> bool {
        !matches!(self, Self::Chosen(None) | Self::Failed(Cause::Setup(_)))
    }
}

impl Row {
    pub(crate) fn failure(&self) -> Option<&Cause> {
        match &self.detail {
            Detail::Failed(cause) => Some(cause),
            _ => None,
        }
    }

    pub(crate) fn json(&self) -> Load {
        let lines = self.detail.explain(Some(&self.device));
        Load {
            device: self.device.clone(),
            binary: self.binary.as_deref().map(|path| text::path(path).into_owned()),
            outcome: self.outcome,
            message: (!lines.is_empty()).then(|| text::join(lines, "\n")),
        }
    }
}

/// Devices with the same detail stand together, and it is said once. So is each fix.
pub(crate) fn print(rows: &[Row], screen: &mut Screen) {
    let mut groups: Vec<Vec<&Row>> = Vec::new();
    for row in rows {
        match groups.iter_mut().find(|group| group[0].detail.reads_like(&row.detail)) {
            Some(group) if row.detail.is_shown_in_table() => group.push(row),
            _ => groups.push(vec![row]),
        }
    }
    let mut table = Table::new(&["DEVICE", "OUTCOME", "BINARY"]);
    let mut fixes = HashSet::new();
    for group in groups {
        for row in &group {
            let tone = match row.outcome {
                LoadOutcome::Failed => Tone::Bad,
                LoadOutcome::Skipped => Tone::Doubt,
                _ => Tone::Good,
            };
            let binary = row.binary.as_deref().map_or("-".into(), text::path);
            let outcome = Cell::new(tone, row.outcome.as_str());
            table.row([row.device.as_str().into(), outcome, binary.into_owned().into()]);
        }
        if !group[0].detail.is_shown_in_table() {
            continue;
        }
        for (line, mut problem) in group[0].detail.explain(None).into_iter().enumerate() {
            let fix = problem.fix.take();
            if line == 0 && group.len() > 1 {
                table.note(Tone::Plain, format!("these {}: {problem}", group.len()));
            } else {
                table.note(Tone::Plain, problem.to_string());
            }
            if let Some(fix) = fix
                && fixes.insert(fix.clone())
            {
                table.note(Tone::Plain, format!("fix: {fix}"));
            }
        }
    }
    table.print(screen);
}
