//! The command of `run`: its cards, what it is told of them, its confinement, its signals and its
//! processes. `docs/architecture.md` has a picture of those processes.

pub(crate) mod confine;
mod inheritance;
pub(crate) mod keeper;
pub(crate) mod placeholders;
pub(crate) mod prepare;
mod process;
mod process_tree;
mod signals;
pub(crate) mod supervise;
mod time_limit;
pub(crate) mod view;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use xclmatch::binary::Unpacked;
use xclmatch::load::{Lease, Record};

use self::confine::Confinement;
use self::placeholders::Values;

/// A command whose cards are leased and loaded.
pub(crate) struct Job {
    /// The program and its arguments, with their placeholders.
    command: Vec<OsString>,
    values: Values,
    leases: Vec<Lease>,
    confinement: Option<Confinement>,
    time_limit: Option<Duration>,
    record: Record,
    /// It lasts as long as the job.
    unpacked: Option<Unpacked>,
}

impl Job {
    /// Returns the temporary folder of the job. It outlasts the job if that writes anything there.
    pub(crate) fn temporary_folder(&self) -> Option<PathBuf> {
        Some(self.unpacked.as_ref()?.folder.clone())
    }
}

/// Returns the folder of the program that a command would run, where XRT will look for
/// `emconfig.json`.
pub(crate) fn program_folder(program: &OsStr) -> Option<PathBuf> {
    let mut file = Path::new(program).to_owned();
    if file.components().count() == 1 {
        let folders = env::var_os("PATH").unwrap_or_default();
        file = env::split_paths(&folders).map(|folder| folder.join(&file)).find(|f| f.is_file())?;
    }
    Some(file.canonicalize().ok()?.parent()?.to_owned())
}
