//! PARTITION_METADATA: a flattened device tree that names the shell interfaces a binary needs.
//!
//! The walk is one flat loop over checked slices, so that no tree can make it recurse or panic.

use super::damage::Damage;
use super::source::until_nul;
use crate::ids::ShellUuid;
use crate::limits;

#[derive(Default)]
pub(super) struct PartitionMetadata {
    pub interface_uuids: Vec<ShellUuid>,
    /// The driver compares UUIDs as strings and wants one in every interface. Anything else
    /// that still reads as a UUID here might be refused there.
    pub irregular: bool,
    /// Shells have a logic UUID of their own.
    pub has_logic_uuid: bool,
}

const BEGIN_NODE: usize = 1;
const END_NODE: usize = 2;
const PROPERTY: usize = 3;
const NOP: usize = 4;
const END: usize = 9;

fn damaged(cause: impl ToString) -> Damage {
    Damage::part("PARTITION_METADATA", cause)
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    /// Takes `length` bytes, and the padding to the next multiple of four.
    fn take(&mut self, length: usize) -> Result<&'a [u8], Damage> {
        let taken = self.0.get(..length).ok_or_else(|| damaged("the device tree is cut short"))?;
        self.0 = self.0.get(length.next_multiple_of(4)..).unwrap_or_default();
        Ok(taken)
    }

    fn word(&mut self) -> Result<usize, Damage> {
        Ok(self.take(4)?.iter().fold(0, |word, &byte| word << 8 | usize::from(byte)))
    }
}

/// The structure block and the strings block, after the checks that the driver makes too.
fn blocks(bytes: &[u8]) -> Result<(&[u8], &[u8]), Damage> {
    let mut header = Cursor(bytes);
    let mut words = [0; 10];
    for word in &mut words {
        *word = header.word()?;
    }
    let [magic, total, nodes, strings, reserved, version, oldest, _, strings_size, nodes_size] =
        words;
    if magic != 0xd00d_feed || version < 16 || oldest > version.min(17) {
        return Err(damaged("it is not a device tree of version 16 or 17"));
    }
    let nodes_size = if version >= 17 { nodes_size } else { total.saturating_sub(nodes) };
    let block = |start: usize, size: usize| {
        let block = bytes.get(..total).and_then(|tree| tree.get(start..)?.get(..size));
        let block = block.filter(|_| start >= size_of::<[u32; 9]>());
        block.ok_or_else(|| damaged("a block of the device tree lies outside the section"))
    };
    block(reserved, 0)?;
    Ok((block(nodes, nodes_size)?, block(strings, strings_size)?))
}

pub(super) fn parse(bytes: &[u8]) -> Result<PartitionMetadata, Damage> {
    let (nodes, strings) = blocks(bytes)?;
    let mut cursor = Cursor(nodes);
    let mut partition = PartitionMetadata::default();
    let (mut depth, mut in_interfaces, mut lists) = (0usize, false, 0);
    // For each child of `/interfaces`, its UUID as written.
    let mut written: Vec<Option<&[u8]>> = Vec::new();
    loop {
        match cursor.word()? {
            BEGIN_NODE => {
                let name = until_nul(cursor.take(until_nul(cursor.0).len() + 1)?);
                depth += 1;
                if depth == 2 {
                    in_interfaces = name == b"interfaces" || name.starts_with(b"interfaces@");
                    lists += usize::from(in_interfaces);
                } else if depth == 3 && in_interfaces {
                    written.push(None);
                    limits::INTERFACES.check(written.len())?;
                }
            }
            END_NODE if depth > 0 => depth -= 1,
            PROPERTY => {
                let (length, name_at) = (cursor.word()?, cursor.word()?);
                let value = cursor.take(length)?;
                let name =
                    strings.get(name_at..).ok_or_else(|| damaged("a property has no name"))?;
                partition.has_logic_uuid |= depth == 1 && name.starts_with(b"logic_uuid\0");
                if let (3, true, Some(slot)) = (depth, in_interfaces, written.last_mut())
                    && name.starts_with(b"interface_uuid\0")
                {
                    partition.irregular |= slot.is_some() || !value.contains(&0);
                    slot.get_or_insert(until_nul(value));
                }
            }
            NOP => {}
            END if depth == 0 => break,
            token => return Err(damaged(format!("token {token} is out of place in the tree"))),
        }
    }
    partition.irregular |= lists > 1;
    for text in written.iter().flatten() {
        limits::NAME.check(text.len())?;
        let uuid: ShellUuid = String::from_utf8_lossy(text).parse().map_err(damaged)?;
        partition.irregular |= uuid.as_str().as_bytes() != *text || written.contains(&None);
        if !partition.interface_uuids.contains(&uuid) {
            partition.interface_uuids.push(uuid);
        }
    }
    Ok(partition)
}
