//! What `check` and `diff` have to say, in the one form from which each of their formats is written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use xclmatch::config::FindingName;
use xclmatch::{Error, text};

use super::screen::{Screen, Tone};
use crate::finding::Finding;

/// At most this many remarks of one kind are shown.
const MOST_OF_A_KIND: usize = 10;

/// The result of a command.
pub(crate) struct Outcome {
    /// The name of the command.
    pub command: &'static str,
    pub has_passed: bool,
    /// The verdict with its counts.
    pub headline: String,
    pub remarks: Vec<Remark>,
    /// What was looked at, whether or not there is a remark on it.
    pub checked: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Level {
    Failure,
    Allowed,
    Warning,
    Harmless,
}

#[derive(Clone)]
pub(crate) struct Remark {
    pub level: Level,
    /// The name by which `--allow` accepts it.
    pub name: Option<FindingName>,
    /// What it is called where it has no such name.
    pub title: &'static str,
    /// The files that it is about, or else some other thing such as a device.
    pub subjects: Vec<PathBuf>,
    pub is_about_files: bool,
    /// It may have several lines.
    pub message: String,
    /// What stands for the message where like remarks are folded into one.
    pub gist: String,
    pub fix: Option<String>,
}

impl Remark {
    pub(crate) fn of_problem(level: Level, title: &'static str, problem: &Error) -> Self {
        Self {
            level,
            name: None,
            title,
            subjects: problem.path().map(PathBuf::from).into_iter().collect(),
            is_about_files: problem.path().is_some(),
            message: problem.message().into(),
            gist: problem.message().into(),
            fix: problem.fix().map(str::to_owned),
        }
    }

    pub(crate) fn of_finding(finding: &Finding) -> Self {
        let headline = finding.message.lines().next().unwrap_or_default();
        Self {
            level: if finding.allowed { Level::Allowed } else { Level::Failure },
            name: Some(finding.name),
            title: "",
            subjects: vec![finding.subject.clone()],
            is_about_files: finding.is_about_a_file,
            message: if finding.allowed { headline.into() } else { finding.message.clone() },
            gist: finding.message.clone(),
            fix: finding.fix.clone().filter(|_| !finding.allowed),
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        self.name.map_or(self.title, FindingName::as_str)
    }

    /// Returns what follows its message, such as ` (lost-design, allowed)`.
    pub(crate) fn label(&self) -> String {
        match (self.name, self.level) {
            (Some(name), Level::Allowed) => format!(" ({name}, allowed)"),
            (Some(name), _) => format!(" ({name})"),
            (None, _) => String::new(),
        }
    }

    /// Returns how many files it is about, or else its one subject, with a colon after that.
    pub(crate) fn opening(&self, spell: impl Fn(&str) -> String) -> String {
        match &self.subjects[..] {
            [] => String::new(),
            [only] => format!("{}: ", spell(&text::path(only))),
            many if self.is_about_files => format!("{} files: ", many.len()),
            many => format!("{} cases: ", many.len()),
        }
    }

    /// Lists its subjects after a colon, if there are several and they are worth their lines. A reviewer
    /// must judge each file that is gone, while other failures have one fix for all.
    pub(crate) fn closing(&self, spell: impl Fn(&str) -> String) -> String {
        use FindingName::{LostDesign, LostModel, ReplacedDesign};
        let most = match (self.level, self.name, self.subjects.len()) {
            (_, _, 0 | 1) | (Level::Allowed | Level::Harmless, _, 3..) => return String::new(),
            (_, Some(LostDesign | LostModel | ReplacedDesign), _) => 30,
            _ => 3,
        };
        let subjects =
            text::abridged_list_by(&self.subjects, most, |path| spell(&text::path(path)));
        format!(": {subjects}")
    }
}

/// Returns how many remarks of this level have each name.
pub(crate) fn counts(remarks: &[Remark], level: Level) -> BTreeMap<FindingName, usize> {
    let mut counts = BTreeMap::new();
    for name in remarks.iter().filter(|one| one.level == level).filter_map(|one| one.name) {
        *counts.entry(name).or_default() += 1;
    }
    counts
}

/// Makes one remark of those that are alike, and one of those of a name that is allowed. Where a kind
/// still has many, a last remark counts those that are left out.
pub(crate) fn fold<'a>(remarks: impl IntoIterator<Item = &'a Remark>) -> Vec<Remark> {
    let mut folded: Vec<Remark> = Vec::new();
    let mut places = HashMap::new();
    for remark in remarks {
        let likeness = if remark.level == Level::Allowed { "" } else { &remark.gist };
        let place = *places.entry((remark.level, remark.kind(), likeness)).or_insert(folded.len());
        let Some(first) = folded.get_mut(place) else {
            folded.push(remark.clone());
            continue;
        };
        if first.subjects.last() != remark.subjects.last() {
            first.subjects.extend(remark.subjects.iter().cloned());
        }
        if first.message != remark.message {
            let is_alike = first.gist == remark.gist;
            first.gist = if is_alike { remark.gist.clone() } else { "several findings".into() };
            first.message.clone_from(&first.gist);
        }
    }
    folded.sort_by_key(|remark| (remark.level, remark.name));

    let mut shown = Vec::new();
    for of_a_kind in folded.chunk_by(|a, b| (a.level, a.kind()) == (b.level, b.kind())) {
        let (first, rest) = of_a_kind.split_at(of_a_kind.len().min(MOST_OF_A_KIND));
        shown.extend_from_slice(first);
        if let [next, ..] = rest {
            let message = format!("and {} more, which --why lists", rest.len());
            shown.push(Remark {
                subjects: Vec::new(),
                is_about_files: false,
                message,
                fix: None,
                ..next.clone()
            });
        }
    }
    shown
}

/// Prints remarks as text, and each different fix once.
pub(crate) fn print(remarks: &[Remark], indent: usize, screen: &mut Screen) {
    let mut fixes = HashSet::new();
    for remark in remarks {
        let tone = match remark.level {
            Level::Failure => Tone::Bad,
            Level::Allowed | Level::Warning => Tone::Doubt,
            Level::Harmless => Tone::Plain,
        };
        let (opening, closing) = (remark.opening(str::to_owned), remark.closing(str::to_owned));
        let line = format!("{opening}{}{}{closing}", remark.message, remark.label());
        screen.paragraph(indent, tone, &line);
        if let Some(fix) = remark.fix.as_ref().filter(|&fix| fixes.insert(fix)) {
            screen.paragraph(indent + 2, Tone::Plain, &format!("fix: {fix}"));
        }
    }
}
