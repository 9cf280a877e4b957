//! The catalog's edge boards, and how one is recognised in a device tree or a platform's name.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use xclbin::Soc;

use super::shell::Provenance;

/// An edge board, from the data file or from a user's config.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EdgeBoard {
    /// What `--shell` calls it, and what its platforms have in their names.
    pub name: String,
    /// The FPGA die, unless the board is sold with several.
    pub part: Option<String>,
    /// The family of its chip; by default that of the part.
    pub soc: Option<Soc>,
    /// The module that it carries, as a KV260 carries a K26.
    pub module: Option<String>,
    /// Its other names, in a device tree's `compatible` or in a platform's name.
    #[serde(default)]
    pub compatible: Vec<String>,
    /// Where these facts were published.
    pub source: Option<String>,
    /// Where the entry came from.
    #[serde(skip_deserializing)]
    pub origin: Provenance,
}

/// They are parsed when first needed, which on a host with cards is never.
pub(super) static BUILT_IN: LazyLock<Vec<EdgeBoard>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        board: Vec<EdgeBoard>,
    }
    let File { board } = toml::from_str(include_str!("boards.toml"))
        .expect("the compiled-in boards are valid, as every test run shows");
    board.into_iter().map(EdgeBoard::completed).collect()
});

impl EdgeBoard {
    /// Cuts a whole part number down to its die, and fills in the family of the chip.
    pub(crate) fn completed(mut self) -> Self {
        self.part = self.part.as_deref().and_then(xclbin::die);
        self.soc = self.soc.or_else(|| Soc::of_die(self.part.as_deref()?));
        self
    }

    /// Returns true if this is the other board, or carries it as its module.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        self.name == other.name || self.module.as_ref() == Some(&other.name)
    }

    /// The length of its longest name that stands in `text` as whole words, if one does.
    pub(super) fn mention_in(&self, text: &str) -> Option<usize> {
        let names = self.compatible.iter().chain([&self.name]);
        names.filter(|name| has_words(text, name)).map(String::len).max()
    }
}

/// Returns true if the words of `phrase` follow each other in `text`, in any case and with any
/// punctuation between them.
fn has_words(text: &str, phrase: &str) -> bool {
    let mut rest = words(text);
    loop {
        let mut following = rest.clone();
        if words(phrase).all(|word| following.next().is_some_and(|w| w.eq_ignore_ascii_case(word)))
        {
            return words(phrase).next().is_some();
        }
        if rest.next().is_none() {
            return false;
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}
