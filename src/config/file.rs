//! Reads one TOML config file.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Config;
use super::policy::Entry;
use crate::catalog::shell::Shell;
use crate::error::Problem;
use crate::ids::Family;
use crate::scan::exclude;
use crate::{input, limits, os, text};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    version: Option<Spanned<u32>>,
    paths: Vec<PathBuf>,
    exclude: Vec<Spanned<String>>,
    newest: Option<bool>,
    confine: Option<bool>,
    shell: Vec<Spanned<Shell>>,
    allow: Vec<Spanned<Entry>>,
    ban: Vec<Spanned<Entry>>,
}

/// Lays the file at `path` over `config`.
pub(super) fn apply(path: &Path, config: &mut Config) -> Result<(), Problem> {
    let text = text::decode(&input::read(path, limits::CONFIG)?)
        .map_err(|cause| Problem::new(path, cause))?;
    let line = |offset: usize| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let mistake =
        |offset, message: &str| Problem::new(path, format!("line {}: {message}", line(offset)));
    let file: File = toml::from_str(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        match unknown_key(error.message()) {
            Some((message, fix)) => mistake(offset, &message).fix(fix),
            None => mistake(offset, error.message()).fix("correct that line; the file is TOML"),
        }
    })?;
    if let Some((offset, cause)) = undecoded_value(&text) {
        return Err(mistake(offset, &cause));
    }
    if let Some(version) = file.version.filter(|version| *version.get_ref() != 1) {
        let problem = mistake(version.span().start, "this release reads only config version 1");
        return Err(problem.fix("upgrade xclmatch"));
    }

    let folder = path.parent().unwrap_or(Path::new(""));
    let resolve = |path: PathBuf| match (path.strip_prefix("~"), os::env_path("HOME")) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    };
    config.paths.splice(0..0, file.paths.into_iter().map(resolve));
    for pattern in file.exclude {
        let checked = exclude::glob(pattern.get_ref());
        checked
            .map_err(|cause| mistake(pattern.span().start, &cause).fix("correct that pattern"))?;
        config.exclude.push(pattern.into_inner());
    }
    config.newest = file.newest.unwrap_or(config.newest);
    config.confine = file.confine.unwrap_or(config.confine);

    let mut bases = Vec::new();
    for shell in file.shell {
        let (offset, shell) = (shell.span().start, shell.into_inner().completed());
        let is_pcie = matches!(shell.family, Family::Alveo | Family::Unknown);
        let has_both = shell.interface_uuid.is_some() && shell.rom_timestamp.is_some();
        if (is_pcie && !shell.is_identified()) || has_both || shell.rom_timestamp == Some(0) {
            let message = format!("shell {} needs an identifier, and only one kind", shell.name);
            return Err(mistake(offset, &message).fix(
                "give it `interface_uuid` or a non-zero `rom_timestamp`, as `xclmatch devices \
                 --json` shows them; for an edge platform write `family = \"edge\"`",
            ));
        }
        bases.extend(shell.needs_base.clone().map(|base| (offset, base)));
        config.catalog.add(shell);
    }
    if let Some((offset, base)) =
        bases.iter().find(|(_, base)| config.catalog.named(base).is_none())
    {
        let problem =
            mistake(*offset, &format!("`needs_base` names {base}, which is no known shell"));
        return Err(problem.fix("add a [[shell]] table for the base too"));
    }

    let placed = |entries: Vec<Spanned<Entry>>| -> Result<Vec<(String, Entry)>, Problem> {
        let place = |entry: Spanned<Entry>| {
            let offset = entry.get_ref().first_key().unwrap_or(entry.span().start);
            entry.get_ref().check().map_err(|(cause, fix)| mistake(offset, cause).fix(fix))?;
            Ok((format!("{}:{}", text::path(path), line(offset)), entry.into_inner()))
        };
        entries.into_iter().map(place).collect()
    };
    config.policy.add(placed(file.allow)?, placed(file.ban)?);
    Ok(())
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" to name the nearest key.
fn unknown_key(message: &str) -> Option<(String, String)> {
    let (key, expected) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected ")?;
    let valid: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
    let nearness = |valid: &str| strsim::jaro_winkler(&key.to_lowercase(), valid);
    let nearest = valid.iter().max_by(|a, b| nearness(a).total_cmp(&nearness(b)))?;
    Some((
        format!("unknown key `{key}`; the nearest valid key is `{nearest}`"),
        format!("the keys here are {}", valid.join(", ")),
    ))
}

/// Where the first string with a byte that was no text starts, and the words for that.
fn undecoded_value(toml: &str) -> Option<(usize, String)> {
    text::check_decoded(toml).err()?;
    let table = DeTable::parse(toml).ok()?;
    let mut values: Vec<&Spanned<DeValue>> = table.get_ref().values().collect();
    let mut faults = Vec::new();
    while let Some(value) = values.pop() {
        match value.get_ref() {
            DeValue::String(string) => {
                faults.extend(
                    text::check_decoded(string).err().map(|cause| (value.span().start, cause)),
                );
            }
            DeValue::Array(items) => values.extend(items.iter()),
            DeValue::Table(table) => values.extend(table.values()),
            _ => {}
        }
    }
    faults.into_iter().min()
}
