//! Loading, as stages that can each be made only from the one before:
//!
//! ```text
//! Request ─ scan ─▶ Candidates ─ reserve ─▶ Reserved ─ program ─▶ Programmed
//! ```
//!
//! A host program needs only [`Request`] and its [`Cards`]. [`Candidates`] is for a program that loads
//! cards for others, as the command does.

mod candidates;
mod card;
mod handles;
mod handover;
mod image;
mod program;
mod request;
mod reserve;
mod reserved;
mod retry;
mod rollout;
mod switch;
mod waiting;

pub use self::candidates::{Candidates, TIMEOUT};
pub use self::card::{Card, Cards, Unit};
#[cfg(feature = "xrt")]
pub use self::handles::Native;
pub use self::handles::OpenCl;
pub use self::handover::Handover;
pub use self::request::{JobSettings, Purpose, Request};
pub use self::reserved::Selection;
pub use self::rollout::{Load, Outcome, Rollout};
pub use self::waiting::Waiting;
pub use crate::backend::{Download, Refusal, Step};
pub use crate::lease::Lease;
pub use crate::lease::holders::{WaitingJob, users_of, waiting_jobs};
pub use crate::lease::inherited::Grant;
