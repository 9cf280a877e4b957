//! The command of `run`: its cards, what it is told of them, its confinement, its signals and its
//! process tree.

pub(crate) mod confine;
mod keeper;
mod placeholders;
pub(crate) mod prepare;
pub(crate) mod supervise;
mod witness;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::confine::Confinement;
use self::placeholders::Values;
use crate::lease::Lease;
use crate::lease::inherited::Inherited;
use crate::os;
use crate::os::sealed::Sealed;

/// A command whose cards are leased and loaded.
pub(crate) struct Job {
    /// The program and its arguments, with their placeholders.
    command: Vec<OsString>,
    values: Values,
    /// The checked bytes of a binary that has no file of its own.
    image: Option<Arc<Sealed>>,
    /// The ids of its devices, with commas between.
    ids: String,
    leases: Vec<Lease>,
    inherited: Inherited,
    confinement: Option<Confinement>,
}

/// The folder of the program that a command would run, where XRT will look for `emconfig.json`.
pub(crate) fn program_folder(program: &OsStr) -> Option<PathBuf> {
    let folders = os::env_path("PATH").unwrap_or_default();
    let file = match Path::new(program) {
        path if path.components().count() > 1 => path.to_owned(),
        name => env::split_paths(&folders)
            .map(|folder| folder.join(name))
            .find(|file| file.is_file())?,
    };
    Some(file.canonicalize().ok()?.parent()?.to_owned())
}
