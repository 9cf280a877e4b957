//! Why nothing fits: the nearest miss, or the kernel that no binary holds.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use super::choose::Planner;
use super::demand::Demand;
use super::signature::{KernelSpec, REBUILD};
use crate::binary::Binary;
use crate::device::Device;
use crate::error::Problem;
use crate::matching::closeness::Closeness;
use crate::matching::groups::Groups;
use crate::matching::{self, Match, Verdict};
use crate::text;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Miss {
    NoBinary,
    NoDevice,
    /// No binary holds this kernel. `present` are the kernels that they do hold.
    NoKernel {
        name: String,
        present: BTreeSet<String>,
    },
    /// Each of these kernels is in some binary, and no binary holds them all.
    NotTogether(Vec<String>),
    /// A binary holds the kernel, with other arguments than the host expects.
    Signature {
        binary: PathBuf,
        difference: String,
    },
    Nearest {
        device: String,
        miss: NearMiss,
    },
}

/// The binary that comes nearest to fitting a device, and how it fares there.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NearMiss {
    binary: PathBuf,
    found: Match,
    /// Whether a person might have expected the pair to work.
    pub is_near: bool,
}

/// Returns why no binary serves the planner's demand on any of `devices`.
pub(crate) fn nothing_fits(planner: Planner, devices: &[Device]) -> Miss {
    let Planner { binaries, demand, .. } = planner;
    if binaries.is_empty() {
        return Miss::NoBinary;
    }
    if let Some(miss) = missing_kernel(binaries, demand) {
        return miss;
    }
    // A binary that fits and has the kernel, but with other arguments, is the nearest miss of all.
    let fits = |binary: &&Binary| devices.iter().any(|device| planner.admits(binary, device));
    for kernel in &demand.kernels {
        let differing = binaries.iter().filter(|binary| kernel.difference(binary).is_some());
        if let Some(miss) = other_signature(differing.filter(fits), kernel) {
            return miss;
        }
    }
    match nearest_miss(planner, devices) {
        Some((device, miss)) => Miss::Nearest { device: device.id.clone(), miss },
        None if devices.is_empty() => Miss::NoDevice,
        None => Miss::NotTogether(demand.kernels.iter().map(|k| k.name.clone()).collect()),
    }
}

/// Returns the pair that comes nearest to fitting. Among equals it is the first.
pub(crate) fn nearest_miss<'a>(
    planner: Planner,
    devices: &'a [Device],
) -> Option<(&'a Device, NearMiss)> {
    let groups = Groups::new(devices);
    let mut pairs = Vec::new();
    for binary in planner.binaries.iter().filter(|binary| planner.demand.considers(binary)) {
        for (members, fit) in groups.members.iter().zip(groups.fits(binary, planner.catalog)) {
            pairs.push((Closeness::new(binary, members[0], fit), binary, members[0]));
        }
    }
    let (closeness, binary, device) =
        pairs.into_iter().min_by_key(|&(closeness, ..)| Reverse(closeness))?;
    let found = matching::explain(binary, device, planner.catalog);
    Some((device, NearMiss { binary: binary.path.clone(), found, is_near: closeness.is_near() }))
}

/// Returns the first wanted kernel that no binary holds, if there is one.
pub(crate) fn missing_kernel(binaries: &[Binary], demand: &Demand) -> Option<Miss> {
    let is_missing = |kernel: &&KernelSpec| !binaries.iter().any(|binary| kernel.is_in(binary));
    let kernel = demand.kernels.iter().find(is_missing)?;
    if let Some(miss) = other_signature(binaries.iter(), kernel) {
        return Some(miss);
    }
    let present =
        binaries.iter().flat_map(|binary| binary.kernel_names()).map(str::to_owned).collect();
    Some(Miss::NoKernel { name: kernel.name.clone(), present })
}

fn other_signature<'a>(
    mut binaries: impl Iterator<Item = &'a Binary>,
    kernel: &KernelSpec,
) -> Option<Miss> {
    binaries.find_map(|binary| {
        let difference = kernel.difference(binary)?;
        Some(Miss::Signature { binary: binary.path.clone(), difference })
    })
}

impl NearMiss {
    /// Returns a headline, and then each objection with its fix. `device` is left out where it is
    /// plain.
    pub(crate) fn explain(&self, device: Option<&str>) -> Vec<Problem> {
        let binary = text::path(&self.binary);
        let verdict = self.found.verdict;
        let place = device.map(|device| format!(" on {device}")).unwrap_or_default();
        let headline = match verdict {
            Verdict::Blocked => format!("{binary} fits{place}, and is blocked"),
            Verdict::Unknown => {
                format!("nothing is proven to fit; the nearest miss is {binary}{place} ({verdict})")
            }
            _ => format!("nothing fits; the nearest miss is {binary}{place} ({verdict})"),
        };
        [Problem::plain(headline)].into_iter().chain(self.found.objections()).collect()
    }
}

impl Miss {
    /// Returns what is amiss in one line, without the reasons and the fix.
    pub(crate) fn headline(&self) -> String {
        let mut first = self.explain().remove(0);
        first.fix = None;
        first.to_string()
    }

    fn explain(&self) -> Vec<Problem> {
        let problem = match self {
            Self::Nearest { device, miss } => return miss.explain(Some(device)),
            Self::Signature { binary, difference } => Problem::new(binary, difference).fix(REBUILD),
            Self::NoBinary => Problem::plain("no binary was found"),
            Self::NoDevice => {
                Problem::plain("there is no device to match against; `xclmatch doctor` says why")
            }
            Self::NotTogether(kernels) => {
                Problem::plain(format!("no one binary holds all of {}", kernels.join(", ")))
            }
            Self::NoKernel { name, present } => {
                let similar = text::similar(name, present.iter().map(String::as_str));
                let hint = if present.is_empty() {
                    "they hold no kernels".into()
                } else if similar.is_empty() {
                    format!("there are {}", text::abridged_list(present, 10))
                } else {
                    format!("did you mean {}?", similar.join(" or "))
                };
                Problem::plain(format!("no binary holds kernel `{name}`; {hint}"))
            }
        };
        vec![problem]
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::join(self.explain(), "\n"))
    }
}
