//! The ways in which bytes fail to be a binary.

use std::io;
use std::path::Path;

use crate::error::Problem;
use crate::limits::Exceeded;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Damage {
    #[error("not an xclbin: it does not start with `xclbin2`")]
    Magic,
    #[error("truncated: {}; still being copied?", fraction(*.have, *.want))]
    Truncated { have: u64, want: u64 },
    #[error("damaged {part}: {cause}")]
    Part { part: &'static str, cause: String },
    #[error(transparent)]
    Limit(#[from] Exceeded),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Damage {
    pub(super) fn part(part: &'static str, cause: impl ToString) -> Self {
        Self::Part { part, cause: cause.to_string() }
    }

    pub(crate) fn at(self, path: &Path) -> Problem {
        let fix = match &self {
            Self::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Problem::new(path, "truncated while being read; being rebuilt?")
                    .fix("try again when the build has finished");
            }
            Self::Io(error) => return Problem::io(path, error),
            Self::Magic => "name a binary that v++ linked, or a folder of them",
            Self::Truncated { .. } => "wait for the copy to finish, or copy it again",
            Self::Part { .. } | Self::Limit(_) => "copy it again from its source, or rebuild it",
        };
        Problem::new(path, self).fix(fix)
    }
}

/// `12 of 60 MB`, in the largest unit that tells the two apart.
fn fraction(have: u64, want: u64) -> String {
    let rounded = |bytes: u64, unit: u64| bytes.saturating_add(unit / 2) / unit;
    for (unit, name) in [(1_000_000, "MB"), (1_000, "kB")] {
        if have >= unit && want >= 10 * unit && rounded(have, unit) < rounded(want, unit) {
            return format!("{} of {} {name}", rounded(have, unit), rounded(want, unit));
        }
    }
    format!("{have} of {want} bytes")
}
