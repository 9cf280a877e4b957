//! The one pipeline: scan, plan, lease, check the bytes again, program, confirm.
//!
//! `find`, `load`, `run`, `Request` and both bindings all enter it, and differ in where they stop.

pub(crate) mod card;
pub(crate) mod cause;
#[cfg(feature = "cli")]
pub(crate) mod every_card;
pub(crate) mod gather;
pub(crate) mod image;
pub(crate) mod pipeline;
mod program;
pub(crate) mod request;
pub(crate) mod reserve;
