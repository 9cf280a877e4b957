//! What a command is told of its cards, in its arguments and its environment.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use uuid::Uuid;
use xclmatch::{Error, text};

const NAMES: [&str; 6] = ["xclbin", "bdf", "index", "uuid", "insts", "dir"];
/// A script that is nothing but a placeholder looks like any other word, and only these programs
/// are known to run the word after their `-c`.
const RUN_AFTER_C: [&str; 13] = [
    "sh", "ash", "bash", "dash", "ksh", "zsh", "csh", "tcsh", "fish", "su", "runuser", "flock",
    "script",
];
/// These programs join all their words into one script.
const JOIN_WORDS: [&str; 4] = ["ssh", "rsh", "watch", "parallel"];

#[derive(Default)]
pub(super) struct Values {
    pub path: PathBuf,
    /// The checked bytes of a binary that no file holds. They stand in for `path`.
    pub image: Option<OwnedFd>,
    /// The ids and the indexes of the devices, each with commas between.
    pub ids: String,
    pub indexes: String,
    pub uuid: Uuid,
    /// The binary's instructions and its folder. Each is empty where there is none.
    pub instructions: PathBuf,
    pub folder: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Byte(u8),
    Placeholder(&'static str),
}

/// Splits a word in one pass, so that braces in a value stay as they are. `${index}` is a shell's.
fn pieces(word: &OsStr) -> Vec<Piece> {
    let mut rest = word.as_bytes();
    let mut pieces = Vec::new();
    while let Some(&byte) = rest.first() {
        let name =
            NAMES.into_iter().find(|name| rest.starts_with(format!("{{{name}}}").as_bytes()));
        match name {
            Some(name) if pieces.last() != Some(&Piece::Byte(b'$')) => {
                pieces.push(Piece::Placeholder(name));
                rest = &rest[name.len() + 2..];
            }
            _ => {
                pieces.push(Piece::Byte(byte));
                rest = &rest[1..];
            }
        }
    }
    pieces
}

/// Returns true if a command has this placeholder, or names its variable.
pub(super) fn is_used(name: &'static str, command: &[OsString]) -> bool {
    command
        .iter()
        .any(|word| word.to_string_lossy().contains(&variable(name)) || has_placeholder(name, word))
}

/// Fails if a command that gets no binary has a placeholder for one.
pub(crate) fn refuse_those_of_binary(command: &[OsString]) -> Result<(), Error> {
    for name in ["xclbin", "uuid", "insts", "dir"] {
        if command.iter().any(|word| has_placeholder(name, word)) {
            let problem = Error::usage(format!("{{{name}}} has no value with --no-load"));
            return Err(problem.with_fix("write the path itself, or leave out --no-load"));
        }
    }
    Ok(())
}

pub(super) fn has_placeholder(name: &'static str, word: &OsStr) -> bool {
    pieces(word).contains(&Piece::Placeholder(name))
}

/// Returns true if a word, which comes after `earlier` in the command, will be run as a script.
fn is_script(word: &OsStr, earlier: &[OsString]) -> bool {
    if word.as_bytes().iter().any(|byte| b" \t\n;|&<>()$`".contains(byte)) {
        return true;
    }
    if earlier.iter().any(|word| JOIN_WORDS.contains(&text::file_name(word.as_ref()))) {
        return true;
    }
    let mut options =
        earlier.iter().rev().map(|word| word.as_bytes()).take_while(|w| w.starts_with(b"-"));
    let follows_c = options.any(|option| {
        option == b"--command" || (!option.starts_with(b"--") && option.contains(&b'c'))
    });
    follows_c && earlier.iter().any(|word| RUN_AFTER_C.contains(&text::file_name(word.as_ref())))
}

fn is_safe_in_script(value: &OsStr) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_@%+=:,./-".contains(byte);
    value.as_bytes().iter().all(|byte| is_plain(byte) || !byte.is_ascii())
}

impl Values {
    /// The path of an image leads through this process, which must outlive the job.
    fn get(&self, name: &str) -> OsString {
        match (name, &self.image) {
            ("xclbin", None) => self.path.clone().into(),
            ("xclbin", Some(image)) => {
                format!("/proc/{}/fd/{}", std::process::id(), image.as_raw_fd()).into()
            }
            ("bdf", _) => self.ids.clone().into(),
            ("index", _) => self.indexes.clone().into(),
            ("insts", _) => self.instructions.clone().into(),
            ("dir", _) => self.folder.clone().into(),
            _ if self.uuid.is_nil() => OsString::new(),
            _ => self.uuid.to_string().into(),
        }
    }

    pub(super) fn variables(&self) -> [(String, OsString); 6] {
        NAMES.map(|name| (variable(name), self.get(name)))
    }

    /// Returns the command with its placeholders replaced. It fails where a shell would read part
    /// of a value as code.
    pub(super) fn fill(&self, command: &[OsString]) -> Result<Vec<OsString>, Error> {
        let mut words = Vec::new();
        for (place, word) in command.iter().enumerate() {
            let mut filled = Vec::new();
            for piece in pieces(word) {
                match piece {
                    Piece::Byte(byte) => filled.push(byte),
                    Piece::Placeholder(name) => {
                        let value = self.get(name);
                        if !is_safe_in_script(&value) && is_script(word, &command[..place]) {
                            return Err(unsafe_in_script(name, &value));
                        }
                        filled.extend(value.as_bytes());
                    }
                }
            }
            words.push(OsString::from_vec(filled));
        }
        Ok(words)
    }
}

fn variable(name: &str) -> String {
    format!("XCLMATCH_{}", name.to_uppercase())
}

fn unsafe_in_script(name: &str, value: &OsStr) -> Error {
    let problem = Error::usage(format!(
        "{{{name}}} stands in a shell's script, and its value has characters that a shell acts on: {}",
        text::path(value.as_ref())
    ));
    let fix = format!(
        "write \"${}\" there in its place, or give {{{name}}} a word of its own",
        variable(name)
    );
    problem.with_fix(fix)
}
