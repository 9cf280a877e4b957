//! The folder of a binary that lies in an archive, unpacked for the time of a job.

use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};
use std::{env, io};

use crate::archive::{self, Selection};
use crate::error::Problem;
use crate::os;

/// A temporary folder, which is removed when this is dropped.
pub(super) struct Unpacked {
    pub folder: PathBuf,
}

impl Unpacked {
    /// Unpacks the files at and below `wanted`, a folder in `archive`.
    pub(super) fn new(archive: &Path, wanted: &Path) -> Result<Self, Problem> {
        let temporary = env::temp_dir();
        let unwritable = |error: io::Error| {
            Problem::new(&temporary, format!("cannot unpack the binary's folder here: {error}"))
                .fix("set TMPDIR to a folder that has room for it")
        };
        let folder = nix::unistd::mkdtemp(&temporary.join("xclmatch-XXXXXX"));
        let unpacked = Self { folder: folder.map_err(|errno| unwritable(errno.into()))? };

        let file = os::open(archive).map_err(|error| Problem::io(archive, &error))?;
        let mut write_error = None;
        let contents = archive::read(archive, &file, Selection::of(wanted), |member| {
            let Ok(name) = member.path.strip_prefix(wanted) else { return Ok(None) };
            // A name with `..` in it would lead out of the folder.
            let stays_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
            if write_error.is_none() && stays_inside {
                write_error = write(&unpacked.folder.join(name), member.stream).err();
            }
            Ok(Some(()))
        })?;
        if let Some(error) = write_error {
            return Err(unwritable(error));
        }
        // An archive that lies in the folder is not needed, so it may be unreadable.
        let mut problems = contents.into_iter().flat_map(|contents| contents.problems);
        match problems.find(|problem| !problem.path.starts_with(wanted)) {
            Some(problem) => Err(problem),
            None => Ok(unpacked),
        }
    }
}

fn write(path: &Path, content: &mut dyn io::Read) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    io::copy(content, &mut File::create(path)?)?;
    Ok(())
}

impl Drop for Unpacked {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
