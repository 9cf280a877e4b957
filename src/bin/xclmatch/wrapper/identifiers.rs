//! Turns any text into a name that C++ and Python accept.

use std::collections::BTreeSet;

/// The names that are taken in one scope.
pub(super) struct Identifiers(BTreeSet<String>);

impl Identifiers {
    /// `reserved` has the words that a language or the wrapper itself uses, with spaces between them.
    pub(super) fn new(reserved: &str) -> Self {
        Self(reserved.split_whitespace().map(Into::into).collect())
    }

    /// Returns a name that is as near to the text as it can be, and that no other in this scope has.
    pub(super) fn add(&mut self, text: &str) -> String {
        // Both languages keep names with a leading or a double underscore for themselves.
        let words =
            text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut stem = Vec::from_iter(words).join("_");
        if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
            stem.insert(0, 'x');
        }
        let mut name = stem.clone();
        for number in 1.. {
            if self.0.insert(name.clone()) {
                break;
            }
            name = if number == 1 { format!("{stem}_") } else { format!("{stem}_{number}") };
        }
        name
    }
}
