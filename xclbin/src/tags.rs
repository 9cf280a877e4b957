//! Splits XML into its tags and their attributes, in one pass and without copying.
//!
//! Most of the time of a scan goes here. A general parser passes over each attribute three times, which
//! makes a whole scan half as slow again. The tests hold this one to the answers of such a parser.

use std::borrow::Cow;
use std::mem;

use memchr::memmem;

/// A tag such as `<a/>` gives both a start and an end.
#[derive(Debug, PartialEq)]
pub(crate) enum Tag<'a> {
    Start(&'a str),
    End,
}

const BLOCK: usize = 64;

/// The places of the quotes and angle brackets in a text. They are a few bytes apart, where searching
/// for each costs more than finding all those of a block at once.
#[derive(Clone, Copy)]
struct Marks {
    block_start: usize,
    /// It has a bit for each mark of the block that is still to come.
    in_block: u64,
}

#[inline(never)]
fn marks_in_first_block(bytes: &[u8]) -> u64 {
    let Some(block) = bytes.first_chunk::<BLOCK>() else {
        let mut padded = [0; BLOCK];
        padded[..bytes.len()].copy_from_slice(bytes);
        return marks_in_first_block(&padded);
    };
    // Written so, the compiler tests many bytes with one instruction.
    let mut flags = [0; BLOCK];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from((byte == b'"') | (byte == b'\'') | (byte == b'<') | (byte == b'>'));
    }
    let mut marks = 0;
    for (index, &eight) in flags.as_chunks().0.iter().enumerate() {
        // The product has the low bit of each of the eight bytes in its top byte.
        let bits = u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        marks |= bits << (8 * index);
    }
    marks
}

impl Marks {
    fn starting_at(block_start: usize, bytes: &[u8]) -> Self {
        Self { block_start, in_block: marks_in_first_block(&bytes[block_start..]) }
    }

    /// Returns the place of the next mark that passes.
    #[inline(always)]
    fn find(&mut self, bytes: &[u8], is_wanted: impl Fn(u8) -> bool) -> Option<usize> {
        loop {
            while self.in_block == 0 {
                self.block_start += BLOCK;
                self.in_block = marks_in_first_block(bytes.get(self.block_start..)?);
            }
            let place = self.block_start + self.in_block.trailing_zeros() as usize;
            self.in_block &= self.in_block - 1;
            if is_wanted(bytes[place]) {
                return Some(place);
            }
        }
    }
}

pub(crate) struct Tags<'a> {
    text: &'a str,
    marks: Marks,
    /// The names of the elements that are open.
    open: Vec<&'a str>,
    /// Where the attributes of a start tag begin, until they have been read.
    attributes_start: Option<usize>,
    /// Whether the start tag that has been read ends its element too.
    is_empty_element: bool,
}

const UNCLOSED: &str = "the XML ends inside a tag";

impl<'a> Tags<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let marks = Marks::starting_at(0, text.as_bytes());
        let open = Vec::with_capacity(16);
        Self { text, marks, open, attributes_start: None, is_empty_element: false }
    }

    /// Returns `None` at the end. Text, comments and declarations are passed over.
    pub(crate) fn next(&mut self) -> Result<Option<Tag<'a>>, String> {
        self.for_each_attribute(|_, _| {});
        if mem::take(&mut self.is_empty_element) {
            self.open.pop();
            return Ok(Some(Tag::End));
        }
        let bytes = self.text.as_bytes();
        while let Some(bracket) = self.marks.find(bytes, |mark| mark == b'<') {
            let start = bracket + 1;
            match bytes[start..] {
                [b'/', ..] => return self.end_tag(start + 1).map(Some),
                [b'?', ..] => self.pass_over(start, "?>")?,
                [b'!', b'-', b'-', ..] => self.pass_over(start, "-->")?,
                [b'!', b'[', ..] => self.pass_over(start, "]]>")?,
                // Each declaration within a DOCTYPE is then passed over by itself.
                [b'!', ..] => self.pass_over(start, ">")?,
                _ => return self.start_tag(start).map(Some),
            }
        }
        if self.open.is_empty() { Ok(None) } else { Err("the XML ends inside an element".into()) }
    }

    /// Reads the attributes of the last start tag, which can be done once. If the text ends among
    /// them, the next tag is an error.
    #[inline(always)]
    pub(crate) fn for_each_attribute(&mut self, mut take: impl FnMut(&'a [u8], &'a str)) {
        let Some(mut key_start) = self.attributes_start.take() else { return };
        let text = self.text;
        let bytes = text.as_bytes();
        let mut marks = self.marks;
        while let Some(mark) = marks.find(bytes, |mark| mark != b'<') {
            let quote = bytes[mark];
            if quote == b'>' {
                self.is_empty_element = bytes[mark - 1] == b'/';
                break;
            }
            let Some(end) = marks.find(bytes, |mark| mark == quote) else { break };
            let value = &text[mark + 1..end];
            match &bytes[key_start..mark] {
                // Nearly all XML has one space before a name, and none after it.
                [b' ', key @ .., b'='] if matches!(key, [b'a'..=b'z', .., b'a'..=b'z']) => {
                    take(key, value)
                }
                spaced => {
                    if let [key @ .., b'='] = spaced.trim_ascii_end() {
                        take(key.trim_ascii(), value);
                    }
                }
            }
            key_start = end + 1;
        }
        self.marks = marks;
    }

    /// Reads the attributes of the last start tag, and returns some values. A missing one is empty.
    #[inline(always)]
    pub(crate) fn attributes<const N: usize>(&mut self, keys: [&str; N]) -> [&'a str; N] {
        let mut values = [""; N];
        self.for_each_attribute(|key, value| {
            // The first bytes tell most names apart, which saves a call to compare them.
            let is_key = |wanted: &&str| {
                wanted.bytes().next() == key.first().copied() && wanted.as_bytes() == key
            };
            if let Some(slot) = keys.iter().position(is_key) {
                values[slot] = value;
            }
        });
        values
    }

    fn pass_over(&mut self, start: usize, end: &str) -> Result<(), &'static str> {
        let bytes = self.text.as_bytes();
        let length = memmem::find(&bytes[start..], end.as_bytes()).ok_or(UNCLOSED)?;
        self.marks = Marks::starting_at(start + length + end.len(), bytes);
        Ok(())
    }

    fn end_tag(&mut self, start: usize) -> Result<Tag<'a>, String> {
        let end = self.marks.find(self.text.as_bytes(), |mark| mark == b'>').ok_or(UNCLOSED)?;
        let name = self.text[start..end].trim_ascii_end();
        match self.open.pop() {
            Some(open) if open == name => Ok(Tag::End),
            Some(open) => Err(format!("expected `</{open:.80}>`, but `</{name:.80}>` was found")),
            None => Err(format!("`</{name:.80}>` ends no element")),
        }
    }

    fn start_tag(&mut self, start: usize) -> Result<Tag<'a>, String> {
        let ends_name = |byte: u8| byte <= b' ' || matches!(byte, b'/' | b'>' | b'"' | b'\'');
        let end = start + self.text[start..].bytes().position(ends_name).ok_or(UNCLOSED)?;
        let name = &self.text[start..end];
        self.attributes_start = Some(end);
        self.open.push(name);
        Ok(Tag::Start(name))
    }
}

