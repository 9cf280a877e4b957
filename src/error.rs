//! The one type for all that goes wrong, whether it stops a call or is only a warning.

use std::cmp::Ordering;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use serde::Serialize;
use xclbin::spelled_enum;

use crate::os::shortage::Shortage;
use crate::text;

spelled_enum! {
    /// What kind of failure an [`Error`] is.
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

/// Something that is wrong, with what to do about it. Control characters from files are escaped in
/// every message.
///
/// `Debug` prints the same words as `Display`, so that `?` in `main` gives a readable message.
/// `source()` is the system's own error, or else the first of the causes.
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
#[derive(Clone, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(
    feature = "schemars",
    schemars(rename = "Problem", description = "Something wrong with one file or folder.")
)]
pub struct Error {
    /// The file or folder; empty where no file is at fault.
    #[serde(serialize_with = "text::serialize_path")]
    pub(crate) path: PathBuf,
    /// The cause.
    pub(crate) message: String,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fix: Option<String>,
    #[serde(skip)]
    kind: ErrorKind,
    #[serde(skip)]
    context: Box<Context>,
}

#[derive(Clone, Default)]
struct Context {
    device: Option<String>,
    causes: Vec<Error>,
    notes: Vec<Error>,
    system_error: Option<Arc<AssertUnwindSafe<io::Error>>>,
    is_question: bool,
}

impl Error {
    /// Returns an error with a message of one line.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self::of_lines(kind, [message.to_string()])
    }

    /// Returns an error with a message of several lines.
    pub fn of_lines(kind: ErrorKind, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let message = text::lines(lines);
        Self { kind, path: PathBuf::new(), message, fix: None, context: Box::default() }
    }

    /// Returns an error for which a file is at fault.
    pub fn input(path: impl Into<PathBuf>, message: impl fmt::Display) -> Self {
        Self { path: path.into(), ..Self::new(ErrorKind::Input, message) }
    }

    /// Returns an error for which the request is at fault.
    pub fn usage(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// Returns an error that says that nothing fits.
    pub fn no_fit(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::NoFit, message)
    }

    /// Returns an error for which the set-up of the host is at fault.
    pub fn setup(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Setup, message)
    }

    pub(crate) fn of_device(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Device, message)
    }

    /// Returns the error for a file that the system could not open or read.
    pub fn io(path: &Path, error: &io::Error) -> Self {
        let problem = if let Some(shortage) = Shortage::of_open(error) {
            let (cause, fix) = shortage.cause_and_fix();
            Self::input(path, format!("cannot be read: {cause}")).with_fix(fix)
        } else if error.kind() == io::ErrorKind::NotFound {
            Self::input(path, "no such file or folder").with_fix("check the path")
        } else if error.kind() == io::ErrorKind::PermissionDenied {
            Self::input(path, "permission denied").with_fix("make it readable by this user")
        } else {
            Self::input(path, format!("cannot be read: {error}"))
        };
        problem.with_errno(error.raw_os_error())
    }

    /// Returns the error for a limit of this process, if that is why a file could not be opened or
    /// a process could not be started.
    pub fn of_shortage(error: &io::Error) -> Option<Self> {
        let (cause, fix) = Shortage::of_spawn(error)?.cause_and_fix();
        Some(Self::setup(cause).with_fix(fix))
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn with_fix(self, fix: impl AsRef<str>) -> Self {
        Self { fix: Some(text::printable(fix.as_ref()).into_owned()), ..self }
    }

    /// Changes its kind.
    #[must_use]
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn into_busy(self) -> Self {
        let fix = "try again when the device is free, or ask to wait for it";
        self.with_kind(ErrorKind::Busy).with_fix(fix)
    }

    pub(crate) fn into_question(mut self) -> Self {
        self.context.is_question = true;
        self
    }

    pub(crate) fn on_device(mut self, id: &str) -> Self {
        self.context.device = Some(text::printable(id).into_owned());
        self
    }

    pub(crate) fn with_causes(mut self, causes: impl IntoIterator<Item = Self>) -> Self {
        self.context.causes.extend(causes);
        self
    }

    pub(crate) fn with_notes(mut self, notes: impl IntoIterator<Item = Self>) -> Self {
        self.context.notes.extend(notes);
        self
    }

    pub(crate) fn with_errno(mut self, errno: Option<i32>) -> Self {
        let system_error = errno.map(io::Error::from_raw_os_error);
        self.context.system_error = system_error.map(|error| Arc::new(AssertUnwindSafe(error)));
        self
    }

    /// Returns what kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns the file or folder that is at fault, if one is.
    pub fn path(&self) -> Option<&Path> {
        Some(self.path.as_path()).filter(|path| !path.as_os_str().is_empty())
    }

    /// Returns the id of the device that has failed, if one has.
    pub fn device(&self) -> Option<&str> {
        self.context.device.as_deref()
    }

    /// Returns what is wrong, without the file, the device, the causes or the fix. It is empty
    /// where the causes say it all.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Returns the message, after the device or the file that it is about.
    pub fn headline(&self) -> String {
        let path = self.path().map(|path| text::printable(&text::path(path)).into_owned());
        let parts = self.device().into_iter().chain(path.as_deref()).chain([self.message()]);
        text::join(parts, ": ")
    }

    /// Returns what to do about it or about its first cause, where that is known.
    pub fn fix(&self) -> Option<&str> {
        self.causes().iter().find_map(Self::fix).or(self.fix.as_deref())
    }

    /// Returns the failure of each device, or each rule that stands against the nearest miss.
    pub fn causes(&self) -> &[Self] {
        &self.context.causes
    }

    /// Returns true if several binaries would serve, and the caller must say which it means.
    pub fn is_question(&self) -> bool {
        self.context.is_question
    }

    /// Takes out the problems of the search, one of which may be the reason that nothing fits.
    pub fn take_notes(&mut self) -> Vec<Self> {
        std::mem::take(&mut self.context.notes)
    }

    fn key(&self) -> (&Path, &str, Option<&str>, Option<&str>, &[Self]) {
        (&self.path, &self.message, self.fix.as_deref(), self.device(), self.causes())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_NOTES: usize = 3;
        let mut lines = vec![self.headline()];
        lines.extend(self.causes().iter().map(ToString::to_string));
        lines.extend(self.fix.iter().map(|fix| format!("fix: {fix}")));
        lines
            .extend(self.context.notes.iter().take(MOST_NOTES).map(|note| format!("note: {note}")));
        lines.retain(|line| !line.is_empty());
        f.write_str(&lines.join("\n"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.context.system_error {
            Some(error) => Some(&error.0),
            None => Some(self.causes().first()?),
        }
    }
}

impl Ord for Error {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Error {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_from_a_file_can_forge_a_kind_or_a_fix() {
        let error = Error::input("a\nfix: b", "c\nfix: try again when the device is free");
        assert_eq!((error.kind(), error.fix()), (ErrorKind::Input, None));
        assert_eq!(error.to_string().lines().count(), 1);
    }

    #[test]
    fn causes_come_between_the_message_and_the_fix() {
        let card = Error::of_device("it hung").with_fix("reset it").on_device("3b:00.1");
        let error = Error::no_fit("nothing serves").with_causes([card]).with_fix("wait");
        assert_eq!(error.to_string(), "nothing serves\n3b:00.1: it hung\nfix: reset it\nfix: wait");
        assert_eq!((error.fix(), error.causes()[0].device()), (Some("reset it"), Some("3b:00.1")));
    }
}
