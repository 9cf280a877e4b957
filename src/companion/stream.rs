//! An NPU's instruction stream. mlir-aie writes its words as they are, and once wrote them in hex,
//! one a line.

use std::path::Path;

use xclbin::Architecture;

use super::{Content, digest};
use crate::{os, text};

const HEADER_WORDS: usize = 4;

/// Returns the generation's number, if this is the first word of a stream's header. Its bytes are a
/// version of 0.1 or 1.0, the generation, and the rows of the array.
fn generation_number(first_word: u32) -> Option<u8> {
    match first_word.to_le_bytes() {
        [0, 1, generation @ 2..=9, 3..=16] | [1, 0, generation @ 2..=9, 3..=16] => Some(generation),
        _ => None,
    }
}

/// The second word starts with the columns, and the rows of memory tiles.
fn is_header(words: &[u32]) -> bool {
    let is_shape = |word: &u32| matches!(word.to_le_bytes(), [1..=64, 0..=4, ..]);
    words.first().copied().and_then(generation_number).is_some()
        && words.get(1).is_none_or(is_shape)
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

fn binary_words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Returns the words up to the first line that is none, and whether there was no such line.
fn text_words(bytes: &[u8]) -> (Vec<u32>, bool) {
    let text = text::decode(bytes).unwrap_or_default();
    let words: Vec<u32> = text.split_whitespace().map_while(hex_word).collect();
    let is_whole = words.len() == text.split_whitespace().count();
    (words, is_whole)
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

/// Returns the words of a stream in either form.
pub(super) fn words(bytes: &[u8]) -> Vec<u32> {
    if is_binary(bytes) { binary_words(bytes) } else { text_words(bytes).0 }
}

fn is_binary(bytes: &[u8]) -> bool {
    matches!(bytes, [] | [0 | 1, ..])
}

/// Returns what a stream holds, and what is wrong with it.
pub(super) fn examine(bytes: Result<Vec<u8>, String>) -> Option<(Content, Option<String>)> {
    let (bytes, too_long) = match bytes {
        Ok(bytes) => (bytes, None),
        Err(limit) => (Vec::new(), Some(limit)),
    };
    let is_text = !is_binary(&bytes);
    let (words, is_whole) = if is_text { text_words(&bytes) } else { (binary_words(&bytes), true) };
    let has_header = is_header(&words);
    if !has_header && !is_whole {
        return None;
    }
    let have = words.len() as u64 * 4;
    let fault = match words.get(HEADER_WORDS - 1).map(|&length| u64::from(length)) {
        _ if too_long.is_some() => too_long,
        _ if words.is_empty() => Some("the instruction stream is empty".into()),
        None if has_header => Some("the instruction stream is cut short within its header".into()),
        Some(want) if has_header && have < want => {
            Some(format!("the instruction stream is cut short, at {have} of {want} bytes"))
        }
        _ => None,
    };
    let generation = match words.first().copied().and_then(generation_number) {
        Some(3) if has_header => Some(Architecture::Aie2),
        Some(4) if has_header => Some(Architecture::Aie2p),
        _ => None,
    };
    // Line endings do not make another stream, and the other form does: a host reads only one.
    let digest = digest(u64::from(is_text), zerocopy::IntoBytes::as_bytes(words.as_slice()));
    Some((Content::Stream { generation, is_text, words: words.len() as u64, digest }, fault))
}
