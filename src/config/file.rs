//! Reads one TOML config file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use xclbin::Family;

use super::lists::{DeviceLists, Entry, List};
use super::{Config, FindingName};
use crate::catalog::{Catalog, EdgeBoard, Shell};
use crate::error::Error;
use crate::{exclude, input, limits, os, text};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    version: Option<Spanned<u32>>,
    paths: Vec<PathBuf>,
    exclude: Vec<Spanned<String>>,
    /// Stored configs may have this key. It does nothing, since only a flag may pick a design by date.
    #[serde(rename = "newest")]
    _newest: Option<bool>,
    confine: Option<bool>,
    max_time: Option<Spanned<toml::Value>>,
    allow_findings: Vec<FindingName>,
    shell: Vec<Spanned<Shell>>,
    board: Vec<Spanned<EdgeBoard>>,
    allow: Vec<Spanned<Entry>>,
    ban: Vec<Spanned<Entry>>,
}

/// A config file's text, for placing its mistakes.
struct Source<'a> {
    path: &'a Path,
    text: String,
}

/// Lays the file at `path` over `config`.
pub(super) fn apply(path: &Path, config: &mut Config) -> Result<(), Error> {
    let source = Source::read(path)?;
    let file = source.parse()?;
    config.paths.splice(0..0, file.paths.into_iter().map(|path| source.resolve(path)));
    for pattern in file.exclude {
        let mistake = |cause: String| source.mistake(pattern.span().start, &cause);
        exclude::glob(pattern.get_ref())
            .map_err(|cause| mistake(cause).with_fix("correct that pattern"))?;
        config.exclude.push(pattern.into_inner());
    }
    config.confine = file.confine.or(config.confine);
    if let Some(time) = file.max_time {
        let limit = source.time_limit(&time)?;
        config.max_time = Some(config.max_time.map_or(limit, |earlier| earlier.min(limit)));
    }
    config.allowed_findings.extend(file.allow_findings);
    source.add_shells(file.shell, &mut config.catalog)?;
    source.add_boards(file.board, &mut config.catalog)?;
    config.lists.add(source.placed(file.allow)?, source.placed(file.ban)?);
    Ok(())
}

/// Reads nothing but the allow and ban lists of the file at `path`.
pub(super) fn add_lists(path: &Path, lists: &mut DeviceLists) -> Result<(), Error> {
    let source = Source::read(path)?;
    let file = source.parse()?;
    lists.add(source.placed(file.allow)?, source.placed(file.ban)?);
    Ok(())
}

impl<'a> Source<'a> {
    fn read(path: &'a Path) -> Result<Self, Error> {
        let text = text::decode(&input::read(path, limits::CONFIG)?);
        Ok(Self { path, text: text.map_err(|cause| Error::input(path, cause))? })
    }

    fn line_number(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    fn mistake(&self, offset: usize, message: &str) -> Error {
        Error::input(self.path, format!("line {}: {message}", self.line_number(offset)))
    }

    fn parse(&self) -> Result<File, Error> {
        let file: File = toml::from_str(&self.text).map_err(|error| self.unparsed(&error))?;
        if let Some((offset, cause)) = undecoded_value(&self.text) {
            return Err(self.mistake(offset, &cause));
        }
        if let Some(reason) = file.allow.iter().find_map(|entry| entry.get_ref().reason.as_ref()) {
            let mistake = self.mistake(reason.span().start, "only a ban takes a reason");
            return Err(mistake.with_fix("make it a comment, which starts with #"));
        }
        match file.version.as_ref().filter(|version| *version.get_ref() != 1) {
            Some(version) => Err(self
                .mistake(version.span().start, "this release reads only config version 1")
                .with_fix("upgrade xclmatch")),
            None => Ok(file),
        }
    }

    fn unparsed(&self, error: &toml::de::Error) -> Error {
        let offset = error.span().map_or(0, |span| span.start);
        let line = self.text.lines().nth(self.line_number(offset) - 1).unwrap_or_default();
        let at_fault = self.text.get(offset..).unwrap_or_default();
        if let Some((message, fix)) = unknown_key(error.message()) {
            self.mistake(offset, &message).with_fix(fix)
        } else if line.trim_start().starts_with("```") {
            self.mistake(offset, "a Markdown code fence")
                .with_fix("remove the lines that start with ```")
        } else if at_fault.starts_with(['“', '”', '„', '‘', '’']) {
            self.mistake(offset, "typographic quotes").with_fix("write plain \" in their place")
        } else {
            self.mistake(offset, error.message()).with_fix("correct that line; the file is TOML")
        }
    }

    fn time_limit(&self, time: &Spanned<toml::Value>) -> Result<Duration, Error> {
        let written = match time.get_ref() {
            toml::Value::String(words) => words.clone(),
            toml::Value::Integer(seconds) => seconds.to_string(),
            toml::Value::Float(seconds) => seconds.to_string(),
            _ => String::new(),
        };
        text::parse_duration(&written).ok().filter(|limit| !limit.is_zero()).ok_or_else(|| {
            self.mistake(time.span().start, "`max_time` is not a length of time")
                .with_fix("write a number of seconds above 0, or a time in quotes such as \"8h\"")
        })
    }

    /// A search path is relative to the file, or starts with `~`.
    fn resolve(&self, path: PathBuf) -> PathBuf {
        match (path.strip_prefix("~"), os::env_path("HOME")) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.path.parent().unwrap_or(Path::new("")).join(path),
        }
    }

