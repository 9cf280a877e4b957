//! One side of a comparison: every path at which a host program can open a binary or a companion.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use xclmatch::binary::as_unpacked;
use xclmatch::companion::Companion;
use xclmatch::scan::Baseline;
use xclmatch::{Binary, Error, text};

use super::places::Names;

pub(crate) struct Release<'a> {
    pub(super) binaries: Vec<File<'a, Binary>>,
    pub(super) companions: Vec<File<'a, Companion>>,
    /// The instructions that are a binary's own.
    owned: HashSet<&'a Path>,
    pub(super) defects: &'a HashMap<PathBuf, String>,
    /// Whether a binary was named, and not a folder or an archive.
    pub is_one_file: bool,
}

pub(super) struct File<'a, T> {
    pub path: PathBuf,
    pub names: Names,
    pub content: &'a T,
}

impl<T> File<'_, T> {
    /// Returns its path within its release.
    pub(super) fn name(&self) -> &str {
        &self.names[0]
    }
}

impl File<'_, Binary> {
    /// Returns false for a copy or a link, for which another file stands.
    pub(super) fn is_original(&self) -> bool {
        self.content.copy_of.is_none() && self.path == self.content.path
    }
}

impl<'a> Release<'a> {
    pub(crate) fn new(listing: &'a Baseline) -> Self {
        let is_one_file = matches!(
            (&listing.paths[..], &listing.binaries[..]),
            ([path], [binary]) if *path == binary.path || binary.embedded.is_some()
        );
        let mut root = listing.paths.first().map_or(Path::new(""), PathBuf::as_path);
        while !listing
            .paths
            .iter()
            .all(|path| path.starts_with(root) && !(is_one_file && path == root))
        {
            let Some(parent) = root.parent() else { break };
            root = parent;
        }
        let mut links = HashMap::<PathBuf, Vec<&Path>>::new();
        for link in &listing.links {
            links.entry(as_unpacked(&link.target).into()).or_default().push(&link.path);
        }
        let owned = listing.binaries.iter().flat_map(Binary::instructions);
        let owned = owned.map(|file| file.path.as_path()).collect();

        let mut release = Self {
            binaries: files(listing.binaries.iter().map(|one| (&one.path, one)), &links, root),
            companions: files(listing.companions.iter().map(|one| (&one.path, one)), &links, root),
            owned,
            defects: &listing.defects,
            is_one_file,
        };
        release.add_names_below_top_folders();
        release
    }

    /// Fails for a side that has nothing to compare, or has many builds where one file is compared.
    pub(crate) fn check(&self, path: &Path, must_be_one: bool) -> Result<(), Error> {
        if self.binaries.is_empty() && (must_be_one || self.companions.is_empty()) {
            let problem = Error::input(path, "it holds no binary");
            return Err(problem.with_fix("name a binary, or a folder or archive of them"));
        }
        if must_be_one && self.builds() > 1 {
            let problem =
                Error::input(path, format!("it holds {}", text::count(self.builds(), "binary")));
            return Err(
                problem.with_fix("name exactly one, or give a folder or an archive on both sides")
            );
        }
        Ok(())
    }

    /// Returns true for instructions that are compared together with their binary.
    pub(super) fn is_owned(&self, companion: &Companion) -> bool {
        self.owned.contains(companion.path.as_path())
    }

    /// Returns the path of each binary, copy and link.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.binaries.iter().map(|file| file.path.as_path())
    }

    /// Returns how many different builds it has.
    pub(super) fn builds(&self) -> usize {
        self.binaries.iter().filter(|file| file.is_original()).count()
    }

    /// An archive may hold everything in one folder, such as `app-1.2`, which is then no part of a
    /// file's place. A package and a container image are unpacked at the root, where every part counts.
    fn add_names_below_top_folders(&mut self) {
        let binaries = self.binaries.iter_mut().map(|file| (&file.path, &mut file.names));
        let companions = self.companions.iter_mut().map(|file| (&file.path, &mut file.names));
        let mut archives = HashMap::<String, Vec<&mut Names>>::new();
        for (path, names) in binaries.chain(companions) {
            let whole = text::path(path);
            if let Some((archive, member)) = whole.rsplit_once("!/")
                && names.last().is_some_and(|name| name == member)
                && !archive.ends_with(".deb")
                && as_unpacked(path) == *path
            {
                archives.entry(archive.into()).or_default().push(names);
            }
        }
        for members in archives.into_values() {
            let split = |names: &Names| {
                names.last()?.split_once('/').map(|(top, rest)| (top.to_owned(), rest.to_owned()))
            };
            let tops: BTreeSet<_> =
                members.iter().map(|names| split(names).map(|(top, _)| top)).collect();
            if tops.len() == 1 {
                for names in members {
                    names.extend(split(names).map(|(_, rest)| rest));
                }
            }
        }
    }
}

/// Returns a file for each path to these things. `links` has the links by what they lead to.
fn files<'a, T>(
    contents: impl Iterator<Item = (&'a PathBuf, &'a T)>,
    links: &HashMap<PathBuf, Vec<&Path>>,
    root: &Path,
) -> Vec<File<'a, T>> {
    let links_to = |path: &Path| links.get(&*as_unpacked(path)).into_iter().flatten();
    let mut files = Vec::new();
    for (own_path, content) in contents {
        let mut paths = vec![own_path.clone()];
        paths.extend(links_to(own_path).map(PathBuf::from));
        for path in paths.clone() {
            for folder in path.ancestors().skip(1) {
                let below = path.strip_prefix(folder).unwrap_or(&path);
                paths.extend(links_to(folder).map(|link| link.join(below)));
            }
        }
        files.extend(paths.into_iter().map(|path| File {
            names: names(&path, root),
            path,
            content,
        }));
    }
    files.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    files.dedup_by(|a, b| a.path == b.path);
    files
}

/// Returns a file's path within its release, and its path within the archive that holds it.
fn names(path: &Path, root: &Path) -> Names {
    let unpacked = as_unpacked(path);
    let whole = text::path(&unpacked);
    let root = text::path(&as_unpacked(root)).into_owned();
    let name = whole.strip_prefix(&root).unwrap_or(&whole);
    let name = name.strip_prefix("!/").unwrap_or(name).trim_start_matches('/');
    let mut names = vec![name.to_owned()];
    names.extend(name.rsplit_once("!/").map(|(_, member)| member.to_owned()));
    names
}
