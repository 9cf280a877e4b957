//! AIE_PARTITION and AIE_METADATA: what a binary needs of an AI engine array.

use serde::Serialize;
use serde_json::Value;

use super::build;
use super::container::{Container, Kind};
use super::damage::Damage;
use super::source::Record;

/// The part of an AI engine array that a binary occupies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AiePartition {
    /// Its width in columns.
    pub columns: u16,
    /// Its operations per cycle.
    pub operations_per_cycle: u32,
    /// The array's generation: 3 for npu1, 4 for npu4 to npu6. Some binaries do not say.
    pub hw_gen: Option<u32>,
}

const HEADER: u64 = 48;

pub(super) fn read(
    container: &Container,
    notes: &mut Vec<String>,
) -> Result<Option<AiePartition>, Damage> {
    let Some(section) = container.first(Kind::AIE_PARTITION).filter(|section| section.size > 0)
    else {
        return Ok(None);
    };
    // The rest of the section is the design itself.
    let head = container.peek(section, 0, HEADER)?;
    let head = Record(&head);
    let start_columns_end = u64::from(head.u32(44)) + 2 * u64::from(head.u32(40));
    if section.size < HEADER.max(start_columns_end) {
        return Err(Damage::part("AIE_PARTITION", "it is shorter than its own fields"));
    }
    let hw_gen = build::json::<Value>(container, Kind::AIE_METADATA, notes)?.and_then(|json| {
        crate::text::scalar(&json["aie_metadata"]["driver_config"]["hw_gen"]).parse().ok()
    });
    Ok(Some(AiePartition { columns: head.u16(32), operations_per_cycle: head.u32(8), hw_gen }))
}
