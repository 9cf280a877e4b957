//! Finds phrases in a text of any length, however it has been wrapped, quoted or encoded.
//!
//! Each block of lines is flattened into lower case with no spaces or line ends, and so are the phrases. The
//! end of a block starts the next one too.

use std::io::{self, Read};
use std::ops::Range;

use aho_corasick::AhoCorasick;

use crate::text;

const BLOCK: usize = 1 << 18;
/// The most bytes that one `*` stands for.
const WILDCARD: usize = 100;
/// How many bytes the blocks share, which is more than any phrase takes.
const OVERLAP: usize = 4096;
/// A quotation has at most this many bytes on each side of its phrase.
const MARGIN: usize = 240;
/// How many different lines are kept for each phrase.
const MOST_LINES: usize = 16;

/// A line that has a phrase.
#[derive(Clone)]
pub(super) struct Sighting {
    /// Where the phrase starts among all the flattened bytes, and how many of those it takes.
    pub place: usize,
    pub length: usize,
    /// Which of the texts has it, from 0.
    pub text: usize,
    pub line_number: usize,
    pub line: String,
}

pub(super) struct Reader {
    /// The flattened pieces of each phrase, between which anything short may stand.
    phrases: Vec<Vec<Vec<u8>>>,
    first_pieces: AhoCorasick,
    /// The first lines that have each phrase.
    pub sightings: Vec<Vec<Sighting>>,
    flattened_so_far: usize,
    pub texts_read: usize,
}

fn flattened(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = text.bytes().enumerate();
    bytes.filter(|(_, byte)| *byte > b' ').map(|(at, byte)| (at, byte.to_ascii_lowercase()))
}

/// Returns a line without the marks with which mail, Markdown and pytest quote it.
fn unquoted(line: &str) -> &str {
    let line = line.trim_start_matches([' ', '\t', '>', '|', '│']);
    line.strip_prefix("E  ").unwrap_or(line)
}

impl Reader {
    pub(super) fn new(phrases: &[String]) -> Self {
        let flat = |piece| flattened(piece).map(|(_, byte)| byte).collect::<Vec<u8>>();
        let phrases: Vec<Vec<_>> =
            phrases.iter().map(|one| one.split('*').map(flat).collect()).collect();
        let first_pieces = AhoCorasick::new(phrases.iter().map(|pieces| &pieces[0]));
        Self {
            first_pieces: first_pieces.expect("the phrases are few and short"),
            sightings: vec![Vec::new(); phrases.len()],
            phrases,
            flattened_so_far: 0,
            texts_read: 0,
        }
    }

    pub(super) fn read(&mut self, mut source: impl Read) -> io::Result<()> {
        let mut decoder = encoding_rs::UTF_8.new_decoder();
        let (mut block, mut unfinished) = (String::new(), String::new());
        let mut line_number = 1;
        loop {
            let mut bytes = Vec::with_capacity(BLOCK);
            let is_last = source.by_ref().take(BLOCK as u64).read_to_end(&mut bytes)? < BLOCK;
            unfinished.reserve(3 * BLOCK + 16);
            let _ = decoder.decode_to_string(&bytes, &mut unfinished, is_last);
            // A colour code or a line end must not be split. UTF-16 without its mark has NULs.
            let whole =
                unfinished.rfind('\n').filter(|_| !is_last).map_or(unfinished.len(), |at| at + 1);
            let lines = text::plain(&unfinished[..whole].replace('\0', ""));
            // Mail programs and forums curl the quotation marks of what is pasted into them.
            block += &lines.replace(['‘', '’'], "'");
            unfinished.drain(..whole);

            let mut shared =
                if is_last { block.len() } else { block.len().saturating_sub(OVERLAP) };
            while !block.is_char_boundary(shared) {
                shared -= 1;
            }
            // The next block starts with a whole line, unless that is very long.
            shared = block[..shared]
                .rfind('\n')
                .filter(|at| shared - at < OVERLAP && !is_last)
                .unwrap_or(shared);
            self.search(&block, shared, line_number);
            if is_last {
                self.texts_read += 1;
                return Ok(());
            }
            line_number += block.drain(..shared).filter(|&character| character == '\n').count();
        }
    }

