//! An NPU's instruction stream. mlir-aie writes its words as they are, and once wrote them in hex,
//! one a line.

use std::borrow::Cow;
use std::path::Path;

use xclbin::{Digest, StreamHeader};
use zerocopy::{FromBytes, IntoBytes};

use crate::{os, text};

fn is_header(words: &[u32]) -> bool {
    StreamHeader::of(words).is_some()
}

/// A stream of another layout, or one with nothing left of it, is known only by its name.
pub(super) fn has_stream_name(path: &Path) -> bool {
    let is_named = os::has_ending(path, &["bin", "txt"]) && text::file_name(path).contains("insts");
    is_named || os::has_ending(path, &["seq"])
}

fn hex_word(line: &str) -> Option<u32> {
    let digits = line.strip_prefix("0x").or(line.strip_prefix("0X")).unwrap_or(line);
    if digits.len() != 8 {
        return None;
    }
    u32::from_str_radix(digits, 16).ok()
}

fn binary_words(bytes: &[u8]) -> Cow<'_, [u32]> {
    // A copy would take as long as following the stream does.
    if cfg!(target_endian = "little")
        && let Ok((words, _)) = <[u32]>::ref_from_prefix(bytes)
    {
        return words.into();
    }
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Returns the words up to the first line that is none, and whether there was no such line.
fn text_words(bytes: &[u8]) -> (Cow<'_, [u32]>, bool) {
    let text = text::decode(bytes).unwrap_or_default();
    let mut words = Vec::new();
    for line in text.split_whitespace() {
        let Some(word) = hex_word(line) else { return (words.into(), false) };
        words.push(word);
    }
    (words.into(), true)
}

pub(super) fn may_start_with(path: &Path, head: &[u8]) -> bool {
    match head {
        [] => has_stream_name(path),
        [0, 1, ..] | [1, 0, ..] => is_header(&binary_words(&head[..head.len().min(8)])),
        // Hex digits, perhaps after a blank line or a byte order mark.
        [b'0'..=b'9' | b'\r' | b'\n' | b' ' | 0xef | 0xfe | 0xff, ..] => {
            let (words, _) = text_words(&head[..head.len().min(64)]);
            is_header(&words) || (!words.is_empty() && has_stream_name(path))
        }
        _ => false,
    }
}

/// The words of a stream in either form.
pub(super) struct Stream<'a> {
    pub words: Cow<'a, [u32]>,
    pub is_text: bool,
    pub header: Option<StreamHeader>,
}

impl<'a> Stream<'a> {
    /// Returns `None` for bytes that are no stream.
    pub(super) fn read(bytes: &'a [u8]) -> Option<Self> {
        if xclbin::NpuElf::is_magic(bytes) {
            return None;
        }
        let is_text = !matches!(bytes, [] | [0 | 1, ..]);
        let (words, is_whole) =
            if is_text { text_words(bytes) } else { (binary_words(bytes), true) };
        let header = StreamHeader::of(&words);
        (header.is_some() || is_whole).then_some(Self { words, is_text, header })
    }

    /// Line endings do not make another stream, and the other form does: a host reads only one.
    pub(super) fn digest(&self) -> Digest {
        Digest(self.is_text.into()).and(self.words.as_bytes())
    }

    pub(super) fn damage(&self) -> Option<String> {
        if self.words.is_empty() {
            return Some("the instruction stream is empty".into());
        }
        let have = 4 * self.words.len();
        match self.header?.length {
            None => Some("the instruction stream is cut short within its header".into()),
            Some(want) if have < want as usize => {
                Some(format!("the instruction stream is cut short, at {have} of {want} bytes"))
            }
            Some(_) => None,
        }
    }
}
