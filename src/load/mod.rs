//! Loading, as stages that can each be made only from the one before:
//!
//! ```text
//! Query ─ scan ─▶ Candidates ─ reserve ─▶ Reserved ─ program ─▶ Programmed
//! ```
//!
//! `find`, `load`, `run` and the library differ in the `Policy` that they pass, and in the stage
//! that they ask for.

pub(crate) mod candidates;
pub(crate) mod card;
pub(crate) mod error;
pub(crate) mod image;
pub(crate) mod loaded;
#[cfg(feature = "xrt")]
pub(crate) mod native_card;
pub(crate) mod program;
pub(crate) mod request;
pub(crate) mod reserve;
pub(crate) mod reserved;
pub(crate) mod retry;
#[cfg(feature = "cli")]
pub(crate) mod rollout;
mod switch;
