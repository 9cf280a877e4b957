//! The features that select the nodes on which any of some binaries fits a card.

use std::collections::BTreeSet;

use xclmatch::catalog::Catalog;
use xclmatch::matching::feature;
use xclmatch::plan::Demand;
use xclmatch::{Binary, Device, Error, text};

use super::Node;
use super::resource::Resource;

pub(crate) struct Constraint {
    /// A node needs any one of them.
    pub features: BTreeSet<String>,
    /// The nodes that have one, where the nodes are known.
    pub nodes: Option<Vec<Node>>,
    /// The kinds of card that the binaries fit.
    resources: BTreeSet<Resource>,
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
        let mut resources = BTreeSet::new();
        let mut left_out = Vec::new();
        for binary in binaries.iter().filter(|binary| demand.considers(binary)) {
            match feature::needed_by(binary, catalog) {
                Ok(feature) => {
                    features.insert(feature);
                    resources.extend(Resource::of_binary(binary, catalog));
                }
                Err(why) => left_out.push(Error::input(&binary.path, format!("left out: {why}"))),
            }
        }
        let mut nodes = devices.map(|devices| super::nodes(devices, catalog));
        if let Some(nodes) = &mut nodes {
            features.retain(|feature| nodes.iter().any(|node| node.features.contains_key(feature)));
            nodes.retain(|node| features.iter().any(|feature| node.features.contains_key(feature)));
        }
        if let Some(devices) = devices {
            let fits = |card: &&Device| !feature::offered_by(card, catalog).is_disjoint(&features);
            let cards = devices.iter().filter(fits);
            resources = cards.filter_map(|card| Resource::of_card(card, catalog)).collect();
        }
        Self { features, nodes, resources, left_out }
    }

    /// Returns the type to ask Slurm for.
    pub(crate) fn slurm_type(&self) -> Result<&str, Error> {
        only_one(self.resources.iter().map(|resource| resource.slurm_type.as_str()).collect())
    }

    /// Returns the resource to ask Kubernetes for.
    pub(crate) fn kubernetes_name(&self) -> Result<&str, Error> {
        let names = self.resources.iter().map(|resource| resource.kubernetes_name.as_deref());
        only_one(names.collect::<Option<_>>().ok_or_else(|| {
            Error::no_fit("the name that the device plugin gives such a card is not known")
                .with_fix("give --cards with the output of `xclmatch devices --json` from a node")
        })?)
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

/// Neither scheduler lets a job ask for a card of this kind or of that.
fn only_one(names: BTreeSet<&str>) -> Result<&str, Error> {
    match names.first() {
        Some(name) if names.len() == 1 => Ok(name),
        Some(_) => {
            let names = text::abridged_list(names, 8);
            Err(Error::usage(format!(
                "a job asks for one kind of card, and these binaries fit several: {names}"
            ))
            .with_fix("name one binary, or choose the cards with --cards and --device"))
        }
        None => {
            Err(Error::no_fit("only Alveo and AWS cards are counted, and no binary is for one"))
        }
    }
}