    fn add_shells(&self, shells: Vec<Spanned<Shell>>, catalog: &mut Catalog) -> Result<(), Error> {
        let mut bases = Vec::new();
        for shell in shells {
            let offset = shell.span().start;
            let shell = shell.into_inner().completed();
            let is_pcie = matches!(shell.family, Family::Alveo | Family::Unknown);
            let has_both = shell.interface_uuid.is_some() && shell.rom_timestamp.is_some();
            if (is_pcie && !shell.is_identified()) || has_both || shell.rom_timestamp == Some(0) {
                let message =
                    format!("shell {} needs an identifier, and only one kind", shell.name);
                return Err(self.mistake(offset, &message).with_fix(
                    "give it `interface_uuid` or a non-zero `rom_timestamp`, as `xclmatch devices \
                     --json` shows them; for an edge platform write `family = \"edge\"`",
                ));
            }
            bases.extend(shell.needs_base.clone().map(|base| (offset, base)));
            catalog.add(shell);
        }
        let Some((offset, base)) = bases.iter().find(|(_, base)| catalog.named(base).is_none())
        else {
            return Ok(());
        };
        let message = format!("`needs_base` names {base}, which is no known shell");
        Err(self.mistake(*offset, &message).with_fix("add a [[shell]] table for the base too"))
    }

    fn add_boards(
        &self,
        boards: Vec<Spanned<EdgeBoard>>,
        catalog: &mut Catalog,
    ) -> Result<(), Error> {
        for board in boards {
            let offset = board.span().start;
            let has_part = board.get_ref().part.is_some();
            let board = board.into_inner().completed();
            let mistake =
                |what: &str| self.mistake(offset, &format!("board `{}` {what}", board.name));
            if !board.name.contains(|c: char| c.is_ascii_alphanumeric()) {
                return Err(mistake("has no name").with_fix("name it as its platforms do"));
            }
            if board.soc.is_none() || has_part != board.part.is_some() {
                return Err(mistake("names no Zynq, Zynq UltraScale+ or Versal chip").with_fix(
                    "give it a `part` such as \"xczu3eg\", or a `soc` of zynq, zynqmp or versal",
                ));
            }
            if board.module.as_ref().is_some_and(|module| catalog.board(module).is_none()) {
                return Err(
                    mistake("carries no known module").with_fix("add the module's table first")
                );
            }
            catalog.add_board(board);
        }
        Ok(())
    }

    /// Checks the entries of an allow or ban list, and gives each its `file:line`.
    fn placed(&self, entries: Vec<Spanned<Entry>>) -> Result<List, Error> {
        let place = |entry: Spanned<Entry>| {
            let offset = entry.get_ref().first_key().unwrap_or(entry.span().start);
            entry
                .get_ref()
                .check()
                .map_err(|(cause, fix)| self.mistake(offset, cause).with_fix(fix))?;
            let place = format!("{}:{}", text::path(self.path), self.line_number(offset));
            Ok((place, entry.into_inner()))
        };
        entries.into_iter().map(place).collect()
    }
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" to name the nearest key.
fn unknown_key(message: &str) -> Option<(String, String)> {
    let (key, expected) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected ")?;
    let mut valid: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
    valid.retain(|&key| key != "newest");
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
