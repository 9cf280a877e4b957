//! Reading sysfs, where any attribute may be absent or fail to read.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::State;
use crate::ids::{PciAddress, ShellUuid};
use crate::os;

/// An attribute is at most a page long.
const LONGEST: u64 = 65_536;

/// A folder of attributes.
pub(super) struct Folder(pub PathBuf);

impl Folder {
    /// The attribute without surrounding space; `None` if it cannot be read.
    pub(super) fn text(&self, name: &str) -> Option<String> {
        let mut bytes = Vec::new();
        os::open(&self.0.join(name)).ok()?.take(LONGEST).read_to_end(&mut bytes).ok()?;
        Some(
            crate::text::decode(&bytes)
                .trim_matches(|c: char| c.is_whitespace() || c == '\0')
                .to_owned(),
        )
    }

    pub(super) fn number(&self, name: &str) -> Option<u64> {
        let text = self.text(name)?;
        text.strip_prefix("0x")
            .map_or_else(|| text.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok())
    }

    /// The distinct shell UUIDs in an attribute.
    pub(super) fn shell_uuids(&self, name: &str) -> Vec<ShellUuid> {
        let text = self.text(name).unwrap_or_default();
        let mut seen = BTreeSet::new();
        let uuids = text.split_whitespace().filter_map(|word| word.parse::<ShellUuid>().ok());
        uuids.filter(|uuid| !uuid.is_nil() && seen.insert(uuid.clone())).collect()
    }

    /// The binaries that an attribute lists, with or without slot numbers.
    pub(super) fn loaded(&self, name: &str) -> Vec<Uuid> {
        let text = self.text(name).unwrap_or_default();
        text.split_whitespace()
            .filter_map(|word| word.parse::<Uuid>().ok())
            .filter(|uuid| !uuid.is_nil())
            .collect()
    }

    /// The sub-device whose `name` says so or, lacking one, whose folder starts with `name.`.
    pub(super) fn sub_device(&self, name: &str) -> Option<Self> {
        os::children(&self.0).into_iter().map(Self).find(|folder| {
            match folder.text("name").filter(|own| !own.is_empty()) {
                Some(own) => own == name,
                None => {
                    os::file_name(&folder.0).split_once('.').is_some_and(|(start, _)| start == name)
                }
            }
        })
    }

    /// The name of the first entry in `folder` that starts with `prefix`.
    pub(super) fn entry(&self, folder: &str, prefix: &str) -> Option<String> {
        let entries = os::children(&self.0.join(folder));
        entries
            .iter()
            .map(|path| os::file_name(path))
            .find(|name| name.starts_with(prefix))
            .map(str::to_owned)
    }
}

/// The PCI bus under some root.
pub(super) struct Pci(PathBuf);

impl Pci {
    pub(super) fn under(root: &Path) -> Self {
        Self(root.join("sys/bus/pci"))
    }

    fn addresses(&self, folder: &str) -> Vec<PciAddress> {
        os::children(&self.0.join(folder))
            .iter()
            .filter_map(|path| os::file_name(path).parse().ok())
            .collect()
    }

    pub(super) fn all(&self) -> Vec<PciAddress> {
        self.addresses("devices")
    }

    pub(super) fn bound_to(&self, driver: &str) -> Vec<PciAddress> {
        self.addresses(&format!("drivers/{driver}"))
    }

    pub(super) fn function(&self, address: PciAddress) -> Folder {
        Folder(self.0.join(format!("devices/{address}")))
    }
}

/// Whether this process could open a node. It is not opened, so the device is not touched.
pub(super) fn access(root: &Path, node: Option<&Path>) -> State {
    let Some(path) = node.map(|node| os::under(root, node)) else { return State::NoNode };
    match path.try_exists() {
        Ok(false) => State::NoNode,
        Ok(true) if !os::is_denied(&path) => State::Ready,
        _ => State::NoPermission,
    }
}
