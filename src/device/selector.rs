//! What `--device` takes: a PCI address, XRT's index, a board, a shell name or a device id.

use xclbin::PlatformName;

use super::Device;
use crate::catalog::Catalog;
use crate::pci::PciAddress;

/// Returns true if any of the selectors is an index.
pub(crate) fn has_index(selectors: &[String]) -> bool {
    selectors.iter().any(|text| text.trim().parse::<usize>().is_ok())
}

/// Replaces each index by the id of the device that has it now.
pub(crate) fn pin_indexes(selectors: &mut [String], devices: &[Device]) {
    for selector in selectors {
        let Ok(index) = selector.trim().parse::<usize>() else { continue };
        if let Some(device) = devices.iter().find(|device| device.index == Some(index)) {
            selector.clone_from(&device.id);
        }
    }
}

pub(super) struct Selector<'a> {
    text: &'a str,
    address: Option<PciAddress>,
    /// Set where the address was given without its domain, and so matches in any.
    any_domain: bool,
    /// The text as a shell name, and the catalog's spelling of that shell on a card.
    names: Vec<PlatformName>,
}

impl<'a> Selector<'a> {
    pub(super) fn new(text: &'a str, catalog: &Catalog) -> Self {
        let text = text.trim();
        let name = PlatformName::from(text);
        let on_card =
            name.board().and_then(|_| catalog.named(&name)).map(|shell| shell.name.clone());
        Self {
            text,
            address: text.parse().ok(),
            any_domain: text.matches(':').count() == 1,
            names: on_card.into_iter().chain([name]).filter(|name| !name.is_empty()).collect(),
        }
    }

    pub(super) fn matches(&self, device: &Device) -> bool {
        let is_text = |other: &str| other.eq_ignore_ascii_case(self.text);
        let address =
            device.address.map(|own| if self.any_domain { own.without_domain() } else { own });
        (self.address.is_some() && self.address == address)
            || device.index.is_some_and(|index| self.text.parse() == Ok(index))
            || is_text(&device.id)
            || device.board.as_deref().is_some_and(is_text)
            || self.names.contains(&device.name)
            || (device.hides_its_shell() && self.names.iter().any(|name| may_run(device, name)))
    }
}

/// Returns true if a card is of the board that a shell is for, or of a board that is not known.
fn may_run(card: &Device, shell: &PlatformName) -> bool {
    shell.board().is_some_and(|board| card.board.as_deref().is_none_or(|own| own == board))
}
