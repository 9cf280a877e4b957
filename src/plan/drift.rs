//! Notices when the binaries chosen for one kernel differ in its arguments. A host program is
//! written for one of them, and would pass the other what it does not expect.

use std::collections::BTreeMap;

use super::demand::Demand;
use super::signature::{declared, same_type};
use crate::error::Problem;
use crate::text;
use crate::xclbin::Binary;
use crate::xclbin::kernel::Kernel;

/// `chosen` are pairs of a kernel's name and a binary. `describe` reads a binary's arguments.
pub(crate) fn warnings<'a>(
    chosen: impl IntoIterator<Item = (&'a str, &'a Binary)>,
    demand: &Demand,
    describe: impl Fn(&Binary) -> Option<Binary>,
) -> Vec<Problem> {
    let mut by_kernel = BTreeMap::<&str, BTreeMap<_, &Binary>>::new();
    for (name, binary) in chosen {
        if demand.kernels.is_empty() || demand.kernels.iter().any(|kernel| kernel.name == name) {
            by_kernel.entry(name).or_default().insert(binary.path.as_os_str(), binary);
        }
    }
    let mut warnings = Vec::new();
    for (name, binaries) in by_kernel.into_iter().filter(|(_, binaries)| binaries.len() > 1) {
        let mut described = binaries.into_values().filter_map(&describe);
        let Some(first) = described.next() else { continue };
        for other in described {
            let kernels = other.kernel(name).zip(first.kernel(name));
            let Some((index, own, theirs)) = kernels.and_then(|(a, b)| difference(a, b)) else {
                continue;
            };
            let message = format!(
                "argument {index} of {name} is {own} here, and {theirs} in {}",
                text::path(&first.path)
            );
            let fix = "rebuild the stale one, or ask for the kernel by its signature";
            warnings.push(Problem::new(&other.path, message).fix(fix));
        }
    }
    warnings
}

fn difference(a: &Kernel, b: &Kernel) -> Option<(usize, String, String)> {
    for index in 0..a.args.len().max(b.args.len()) {
        match (a.args.get(index), b.args.get(index)) {
            (Some(a), Some(b)) if a.name == b.name && same_type(&a.type_name, &b.type_name) => {}
            (a, b) => return Some((index, declared(a), declared(b))),
        }
    }
    None
}
