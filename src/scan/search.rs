//! Where to look for binaries.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use xclbin::Reader;

use super::design::Designs;
use super::file::FileReader;
use super::found::{self, Found};
use super::walk::Walk;
use super::{Progress, Scan, app_folders, ownership, pool};
use crate::binary::Binary;
use crate::companion::Dpu;
use crate::error::Error;
use crate::exclude::Exclusions;
use crate::os;

/// A [`scan`](crate::scan()) with options.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Search {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) exclude: Vec<String>,
    pub(crate) archives: bool,
    pub(crate) designs: Vec<String>,
    /// The DPU that every model is checked against, in place of any `arch.json`.
    pub(crate) dpu: Option<Dpu>,
    pub(crate) skips_details: bool,
    drops_arguments: bool,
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

    /// Keeps only the binaries of a design: those whose file stem, or one of whose folders below a
    /// searched path, matches a pattern such as `gemm*`, or whose [mark](crate::Binary::design_mark) it
    /// is. With several, any of them will do.
    pub fn design(mut self, pattern: impl Into<String>) -> Self {
        self.designs.push(pattern.into());
        self
    }

    /// Whether to open the archives met in folders. One that is named is always opened.
    pub fn archives(mut self, archives: bool) -> Self {
        self.archives = archives;
        self
    }

    /// Whether to read how each binary was built too. That is the default, and no verdict needs it.
    pub fn details(mut self, details: bool) -> Self {
        self.skips_details = !details;
        self
    }

    /// Whether to keep the kernels' arguments, which a list of their names does not need.
    #[doc(hidden)]
    pub fn arguments(mut self, arguments: bool) -> Self {
        self.drops_arguments = !arguments;
        self
    }

    /// Checks every model against this DPU, in place of any `arch.json`.
    pub fn dpu(mut self, dpu: Dpu) -> Self {
        self.dpu = Some(dpu);
        self
    }

    /// Finds the binaries, and reads their metadata.
    ///
    /// # Errors
    /// As for [`scan`](crate::scan()), and `ErrorKind::Usage` for a broken pattern.
    pub fn run(&self) -> Result<Scan, Error> {
        self.read(&Progress::default())?.fail_on_named_problem()
    }

    /// Like [`Search::run`], but counts its progress, and goes on past a named file that cannot be read.
    ///
    /// # Errors
    /// It fails for a broken pattern.
    pub fn read(&self, progress: &Progress) -> Result<Scan, Error> {
        let exclusions = Exclusions::new(&self.exclude, &self.paths).map_err(Error::usage)?;
        let designs = Designs::new(&self.designs, &self.paths).map_err(Error::usage)?;
        let binaries = &if self.skips_details { Reader::without_details() } else { Reader::new() };
        let reader = FileReader { binaries, archives: self.archives, exclusions: &exclusions };
        let read = |entry, found: &mut Vec<Found>| {
            let first_new = found.len();
            reader.read(entry, found);
            if self.drops_arguments {
                found::binaries(&mut found[first_new..]).for_each(Binary::drop_arguments);
            }
        };
        let mut found = pool::read_all(Walk::new(&self.paths, &exclusions), &read, progress);
        reader.read_beside_named(&mut found);

        app_folders::check(&mut found);
        let mut leftovers = ownership::assign(&mut found, self.dpu.as_ref());
        let mut missing_designs = Vec::new();
        if !self.designs.is_empty() {
            missing_designs = designs.keep(&mut found);
            leftovers.loose.retain(|companion| !designs.of(&companion.path).is_empty());
        }
        let mut scan =
            Scan { loose_companions: leftovers.loose, missing_designs, ..Scan::collect(found) };
        scan.warnings.extend(leftovers.warnings);
        if !scan.unopened_archives.is_empty() {
            // One that was named as well has been opened.
            let named: HashSet<_> = self.paths.iter().flat_map(|path| os::identity(path)).collect();
            scan.unopened_archives
                .retain(|path| !os::identity(path).is_ok_and(|own| named.contains(&own)));
        }
        Ok(scan)
    }
}
