//! The ways in which bytes fail to be a binary.

use std::io;

use crate::limits::Exceeded;

/// Why bytes cannot be described.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// They are some other kind of file.
    #[error("not an xclbin: it does not start with `xclbin2`")]
    Magic,
    /// They end before the binary does.
    #[error("truncated: {}; still being copied?", fraction(*.have, *.want))]
    Truncated {
        /// How many bytes there are.
        have: u64,
        /// How many the header promises.
        want: u64,
    },
    /// The header, the section table or a section is damaged.
    #[error("damaged {part}: {cause}")]
    Part {
        /// Its name.
        part: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// Some count or size is far above those of real files.
    #[error(transparent)]
    Limit(#[from] Exceeded),
    /// The source has failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn part(part: &'static str, cause: impl ToString) -> Self {
        Self::Part { part, cause: cause.to_string() }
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
