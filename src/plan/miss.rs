//! Why nothing fits: the nearest miss, or the kernel that no binary holds.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::choose::Planner;
use super::demand::Demand;
use super::signature::KernelSpec;
use crate::binary::Binary;
use crate::device::Device;
use crate::error::{Error, ErrorKind};
use crate::matching::{self, Closeness, Groups, Verdict};
use crate::text;

/// Returns why no binary serves the planner's demand on any of `devices`.
pub(crate) fn nothing_fits(planner: Planner, devices: &[Device]) -> Error {
    let Planner { binaries, demand, .. } = planner;
    if binaries.is_empty() {
        return Error::no_fit("no binary was found");
    }
    if let Some(miss) = demand.missing_kernel(binaries) {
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
    if let Some((_, binary, device)) = nearest_pair(planner, devices) {
        explain_pair(planner, binary, device, &format!(" on {}", device.id))
    } else if devices.is_empty() {
        Error::no_fit("there is no device to match against; `xclmatch doctor` says why")
    } else {
        let kernels = text::join(demand.kernels.iter().map(|kernel| &kernel.name), ", ");
        Error::no_fit(format!("no one binary holds all of {kernels}"))
    }
}

/// Returns the pair that comes nearest to fitting. Among equals it is the first.
pub(super) fn nearest_pair<'a>(
    planner: Planner<'a>,
    devices: &'a [Device],
) -> Option<(Closeness, &'a Binary, &'a Device)> {
    let groups = Groups::new(devices);
    let mut pairs = Vec::new();
    for binary in planner.binaries.iter().filter(|binary| planner.demand.considers(binary)) {
        for (members, fit) in groups.members.iter().zip(groups.fits(binary, planner.catalog)) {
            pairs.push((Closeness::new(binary, members[0], fit), binary, members[0]));
        }
    }
    pairs.into_iter().min_by_key(|&(closeness, ..)| Reverse(closeness))
}

/// Returns how a pair fares, with each objection as a cause. `place` names the device, or is empty.
pub(super) fn explain_pair(
    planner: Planner,
    binary: &Binary,
    device: &Device,
    place: &str,
) -> Error {
    let found = matching::explain(binary, device, planner.catalog);
    let binary = text::path(&binary.path);
    let verdict = found.verdict;
    let headline = match verdict {
        Verdict::Blocked => format!("{binary} fits{place}, and is blocked"),
        Verdict::Unknown => {
            format!("nothing is proven to fit; the nearest miss is {binary}{place} ({verdict})")
        }
        _ => format!("nothing fits; the nearest miss is {binary}{place} ({verdict})"),
    };
    Error::no_fit(headline).with_causes(found.objections())
}

impl Demand {
    /// Returns the error for the first wanted kernel that no binary holds, if there is one.
    pub fn missing_kernel(&self, binaries: &[Binary]) -> Option<Error> {
        let is_missing = |kernel: &&KernelSpec| !binaries.iter().any(|binary| kernel.is_in(binary));
        let kernel = self.kernels.iter().find(is_missing)?;
        if let Some(miss) = other_signature(binaries.iter(), kernel) {
            return Some(miss);
        }
        let present: BTreeSet<&str> = binaries.iter().flat_map(|one| one.kernel_names()).collect();
        let similar = text::similar(&kernel.name, present.iter().copied());
        let hint = if present.is_empty() {
            "they hold no kernels".into()
        } else if similar.is_empty() {
            format!("there are {}", text::abridged_list(present, 10))
        } else {
            format!("did you mean {}?", similar.join(" or "))
        };
        Some(Error::no_fit(format!("no binary holds kernel `{}`; {hint}", kernel.name)))
    }
}

fn other_signature<'a>(
    mut binaries: impl Iterator<Item = &'a Binary>,
    kernel: &KernelSpec,
) -> Option<Error> {
    let miss = binaries.find_map(|one| Some(Error::input(&one.path, kernel.difference(one)?)))?;
    let fix = "rebuild the kernel or the host program, so that the two agree";
    Some(miss.with_kind(ErrorKind::NoFit).with_fix(fix))
}
