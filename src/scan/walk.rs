//! Lists the regular files under some paths.
//!
//! Links are followed only after all real folders are done, and each folder is entered once. So
//! loops end, and a file is reported under its real path when it has one.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Metadata, ReadDir};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::Problem;
use crate::os;
use std::os::unix::ffi::OsStrExt;

/// Whether the name promises a binary, so that anything else there deserves a message.
pub(super) fn has_binary_name(path: &Path) -> bool {
    let name = path.as_os_str().as_bytes();
    let name = name.strip_suffix(b".link").unwrap_or(name);
    let ending = name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    ending.len() < name.len()
        && (ending.eq_ignore_ascii_case(b"xclbin") || ending.eq_ignore_ascii_case(b"awsxclbin"))
}

/// How a path was reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Named,
    Folder,
    Link,
}

pub(super) struct Entry {
    pub origin: Origin,
    pub file: Result<PathBuf, Problem>,
}

pub(super) struct Walk {
    /// Paths still to look at, in an order that does not depend on the file system's.
    pending: BTreeSet<(Origin, PathBuf)>,
    /// The folder being listed, and the origin of what is in it.
    current: Option<(ReadDir, PathBuf, Origin)>,
    entered: HashSet<(u64, u64)>,
    device: Option<u64>,
}

impl Walk {
    pub(super) fn new(paths: &[PathBuf]) -> Self {
        let pending = paths.iter().map(|path| (Origin::Named, path.clone())).collect();
        Self { pending, current: None, entered: HashSet::new(), device: None }
    }

    /// The next file in the current folder; `None` when the folder is done.
    fn list(&mut self) -> Option<Entry> {
        let (listing, folder, origin) = self.current.as_mut()?;
        let origin = *origin;
        for item in listing {
            let item = match item {
                Ok(item) => item,
                Err(error) => {
                    let problem = Problem::io(folder, &error);
                    self.current = None;
                    return Some(Entry { origin, file: Err(problem) });
                }
            };
            let path = item.path();
            match item.file_type() {
                Ok(kind) if kind.is_file() => return Some(Entry { origin, file: Ok(path) }),
                Ok(kind) if kind.is_symlink() => self.pending.insert((Origin::Link, path)),
                _ => self.pending.insert((origin, path)),
            };
        }
        self.current = None;
        None
    }

    /// Gives a file, or makes a folder the current one.
    fn visit(&mut self, origin: Origin, path: PathBuf) -> Option<Result<PathBuf, Problem>> {
        let matters = origin == Origin::Named || has_binary_name(&path);
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => Some(Ok(path)),
            Ok(metadata) if metadata.is_dir() => match self.enter(origin, &path, &metadata) {
                Err(error)
                    if origin == Origin::Named || error.kind() != io::ErrorKind::NotFound =>
                {
                    Some(Err(Problem::io(&path, &error)))
                }
                _ => None,
            },
            Ok(_) => matters.then(|| {
                let problem = Problem::new(path, "a pipe, socket or device, not a file");
                Err(problem.fix("save the binary as a regular file"))
            }),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Some(Err(Problem::io(&path, &error)))
            }
            Err(error) => match fs::read_link(&path) {
                Ok(target) => matters.then(|| {
                    let target = crate::text::path(&target);
                    let problem = Problem::new(&path, format!("a dangling link to {target}"));
                    Err(problem.fix("restore its target, or remove the link"))
                }),
                Err(_) => (origin == Origin::Named || error.kind() != io::ErrorKind::NotFound)
                    .then(|| Err(Problem::io(&path, &error))),
            },
        }
    }

    fn enter(&mut self, origin: Origin, path: &Path, metadata: &Metadata) -> io::Result<()> {
        // Reading a file of /proc or /sys can block, or act on a device.
        if self.device != Some(metadata.dev()) && os::is_kernel_folder(path) {
            return Ok(());
        }
        self.device = Some(metadata.dev());
        if self.entered.insert((metadata.dev(), metadata.ino())) {
            self.current = Some((fs::read_dir(path)?, path.to_owned(), origin.max(Origin::Folder)));
        }
        Ok(())
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            if let Some(entry) = self.list() {
                return Some(entry);
            }
            let (origin, path) = self.pending.pop_first()?;
            if let Some(file) = self.visit(origin, path) {
                return Some(Entry { origin, file });
            }
        }
    }
}
