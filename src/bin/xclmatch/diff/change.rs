//! A difference between two binaries, and what it can break.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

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
        /// Neither, or it is allowed.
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
    /// The name by which `--allow` accepts it, if it is a break.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<FindingName>,
    /// What to do about a fault of the new release itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// Between releases, what the binaries were built for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
    /// The path of the old file, unless the change is a gain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<String>,
    /// The path of the new file, unless the change is a loss.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<String>,
    /// The subject and the message without their particulars, which changes of one sort share.
    #[serde(skip)]
    pub gist: String,
    /// If the subject is a file itself, the noun for it, unless the message needs none.
    #[serde(skip)]
    pub file_noun: Option<&'static str>,
}

impl Change {
    /// A change without a name breaks nothing.
    pub(super) fn new(name: Option<FindingName>, subject: String, message: String) -> Self {
        use FindingName::{ChangedDevice, FitsNothing, LostDesign, LostSignature};
        let breaks = match name {
            None => Breaks::Nothing,
            Some(ChangedDevice | FitsNothing | LostDesign | LostSignature) => Breaks::Card,
            Some(_) => Breaks::Host,
        };
        Self {
            breaks,
            gist: format!("{subject} {message}"),
            subject,
            message,
            finding: name,
            fix: None,
            shell: None,
            old: None,
            new: None,
            file_noun: None,
        }
    }

    /// Returns what has become of a whole file, such as a `design` of this name that is `lost`.
    pub(super) fn of_file(
        name: Option<FindingName>,
        noun: &'static str,
        file: &str,
        fate: &str,
    ) -> Self {
        let change = Self::new(name, format!("{noun} {file}"), fate.into());
        Self { gist: format!("{noun} {fate}"), file_noun: Some(noun), ..change }
    }

    /// Adds particulars to its message.
    pub(super) fn and(self, particulars: impl Display) -> Self {
        Self { message: format!("{} {particulars}", self.message), ..self }
    }

    pub(super) fn between(self, old: Option<&Path>, new: Option<&Path>) -> Self {
        let [old, new] = [old, new].map(|path| path.map(|path| text::path(path).into_owned()));
        Self { old: self.old.or(old), new: self.new.or(new), ..self }
    }
}

impl From<Finding> for Change {
    fn from(Finding { name, subject, message, fix, .. }: Finding) -> Self {
        let change = Self::new(Some(name), text::path(&subject).into(), message.clone());
        Self { fix, gist: message, file_noun: Some(""), ..change }.between(None, Some(&subject))
    }
}

#[derive(Default)]
pub(super) struct Changes(pub Vec<Change>);

impl Changes {
    pub(super) fn add(
        &mut self,
        name: impl Into<Option<FindingName>>,
        subject: impl Display,
        message: impl Display,
    ) {
        self.0.push(Change::new(name.into(), subject.to_string(), message.to_string()));
    }

    pub(super) fn break_something(&self) -> bool {
        self.0.iter().any(|change| change.breaks != Breaks::Nothing)
    }

    pub(super) fn compare<T: PartialEq + Display>(
        &mut self,
        name: impl Into<Option<FindingName>>,
        subject: impl Display,
        old: T,
        new: T,
    ) {
        if old != new {
            let change = Change::new(name.into(), subject.to_string(), format!("{old} -> {new}"));
            self.0.push(Change { gist: format!("{subject} changed"), ..change });
        }
    }
}

pub(super) fn listed<T: Display + Ord>(items: impl IntoIterator<Item = T>) -> String {
    let items: BTreeSet<T> = items.into_iter().collect();
    if items.is_empty() { "none".into() } else { text::join(items, ", ") }
}
