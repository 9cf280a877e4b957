//! The names under which the schedulers count the cards of one shell.

use xclmatch::catalog::Catalog;
use xclmatch::device::CardFacts;
use xclmatch::matching::{self, feature};
use xclmatch::xclbin::Family;
use xclmatch::{Binary, Device};

use super::kubernetes;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Resource {
    pub slurm_type: String,
    /// Kubernetes goes by the name that a card gives its shell, which a binary may not lead to.
    pub kubernetes_name: Option<String>,
}

impl Resource {
    /// Returns `None` for a device that is not a card.
    pub(crate) fn of_card(card: &Device, catalog: &Catalog) -> Option<Self> {
        let Device { name, family, .. } = card;
        let CardFacts { interface_uuids, rom_timestamp, .. } = card.card();
        card.is_xocl().then(|| Self {
            slurm_type: feature::shell_type(name, interface_uuids, *rom_timestamp, catalog),
            kubernetes_name: kubernetes::resource_name(name.as_str(), *family, *rom_timestamp),
        })
    }

    /// Returns `None` for a binary that is not for a card.
    pub(crate) fn of_binary(binary: &Binary, catalog: &Catalog) -> Option<Self> {
        if matches!(binary.family, Family::Npu | Family::Edge) {
            return None;
        }
        let timestamp = binary.timestamp();
        // An AFI may run on other shells than its own, so only the cards can tell.
        let shell = matching::shell_of(binary, catalog).filter(|_| binary.family != Family::Aws);
        Some(Self {
            slurm_type: feature::shell_type(
                &binary.platform,
                &binary.interface_uuids,
                timestamp,
                catalog,
            ),
            kubernetes_name: shell.and_then(|shell| {
                kubernetes::resource_name(shell.name.as_str(), shell.family, timestamp)
            }),
        })
    }
}
