//! Turning results into text. All of it passes through `Screen`, which escapes control characters.

pub(super) mod binaries;
pub(super) mod cards;
pub(super) mod changes;
pub(super) mod ci;
pub(super) mod coverage;
pub(super) mod describe;
pub(super) mod gate;
pub(super) mod jobs;
pub(super) mod json;
pub(super) mod loads;
mod markdown;
pub(super) mod opencl;
pub(super) mod paths;
pub(super) mod remarks;
pub(super) mod screen;
pub(super) mod table;
mod xml;
