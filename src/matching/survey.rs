//! Every binary against every group of devices.

use std::collections::HashMap;

use super::Verdict;
use super::closeness::Closeness;
use super::findings::Fit;
use super::groups::Groups;
use crate::binary::Binary;
use crate::catalog::Catalog;
use crate::device::Device;

/// How every binary fits every group of devices.
pub struct Survey<'a> {
    /// The binaries, whose places in this list the methods take.
    pub binaries: &'a [Binary],
    /// The devices.
    pub devices: &'a [Device],
    /// The same devices, in groups.
    pub groups: Groups<'a>,
    /// One row a binary, one column a group.
    fits: Vec<Fit>,
}

impl<'a> Survey<'a> {
    /// Judges every pair.
    pub fn new(binaries: &'a [Binary], devices: &'a [Device], catalog: &Catalog) -> Self {
        let groups = Groups::new(devices);
        let fits = binaries.iter().flat_map(|binary| groups.fits(binary, catalog)).collect();
        Self { binaries, devices, groups, fits }
    }

    /// Returns how the binary of this index fares on each group.
    pub fn row(&self, binary: usize) -> &[Fit] {
        let width = self.groups.members.len();
        &self.fits[binary * width..][..width]
    }

    /// Returns true if the binary at this place fits at least one device.
    pub fn fits_somewhere(&self, binary: usize) -> bool {
        self.row(binary).iter().any(|fit| fit.verdict == Verdict::Compatible)
    }

    /// Returns the group that comes nearest to taking a binary; the first among equals.
    pub fn nearest(&self, binary: usize) -> Option<(Closeness, usize)> {
        let closeness = |(group, &fit): (usize, &Fit)| {
            (Closeness::new(&self.binaries[binary], self.groups.members[group][0], fit), group)
        };
        self.row(binary)
            .iter()
            .enumerate()
            .map(closeness)
            .min_by_key(|&(closeness, _)| std::cmp::Reverse(closeness))
    }

    /// Returns a function that counts the binaries that are compatible with any of some devices.
    pub fn counter(&self) -> impl Fn(&[&Device]) -> usize {
        let ids = self.devices.iter().map(|device| device.id.as_str());
        let group_of: HashMap<&str, usize> =
            ids.zip(self.groups.of_device.iter().copied()).collect();
        move |devices| {
            let mut groups: Vec<usize> =
                devices.iter().map(|device| group_of[device.id.as_str()]).collect();
            groups.sort_unstable();
            groups.dedup();
            let fits = |&binary: &usize| {
                groups.iter().any(|&group| self.row(binary)[group].verdict == Verdict::Compatible)
            };
            (0..self.binaries.len()).filter(fits).count()
        }
    }

    /// For each group of devices and each kernel, the newest binary that is compatible.
    pub fn newest_per_kernel(&self) -> impl Iterator<Item = (&'a str, &'a Binary)> {
        let mut newest = HashMap::<(usize, &str), &Binary>::new();
        for (index, binary) in
            self.binaries.iter().enumerate().filter(|(_, binary)| binary.copy_of.is_none())
        {
            let fits = self.row(index).iter().enumerate();
            for (group, _) in fits.filter(|(_, fit)| fit.verdict == Verdict::Compatible) {
                for name in binary.kernel_names() {
                    let best = newest.entry((group, name)).or_insert(binary);
                    if binary.built > best.built {
                        *best = binary;
                    }
                }
            }
        }
        newest.into_iter().map(|((_, name), binary)| (name, binary))
    }

    /// Returns the devices that no binary is compatible with, in their order.
    pub fn unserved(&self) -> Vec<&'a Device> {
        let is_served = |group: usize| {
            (0..self.binaries.len())
                .any(|binary| self.row(binary)[group].verdict == Verdict::Compatible)
        };
        let served: Vec<bool> = (0..self.groups.members.len()).map(is_served).collect();
        self.devices
            .iter()
            .zip(&self.groups.of_device)
            .filter(|&(_, &group)| !served[group])
            .map(|(device, _)| device)
            .collect()
    }
}
