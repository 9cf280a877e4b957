//! Settings: search paths, extra shells and boards, allow and ban lists, and the root to read cards under.

mod file;
mod findings;
pub(crate) mod lists;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::findings::FindingName;
use self::lists::DeviceLists;
use crate::catalog::Catalog;
use crate::error::Error;
use crate::os;

const FILE: &str = "xclmatch/config.toml";

/// The settings that discovery and matching go by.
///
/// [`Config::default`] reads no file and no environment variable. A request for this host's devices
/// obeys the system's allow and ban lists all the same.
#[derive(Debug, Clone)]
pub struct Config {
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) catalog: Catalog,
    pub(crate) lists: DeviceLists,
    /// The files that the settings came from, or would have if they were there.
    files: Vec<PathBuf>,
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) exclude: Vec<String>,
    /// Whether `run` must confine, or must not. Without the key, it confines wherever it can.
    pub(crate) confine: Option<bool>,
    /// The shortest that any of the files gives.
    max_time: Option<Duration>,
    allowed_findings: Vec<FindingName>,
}

impl Default for Config {
    fn default() -> Self {
        Self::empty(None, Catalog::default())
    }
}

impl Config {
    fn empty(sysroot: Option<PathBuf>, catalog: Catalog) -> Self {
        Self {
            sysroot,
            catalog,
            lists: DeviceLists::default(),
            files: Vec::new(),
            paths: Vec::new(),
            exclude: Vec::new(),
            confine: None,
            max_time: None,
            allowed_findings: Vec::new(),
        }
    }

    /// Reads the system's config files where they exist, and then `file` or else the user's.
    ///
    /// Cards are read under `sysroot`, or else under `XCLMATCH_SYSROOT`, or else under `/`.
    ///
    /// # Errors
    /// `ErrorKind::Input` with the line of the first mistake, or when the root is not a folder.
    pub fn load(file: Option<&Path>, sysroot: Option<&Path>) -> Result<Self, Error> {
        let sysroot = sysroot.map(Path::to_owned).or_else(|| os::env_path("XCLMATCH_SYSROOT"));
        if let Some(root) = sysroot.as_ref().filter(|root| !root.is_dir()) {
            let problem = Error::input(root, "the sysroot is not a folder");
            return Err(problem.with_fix("name the folder that holds sys/ and dev/"));
        }
        let catalog = Catalog::of_host(sysroot.as_deref().unwrap_or(Path::new("/")));
        let mut config = Self::empty(sysroot, catalog);
        let mut files = config.system_files();
        if let Some(folders) = os::env_path("XDG_CONFIG_DIRS") {
            let shared: Vec<PathBuf> = std::env::split_paths(&folders).collect();
            for path in shared.iter().rev().map(|folder| folder.join(FILE)) {
                files.retain(|earlier| *earlier != path);
                files.push(path);
            }
        }
        if file.is_none() {
            files.extend(users_file());
        }
        for path in files {
            if config.must_read(&path) {
                file::apply(&path, &mut config)?;
            }
            config.files.extend(std::path::absolute(path));
        }
        if let Some(path) = file {
            file::apply(path, &mut config)?;
            config.files.extend(std::path::absolute(path));
        }
        Ok(config)
    }

    /// Adds the system's allow and ban lists to settings that were read from no file.
    pub(crate) fn with_system_lists(mut self) -> Result<Self, Error> {
        if self.files.is_empty() {
            self.files = self.system_files();
            self.lists = self.current_lists()?;
        }
        Ok(self)
    }

    /// The allow and ban lists as the files have them now. A pipe cannot be read again.
    pub(crate) fn current_lists(&self) -> Result<DeviceLists, Error> {
        let mut lists = DeviceLists::default();
        for path in &self.files {
            let is_pipe = path.exists() && !path.is_file();
            if self.must_read(path) && !is_pipe {
                file::add_lists(path, &mut lists)?;
            }
        }
        Ok(lists)
    }

    /// Returns the files that no flag and no variable can take away, the weaker first.
    fn system_files(&self) -> Vec<PathBuf> {
        vec![self.root().join("etc").join(FILE), self.root().join("etc/xdg").join(FILE)]
    }

    /// A system's file that lies in a closed folder may hold bans, so it is not taken for absent.
    fn must_read(&self, path: &Path) -> bool {
        match path.try_exists() {
            Ok(exists) => exists,
            Err(error) => {
                error.kind() == ErrorKind::PermissionDenied
                    && self.system_files().iter().any(|file| file == path)
            }
        }
    }

    /// Returns the known shells and edge boards: the config's, the installed and the built-in ones.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Returns what the files say of confining a job, if they say anything.
    pub fn confine(&self) -> Option<bool> {
        self.confine
    }

    /// Returns how long a job of `run` may last at most. A sysroot does not lift this system's limit.
    ///
    /// # Errors
    /// It fails for a mistake in this system's config, where a sysroot has hidden that.
    pub fn max_time(&self) -> Result<Option<Duration>, Error> {
        let mut system = Self { max_time: self.max_time, ..Self::default() };
        if self.sysroot.is_some() {
            for path in system.system_files() {
                if system.must_read(&path) {
                    file::apply(&path, &mut system)?;
                }
            }
        }
        Ok(system.max_time)
    }

    /// Returns the findings that the files tell `check` and `diff` to accept.
    pub fn allowed_findings(&self) -> &[FindingName] {
        &self.allowed_findings
    }

    /// Returns the folder under which devices are read.
    pub fn root(&self) -> &Path {
        self.sysroot.as_deref().unwrap_or(Path::new("/"))
    }
}

fn users_file() -> Option<PathBuf> {
    let in_home = || Some(os::env_path("HOME")?.join(".config"));
    Some(os::env_path("XDG_CONFIG_HOME").or_else(in_home)?.join(FILE))
}
