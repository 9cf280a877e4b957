//! Turning results into text. All of it passes through `Screen`, which escapes control characters.

pub(super) mod binaries;
pub(super) mod cards;
pub(super) mod describe;
mod screen;
mod table;

pub(super) use screen::{Screen, Tone, error, note, warning, xrt_log};
pub(super) use table::{Cell, Table};

use crate::Verdict;

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Compatible => Self::Good,
            Verdict::Blocked | Verdict::Unknown => Self::Doubt,
            Verdict::Incompatible => Self::Bad,
        }
    }
}
