//! Where to look for binaries.

use std::path::{Path, PathBuf};

use super::exclude::Exclusions;
use super::file::FileReader;
use super::walk::Walk;
use super::{Progress, Scan, pool};
use crate::error::Error;
use crate::text;
use crate::xclbin::describe::Depth;

/// A [`scan`](crate::scan) with options.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Search {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) exclude: Vec<String>,
    pub(crate) archives: bool,
}

impl Search {
    /// Adds a file, a folder, an archive, or a member such as `dist.tar.gz!/lib/a.xclbin`.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.push(path.as_ref().to_owned());
        self
    }

    /// Leaves out the files and folders that match a pattern such as `_x*` or `old/*.xclbin`,
    /// unless they were named.
    pub fn exclude(mut self, pattern: impl Into<String>) -> Self {
        self.exclude.push(pattern.into());
        self
    }

    /// Whether to open the archives met in folders. One that is named is always opened.
    pub fn archives(mut self, archives: bool) -> Self {
        self.archives = archives;
        self
    }

    /// Finds the binaries, and reads their metadata.
    ///
    /// # Errors
    /// As for [`scan`](crate::scan), and [`Error::Usage`] for a broken pattern.
    pub fn run(&self) -> Result<Scan, Error> {
        self.read(Depth::Full, &Progress::default())?.accepted()
    }

    pub(crate) fn read(&self, depth: Depth, progress: &Progress) -> Result<Scan, Error> {
        let exclusions = Exclusions::new(self.exclude.iter())
            .map_err(|cause| Error::Usage(text::lines([cause])))?;
        let reader = FileReader { depth, archives: self.archives, exclusions: &exclusions };
        Ok(Scan::collect(pool::read_all(Walk::new(&self.paths, &exclusions), reader, progress)))
    }
}
