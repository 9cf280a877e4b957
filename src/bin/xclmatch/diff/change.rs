//! A difference between two binaries, and what it can break.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::Serialize;
use xclbin::spelled_enum;
use xclmatch::text;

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

#[derive(Default)]
pub(super) struct Changes(pub Vec<Change>);

impl Changes {
    pub(super) fn add(&mut self, breaks: Breaks, subject: impl Display, message: impl Display) {
        let subject = subject.to_string();
        let message = message.to_string();
        self.0.push(Change { breaks, subject, message, shell: None, old: None, new: None });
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
