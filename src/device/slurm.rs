//! The cards that Slurm has granted to the job that this process is part of.
//!
//! Slurm sets no variable for a resource that it has no plug-in for, and before 23.02 it confines no job
//! to one either. So the job's id leads to the indexes of its cards, and `gres.conf` to their files.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use super::state::State;
use super::{Device, nodes};
use crate::error::Error;
use crate::{os, text};

/// The name of the cards among Slurm's generic resources.
pub const GRES_NAME: &str = "fpga";

/// Gives the state `not-granted` to the cards that Slurm counts and has not given to this job.
pub(super) fn mark_others(devices: &mut [Device]) -> Result<(), Error> {
    // A job's cards never change, and each question is one more for the cluster's controller.
    static GRANTED: LazyLock<Result<Option<Vec<PathBuf>>, Error>> = LazyLock::new(granted_files);
    if !devices.iter().any(Device::is_xocl) {
        return Ok(());
    }
    let Some(files) = GRANTED.as_ref().map_err(Error::clone)? else { return Ok(()) };
    for card in devices.iter_mut().filter(|device| device.is_xocl()) {
        let (Some(node), Some(address)) = (&card.node, card.address) else { continue };
        let is_granted = files.contains(node) || files.contains(&nodes::link_to(address));
        let could_serve =
            card.state.is_temporary() || matches!(card.state, State::Ready | State::NoPermission);
        if !is_granted && could_serve {
            card.state = State::NotGranted;
        }
    }
    Ok(())
}

/// Returns `None` outside a job, and on a node whose cards Slurm does not count.
fn granted_files() -> Result<Option<Vec<PathBuf>>, Error> {
    let (Ok(job), Ok(node)) = (env::var("SLURM_JOB_ID"), env::var("SLURMD_NODENAME")) else {
        return Ok(None);
    };
    let settings = os::env_path("SLURM_CONF").unwrap_or("/etc/slurm/slurm.conf".into());
    let path = settings.with_file_name("gres.conf");
    let cards = counted_cards(&path, &node, 0)?;
    if cards.is_empty() {
        return Ok(None);
    }
    let mut files = Vec::new();
    for (kind, index) in grants(&job, &node)? {
        // Slurm numbers the cards in the order of the node's `Gres=`.
        match cards.get(index).filter(|card| kind.is_empty() || card.kind == kind) {
            Some(card) => files.push(card.file.clone()),
            None => {
                let message = format!(
                    "Slurm has granted card {index} of the type {kind}, which this file does not list there"
                );
                let fix = "give gres.conf and the node's `Gres=` the order that `xclmatch fleet gres` prints";
                return Err(Error::input(&path, message).with_fix(fix));
            }
        }
    }
    Ok(Some(files))
}

struct CountedCard {
    kind: String,
    file: PathBuf,
}

/// Returns a node's cards in the order of `gres.conf`, and of the files that it includes.
fn counted_cards(path: &Path, node: &str, depth: u8) -> Result<Vec<CountedCard>, Error> {
    const DEEPEST_INCLUDE: u8 = 8;
    let mut cards = Vec::new();
    for line in String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).lines() {
        let line = line.split('#').next().unwrap_or_default().trim();
        if let Some((first, included)) = line.split_once(char::is_whitespace)
            && first.eq_ignore_ascii_case("include")
            && depth < DEEPEST_INCLUDE
        {
            cards.extend(counted_cards(
                &path.with_file_name("").join(included.trim()),
                node,
                depth + 1,
            )?);
        }
        let (Some(GRES_NAME), Some(files)) = (value(line, "Name"), value(line, "File")) else {
            continue;
        };
        if value(line, "NodeName").map_or(Ok(true), |list| has_node(list, node))? {
            let kind = value(line, "Type").unwrap_or_default();
            for file in expand(files)? {
                cards.push(CountedCard { kind: kind.into(), file: file.into() });
            }
        }
    }
    Ok(cards)
}

/// Returns the type and the index of each card that a job has on a node.
fn grants(job: &str, node: &str) -> Result<Vec<(String, usize)>, Error> {
    let mut grants = Vec::new();
    let mut is_own_record = false;
    // For the id of an array, Slurm shows all its jobs.
    for line in scontrol(&["--details", "show", "job", job])?.lines() {
        if line.starts_with("JobId=") {
            is_own_record = value(line, "JobId") == Some(job);
        }
        let (Some(list), Some(resources)) = (value(line, "Nodes"), value(line, "GRES")) else {
            continue;
        };
        if !is_own_record || !has_node(list, node)? {
            continue;
        }
        // The resources read like `gpu:1(IDX:0),fpga:u50_16e2362f:3(IDX:0-1,3)`.
        for (resource, indexes) in resources.split(')').filter_map(|one| one.split_once("(IDX:")) {
            let words: Vec<&str> =
                resource.rsplit(',').next().unwrap_or_default().split(':').collect();
            let kind = match words[..] {
                [GRES_NAME, kind, _count] => kind,
                [GRES_NAME, ..] => "",
                _ => continue,
            };
            for range in indexes.split(',') {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                if let (Ok(first), Ok(last)) = (first.parse::<u16>(), last.parse()) {
                    grants.extend((first..=last).map(|index| (kind.to_owned(), index.into())));
                }
            }
        }
    }
    Ok(grants)
}

/// Returns the value of a key in a line of words such as `Name=fpga`.
fn value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = line.split_whitespace().filter_map(|word| word.split_once('='));
    pairs.find(|(own, _)| own.eq_ignore_ascii_case(key)).map(|(_, value)| value.trim_matches('"'))
}

fn has_node(list: &str, node: &str) -> Result<bool, Error> {
    Ok(expand(list)?.iter().any(|name| name == node))
}

/// Returns the names in a list such as `node[1-3],gate`.
fn expand(list: &str) -> Result<Vec<String>, Error> {
    if list.contains('[') {
        return Ok(scontrol(&["show", "hostnames", list])?.lines().map(str::to_owned).collect());
    }
    Ok(list.split(',').map(str::to_owned).collect())
}

fn scontrol(arguments: &[&str]) -> Result<String, Error> {
    let cause = match Command::new("scontrol").args(arguments).stdin(Stdio::null()).output() {
        Ok(ran) if ran.status.success() => return Ok(String::from_utf8_lossy(&ran.stdout).into()),
        Ok(ran) => String::from_utf8_lossy(&ran.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    let cause = text::printable(&cause);
    let message =
        format!("`scontrol` cannot tell which cards Slurm has granted to this job: {cause:.300}");
    Err(Error::setup(message)
        .with_fix("put Slurm's commands on the job's PATH, and check that they work here"))
}
