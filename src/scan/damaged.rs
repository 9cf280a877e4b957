//! A file that should have been a binary, and what can still be told of it.

use std::path::Path;
use std::time::UNIX_EPOCH;

use xclbin::Description;

use crate::archive;
use crate::error::Error;

#[derive(Debug, Clone)]
pub(crate) struct Damaged {
    pub problem: Error,
    /// What its header says, with its kernels if their XML is whole.
    pub remains: Option<Description>,
    /// The latest time at which it can have been built, in Unix seconds.
    pub built: u64,
}

impl Damaged {
    pub(crate) fn new(problem: Error, remains: Option<Description>) -> Self {
        let built = match &remains {
            Some(binary) if binary.built != 0 => binary.built,
            _ => last_written(&problem.path).unwrap_or(u64::MAX),
        };
        Self { problem, remains, built }
    }
}

fn last_written(path: &Path) -> Option<u64> {
    let file = archive::archive_of(path).unwrap_or(path);
    Some(file.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
}
