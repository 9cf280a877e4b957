//! The patterns of `--exclude`, which read as in `.gitignore`.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet};

#[derive(Debug, Clone, Default)]
pub(crate) struct Exclusions {
    patterns: GlobSet,
    has_absolute: bool,
}

/// A pattern matches the last parts of a path, or the whole of it if it starts with `/`.
pub(crate) fn glob(pattern: &str) -> Result<Glob, String> {
    let bare = pattern.trim_start_matches("./").trim_end_matches('/');
    let anchored = if bare.starts_with('/') { bare.into() } else { format!("**/{bare}") };
    let glob = GlobBuilder::new(&anchored).literal_separator(true).build();
    glob.map_err(|error| format!("`{pattern}` is no pattern to exclude by: {}", error.kind()))
}

impl Exclusions {
    pub(super) fn new(patterns: &[String]) -> Result<Self, String> {
        let globs: Vec<Glob> =
            patterns.iter().map(|pattern| glob(pattern)).collect::<Result<_, _>>()?;
        Ok(Self {
            patterns: GlobSet::new(globs).map_err(|error| error.to_string())?,
            has_absolute: patterns.iter().any(|pattern| pattern.starts_with('/')),
        })
    }

    pub(super) fn cover(&self, path: &Path) -> bool {
        let by_absolute =
            || std::path::absolute(path).is_ok_and(|whole| self.patterns.is_match(whole));
        !self.patterns.is_empty()
            && (self.patterns.is_match(path) || (self.has_absolute && by_absolute()))
    }

    /// An archive's folders are not walked, so those above a member are tried here.
    pub(super) fn cover_member(&self, member: &Path, archive: &Path) -> bool {
        let is_inside = |path: &&Path| path.as_os_str().len() > archive.as_os_str().len() + 1;
        member.ancestors().take_while(is_inside).any(|path| self.cover(path))
    }
}