/// Expands XML's own entities. A value with any other stays as it is.
#[inline]
pub(crate) fn unescaped(value: &str) -> Cow<'_, str> {
    if !value.bytes().any(|byte| byte == b'&') {
        return value.into();
    }
    quick_xml::escape::unescape(value).unwrap_or(value.into())
}

#[cfg(test)]
mod tests {
    use quick_xml::events::Event;

    use super::*;

    type Listed = Vec<(String, Vec<(String, String)>)>;

    const SAMPLE: &str = r#"<?xml version="1.0"?><!DOCTYPE p [<!ENTITY e "v">]><!-- <no/> -->
        <p a="1>2" b = 'it"s'><![CDATA[<no/>]]>text<é ü="ö/"/><q	c="&amp;"
></q ><r /></p>"#;

    fn own(text: &str) -> Option<Listed> {
        let mut tags = Tags::new(text);
        let mut listed = Listed::new();
        while let Some(tag) = tags.next().ok()? {
            if let Tag::Start(name) = tag {
                let mut attributes = Vec::new();
                tags.for_each_attribute(|key, value| {
                    attributes.push((String::from_utf8_lossy(key).into(), value.into()));
                });
                listed.push((name.into(), attributes));
            }
        }
        Some(listed)
    }

    fn of_quick_xml(text: &str) -> Option<Listed> {
        let mut reader = quick_xml::Reader::from_str(text);
        let mut listed = Listed::new();
        let mut depth = 0;
        loop {
            let event = reader.read_event().ok()?;
            depth += i32::from(matches!(event, Event::Start(_)))
                - i32::from(matches!(event, Event::End(_)));
            match event {
                Event::Start(tag) | Event::Empty(tag) => {
                    let attributes =
                        tag.attributes().flatten().map(|it| (it.key.0.into(), it.value.into()));
                    listed.push((tag.name().0.into(), attributes.collect()));
                }
                Event::Eof => return (depth == 0).then_some(listed),
                _ => {}
            }
        }
    }

    #[test]
    fn it_reads_what_a_general_parser_reads_and_refuses_a_cut_where_that_does() {
        assert_eq!(own(SAMPLE).unwrap().len(), 4);
        let root = SAMPLE.find("<p a").unwrap();
        for (end, _) in
            SAMPLE.char_indices().filter(|&(end, _)| end >= root).chain([(SAMPLE.len(), ' ')])
        {
            assert_eq!(own(&SAMPLE[..end]), of_quick_xml(&SAMPLE[..end]), "{}", &SAMPLE[..end]);
        }
        for mismatched in ["<a></b>", "<a/></a>", "<a><b></a></b>"] {
            assert_eq!((own(mismatched), of_quick_xml(mismatched)), (None, None));
        }
    }

    #[test]
    fn no_change_of_one_character_makes_it_panic() {
        let mut refused = 0;
        for (at, old) in SAMPLE.char_indices() {
            for new in ["", "<", ">", "/", "\"", "'", "=", "!", "é"] {
                let changed = [&SAMPLE[..at], new, &SAMPLE[at + old.len_utf8()..]].concat();
                refused += usize::from(own(&changed).is_none());
            }
        }
        assert!(refused > 0);
    }
}
