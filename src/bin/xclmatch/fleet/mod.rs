//! Scheduler labels for nodes, and the constraints that select them.

pub(crate) mod constraint;
pub(crate) mod kubernetes;
mod resource;
pub(crate) mod slurm;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use xclmatch::catalog::Catalog;
use xclmatch::device::State;
use xclmatch::matching::feature;
use xclmatch::{Device, Error};

/// One host's labels.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Node {
    /// The host's name.
    pub host: Option<String>,
    /// Each feature, with the name of a shell that gives it.
    pub features: BTreeMap<String, String>,
}

/// Returns the hosts that the devices are in, sorted by name.
pub(crate) fn nodes(devices: &[Device], catalog: &Catalog) -> Vec<Node> {
    let mut hosts = BTreeMap::<_, BTreeMap<_, _>>::new();
    for device in devices {
        let features = hosts.entry(device.host.clone()).or_default();
        for feature in feature::offered_by(device, catalog) {
            features
                .entry(feature)
                .or_insert_with(|| kubernetes::label_value(device.name.as_str()));
        }
    }
    hosts.into_iter().map(|(host, features)| Node { host, features }).collect()
}

/// Returns the devices that give no label or too few, and the shells whose labels rest on a guess.
pub(crate) fn doubts(devices: &[Device], catalog: &Catalog) -> Vec<Error> {
    let mut doubts = Vec::new();
    for device in devices.iter().filter(|device| feature::offered_by(device, catalog).is_empty()) {
        let why = device.banned.clone().or_else(|| Some(device.trouble()?.message().to_owned()));
        let why = why.unwrap_or_else(|| "no binary can be proven to fit it".into());
        doubts.push(Error::setup(format!("{} gives no label: {why}", device.id)));
    }
    for card in devices.iter().filter(|device| device.state == State::Downloading) {
        let doubt = Error::setup(format!(
            "{} is downloading, which hides whether it takes unsigned binaries, so it gives no label for those",
            card.id
        ));
        doubts.push(doubt.with_fix("look at its node again once the download has ended"));
    }
    let identified = devices.iter().filter(|device| !device.name.is_empty());
    let guesses: BTreeSet<_> = identified
        .filter_map(|device| Some((device.name.as_str(), feature::guessed_part(device)?)))
        .collect();
    for (shell, part) in guesses {
        let doubt =
            Error::setup(format!("{shell} reports no FPGA part, so its labels assume {part}"));
        doubts.push(doubt.with_fix("if `xclmatch info` shows another in your binaries, give the shell a `part` in the node's config"));
    }
    doubts
}
