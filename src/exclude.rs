//! The patterns of `--exclude`, which read as in `.gitignore`.

use std::path::{self, Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};

use crate::archive;

#[derive(Debug, Clone, Default)]
pub(crate) struct Exclusions {
    patterns: GlobSet,
    /// The searched folders and archives. It is empty unless a pattern starts with `/`.
    roots: Vec<PathBuf>,
}

/// A pattern matches the last parts of a path. One that starts with `/` matches from a searched
/// folder or archive on, or from the root of the file system.
pub(crate) fn glob(pattern: &str) -> Result<Glob, String> {
    let bare = pattern.trim_start_matches("./").trim_end_matches('/');
    let anchored = if bare.starts_with('/') { bare.into() } else { format!("**/{bare}") };
    let glob = GlobBuilder::new(&anchored).literal_separator(true).build();
    glob.map_err(|error| format!("`{pattern}` is no pattern to exclude by: {}", error.kind()))
}

impl Exclusions {
    pub(crate) fn new(patterns: &[String], searched: &[PathBuf]) -> Result<Self, String> {
        let globs: Vec<Glob> =
            patterns.iter().map(|pattern| glob(pattern)).collect::<Result<_, _>>()?;
        let mut roots = Vec::new();
        if patterns.iter().any(|pattern| pattern.starts_with('/')) {
            for path in searched {
                roots.extend([path.clone(), archive::root_of(path)]);
            }
        }
        Ok(Self { patterns: GlobSet::new(globs).map_err(|error| error.to_string())?, roots })
    }

    /// Returns true if the file or folder at `path` is to be left out.
    pub(crate) fn cover(&self, path: &Path) -> bool {
        if self.patterns.is_empty() {
            return false;
        }
        if self.patterns.is_match(path) {
            return true;
        }
        for root in &self.roots {
            if let Ok(below) = path.strip_prefix(root)
                && self.patterns.is_match(Path::new("/").join(below))
            {
                return true;
            }
        }
        !self.roots.is_empty()
            && path::absolute(path).is_ok_and(|path| self.patterns.is_match(path))
    }
}
