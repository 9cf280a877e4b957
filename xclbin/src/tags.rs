//! Splits XML into its tags and their attributes, in one pass and without copying.
//!
//! Most of the time of a scan goes here. A general parser passes over each attribute three times, which
//! makes a whole scan half as slow again. The tests hold this one to the answers of such a parser.

use std::borrow::Cow;

use memchr::{memchr, memmem};

#[derive(Debug, PartialEq)]
pub(crate) enum Tag<'a> {
    /// An element's name, and whether the same tag ends it.
    Start(&'a str, bool),
    End,
}

pub(crate) struct Tags<'a> {
    text: &'a str,
    at: usize,
    /// The names of the elements that are open.
    open: Vec<&'a str>,
    attributes: Vec<(&'a str, &'a str)>,
}

const UNCLOSED: &str = "the XML ends inside a tag";

impl<'a> Tags<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, at: 0, open: Vec::new(), attributes: Vec::new() }
    }

    /// Returns `None` at the end. Text, comments and declarations are passed over.
    pub(crate) fn next(&mut self) -> Result<Option<Tag<'a>>, String> {
        while let Some(distance) = memchr(b'<', self.rest()) {
            self.at += distance + 1;
            match self.rest() {
                [b'/', ..] => return self.end_tag().map(Some),
                [b'?', ..] => drop(self.through("?>")?),
                [b'!', b'-', b'-', ..] => drop(self.through("-->")?),
                [b'!', b'[', ..] => drop(self.through("]]>")?),
                // Each declaration within a DOCTYPE is then passed over by itself.
                [b'!', ..] => drop(self.through(">")?),
                _ => return self.start_tag().map(Some),
            }
        }
        if self.open.is_empty() { Ok(None) } else { Err("the XML ends inside an element".into()) }
    }

    /// Returns the values of some attributes of the last start tag. A missing one is empty.
    #[inline(always)]
    pub(crate) fn attributes<const N: usize>(&self, keys: [&str; N]) -> [&'a str; N] {
        let mut values = [""; N];
        for &(key, value) in &self.attributes {
            if let Some(slot) = keys.iter().position(|&wanted| wanted == key) {
                values[slot] = value;
            }
        }
        values
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Returns the text before `end`, and goes on after it.
    fn through(&mut self, end: &str) -> Result<&'a str, &'static str> {
        let length = memmem::find(self.rest(), end.as_bytes()).ok_or(UNCLOSED)?;
        self.at += length + end.len();
        Ok(&self.text[self.at - end.len() - length..][..length])
    }

    /// Returns the text before the first byte that passes, and stops at that byte.
    #[inline(always)]
    fn until(&mut self, is_end: impl Fn(u8) -> bool) -> Result<&'a str, &'static str> {
        let start = self.at;
        self.at += self.rest().iter().position(|&byte| is_end(byte)).ok_or(UNCLOSED)?;
        Ok(&self.text[start..self.at])
    }

    fn end_tag(&mut self) -> Result<Tag<'a>, String> {
        let name = self.until(|byte| byte == b'>')?[1..].trim_ascii_end();
        match self.open.pop() {
            Some(open) if open == name => Ok(Tag::End),
            Some(open) => Err(format!("expected `</{open:.80}>`, but `</{name:.80}>` was found")),
            None => Err(format!("`</{name:.80}>` ends no element")),
        }
    }

    fn start_tag(&mut self) -> Result<Tag<'a>, String> {
        let name = self.until(|byte| byte <= b' ' || byte == b'/' || byte == b'>')?;
        self.attributes.clear();
        loop {
            let key = self.until(|byte| matches!(byte, b'"' | b'\'' | b'>'))?;
            let quote = self.rest()[0];
            self.at += 1;
            if quote == b'>' {
                let is_empty = key.ends_with('/');
                self.open.extend((!is_empty).then_some(name));
                return Ok(Tag::Start(name, is_empty));
            }
            let value = self.until(|byte| byte == quote)?;
            self.at += 1;
            if let Some(key) = key.trim_ascii_end().strip_suffix('=') {
                self.attributes.push((key.trim_ascii(), value));
            }
        }
    }
}

/// Expands XML's own entities. A value with any other stays as it is.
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
            if let Tag::Start(name, _) = tag {
                let attributes =
                    tags.attributes.iter().map(|&(key, value)| (key.into(), value.into()));
                listed.push((name.into(), attributes.collect()));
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
