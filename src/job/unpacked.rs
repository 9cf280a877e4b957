//! The folder of a binary that lies in an archive, unpacked for the time of a job.

use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};
use std::{env, io};

use crate::error::Problem;
use crate::{archive, os};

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
        archive::visit(archive, &file, &mut |member| {
            let Ok(name) = member.path.strip_prefix(wanted) else { return Ok(()) };
            // A name with `..` in it would lead out of the folder.
            if write_error.is_none()
                && name.components().all(|part| matches!(part, Component::Normal(_)))
            {
                write_error = write(&unpacked.folder.join(name), member.stream).err();
            }
            Ok(())
        })?;
        write_error.map_or(Ok(unpacked), |error| Err(unwritable(error)))
    }
}

fn write(path: &Path, content: &mut dyn io::Read) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    io::copy(content, &mut File::create(path)?).map(drop)
}

impl Drop for Unpacked {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
