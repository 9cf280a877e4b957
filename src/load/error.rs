//! Why a load fails, as data. The words are made in `Display`.

use std::collections::BTreeSet;
use std::fmt;

use crate::backend::cause::Cause;
use crate::error::{BUSY_LINE, Error, ErrorKind, Problem};
use crate::plan::shortfall::Shortfall;
use crate::text;

#[derive(Debug)]
pub(crate) enum LoadError {
    /// The request, a file or the host is at fault, or the caller ended the wait.
    Stopped(Error),
    /// The devices that may be taken do not serve the demand.
    /// One of the notes may be the reason.
    Unserved { shortfall: Box<Shortfall>, is_busy: bool, notes: Vec<Problem> },
    /// Chosen devices failed, and the others do not serve the demand.
    Failed(Vec<Failure>),
}

impl LoadError {
    pub(crate) fn is_busy(&self) -> bool {
        match self {
            Self::Stopped(_) => false,
            Self::Unserved { is_busy, .. } => *is_busy,
            Self::Failed(failures) => failures.iter().all(|one| one.kind == ErrorKind::Busy),
        }
    }

    /// Returns the public form, without the notes that have been `shown` already.
    pub(crate) fn into_public(self, shown: &BTreeSet<Problem>) -> Error {
        let mut lines = vec![self.to_string()];
        match self {
            Self::Stopped(error) => error,
            Self::Failed(_) => Error::Device(lines.remove(0)),
            Self::Unserved { notes, .. } => {
                let notes = notes.iter().filter(|note| !shown.contains(note));
                lines.extend(notes.take(3).map(|note| format!("note: {note}")));
                Error::NoFit(lines.join("\n"))
            }
        }
    }
}

impl<E: Into<Error>> From<E> for LoadError {
    fn from(error: E) -> Self {
        Self::Stopped(error.into())
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped(error) => error.fmt(f)?,
            Self::Unserved { shortfall, .. } => shortfall.fmt(f)?,
            Self::Failed(failures) => f.write_str(&text::join(failures, "\n"))?,
        }
        if self.is_busy() {
            write!(f, "\n{BUSY_LINE}")?;
        }
        Ok(())
    }
}

/// A card that was chosen and could not be programmed. Its `source()` is the driver's own error,
/// where that is known.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The card's id.
    pub device: String,
    /// The likely cause and the fix.
    pub message: String,
    kind: ErrorKind,
    problem: Problem,
}

impl Failure {
    pub(crate) fn new(device: &str, cause: &Cause) -> Self {
        let device = device.to_owned();
        let problem = cause.problem();
        Self { device, message: problem.to_string(), kind: cause.kind(), problem }
    }

    /// Returns what kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns what to do about it, where that is known.
    pub fn fix(&self) -> Option<&str> {
        self.problem.fix.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", text::printable(&self.device), self.message)
    }
}

impl std::error::Error for Failure {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.problem.source()
    }
}
