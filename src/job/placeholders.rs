//! What a command is told of its cards, in its arguments and its environment.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::error::Error;
use crate::os::sealed::Sealed;
use crate::{os, text};

const NAMES: [&str; 4] = ["xclbin", "bdf", "index", "uuid"];
const SHELLS: [&str; 9] = ["sh", "ash", "bash", "dash", "ksh", "zsh", "csh", "tcsh", "fish"];

/// A value for each of `NAMES`.
pub(super) struct Values(pub [OsString; 4]);

impl Values {
    /// Makes the binary's path one that reads as `image`, for as long as this process lives.
    pub(super) fn point_to(&mut self, image: &Sealed) {
        self.0[0] = format!("/proc/{}/fd/{}", std::process::id(), image.descriptor()).into();
    }
}

enum Piece {
    Byte(u8),
    /// With its place in `NAMES`.
    Placeholder(usize),
}

/// Splits a word in one pass, so that braces in a value stay as they are. `${index}` is a shell's.
fn pieces(word: &OsStr) -> Vec<Piece> {
    let (mut rest, mut pieces) = (word.as_bytes(), Vec::new());
    while let Some((&byte, after)) = rest.split_first() {
        let is_open = byte == b'{' && !matches!(pieces.last(), Some(Piece::Byte(b'$')));
        let closed = |(place, name): (usize, &&str)| {
            Some((place, after.strip_prefix(name.as_bytes())?.strip_prefix(b"}")?))
        };
        let placeholder = NAMES.iter().enumerate().filter(|_| is_open).find_map(closed);
        pieces.push(placeholder.map_or(Piece::Byte(byte), |(place, _)| Piece::Placeholder(place)));
        rest = placeholder.map_or(after, |(_, after)| after);
    }
    pieces
}

/// Whether a command is told anything, by a placeholder or by a variable that it names.
pub(super) fn are_used(command: &[OsString]) -> bool {
    command.iter().any(|word| {
        word.to_string_lossy().contains("XCLMATCH_")
            || pieces(word).iter().any(|piece| matches!(piece, Piece::Placeholder(_)))
    })
}

/// The words that a shell anywhere in the command will take for a script, as in `env sh -ec SCRIPT`.
fn scripts(command: &[OsString]) -> impl Iterator<Item = &OsString> {
    let is_shell = |word: &OsString| SHELLS.contains(&os::file_name(word.as_ref()));
    let after_shells = (0..command.len()).filter(move |&at| is_shell(&command[at]));
    after_shells.filter_map(|at| script(&command[at + 1..]))
}

fn script(arguments: &[OsString]) -> Option<&OsString> {
    let (mut words, mut has_script) = (arguments.iter(), false);
    while let Some(word) = words.next() {
        match word.as_bytes() {
            [b'-', b'-', ..] => {}
            [b'-' | b'+', letters @ ..] => {
                has_script |= letters.contains(&b'c');
                if letters.iter().any(|letter| b"oO".contains(letter)) {
                    words.next();
                }
            }
            _ => return has_script.then_some(word),
        }
    }
    None
}

impl Values {
    pub(super) fn variables(&self) -> impl Iterator<Item = (String, &OsString)> {
        NAMES.iter().map(|name| variable(name)).zip(&self.0)
    }

    /// The command with its placeholders replaced.
    ///
    /// # Errors
    /// Where a shell would read part of a value as code.
    pub(super) fn fill(&self, command: &[OsString]) -> Result<Vec<OsString>, Error> {
        let is_plain = |&byte: &u8| {
            byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_@%+=:,./-".contains(&byte)
        };
        for piece in scripts(command).flat_map(|script| pieces(script)) {
            if let Piece::Placeholder(place) = piece
                && !self.0[place].as_bytes().iter().all(is_plain)
            {
                let (name, value) = (NAMES[place], text::path(self.0[place].as_ref()));
                return Err(Error::Usage(text::lines([
                    format!(
                        "{{{name}}} stands in a shell's script, and its value has characters that a shell acts on: {value}"
                    ),
                    format!("fix: write \"${}\" there in its place", variable(name)),
                ])));
            }
        }
        Ok(command.iter().map(|word| self.fill_word(word)).collect())
    }

    fn fill_word(&self, word: &OsStr) -> OsString {
        let mut filled = Vec::new();
        for piece in pieces(word) {
            match piece {
                Piece::Byte(byte) => filled.push(byte),
                Piece::Placeholder(place) => filled.extend(self.0[place].as_bytes()),
            }
        }
        OsString::from_vec(filled)
    }
}

fn variable(name: &str) -> String {
    format!("XCLMATCH_{}", name.to_uppercase())
}
