//! Finds the binaries for a demand, and reads no more of them than it takes to tell which serve it.

use super::image;
use crate::error::Error;
use crate::plan::demand::Demand;
use crate::plan::drift::{self, Drift};
use crate::scan::search::Search;
use crate::scan::{Progress, Scan};
use crate::xclbin::Binary;
use crate::xclbin::depth::Depth;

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
    if learn_arguments(demand, &scan.binaries) {
        return Ok(scan);
    }
    drop(scan);
    search.read(Depth::Full, &Progress::default())
}

/// Reads one binary for each distinct list of arguments. Returns false if that will not do.
fn learn_arguments(demand: &mut Demand, binaries: &[Binary]) -> bool {
    for kernel in &mut demand.kernels {
        let samples = kernel.samples(binaries);
        if samples.len() > MOST_SAMPLES {
            return false;
        }
        for (fingerprint, binary) in samples {
            let Ok(described) = image::describe_fully(binary) else { return false };
            kernel.learn(fingerprint, &described);
        }
    }
    true
}

/// Returns where these binaries differ in the arguments of the kernel that each is chosen for.
pub(crate) fn drift<'a>(
    chosen: impl IntoIterator<Item = (&'a str, &'a Binary)>,
    demand: &Demand,
) -> Vec<Drift> {
    drift::find(chosen, demand, |binary| {
        if binary.is_described_fully {
            Some(binary.clone())
        } else {
            image::describe_fully(binary).ok()
        }
    })
}
