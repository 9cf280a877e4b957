//! Features and generic resources as Slurm spells them.

use std::path::PathBuf;

use serde::Serialize;
use xclmatch::catalog::Catalog;
use xclmatch::device::GRES_NAME;
use xclmatch::matching::feature;
use xclmatch::{Device, Error, text};

use super::Node;
use super::resource::Resource;

/// One card, as Slurm counts it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
pub(crate) struct Gres {
    /// The name of its node.
    host: String,
    /// The type that its shell gives it.
    #[serde(rename = "type")]
    kind: String,
    /// Its node under `/dev`, or the link to that.
    file: PathBuf,
}

/// Returns the cards that give a label, in the order in which Slurm will number them.
pub(crate) fn gres(devices: &[Device], catalog: &Catalog) -> Result<Vec<Gres>, Error> {
    let mut cards = Vec::new();
    for card in devices.iter().filter(|card| !feature::offered_by(card, catalog).is_empty()) {
        let Some(resource) = Resource::of_card(card, catalog) else { continue };
        let is_plain = |file: &&PathBuf| {
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"/:.-_".contains(&byte);
            file.to_str()
                .is_some_and(|name| name.starts_with("/dev/") && name.bytes().all(is_allowed))
        };
        let Some(file) = card.card().node_link.as_ref().or(card.node.as_ref()).filter(is_plain)
        else {
            let cause = format!("the node of {} under /dev is not known", card.id);
            return Err(Error::usage(cause).with_fix(TAKE_INVENTORY));
        };
        let host = node_name(card.host.as_deref())?.to_owned();
        cards.push(Gres { host, kind: resource.slurm_type, file: file.clone() });
    }
    cards.sort();
    Ok(cards)
}

/// Returns a `gres.conf`. Its comments have the lines that go with it in slurm.conf.
pub(crate) fn gres_conf(cards: &[Gres]) -> String {
    let mut lines =
        vec!["# Merge these into slurm.conf:".to_owned(), format!("#   GresTypes={GRES_NAME}")];
    for of_node in cards.chunk_by(|a, b| a.host == b.host) {
        let of_types = of_node.chunk_by(|a, b| a.kind == b.kind);
        let counts = text::join(of_types.map(|cards| request(&cards[0].kind, cards.len())), ",");
        lines.push(format!("#   NodeName={} Gres={counts}", of_node[0].host));
    }
    for Gres { host, kind, file } in cards {
        lines.push(format!("NodeName={host} Name={GRES_NAME} Type={kind} File={}", file.display()));
    }
    lines.join("\n")
}

/// Returns some cards of a type, as `--gres` and `Gres=` take them.
pub(crate) fn request(kind: &str, count: usize) -> String {
    format!("{GRES_NAME}:{kind}:{count}")
}

pub(crate) fn features(node: &Node) -> String {
    text::join(node.features.keys(), ",")
}

/// Returns a line of slurm.conf for each node that has a feature.
pub(crate) fn node_lines(nodes: &[Node]) -> Result<String, Error> {
    let line = |node: &Node| {
        Ok(format!("NodeName={} Features={}", node_name(node.host.as_deref())?, features(node)))
    };
    let lines = nodes.iter().filter(|node| !node.features.is_empty()).map(line);
    Ok(lines.collect::<Result<Vec<_>, Error>>()?.join("\n"))
}

const TAKE_INVENTORY: &str = "take the inventory with `xclmatch devices --json` on that node";

/// A host's name, if slurm.conf would read it as nothing but that one name.
fn node_name(host: Option<&str>) -> Result<&str, Error> {
    let fix = &format!("{TAKE_INVENTORY}, or set `host` in it");
    let name = host.ok_or_else(|| Error::usage("the cards name no host").with_fix(fix))?;
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
        && !["default", "all"].contains(&name.to_lowercase().as_str());
    if !is_plain {
        let cause = format!("`{name}` cannot be a Slurm node's name");
        return Err(Error::usage(cause).with_fix(fix));
    }
    Ok(name)
}
