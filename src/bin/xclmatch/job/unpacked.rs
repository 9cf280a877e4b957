//! The folder of a binary that lies in an archive, unpacked for the time of a job.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, io};

use walkdir::WalkDir;
use xclmatch::{Binary, Error};

/// A temporary folder. Dropping this removes what was unpacked, and leaves what the job has written.
pub(super) struct Unpacked {
    pub folder: PathBuf,
    files: Vec<PathBuf>,
    /// The time that each of those files was given. Any write changes it.
    stamp: SystemTime,
}

impl Unpacked {
    /// Unpacks the folder that a binary has in its archive.
    pub(super) fn new(binary: &Binary) -> Result<Self, Error> {
        let temporary = env::temp_dir();
        let unwritable = |error: io::Error| {
            Error::input(&temporary, format!("cannot unpack the binary's folder here: {error}"))
                .with_fix("set TMPDIR to a folder that has room for it")
        };
        let folder = nix::unistd::mkdtemp(&temporary.join("xclmatch-XXXXXX"));
        let folder = folder.map_err(|errno| unwritable(errno.into()))?;
        // The time lies in the past, and is one that a coarse file system can hold.
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let stamp = UNIX_EPOCH + Duration::from_secs((now / 60).saturating_sub(1) * 60);
        let mut unpacked = Self { folder, files: Vec::new(), stamp };

        let mut written = Ok(());
        binary.read_packed_folder(|name, mode, bytes| {
            if written.is_ok() {
                written = unpacked.add(name, bytes, mode);
            }
        })?;
        written.map_err(unwritable)?;
        Ok(unpacked)
    }

    fn add(&mut self, name: &Path, content: &mut dyn io::Read, mode: u32) -> io::Result<()> {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        // An archive may have the name twice, and the earlier file may be read-only.
        let _ = fs::remove_file(&path);
        let mut file = File::create(&path)?;
        self.files.push(path);
        let copied = io::copy(content, &mut file);
        file.set_modified(self.stamp)?;
        copied?;
        // No archive gets to set the bits for setuid and setgid.
        file.set_permissions(Permissions::from_mode(mode & 0o777))
    }
}

impl Drop for Unpacked {
    fn drop(&mut self) {
        for file in &self.files {
            if file.symlink_metadata().and_then(|now| now.modified()).ok() == Some(self.stamp) {
                let _ = fs::remove_file(file);
            }
        }
        // Only an empty folder can be removed.
        for entry in WalkDir::new(&self.folder).contents_first(true).into_iter().flatten() {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
