//! Reads `gres.conf` by the rules of Slurm's `parse_config.c` and `interfaces/gres.c`.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, mem};

use super::{GRES_NAME, scontrol};
use crate::error::Error;
use crate::os;

/// The values of one line, by their keys in lower case.
pub(super) type Line = HashMap<String, String>;

/// One thing that Slurm counts and grants.
pub(super) struct Resource {
    pub kind: String,
    pub files: Vec<PathBuf>,
}

/// The file lies beside `slurm.conf`. A cluster that hands its config to its nodes keeps both in /run.
pub(super) fn path() -> PathBuf {
    let usual = ["/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"].map(PathBuf::from);
    let settings =
        os::env_path("SLURM_CONF").or_else(|| usual.iter().find(|path| path.exists()).cloned());
    settings.as_ref().unwrap_or(&usual[0]).with_file_name("gres.conf")
}

/// Returns the lines about cards, also those of included files. There are none if the file is missing.
pub(super) fn lines(path: &Path) -> Result<Vec<Line>, Error> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        _ => read(path, 0),
    }
}

fn read(path: &Path, depth: u8) -> Result<Vec<Line>, Error> {
    const DEEPEST_INCLUDE: u8 = 8;
    let bytes = fs::read(path).map_err(|error| Error::io(path, &error))?;
    let mut lines = Vec::new();
    for text in joined_lines(&String::from_utf8_lossy(&bytes)) {
        let refusal = || {
            let message =
                format!("no card counts as granted, since this line cannot be read: {text:.200}");
            Error::input(path, message).with_fix("have `slurmd -G` check the file")
        };
        match text.split_once(char::is_whitespace) {
            Some((first, included)) if first.eq_ignore_ascii_case("include") => {
                if depth == DEEPEST_INCLUDE {
                    return Err(refusal());
                }
                lines.extend(read(&path.with_file_name("").join(included.trim()), depth + 1)?);
            }
            _ => match pairs(&text) {
                Some(line)
                    if line
                        .get("name")
                        .is_some_and(|name| name.eq_ignore_ascii_case(GRES_NAME)) =>
                {
                    lines.push(line)
                }
                None if text.to_lowercase().contains(GRES_NAME) => return Err(refusal()),
                _ => {}
            },
        }
    }
    Ok(lines)
}

/// Returns the lines without their comments. One that ends in a backslash goes on in the next.
fn joined_lines(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut joined = String::new();
    for line in text.lines().chain([""]) {
        let is_comment = |(at, _): &(usize, &str)| !line[..*at].ends_with('\\');
        let end = line.match_indices('#').find(is_comment).map_or(line.len(), |(at, _)| at);
        let line = line[..end].trim_end();
        joined += line.strip_suffix('\\').unwrap_or(line);
        if !line.ends_with('\\') {
            lines.push(mem::take(&mut joined).trim().replace("\\#", "#"));
        }
    }
    lines
}

/// There may be spaces around `=`, and quotes around a value.
fn pairs(mut rest: &str) -> Option<Line> {
    let mut line = Line::new();
    while !rest.is_empty() {
        let (key, after) = rest.split_once('=')?;
        if key.trim_end().contains(char::is_whitespace) {
            return None;
        }
        let after = after.trim_start();
        let (value, after) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(char::is_whitespace).unwrap_or((after, "")),
        };
        line.insert(key.trim_end().to_lowercase(), value.into());
        rest = after.trim_start();
    }
    Some(line)
}

/// Returns a node's resources in the order of the file.
pub(super) fn resources(lines: &[Line], node: &str) -> Result<Vec<Resource>, Error> {
    let mut resources = Vec::new();
    for line in lines {
        if !line.get("nodename").map_or(Ok(true), |list| scontrol::has_node(list, node))? {
            continue;
        }
        let kind = line.get("type").cloned().unwrap_or_default();
        if let Some(list) = line.get("multiplefiles") {
            let files = scontrol::expand(list)?.into_iter().map(PathBuf::from).collect();
            resources.push(Resource { kind, files });
        } else if let Some(list) = line.get("file").or(line.get("files")) {
            for file in scontrol::expand(list)? {
                resources.push(Resource { kind: kind.clone(), files: vec![file.into()] });
            }
        }
    }
    Ok(resources)
}
