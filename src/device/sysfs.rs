//! Reading sysfs, where any attribute may be absent or fail to read.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nix::libc;
use uuid::Uuid;
use xclbin::ShellUuid;

use super::state::State;
use crate::error::Error;
use crate::os::shortage::Shortage;
use crate::pci::PciAddress;
use crate::{os, text};

/// An attribute is at most a page long.
const LONGEST: u64 = 65_536;

/// Returns the binaries that an attribute lists, with or without slot numbers.
pub(super) fn binaries_in(text: &str) -> Vec<Uuid> {
    let uuids = text.split_whitespace().filter_map(|word| word.parse::<Uuid>().ok());
    uuids.filter(|uuid| !uuid.is_nil()).collect()
}

/// A folder of attributes.
pub(super) struct Folder {
    path: PathBuf,
    /// The first attribute, here or in a sub-device, that is there and cannot be read.
    fault: Rc<OnceCell<String>>,
    /// The name and the path of each sub-device. Finding them takes a system call for each entry.
    sub_devices: OnceCell<BTreeSet<(String, PathBuf)>>,
}

impl Folder {
    pub(super) fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), fault: Rc::default(), sub_devices: OnceCell::new() }
    }

    /// Returns the same folder, but what fails in that one is not noted here.
    pub(super) fn without_faults(&self) -> Self {
        Self::new(&self.path)
    }

    pub(super) fn fault(&self) -> Option<String> {
        self.fault.get().cloned()
    }

    /// Keeps an error, unless it only means that the driver has no such value. ENODEV is the answer
    /// for an attribute that is removed as it is read.
    fn note(&self, path: &Path, error: &io::Error) {
        const ABSENT: [i32; 4] = [libc::ENOENT, libc::ENOTDIR, libc::EINVAL, libc::ENODEV];
        if error.raw_os_error().is_none_or(|errno| !ABSENT.contains(&errno)) {
            let cause =
                Shortage::of_open(error).map_or(error.to_string(), |short| short.cause_and_fix().0);
            self.fault.get_or_init(|| format!("{}: {cause}", text::path(path)));
        }
    }

    fn children(&self, folder: &Path) -> Vec<PathBuf> {
        os::list(folder).inspect_err(|error| self.note(folder, error)).unwrap_or_default()
    }

    /// Returns the attribute without surrounding space; `None` if it cannot be read.
    pub(super) fn text(&self, name: &str) -> Option<String> {
        let path = self.path.join(name);
        let mut bytes = Vec::with_capacity(128);
        let read = os::open(&path).and_then(|file| file.take(LONGEST).read_to_end(&mut bytes));
        read.inspect_err(|error| self.note(&path, error)).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Some(text.trim_matches(|c: char| c.is_whitespace() || c == '\0').to_owned())
    }

    pub(super) fn number(&self, name: &str) -> Option<u64> {
        let text = self.text(name)?;
        match text.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok(),
            None => text.parse().ok(),
        }
    }

    /// Returns the distinct shell UUIDs in an attribute.
    pub(super) fn shell_uuids(&self, name: &str) -> Vec<ShellUuid> {
        let text = self.text(name).unwrap_or_default();
        let mut seen = BTreeSet::new();
        let uuids = text.split_whitespace().filter_map(|word| word.parse::<ShellUuid>().ok());
        uuids.filter(|uuid| !uuid.is_nil() && seen.insert(uuid.clone())).collect()
    }

    /// Returns the sub-device whose `name` says so or, lacking one, whose folder starts with
    /// `name.`.
    pub(super) fn sub_device(&self, name: &str) -> Option<Self> {
        let with_name = |path: PathBuf| {
            let own = Self::new(&path).text("name").filter(|own| !own.is_empty());
            Some((own.or_else(|| Some(text::file_name(&path).split_once('.')?.0.into()))?, path))
        };
        let find_all = || {
            let entries =
                fs::read_dir(&self.path).inspect_err(|error| self.note(&self.path, error));
            let entries = entries.into_iter().flatten().flatten();
            let folders =
                entries.filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_file()));
            folders.filter_map(|entry| with_name(entry.path())).collect()
        };
        let (_, path) =
            self.sub_devices.get_or_init(find_all).iter().find(|(own, _)| own == name)?;
        Some(Self { fault: Rc::clone(&self.fault), ..Self::new(path) })
    }

    /// The names of the entries in `folder`.
    pub(super) fn entries(&self, folder: &str) -> Vec<String> {
        let entries = self.children(&self.path.join(folder));
        entries.iter().map(|path| text::file_name(path).to_owned()).collect()
    }

    /// The name of the first entry in `folder` that starts with `prefix`.
    pub(super) fn entry(&self, folder: &str, prefix: &str) -> Option<String> {
        self.entries(folder).into_iter().find(|name| name.starts_with(prefix))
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
            .filter_map(|path| text::file_name(path).parse().ok())
            .collect()
    }

    /// Returns why the bus cannot be listed, where there is one.
    pub(super) fn problem(&self) -> Option<Error> {
        ["devices", "drivers/xocl", "drivers/amdxdna"].into_iter().find_map(|name| {
            let folder = self.0.join(name);
            let error =
                os::list(&folder).err().filter(|error| error.kind() != io::ErrorKind::NotFound)?;
            Some(Error::io(&folder, &error))
        })
    }

    pub(super) fn all(&self) -> Vec<PciAddress> {
        self.addresses("devices")
    }

    pub(super) fn bound_to(&self, driver: &str) -> Vec<PciAddress> {
        self.addresses(&format!("drivers/{driver}"))
    }

    /// Returns a card's management function, if xclmgmt is bound to it here.
    pub(super) fn management_of(&self, card: PciAddress) -> Option<Folder> {
        let address = self.bound_to("xclmgmt").into_iter().find(|it| it.slot() == card.slot())?;
        Some(self.function(address))
    }

    /// Returns the driver that holds a function, unless it is one of XRT's.
    pub(super) fn other_driver(&self, address: PciAddress) -> Option<String> {
        let mut drivers = os::children(&self.0.join("drivers"));
        drivers.retain(|driver| driver.join(address.to_string()).is_symlink());
        drivers.extend(self.0.join(format!("devices/{address}/driver")).read_link());
        let name = text::file_name(drivers.first()?);
        (!["xocl", "xclmgmt", "amdxdna"].contains(&name)).then(|| name.to_owned())
    }

    pub(super) fn function(&self, address: PciAddress) -> Folder {
        Folder::new(self.0.join(format!("devices/{address}")))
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

/// Returns true if the kernel under `root` has this driver, such as `xocl`.
pub fn is_driver_loaded(root: &Path, driver: &str) -> bool {
    ["sys/module", "sys/bus/pci/drivers"]
        .iter()
        .any(|folder| root.join(folder).join(driver).is_dir())
}
