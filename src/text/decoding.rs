//! Text files as people save them: with a BOM, in UTF-16, with CRLF, or pasted from a web page.

/// Fails where a byte of a value was no text. In a comment or a banner such a byte is harmless.
pub(crate) fn check_decoded(value: &str) -> Result<(), String> {
    if value.contains(char::REPLACEMENT_CHARACTER) {
        return Err("a value has a byte that is not UTF-8; save the file as UTF-8".into());
    }
    Ok(())
}

/// Returns the text in `bytes`, with `\n` line ends and plain spaces.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err("it has NUL bytes, so it is no text, or is UTF-16 without a byte order mark; save it as UTF-8".into());
    }
    Ok(plain(&text))
}

/// Returns a text with `\n` line ends, plain spaces and no colours.
pub(crate) fn plain(text: &str) -> String {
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
