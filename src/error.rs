//! What can go wrong, in words that name the file, the cause and the fix.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use serde::Serialize;

use crate::os::shortage::Shortage;
use crate::text;

/// A failed call. Control characters from files are escaped in every message.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A binary, folder, inventory or config file cannot be read.
    #[error("{0}")]
    Input(Problem),
    /// The request itself is wrong, such as a selector that names no device.
    #[error("{0}")]
    Usage(String),
    /// No binary fits a free device. The text gives the nearest miss.
    #[error("{0}")]
    NoFit(String),
    /// XRT or OpenCL is missing or badly set up. The text says what to set.
    #[error("{0}")]
    Setup(String),
    /// A device refused an operation.
    #[error("{0}")]
    Device(String),
    /// The caller ended a wait, through [`Request::interrupt`](crate::Request::interrupt).
    #[error("the wait for a device was interrupted")]
    Interrupted,
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Input(problem)
    }
}

/// Something wrong with one file or folder.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Problem {
    /// The file or folder; empty where no file is at fault.
    #[serde(serialize_with = "text::serialize_path")]
    pub path: PathBuf,
    /// The cause.
    pub message: String,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Problem {
    pub(crate) fn new(path: impl Into<PathBuf>, message: impl fmt::Display) -> Self {
        let message = text::printable(&message.to_string()).into_owned();
        Self { path: path.into(), message, fix: None }
    }

    pub(crate) fn fix(mut self, fix: impl AsRef<str>) -> Self {
        self.fix = Some(text::printable(fix.as_ref()).into_owned());
        self
    }

    pub(crate) fn io(path: &Path, error: &io::Error) -> Self {
        if let Some((cause, fix)) = Shortage::of_open(error).map(Shortage::words) {
            return Self::new(path, format!("cannot be opened: {cause}")).fix(fix);
        }
        match error.kind() {
            io::ErrorKind::NotFound => {
                Self::new(path, "no such file or folder").fix("check the path")
            }
            io::ErrorKind::PermissionDenied => {
                Self::new(path, "permission denied").fix("make it readable by this user")
            }
            _ => Self::new(path, format!("cannot be read: {error}")),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.as_os_str().is_empty() {
            write!(f, "{}: ", text::printable(&text::path(&self.path)))?;
        }
        f.write_str(&self.message)?;
        self.fix.iter().try_for_each(|fix| write!(f, "\nfix: {fix}"))
    }
}
