//! Features as Node Feature Discovery labels, the node affinity that asks for them, and the resource of
//! AMD's device plugin that gives a pod its card.

use std::fmt::Write;

use xclmatch::Error;
use xclmatch::xclbin::{Family, PlatformName};

use super::Node;

/// NFD admits the sub-namespaces of its own without further set-up.
const PREFIX: &str = "xclmatch.feature.node.kubernetes.io";
/// NFD ignores a feature file that is larger.
const LARGEST_FILE: usize = 64_000;

/// A name as a label's value: at most 63 characters of `[A-Za-z0-9_.-]`, alphanumeric at both ends.
pub(super) fn label_value(name: &str) -> String {
    let allowed =
        |c: char| if c.is_ascii_alphanumeric() || matches!(c, '-' | '.') { c } else { '_' };
    let value: String = name.chars().map(allowed).take(63).collect();
    match value.trim_matches(|c: char| !c.is_ascii_alphanumeric()) {
        "" => "true".into(),
        trimmed => trimmed.into(),
    }
}

pub(crate) fn feature_file(node: &Node) -> Result<String, String> {
    let file: String = node
        .features
        .iter()
        .map(|(feature, shell)| format!("{PREFIX}/{feature}={shell}\n"))
        .collect();
    if file.len() > LARGEST_FILE {
        return Err(
            "the labels exceed NFD's limit of 64 kB a file; narrow them with --device".into()
        );
    }
    Ok(file)
}

/// Returns the `affinity` of a pod spec. Its terms are alternatives.
pub(crate) fn affinity<'a>(features: impl Iterator<Item = &'a String>) -> String {
    let mut yaml = String::from(
        "affinity:\n  nodeAffinity:\n    requiredDuringSchedulingIgnoredDuringExecution:\n      nodeSelectorTerms:",
    );
    for feature in features {
        let _ = write!(
            yaml,
            "\n        - matchExpressions:\n            - key: {PREFIX}/{feature}\n              operator: Exists"
        );
    }
    yaml
}

/// Returns what AMD's device plugin calls the cards of a shell, with its default settings. That is
/// `None` for a name that Kubernetes would not take.
pub(super) fn resource_name(shell: &str, family: Family, timestamp: Option<u64>) -> Option<String> {
    /// The driver makes up a ROM for an AWS card, with this timestamp.
    const AWS_TIMESTAMP: u64 = 0xabcd;
    if shell.contains("xilinx_u30") {
        return Some("amd.com/ama_u30".into());
    }
    let timestamp = if family == Family::Aws { AWS_TIMESTAMP } else { timestamp.unwrap_or(0) };
    let name = format!("{shell}-{timestamp}");
    (label_value(&name) == name).then(|| format!("amd.com/{name}"))
}

/// Returns the warning for a card whose shell goes by a ROM timestamp, and so has no logic UUID.
pub(crate) fn unoffered(
    shell: &PlatformName,
    family: Family,
    timestamp: Option<u64>,
) -> Option<Error> {
    let message = format!(
        "from 1.2.0, AMD's device plugin offers no card with the shell {shell}, which has no logic UUID"
    );
    let fix = "flash a later shell and link the binaries for it, or keep the plugin at 1.1";
    (timestamp.is_some() && family != Family::Aws).then(|| Error::setup(message).with_fix(fix))
}

/// Returns the `resources` of a container.
pub(crate) fn limits(resource: &str, count: usize) -> String {
    format!("resources:\n  limits:\n    {resource}: {count}")
}
