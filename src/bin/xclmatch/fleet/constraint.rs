//! The features that select the nodes on which any of some binaries fits a card.

use std::collections::BTreeSet;

use xclmatch::catalog::Catalog;
use xclmatch::matching::feature;
use xclmatch::plan::Demand;
use xclmatch::{Binary, Device, Error};

use super::Node;

pub(crate) struct Constraint {
    /// A node needs any one of them.
    pub features: BTreeSet<String>,
    /// The nodes that have one, where the nodes are known.
    pub nodes: Option<Vec<Node>>,
    /// The binaries that no node can be proven to take.
    pub left_out: Vec<Error>,
}

impl Constraint {
    /// With the fleet's `devices`, the features that no node has are left out.
    pub(crate) fn new(
        binaries: &[Binary],
        demand: &Demand,
        devices: Option<&[Device]>,
        catalog: &Catalog,
    ) -> Self {
        let mut features = BTreeSet::new();
        let mut left_out = Vec::new();
        for binary in binaries.iter().filter(|binary| demand.considers(binary)) {
            match feature::needed_by(binary, catalog) {
                Ok(feature) => {
                    features.insert(feature);
                }
                Err(why) => left_out.push(Error::input(&binary.path, format!("left out: {why}"))),
            }
        }
        let mut nodes = devices.map(|devices| super::nodes(devices, catalog));
        if let Some(nodes) = &mut nodes {
            features.retain(|feature| nodes.iter().any(|node| node.features.contains_key(feature)));
            nodes.retain(|node| features.iter().any(|feature| node.features.contains_key(feature)));
        }
        Self { features, nodes, left_out }
    }

    /// Fails where it selects nothing.
    pub(crate) fn check(&self, binaries: &[Binary], demand: &Demand) -> Result<(), Error> {
        if !self.features.is_empty() {
            return Ok(());
        }
        Err(demand
            .missing_kernel(binaries)
            .unwrap_or(Error::no_fit("no node fits any of these binaries")))
    }
}
