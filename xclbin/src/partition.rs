//! PARTITION_METADATA: a flattened device tree that names the shell interfaces a binary needs.

use crate::device_tree::{Item, Tree};
use crate::layout::{self, until_nul};
use crate::{Error, ShellUuid, limits};

#[derive(Default)]
pub(crate) struct PartitionMetadata {
    pub interface_uuids: Vec<ShellUuid>,
    /// The driver compares UUIDs as strings and wants one in every interface. Anything else
    /// that still reads as a UUID here might be refused there.
    pub irregular: bool,
    /// Shells have a logic UUID of their own.
    pub logic_uuid: Option<String>,
    /// Whether the kernels' clock is generated in this partition.
    pub has_clock_generator: bool,
}

fn damaged(cause: impl ToString) -> Error {
    Error::part("PARTITION_METADATA", cause)
}

pub(crate) fn parse(bytes: &[u8]) -> Result<PartitionMetadata, Error> {
    let mut tree = Tree::open(bytes).map_err(damaged)?;
    let mut partition = PartitionMetadata::default();
    let mut in_interfaces = false;
    let mut lists = 0;
    // For each child of `/interfaces`, its UUID as written.
    let mut written: Vec<Option<&[u8]>> = Vec::new();
    while let Some(item) = tree.next().map_err(damaged)? {
        match (tree.depth, item) {
            (2, Item::Node(name)) => {
                in_interfaces = name == b"interfaces" || name.starts_with(b"interfaces@");
                lists += usize::from(in_interfaces);
            }
            (3, Item::Node(_)) if in_interfaces => {
                written.push(None);
                limits::INTERFACES.check(written.len())?;
            }
            (3, Item::Node(b"ep_aclk_kernel_00")) => partition.has_clock_generator = true,
            (1, Item::Property(b"logic_uuid", value)) => {
                partition.logic_uuid = Some(layout::string(value).into());
            }
            (3, Item::Property(b"interface_uuid", value)) if in_interfaces => {
                if let Some(slot) = written.last_mut() {
                    partition.irregular |= slot.is_some() || !value.contains(&0);
                    slot.get_or_insert(until_nul(value));
                }
            }
            _ => {}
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
