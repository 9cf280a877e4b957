//! A baseline: the saved output of `info --json`, which stands for a release whose files are gone.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use goblin::elf::header::ELFMAG;
use serde::Deserialize;

use super::found::Link;
use super::search::Search;
use crate::binary::Binary;
use crate::companion::Companion;
use crate::error::Error;
use crate::exclude::Exclusions;
use crate::{archive, input, limits, os, text};

const SAVE_AGAIN: &str = "save it again with `xclmatch info --json PATH`";

/// What `diff` compares of a release.
#[derive(Default)]
pub struct Baseline {
    /// The paths that were searched.
    pub paths: Vec<PathBuf>,
    /// Its binaries. Those that were saved serve to be compared, and not to be judged.
    pub binaries: Vec<Binary>,
    /// The rule that keeps a binary off every device, by the binary's path.
    pub defects: HashMap<PathBuf, String>,
    /// All its instructions and models, whether a binary's or not.
    pub companions: Vec<Companion>,
    /// Its further paths.
    pub links: Vec<Link>,
}

/// The parts of the report that are stored data. Each must stay readable.
#[derive(Deserialize)]
struct Report {
    paths: Vec<PathBuf>,
    binaries: Vec<Entry>,
    #[serde(default)]
    companions: Vec<Companion>,
    #[serde(default)]
    links: Vec<Link>,
    #[serde(default)]
    unopened_archives: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(flatten)]
    binary: Binary,
    defect: Option<Defect>,
}

#[derive(Deserialize)]
struct Defect {
    rule: String,
}

/// What tells the report of `info` from other JSON.
#[derive(Deserialize)]
struct Heading {
    schema: Option<u64>,
    paths: Option<Vec<PathBuf>>,
}

impl Baseline {
    /// Reads a file that a scan has refused. Returns `None` if it is not meant to be JSON either.
    /// What `search` excludes is left out, as it would be from the files.
    pub fn read(path: &Path, search: &Search) -> Result<Option<Self>, Error> {
        let mut head = [0; archive::HEAD];
        os::open(path)
            .and_then(|file| file.read_at(&mut head, 0))
            .map_err(|error| Error::io(path, &error))?;
        if xclbin::is_magic(&head) || head.starts_with(ELFMAG) || archive::has_archive_name(path) {
            return Ok(None);
        }
        let bytes = input::read(path, limits::BASELINE)?;
        let Ok(whole) = text::decode(&bytes) else { return Ok(None) };
        let Some(start) = text::json::start(&whole) else { return Ok(None) };
        let unusable = |cause: String| Error::input(path, cause).with_fix(SAVE_AGAIN);
        let broken = |error: serde_json::Error| {
            unusable(format!(
                "the baseline is damaged: {}",
                text::json::explain(&error, &whole[..start])
            ))
        };
        let json = || serde_json::Deserializer::from_str(&whole[start..]);

        match Heading::deserialize(&mut json()).map_err(broken)? {
            Heading { schema: Some(1), paths: Some(_) } => {}
            Heading { schema: Some(later @ 2..), .. } => {
                let problem =
                    Error::input(path, format!("it has format {later}, from a later release"));
                return Err(problem.with_fix("upgrade xclmatch"));
            }
            _ => return Err(unusable("it is not the output of `info --json`, from 0.3 on".into())),
        }
        let mut documents = json().into_iter::<Report>();
        let Some(report) = documents.next() else { return Ok(None) };
        let Report { paths, mut binaries, mut companions, mut links, unopened_archives } =
            report.map_err(broken)?;
        if text::json::start(&whole[start + documents.byte_offset()..]).is_some() {
            return Err(unusable("it holds several JSON documents".into()));
        }
        let exclusions = Exclusions::new(&search.exclude, &paths).map_err(Error::usage)?;
        let is_kept = |file: &Path| {
            let mut below_searched =
                file.ancestors().take_while(|up| !paths.iter().any(|path| path == up));
            !below_searched.any(|up| exclusions.cover(up))
        };
        if let Some(archive) = unopened_archives.iter().find(|archive| is_kept(archive)) {
            let problem = Error::input(path, format!("it lacks what {} held", text::path(archive)));
            return Err(
                problem.with_fix("save it again with --archives, or leave that out with --exclude")
            );
        }
        binaries.retain(|entry| is_kept(&entry.binary.path));
        companions.retain(|companion| is_kept(&companion.path));
        links.retain(|link| is_kept(&link.path));
        let kept: HashSet<String> =
            binaries.iter().map(|entry| text::path(&entry.binary.path).into()).collect();
        let mut baseline = Self { paths: paths.clone(), companions, links, ..Self::default() };
        for Entry { mut binary, defect } in binaries {
            binary.copy_of.take_if(|original| !kept.contains(original));
            binary.companions.retain(|own| is_kept(&own.path));
            baseline.defects.extend(defect.map(|defect| (binary.path.clone(), defect.rule)));
            baseline.binaries.push(binary);
        }
        Ok(Some(baseline))
    }
}
