//! Tells which card a file of `gres.conf` stands for. Sites list any of a card's nodes, or their own links.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::device::Device;
use crate::device::sysfs::Pci;
use crate::{os, text};

pub(super) fn leads_to(file: &Path, card: &Device, root: &Path) -> bool {
    const MOST_LINKS: usize = 16;
    let Some(address) = card.address else { return false };
    let nodes = Pci::under(root).function(address).entries("drm");
    let functions = [address, address.slot()];
    // Each step of a chain of links may name the card, also where a container lacks the next.
    let mut file = PathBuf::from(file);
    for _ in 0..MOST_LINKS {
        let name = text::file_name(&file);
        let is_named = nodes.iter().any(|node| node == name)
            || functions.iter().any(|function| text::path(&file).contains(&function.to_string()))
            || functions.iter().any(|function| instance_in(&file) == Some(function.number()));
        if is_named {
            return true;
        }
        let Ok(target) = os::under(root, &file).read_link() else { break };
        file = file.with_file_name("").join(target);
    }
    let number = |node: &Path| {
        let node = os::under(root, node).metadata().ok()?;
        node.file_type().is_char_device().then(|| node.rdev())
    };
    number(&file).is_some_and(|own| card.node.as_deref().and_then(number) == Some(own))
}

/// Returns the number in `/dev/xclmgmt15104` or `/dev/xfpga/icap.m15104.0`, which is that of a PCI address.
fn instance_in(file: &Path) -> Option<u64> {
    let name = text::file_name(file);
    if file.parent()?.ends_with("xfpga") {
        return name.split('.').nth(1)?.get(1..)?.parse().ok();
    }
    name.strip_prefix("xclmgmt")?.parse().ok()
}
