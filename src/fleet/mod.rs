//! Scheduler labels for nodes, and the constraints that select them.

pub(crate) mod constraint;
pub(crate) mod feature;
pub(crate) mod kubernetes;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::catalog::Catalog;
use crate::device::Device;

/// One host's labels.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Node {
    /// The host's name.
    pub host: Option<String>,
    /// Each feature, with the name of a shell that gives it.
    pub features: BTreeMap<String, String>,
}

/// The hosts that the devices are in, sorted by name.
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
