//! Loading, as stages that can each be made only from the one before:
//!
//! ```text
//! Request ─ scan ─▶ Candidates ─ reserve ─▶ Reserved ─ program ─▶ Programmed
//! ```
//!
//! A host program needs only [`Request`] and its [`Cards`]. Each verb of a request sets its own policy
//! and goes through the stages by itself, so no caller can join one verb's stage to another's.

mod candidates;
mod card;
mod designs;
mod handles;
mod handover;
mod image;
mod leaser;
mod native;
mod program;
mod record;
mod request;
mod reserve;
mod reserved;
mod retry;
mod rollout;
mod switch;
mod waiting;

pub use self::card::{Card, Cards, Unit};
#[cfg_attr(not(feature = "xrt"), doc(hidden))]
pub use self::native::Native;
pub use self::{handles::OpenCl, request::Request, reserved::Selection, waiting::Waiting};
pub use crate::backend::{Download, Refusal, Step};
#[doc(hidden)]
pub use {
    self::candidates::{Candidates, Observer, TIMEOUT},
    self::handover::{Handover, JobSettings},
    self::record::Record,
    self::rollout::{Load, Outcome, Rollout},
    crate::lease::holders::{WaitingJob, users_of, waiting_jobs},
    crate::lease::{Lease, inherited::Grant},
};
