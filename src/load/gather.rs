//! Finds the binaries for a demand, and reads no more of them than it takes to tell which serve it.

use super::image;
use crate::error::{Error, Problem};
use crate::plan::demand::Demand;
use crate::plan::drift;
use crate::scan::search::Search;
use crate::scan::{Progress, Scan};
use crate::xclbin::Binary;
use crate::xclbin::describe::Depth;

/// With more variants of a kernel than this, a second scan is quicker than reading them one by one.
const MOST_SAMPLES: usize = 256;

/// `in_full` is for a caller that will show every binary.
pub(crate) fn scan(
    search: &Search,
    demand: &mut Demand,
    in_full: bool,
    progress: &Progress,
) -> Result<Scan, Error> {
    let scan = search.read(if in_full { Depth::Full } else { demand.depth() }, progress)?;
    if learn_arguments(demand, &scan.binaries).is_some() {
        return Ok(scan);
    }
    drop(scan);
    search.read(Depth::Full, &Progress::default())
}

fn learn_arguments(demand: &mut Demand, binaries: &[Binary]) -> Option<()> {
    for kernel in &mut demand.kernels {
        let samples = Some(kernel.samples(binaries)).filter(|all| all.len() <= MOST_SAMPLES)?;
        for (fingerprint, binary) in samples {
            kernel.learn(fingerprint, &image::describe_fully(binary).ok()?);
        }
    }
    Some(())
}

/// Warns where these binaries differ in the arguments of the kernel that each is chosen for.
pub(crate) fn drift<'a>(
    chosen: impl IntoIterator<Item = (&'a str, &'a Binary)>,
    demand: &Demand,
) -> Vec<Problem> {
    drift::warnings(chosen, demand, |binary| match binary.is_described_fully {
        true => Some(binary.clone()),
        false => image::describe_fully(binary).ok(),
    })
}
