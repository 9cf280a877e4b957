//! The table of other programs' error messages, with their causes. The entries are in `messages.toml`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;
use xclbin::Family;

/// One message, in all its spellings.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// Its name in `explain --json`.
    pub name: String,
    /// Whether the manual lists it.
    #[serde(default)]
    pub is_common: bool,
    /// The messages of one topic tell of one failure, so only the most detailed of them is explained.
    pub(crate) topic: String,
    #[serde(default)]
    pub(crate) detail: Detail,
    /// The program and the file that print it.
    pub source: String,
    /// Its spellings. Case and spaces do not count, and `*` stands for a few words.
    #[serde(default)]
    pub says: Vec<String>,
    /// If there are any, it counts only in a text that also has one of these words.
    #[serde(default)]
    pub(crate) only_with: Vec<String>,
    /// The refused download that it stands for, when xclmatch itself loads.
    download: Option<Download>,
    /// What else in the text or in the binaries bears on it.
    pub(crate) shows: Option<Shows>,
    /// The likeliest comes first.
    #[serde(rename = "cause")]
    pub causes: Vec<Cause>,
}

/// How much a message says of its failure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Detail {
    /// It follows from many failures, and is explained only where the text shows none of them.
    Consequence,
    #[default]
    Plain,
    /// It reads a plain message for one family of devices.
    Family,
    /// It comes from the very place that has found the fault.
    Exact,
}

#[derive(Debug, Deserialize)]
struct Download {
    family: Family,
    errno: i32,
    /// The errno in the words of the C library.
    #[serde(default)]
    text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shows {
    Shells,
    Dpus,
    Kernels,
    Banks,
}

/// One thing that makes a program print a message.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cause {
    /// What has gone wrong.
    pub cause: String,
    /// What to do about it.
    pub fix: String,
    /// Words that make it the likeliest, wherever the text has them.
    #[serde(default)]
    pub(crate) hints: Vec<String>,
    /// Whether it is left out for a text that has none of the hints.
    #[serde(default)]
    pub(crate) only_if_hinted: bool,
    /// The rules, the states of devices and the faults of a host that prove it.
    #[serde(default)]
    pub(crate) shown_by: Vec<String>,
}

/// Returns the whole table.
pub fn all() -> &'static [Message] {
    #[derive(Deserialize)]
    struct Table {
        spellings: HashMap<Family, Vec<String>>,
        message: Vec<Message>,
    }
    static MESSAGES: LazyLock<Vec<Message>> = LazyLock::new(|| {
        let mut table: Table =
            toml::from_str(include_str!("messages.toml")).expect("a test reads the table");
        for message in &mut table.message {
            let Some(Download { family, errno, text }) = &message.download else { continue };
            let filled = |spelling: &String| {
                spelling.replace("{errno}", &errno.to_string()).replace("{text}", text)
            };
            message.says.splice(0..0, table.spellings[family].iter().map(filled));
        }
        table.message
    });
    &MESSAGES
}

/// Returns the likely cause of a refused download, where the driver of this family gives that errno for a
/// reason. The pair has passed the rules, so a cause that they would have shown comes last.
pub(crate) fn of_download(family: Family, errno: i32) -> Option<&'static Cause> {
    let family = if matches!(family, Family::Npu | Family::Edge) { family } else { Family::Alveo };
    // XRT's first log line leaves ENOENT in place of the driver's errno, so that says nothing of a card.
    if (family, errno) == (Family::Alveo, nix::libc::ENOENT) {
        return None;
    }
    let is_it = |own: &Download| own.family == family && own.errno == errno;
    let causes = &all().iter().find(|message| message.download.as_ref().is_some_and(is_it))?.causes;
    let has_passed = |cause: &&Cause| !cause.shown_by.is_empty() && cause.shown_by != ["memlock"];
    causes.iter().find(|cause| !has_passed(cause)).or(causes.first())
}