    /// Notes the phrases that start in the first `own` bytes of a block.
    fn search(&mut self, block: &str, own: usize, first_line: usize) {
        let mut flat = Vec::with_capacity(block.len());
        let mut origins = Vec::with_capacity(block.len());
        let mut end_of_line = 0;
        for line in block.split_inclusive('\n') {
            end_of_line += line.len();
            let line = unquoted(line);
            for (at, byte) in flattened(line) {
                flat.push(byte);
                origins.push(end_of_line - line.len() + at);
            }
        }
        let mut line = (0, first_line);
        for found in self.first_pieces.find_overlapping_iter(&flat) {
            let (phrase, start) = (found.pattern().as_usize(), found.start());
            if origins[start] >= own || self.sightings[phrase].len() >= MOST_LINES {
                continue;
            }
            let Some(end) = end_of_phrase(&flat, found.end(), &self.phrases[phrase][1..]) else {
                continue;
            };
            let span = origins[start]..origins[end - 1] + 1;
            if is_part_of_another_number(block, span.end) {
                continue;
            }
            let quotation = quotation(block, &span);
            if self.sightings[phrase].iter().all(|earlier| earlier.line != quotation) {
                // The phrases come in the order of their ends, which is nearly that of their starts.
                let (from, to) = (line.0.min(span.start), line.0.max(span.start));
                let between =
                    block.as_bytes()[from..to].iter().filter(|&&byte| byte == b'\n').count();
                line =
                    (span.start, if line.0 == from { line.1 + between } else { line.1 - between });
                let place = self.flattened_so_far + start;
                self.sightings[phrase].push(Sighting {
                    place,
                    length: end - start,
                    text: self.texts_read,
                    line_number: line.1,
                    line: quotation,
                });
            } else if let Some(last) = self.sightings[phrase].last().cloned() {
                // A line that is repeated counts too, or a log of nothing else would be slow.
                self.sightings[phrase].push(last);
            }
        }
        self.flattened_so_far += origins.partition_point(|&origin| origin < own);
    }
}

/// Returns where a phrase ends, if its further pieces follow.
fn end_of_phrase(flat: &[u8], mut end: usize, pieces: &[Vec<u8>]) -> Option<usize> {
    for piece in pieces {
        let reach = &flat[end..flat.len().min(end + WILDCARD + piece.len())];
        end += memchr::memmem::find(reach, piece)? + piece.len();
    }
    Some(end)
}

/// Returns true if a phrase that ends here ends in a digit, and is not the end of that number. So `err=-2`
/// is not found in `err=-22`, nor `err=-22` in `err=-2` with a date on the next line.
fn is_part_of_another_number(block: &str, end: usize) -> bool {
    let (before, after) = block.as_bytes().split_at(end);
    let [.., second_last, last] = before else { return false };
    let is_alone = second_last.is_ascii_whitespace()
        && before[..end - 1].trim_ascii_end().last().is_some_and(u8::is_ascii_digit);
    match after.first() {
        _ if !last.is_ascii_digit() => false,
        Some(next) if next.is_ascii_digit() => true,
        // Its last digit starts a line, which is right only where a number has been wrapped.
        Some(next) => is_alone && !matches!(next, b'\n' | b')'),
        None => false,
    }
}

/// Returns the lines that a phrase lies in, as one line.
fn quotation(block: &str, span: &Range<usize>) -> String {
    let bytes = block.as_bytes();
    let before = &bytes[span.start.saturating_sub(MARGIN)..span.start];
    let after = &bytes[span.end..bytes.len().min(span.end + MARGIN)];
    let is_in_line = |byte: &&u8| **byte != b'\n';
    let start = span.start - before.iter().rev().take_while(is_in_line).count();
    let end = span.end + after.iter().take_while(is_in_line).count();
    let lines = String::from_utf8_lossy(&bytes[start..end]);
    text::join(lines.lines().map(|line| unquoted(line).trim()), " ")
}
