//! Settings: search paths, extra shells and boards, allow and ban lists, and the root to read cards under.

mod file;
pub(crate) mod lists;

use std::path::{Path, PathBuf};

use self::lists::DeviceLists;
use crate::catalog::Catalog;
use crate::error::{Error, Problem};
use crate::os;

/// The settings that discovery and matching go by.
///
/// [`Config::default`] reads no file and no environment variable.
#[derive(Debug, Clone, Default)]
pub struct Config {
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) catalog: Catalog,
    pub(crate) lists: DeviceLists,
    /// The files that the settings came from, or would have if they were there.
    files: Vec<PathBuf>,
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) exclude: Vec<String>,
    pub(crate) newest: bool,
    pub(crate) confine: bool,
}

impl Config {
    /// Reads `file`, or else the user's and the system's config files where they exist.
    ///
    /// Cards are read under `sysroot`, or else under `XCLMATCH_SYSROOT`, or else under `/`.
    ///
    /// # Errors
    /// [`Error::Input`] with the line of the first mistake, or when the root is not a folder.
    pub fn load(file: Option<&Path>, sysroot: Option<&Path>) -> Result<Self, Error> {
        let sysroot = sysroot.map(Path::to_owned).or_else(|| os::env_path("XCLMATCH_SYSROOT"));
        if let Some(root) = sysroot.as_ref().filter(|root| !root.is_dir()) {
            let problem = Problem::new(root, "the sysroot is not a folder");
            return Err(problem.fix("name the folder that holds sys/ and dev/").into());
        }
        let catalog = Catalog::of_host(sysroot.as_deref().unwrap_or(Path::new("/")));
        // `Self::default` would parse the built-in catalog a second time.
        let (lists, files, paths, exclude, newest, confine) = Default::default();
        let mut config = Self { sysroot, catalog, lists, files, paths, exclude, newest, confine };
        let files = match file {
            Some(file) => vec![file.to_owned()],
            None => config.usual_files(),
        };
        for path in files {
            if file.is_some() || path.exists() {
                file::apply(&path, &mut config)?;
            }
            config.files.extend(std::path::absolute(path));
        }
        Ok(config)
    }

    /// The allow and ban lists as the files have them now. A pipe cannot be read again.
    pub(crate) fn current_lists(&self) -> Result<DeviceLists, Problem> {
        let mut lists = DeviceLists::default();
        for path in self.files.iter().filter(|path| path.is_file()) {
            file::add_lists(path, &mut lists)?;
        }
        Ok(lists)
    }

    /// Where config files may be, the weakest first.
    fn usual_files(&self) -> Vec<PathBuf> {
        let shared = os::env_path("XDG_CONFIG_DIRS").unwrap_or_else(|| self.root().join("etc/xdg"));
        let user =
            os::env_path("XDG_CONFIG_HOME").or_else(|| Some(os::env_path("HOME")?.join(".config")));
        let mut folders: Vec<PathBuf> = user.into_iter().collect();
        folders.extend(std::env::split_paths(&shared));
        folders.push(self.root().join("etc"));
        folders.iter().rev().map(|folder| folder.join("xclmatch/config.toml")).collect()
    }

    pub(crate) fn root(&self) -> &Path {
        self.sysroot.as_deref().unwrap_or(Path::new("/"))
    }
}
