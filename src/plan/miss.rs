//! Finds the nearest miss, and says why nothing fits.

use std::cmp::Reverse;

use super::demand::Demand;
use super::signature::{KernelSpec, REBUILD};
use crate::catalog::Catalog;
use crate::device::Device;
use crate::matching;
use crate::matching::closeness::Closeness;
use crate::matching::groups::Groups;
use crate::text;
use crate::xclbin::Binary;

/// Why no binary serves `demand` on any of `devices`, as lines for a person.
pub(crate) fn nothing_fits(
    binaries: &[Binary],
    devices: &[Device],
    demand: &Demand,
    catalog: &Catalog,
) -> Vec<String> {
    if binaries.is_empty() {
        return vec!["no binary was found".into()];
    }
    if let Some(lines) = missing_kernel(binaries, demand) {
        return lines;
    }
    // A binary that fits and has the kernel, but with other arguments, is the nearest miss of all.
    let fits = |binary: &&Binary| {
        devices.iter().any(|device| matching::decide(binary, device, catalog).admits(demand.force))
    };
    let differing = |kernel: &KernelSpec| {
        other_signature(
            binaries.iter().filter(|binary| kernel.difference(binary).is_some()).filter(fits),
            kernel,
        )
    };
    demand
        .kernels
        .iter()
        .find_map(differing)
        .or_else(|| nearest_miss(binaries, devices, demand, catalog))
        .unwrap_or_else(|| {
            vec![if devices.is_empty() {
                "there is no device to match against; `xclmatch doctor` says why".into()
            } else {
                format!(
                    "no one binary holds all of {}",
                    text::join(demand.kernels.iter().map(|k| &k.name), ", ")
                )
            }]
        })
}

/// The pair that comes nearest to fitting, with its reasons. `None` where there is no pair.
pub(crate) fn nearest_miss(
    binaries: &[Binary],
    devices: &[Device],
    demand: &Demand,
    catalog: &Catalog,
) -> Option<Vec<String>> {
    let groups = Groups::new(devices);
    let pairs = binaries
        .iter()
        .enumerate()
        .filter(|(_, binary)| demand.considers(binary))
        .flat_map(|(index, binary)| {
            groups.fits(binary, catalog).enumerate().map(move |(group, fit)| (index, group, fit))
        });
    let nearest = pairs.max_by_key(|&(binary, group, fit)| {
        (Closeness::new(&binaries[binary], groups.members[group][0], fit), Reverse((binary, group)))
    });
    let (binary, group, _) = nearest?;
    let (binary, device) = (&binaries[binary], groups.members[group][0]);
    let found = matching::explain(binary, device, catalog);
    let path = text::path(&binary.path);
    let mut lines = vec![format!(
        "nothing fits; the nearest miss is {path} on {} ({})",
        device.id, found.verdict
    )];
    lines.extend(found.objections());
    Some(lines)
}

fn other_signature<'a>(
    mut binaries: impl Iterator<Item = &'a Binary>,
    kernel: &KernelSpec,
) -> Option<Vec<String>> {
    let (binary, difference) =
        binaries.find_map(|binary| Some((binary, kernel.difference(binary)?)))?;
    Some(vec![format!("{}: {difference}", text::path(&binary.path)), format!("fix: {REBUILD}")])
}

/// Says which wanted kernel no binary holds, if there is one.
pub(crate) fn missing_kernel(binaries: &[Binary], demand: &Demand) -> Option<Vec<String>> {
    let kernel =
        demand.kernels.iter().find(|kernel| !binaries.iter().any(|binary| kernel.is_in(binary)))?;
    if let Some(lines) = other_signature(binaries.iter(), kernel) {
        return Some(lines);
    }
    let names = || binaries.iter().flat_map(Binary::kernel_names);
    let hint = match text::similar(&kernel.name, names()).as_slice() {
        [] if names().next().is_none() => "they hold no kernels".into(),
        [] => format!(
            "there are {}",
            text::some(names().collect::<std::collections::BTreeSet<_>>(), 10)
        ),
        similar => format!("did you mean {}?", similar.join(" or ")),
    };
    Some(vec![format!("no binary holds kernel `{}`; {hint}", kernel.name)])
}
