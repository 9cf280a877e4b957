//! A difference between two binaries, and what it can break.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::Serialize;
use xclbin::spelled_enum;
use xclmatch::config::FindingName;
use xclmatch::text;

use crate::finding::Finding;

spelled_enum! {
    /// What a change can break.
    pub(crate) enum Breaks {
        /// A card that took the first binary may not take the second.
        Card = "card",
        /// A host program written for the first may fail with the second.
        Host = "host",
        /// Neither.
        Nothing = "nothing",
    }
}

/// One difference between two binaries.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Change {
    /// What it can break.
    pub breaks: Breaks,
    /// What changed, such as `kernel vadd`.
    pub subject: String,
    /// How it changed.
    pub message: String,
    /// The name by which `--allow` accepts it, if it is a fault of the new release itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<FindingName>,
    /// Between releases, what the binaries were built for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
    /// Between releases, the path of the old binary, unless the change is a gain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<String>,
    /// Between releases, the path of the new binary, unless the change is a loss.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<String>,
}

impl Change {
    fn new(breaks: Breaks, subject: String, message: String) -> Self {
        Self { breaks, subject, message, finding: None, shell: None, old: None, new: None }
    }
}

impl From<Finding> for Change {
    fn from(Finding { name, subject, message, fix, .. }: Finding) -> Self {
        let fix = fix.map(|fix| format!("; {fix}")).unwrap_or_default();
        let message = format!("{message} ({name}){fix}");
        Self {
            finding: Some(name),
            ..Self::new(Breaks::Host, text::path(&subject).into(), message)
        }
    }
}

#[derive(Default)]
pub(super) struct Changes(pub Vec<Change>);

impl Changes {
    pub(super) fn add(&mut self, breaks: Breaks, subject: impl Display, message: impl Display) {
        self.0.push(Change::new(breaks, subject.to_string(), message.to_string()));
    }

    pub(super) fn break_something(&self) -> bool {
        self.0.iter().any(|change| change.breaks != Breaks::Nothing)
    }

    pub(super) fn compare<T: PartialEq + Display>(
        &mut self,
        breaks: Breaks,
        subject: impl Display,
        old: T,
        new: T,
    ) {
        if old != new {
            self.add(breaks, subject, format!("{old} -> {new}"));
        }
    }
}

impl Breaks {
    pub(super) fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::Nothing }
    }
}

pub(super) fn listed<T: Display + Ord>(items: impl IntoIterator<Item = T>) -> String {
    let items: BTreeSet<T> = items.into_iter().collect();
    if items.is_empty() { "none".into() } else { text::join(items, ", ") }
}
