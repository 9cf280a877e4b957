//! Keeps text from a file as text, on a terminal and in a command.

use std::borrow::Cow;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::join;

/// Returns true if a terminal would act on this character in place of showing it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns the text with its control characters spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    // Without an early end, the compiler tests many bytes at once.
    if text.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte)) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_control(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// Returns a message of several lines, each of them printable.
pub fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    join(lines.into_iter().map(|line| printable(line.as_ref()).into_owned()), "\n")
}

/// Returns a path as text. Bytes that are not UTF-8 become `\xNN`, so that two such names stay
/// apart.
pub fn path(path: &Path) -> Cow<'_, str> {
    if let Some(text) = path.to_str() {
        return Cow::Borrowed(text);
    }
    let mut text = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    Cow::Owned(text)
}

/// Returns the last part of a path. It is empty if that is not UTF-8.
pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Returns a word for a command that people will paste, quoted if a shell would act on it.
pub(crate) fn shell_word(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./+:=@,".contains(c);
    if word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// Makes serde write a path as [`path`] gives it.
pub fn serialize_path<S: serde::Serializer>(value: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&path(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out_and_letters_kept() {
        assert_eq!(printable("é\x1b[2J\n\u{9b}\u{202e}"), r"é\u{1b}[2J\n\u{9b}\u{202e}");
    }
}
