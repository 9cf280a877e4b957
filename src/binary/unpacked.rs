//! The folder of a binary that lies in an archive, unpacked for the time of a job.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, io};

use walkdir::WalkDir;

use super::Binary;
use crate::archive::{self, Selection};
use crate::error::Error;
use crate::os;

/// A temporary folder. Dropping this removes what was unpacked, and leaves what the job has written.
pub struct Unpacked {
    /// Its path.
    pub folder: PathBuf,
    files: Vec<PathBuf>,
    links: Vec<PathBuf>,
    /// The time that each of those files was given. Any write changes it.
    stamp: SystemTime,
}

impl Unpacked {
    /// Unpacks the folder that a binary has in its archive, as `tar x` would. A link that leads to
    /// another folder of the archive becomes a copy.
    pub fn new(binary: &Binary) -> Result<Self, Error> {
        let temporary = env::temp_dir();
        let unwritable = |error: io::Error| {
            Error::input(&temporary, format!("cannot unpack the binary's folder here: {error}"))
                .with_fix("set TMPDIR to a folder that has room for it")
        };
        let folder = nix::unistd::mkdtemp(&temporary.join("xclmatch-XXXXXX"));
        let folder = folder.map_err(|errno| unwritable(errno.into()))?;
        // The time lies in the past, and is one that a coarse file system can hold.
        let stamp = UNIX_EPOCH + Duration::from_secs((os::now() / 60).saturating_sub(1) * 60);
        let mut unpacked = Self { folder, files: Vec::new(), links: Vec::new(), stamp };

        let (Some(outer), Some(packed)) = (binary.archive(), binary.path.parent()) else {
            return Ok(unpacked);
        };
        let on_disk = |path: &Path, folder: &Path| {
            let name = path.strip_prefix(packed).ok()?;
            name.components()
                .all(|part| matches!(part, Component::Normal(_)))
                .then(|| folder.join(name))
        };
        let folder = unpacked.folder.clone();
        let file = os::open(outer).map_err(|error| Error::io(outer, &error))?;
        let selection = Selection { is_for_unpacking: true, ..Selection::of(packed) };
        let mut written = Ok(());
        let contents = archive::read(outer, &file, selection, |member| {
            let path = on_disk(member.path, &folder);
            if let (Some(path), Ok(())) = (&path, &written) {
                written = unpacked.add_file(path, member.stream, member.mode);
            }
            Ok(path)
        })?;
        let Some(mut contents) = contents else { return Ok(unpacked) };
        written.map_err(unwritable)?;
        if let Some(problem) = contents.problems.pop() {
            return Err(problem);
        }
        let folders = contents.folders.iter().filter_map(|path| on_disk(path, &folder)).collect();
        let links = contents.kept_links.into_iter().chain(contents.dangling_links);
        let links =
            links.filter_map(|(path, target)| Some((on_disk(&path, &folder)?, target))).collect();
        unpacked
            .finish(contents.files.into_iter().collect(), folders, links)
            .map_err(unwritable)?;
        Ok(unpacked)
    }

    /// Removes the files that later entries have replaced, and adds the folders and the links.
    fn finish(
        &mut self,
        files: HashSet<PathBuf>,
        folders: Vec<PathBuf>,
        links: Vec<(PathBuf, PathBuf)>,
    ) -> io::Result<()> {
        for replaced in self.files.extract_if(.., |file| !files.contains(file)) {
            let _ = fs::remove_file(replaced);
        }
        // The links come last, so that nothing is ever written through one.
        for folder in folders
            .iter()
            .map(PathBuf::as_path)
            .chain(links.iter().filter_map(|(link, _)| link.parent()))
        {
            fs::create_dir_all(folder)?;
        }
        for (link, target) in links {
            symlink(target, &link)?;
            self.links.push(link);
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, content: &mut dyn io::Read, mode: u32) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        // An archive may have the name twice, and the earlier file may be read-only.
        let _ = fs::remove_file(path);
        let mut file = File::create(path)?;
        self.files.push(path.into());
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
        for link in self.links.iter().filter(|link| link.is_symlink()) {
            let _ = fs::remove_file(link);
        }
        // Only an empty folder can be removed.
        for entry in WalkDir::new(&self.folder).contents_first(true).into_iter().flatten() {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
