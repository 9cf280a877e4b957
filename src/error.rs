//! The errors that callers of the library see.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use serde::Serialize;

use crate::os::shortage::Shortage;
use crate::text;
use xclbin::spelled_enum;

/// A failed call. Control characters from files are escaped in every message.
///
/// Branch on [`Error::kind`], which also tells a busy device from one that will never serve.
/// `Debug` prints the same words as `Display`, so that `?` in `main` gives a readable message.
#[derive(Clone)]
#[non_exhaustive]
pub enum Error {
    /// A binary, folder, inventory or config file cannot be read.
    Input(Problem),
    /// The request itself is wrong, such as a selector that names no device.
    Usage(String),
    /// No binary fits a free device. The text gives the nearest miss.
    NoFit(String),
    /// XRT or OpenCL is missing or badly set up. The text says what to set.
    Setup(String),
    /// A device refused an operation.
    Device(String),
    /// The caller ended a wait, through [`Request::interrupt`](crate::Request::interrupt).
    Interrupted,
}

spelled_enum! {
    /// What kind of failure an [`Error`] or a [`Failure`](crate::Failure) is.
    #[non_exhaustive]
    pub enum ErrorKind {
        /// A binary, folder, inventory or config file cannot be read.
        Input = "input",
        /// The request itself is wrong.
        Usage = "usage",
        /// No binary fits, and waiting for other jobs would not help.
        NoFit = "no-fit",
        /// A device would serve, and somebody else has it. A later try may succeed.
        Busy = "busy",
        /// XRT or OpenCL is missing or badly set up.
        Setup = "setup",
        /// A device failed.
        Device = "device",
        /// The caller ended a wait.
        Interrupted = "interrupted",
    }
}

// Four released variants hold one `String` and can hold nothing else, and programs expect a busy
// device among them. Inside the crate, loading fails with `load::LoadError`, which is data. What
// must survive the step to such a variant stands on a line of its own, and only this file reads it
// back. No file can forge these lines, since its line breaks are escaped.
const FIX_LABEL: &str = "fix: ";
/// The line that marks a message as that of a busy device.
pub(crate) const BUSY_LINE: &str = "fix: try again when the device is free, or ask to wait for it";

impl Error {
    /// Returns what kind of failure this is.
    ///
    /// ```no_run
    /// use xclmatch::{ErrorKind, Request};
    ///
    /// match Request::new("vadd").path("bins").load() {
    ///     Ok(cards) => println!("{} cards are ready", cards.len()),
    ///     Err(error) if error.kind() == ErrorKind::Busy => println!("try again later"),
    ///     Err(error) => eprintln!("{error}"),
    /// }
    /// ```
    pub fn kind(&self) -> ErrorKind {
        if self.later_lines().any(|line| line == BUSY_LINE) {
            return ErrorKind::Busy;
        }
        match self {
            Self::Input(_) => ErrorKind::Input,
            Self::Usage(_) => ErrorKind::Usage,
            Self::NoFit(_) => ErrorKind::NoFit,
            Self::Setup(_) => ErrorKind::Setup,
            Self::Device(_) => ErrorKind::Device,
            Self::Interrupted => ErrorKind::Interrupted,
        }
    }

    /// Returns what to do about it, where that is known. `Display` prints this too.
    pub fn fix(&self) -> Option<&str> {
        match self {
            Self::Input(problem) => problem.fix.as_deref(),
            _ => self.later_lines().find_map(|line| line.strip_prefix(FIX_LABEL)),
        }
    }

    fn message(&self) -> &str {
        match self {
            Self::Input(problem) => &problem.message,
            Self::Usage(text) | Self::NoFit(text) | Self::Setup(text) | Self::Device(text) => text,
            Self::Interrupted => "the wait for a device was interrupted",
        }
    }

    /// The first line is left out, since it may start with a path.
    fn later_lines(&self) -> impl Iterator<Item = &str> {
        self.message().lines().skip(1)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(problem) => fmt::Display::fmt(problem, f),
            _ => f.write_str(self.message()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Input(problem) => problem.source(),
            _ => None,
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Input(problem)
    }
}

/// Something wrong with one file or folder. Its `source()` is the system's own error, if any.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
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
    #[serde(skip)]
    errno: Option<Errno>,
}

impl Problem {
    pub(crate) fn new(path: impl Into<PathBuf>, message: impl fmt::Display) -> Self {
        let message = text::printable(&message.to_string()).into_owned();
        Self { path: path.into(), message, fix: None, errno: None }
    }

    /// Returns a problem for which no file is at fault.
    pub(crate) fn plain(message: impl fmt::Display) -> Self {
        Self::new("", message)
    }

    pub(crate) fn fix(mut self, fix: impl AsRef<str>) -> Self {
        self.fix = Some(text::printable(fix.as_ref()).into_owned());
        self
    }

    /// Keeps the system's error number for `source()`.
    pub(crate) fn caused_by(mut self, errno: Option<i32>) -> Self {
        self.errno = errno.map(|number| Errno(Arc::new(io::Error::from_raw_os_error(number))));
        self
    }

    pub(crate) fn io(path: &Path, error: &io::Error) -> Self {
        let problem = if let Some(shortage) = Shortage::of_open(error) {
            let (cause, fix) = shortage.cause_and_fix();
            Self::new(path, format!("cannot be read: {cause}")).fix(fix)
        } else if error.kind() == io::ErrorKind::NotFound {
            Self::new(path, "no such file or folder").fix("check the path")
        } else if error.kind() == io::ErrorKind::PermissionDenied {
            Self::new(path, "permission denied").fix("make it readable by this user")
        } else {
            Self::new(path, format!("cannot be read: {error}"))
        };
        problem.caused_by(error.raw_os_error())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.as_os_str().is_empty() {
            write!(f, "{}: ", text::printable(&text::path(&self.path)))?;
        }
        f.write_str(&self.message)?;
        if let Some(fix) = &self.fix {
            write!(f, "\n{FIX_LABEL}{fix}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Problem {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.errno.as_ref()?.0)
    }
}

/// An error of the operating system, which is cloned and compared by its number.
#[derive(Debug, Clone)]
struct Errno(Arc<io::Error>);

// An error that is only a number has no state that a panic could leave broken.
impl std::panic::UnwindSafe for Errno {}
impl std::panic::RefUnwindSafe for Errno {}

impl Ord for Errno {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.raw_os_error().cmp(&other.0.raw_os_error())
    }
}

impl PartialOrd for Errno {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Errno {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Errno {}
