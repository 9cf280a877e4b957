//! What Slurm's controller says of a job and of a node.

use std::process::{Command, Stdio};

use super::GRES_NAME;
use crate::error::Error;
use crate::{os, text};

/// Returns the type and the index of each card that a job has on a node.
pub(super) fn grants(job: &str, node: &str) -> Result<Vec<(String, usize)>, Error> {
    let mut grants = Vec::new();
    let mut is_own_record = false;
    // For the id of an array, Slurm shows all its jobs. The parts of a heterogeneous job share one id.
    for line in ask(&["--details", "show", "job", job])?.lines() {
        if line.starts_with("JobId=") {
            is_own_record = [value(line, "JobId"), value(line, "HetJobId")].contains(&Some(job));
        }
        let (Some(list), Some(resources)) = (value(line, "Nodes"), value(line, "GRES")) else {
            continue;
        };
        if !is_own_record || !has_node(list, node)? {
            continue;
        }
        // The resources read like `gpu:1(IDX:0),fpga:u50_16e2362f:3(IDX:0-1,3)`.
        for (resource, indexes) in resources.split(')').filter_map(|one| one.split_once("(IDX:")) {
            let Some((kind, _)) = resource.rsplit(',').next().and_then(kind_and_count) else {
                continue;
            };
            for range in indexes.split(',') {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                if let (Ok(first), Ok(last)) = (first.parse::<u16>(), last.parse()) {
                    grants.extend((first..=last).map(|index| (kind.clone(), index.into())));
                }
            }
        }
    }
    Ok(grants)
}

/// Returns the types of a node's cards in the order of its `Gres=`, each with its number of cards.
pub(super) fn kinds_of_node(node: &str) -> Result<Vec<(String, usize)>, Error> {
    let shown = ask(&["show", "node", node])?;
    let listed = value(&shown, "Gres").unwrap_or_default().split(',');
    let mut kinds: Vec<(String, usize)> = Vec::new();
    // A count may be followed by the card's sockets, as in `fpga:u50:2(S:0)`.
    for (kind, count) in listed.filter_map(|one| kind_and_count(one.split('(').next()?)) {
        match kinds.iter_mut().find(|(earlier, _)| *earlier == kind) {
            Some((_, total)) => *total += count,
            None => kinds.push((kind, count)),
        }
    }
    Ok(kinds)
}

/// Reads `fpga:u50:2`, in which the type and the count may each be missing.
fn kind_and_count(resource: &str) -> Option<(String, usize)> {
    let mut words = Vec::from_iter(resource.split(':'));
    let count = words
        .pop_if(|last| last.parse::<usize>().is_ok())
        .map_or(Some(1), |last| last.parse().ok())?;
    (words.first() == Some(&GRES_NAME))
        .then(|| (words.get(1).copied().unwrap_or_default().into(), count))
}

/// Returns Slurm's name for this host.
pub(super) fn own_node() -> String {
    let aliases = ask(&["show", "aliases"]).unwrap_or_default();
    match aliases.split_whitespace().collect::<Vec<_>>()[..] {
        [alias] => alias.into(),
        _ => os::hostname().unwrap_or_default().split('.').next().unwrap_or_default().into(),
    }
}

/// Returns the value of a key among words such as `JobId=7`.
fn value<'a>(words: &'a str, key: &str) -> Option<&'a str> {
    words.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

pub(super) fn has_node(list: &str, node: &str) -> Result<bool, Error> {
    Ok(expand(list)?.iter().any(|name| name == node))
}

/// Returns the names in a list such as `node[1-3],gate`.
pub(super) fn expand(list: &str) -> Result<Vec<String>, Error> {
    if list.contains('[') {
        return Ok(ask(&["show", "hostnames", list])?.lines().map(str::to_owned).collect());
    }
    Ok(list.split(',').map(str::to_owned).collect())
}

fn ask(arguments: &[&str]) -> Result<String, Error> {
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
