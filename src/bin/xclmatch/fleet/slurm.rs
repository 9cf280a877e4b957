//! Features as Slurm spells them.

use xclmatch::{Error, text};

use super::Node;

pub(crate) fn features(node: &Node) -> String {
    text::join(node.features.keys(), ",")
}

/// Returns a line of slurm.conf for each node that has a feature.
pub(crate) fn node_lines(nodes: &[Node]) -> Result<String, Error> {
    let line = |node| Ok(format!("NodeName={} Features={}", node_name(node)?, features(node)));
    let lines = nodes.iter().filter(|node| !node.features.is_empty()).map(line);
    Ok(lines.collect::<Result<Vec<_>, Error>>()?.join("\n"))
}

/// A host's name, if slurm.conf would read it as nothing but that one name.
fn node_name(node: &Node) -> Result<&str, Error> {
    let fix = "take the inventory with `xclmatch devices --json` on that node, or set `host` in it";
    let name =
        node.host.as_deref().ok_or_else(|| Error::usage("the cards name no host").with_fix(fix))?;
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
        && !["default", "all"].contains(&name.to_lowercase().as_str());
    if !is_plain {
        let cause = format!("`{name}` cannot be a Slurm node's name");
        return Err(Error::usage(cause).with_fix(fix));
    }
    Ok(name)
}
