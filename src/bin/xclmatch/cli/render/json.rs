//! The layout of JSON output: indented by two spaces, with nothing that a terminal would act on.

use std::io::{self, Write};

use serde_json::ser::Formatter;
use xclmatch::text;

/// What starts a line, with enough spaces for the deepest one.
const BREAK: &[u8; 34] = b",\n                                ";

/// This gives serde's pretty layout, but writes a line's comma, end and indent in one piece. serde
/// takes a write for each level, which is a third of the time of a large report.
#[derive(Default)]
pub(super) struct Layout {
    indent: usize,
    has_value: bool,
}

impl Layout {
    #[inline]
    fn new_line<W: Write + ?Sized>(&self, out: &mut W, has_comma: bool) -> io::Result<()> {
        let start = if has_comma { 0 } else { 1 };
        out.write_all(&BREAK[start..BREAK.len().min(2 + self.indent)])
    }

    fn open<W: Write + ?Sized>(&mut self, out: &mut W, bracket: u8) -> io::Result<()> {
        self.indent += 2;
        self.has_value = false;
        out.write_all(&[bracket])
    }

    fn close<W: Write + ?Sized>(&mut self, out: &mut W, bracket: u8) -> io::Result<()> {
        self.indent -= 2;
        if self.has_value {
            self.new_line(out, false)?;
        }
        self.has_value = true;
        out.write_all(&[bracket])
    }
}

impl Formatter for Layout {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b'[')
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b']')
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b'{')
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b'}')
    }

    #[inline]
    fn begin_array_value<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        self.has_value = true;
        self.new_line(out, !is_first)
    }

    #[inline]
    fn begin_object_key<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        self.begin_array_value(out, is_first)
    }

    #[inline]
    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    /// serde escapes only the control characters that JSON forbids.
    #[inline]
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if fragment.bytes().fold(0, u8::max) < 0x7f {
            return out.write_all(fragment.as_bytes());
        }
        for character in fragment.chars() {
            if text::is_control(character) {
                write!(out, "\\u{:04x}", u32::from(character))?;
            } else {
                write!(out, "{character}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde::Serialize;

    use super::*;

    #[test]
    fn it_is_serdes_pretty_layout() {
        let document = serde_json::json!({"a": [], "b": [{}, [1, {"é": null}], "x\n"], "c": {}});
        let mut bytes = Vec::new();
        let mut writer = serde_json::Serializer::with_formatter(&mut bytes, Layout::default());
        document.serialize(&mut writer).unwrap();
        assert_eq!(String::from_utf8(bytes).unwrap(), format!("{document:#}"));
    }
}
