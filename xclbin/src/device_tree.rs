//! Flattened device trees.
//!
//! The walk is one flat loop over checked slices, so that no tree can make it recurse or panic.

use std::mem::offset_of;

use zerocopy::FromBytes;
use zerocopy::big_endian::U32;

use crate::layout::{self, until_nul};

const BEGIN_NODE: usize = 1;
const END_NODE: usize = 2;
const PROPERTY: usize = 3;
const NOP: usize = 4;
const END: usize = 9;
const CUT_SHORT: &str = "the device tree is cut short";
/// No name that is looked for is longer.
const LONGEST_NAME: usize = 32;

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    magic: U32,
    size: U32,
    nodes_offset: U32,
    strings_offset: U32,
    reserved_offset: U32,
    version: U32,
    oldest_version: U32,
    _boot_processor: U32,
    strings_size: U32,
    nodes_size: U32,
}

pub(crate) enum Item<'a> {
    Node(&'a [u8]),
    /// Its name and its value.
    Property(&'a [u8], &'a [u8]),
}

pub(crate) struct Tree<'a> {
    unread: &'a [u8],
    strings: &'a [u8],
    /// Of the node that the last item is, or is in. The root's is 1.
    pub depth: usize,
}

impl<'a> Tree<'a> {
    /// Makes the checks that the driver makes too.
    pub(crate) fn open(bytes: &'a [u8]) -> Result<Self, String> {
        let header: Header = layout::first(bytes).ok_or(CUT_SHORT)?;
        let version = header.version.get();
        if header.magic != 0xd00d_feed || version < 16 || header.oldest_version > version.min(17) {
            return Err("it is not a device tree of version 16 or 17".into());
        }
        let block = |start: U32, size: u32| {
            let start = start.get() as usize;
            let size = size as usize;
            let tree = bytes.get(..header.size.get() as usize);
            let block = tree.and_then(|tree| tree.get(start..)?.get(..size));
            let block = block.filter(|_| start >= offset_of!(Header, nodes_size));
            block.ok_or("a block of the device tree lies outside the section")
        };
        let nodes_size = match version {
            16 => header.size.get().saturating_sub(header.nodes_offset.get()),
            _ => header.nodes_size.get(),
        };
        block(header.reserved_offset, 0)?;
        Ok(Self {
            unread: block(header.nodes_offset, nodes_size)?,
            strings: block(header.strings_offset, header.strings_size.get())?,
            depth: 0,
        })
    }

    /// Takes `length` bytes, and the padding to the next multiple of four.
    fn take(&mut self, length: usize) -> Result<&'a [u8], &'static str> {
        let taken = self.unread.get(..length).ok_or(CUT_SHORT)?;
        self.unread = self.unread.get(length.next_multiple_of(4)..).unwrap_or_default();
        Ok(taken)
    }

    fn word(&mut self) -> Result<usize, &'static str> {
        Ok(layout::first::<U32>(self.take(4)?).ok_or(CUT_SHORT)?.get() as usize)
    }

    pub(crate) fn next(&mut self) -> Result<Option<Item<'a>>, String> {
        loop {
            match self.word()? {
                BEGIN_NODE => {
                    self.depth += 1;
                    let name = self.take(until_nul(self.unread).len() + 1)?;
                    return Ok(Some(Item::Node(until_nul(name))));
                }
                PROPERTY => {
                    let length = self.word()?;
                    let name_at = self.word()?;
                    let value = self.take(length)?;
                    let name = self.strings.get(name_at..).ok_or("a property has no name")?;
                    let name = &name[..name.len().min(LONGEST_NAME)];
                    if name.contains(&0) {
                        return Ok(Some(Item::Property(until_nul(name), value)));
                    }
                }
                END_NODE if self.depth > 0 => self.depth -= 1,
                NOP => {}
                END if self.depth == 0 => return Ok(None),
                token => return Err(format!("token {token} is out of place in the tree")),
            }
        }
    }
}

/// The value of every property of this name, as text.
pub fn strings(bytes: &[u8], property: &str) -> Result<Vec<String>, String> {
    let mut tree = Tree::open(bytes)?;
    let mut values = Vec::new();
    while let Some(item) = tree.next()? {
        if let Item::Property(name, value) = item
            && name == property.as_bytes()
        {
            values.push(layout::string(value).into());
        }
    }
    Ok(values)
}
