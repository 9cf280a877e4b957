//! Text files as people save them: with a BOM, in UTF-16, with CRLF, or pasted from a web page.

use std::io::{self, Read};
use std::path::Path;

use crate::error::Problem;
use crate::limits::Limit;
use crate::os;

/// Reads a file or pipe that the user named, up to `limit` bytes. `-` is standard input.
pub(crate) fn read(path: &Path, limit: Limit) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        io::stdin().take(limit.max + 1).read_to_end(&mut bytes)
    } else {
        os::open_stream(path).and_then(|file| file.take(limit.max + 1).read_to_end(&mut bytes))
    };
    read.map_err(|error| Problem::io(path, &error))?;
    limit.check(bytes.len()).map_err(|exceeded| Problem::new(path, exceeded))?;
    Ok(bytes)
}

/// The text in `bytes`, with `\n` line ends and plain spaces.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = bytes.as_chunks().0.iter().copied().map(unit);
        char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    };
    let text: String = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes),
        _ => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => bytes.iter().map(|&byte| char::from(byte)).collect(),
        },
    };
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\u{feff}' | '\u{200b}' | '\u{1a}' => {}
            '\u{a0}' | '\u{202f}' => plain.push(' '),
            '\r' if matches!(chars.peek(), Some('\n' | '\r')) => {}
            '\r' => plain.push('\n'),
            // Colour codes, which a capture of a terminal keeps.
            '\x1b' if chars.next_if_eq(&'[').is_some() => {
                while chars.next_if(|c| matches!(c, '0'..='?')).is_some() {}
                chars.next_if(char::is_ascii_alphabetic);
            }
            _ => plain.push(c),
        }
    }
    plain
}
