//! Several designs for one NPU, which are loaded together, all or none.
//!
//! The first goes through the stages as any request does. Each further one is then planned by itself, for
//! the NPUs that the first has got.

use std::collections::HashSet;
use std::slice;

use xclbin::Family;

use crate::binary::Binary;
use crate::catalog::Catalog;
use crate::device::Device;
use crate::error::Error;
use crate::plan::choose::Planner;
use crate::plan::decide::Allocation;
use crate::plan::standing::Rank;
use crate::plan::{Demand, shortfall, suspects};
use crate::scan::Scan;
use crate::text;

/// The builds of one design, and what is wanted of them.
#[derive(Clone)]
pub(super) struct WantedDesign {
    pub binaries: Vec<Binary>,
    pub demand: Demand,
}

/// Returns each of the named designs, if there are several and they are an NPU's. For other devices the
/// names only narrow the search.
pub(super) fn split(
    names: &[String],
    scan: &Scan,
    demand: &Demand,
) -> Result<Vec<WantedDesign>, Error> {
    let mut names = Vec::from_iter(names);
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(*name));
    let builds_of = |name| scan.binaries.iter().filter(move |one| one.designs.contains(name));
    let is_for_npu = |binary: &Binary| binary.family == Family::Npu;
    let is_for_others = |name| builds_of(name).next().is_some() && !builds_of(name).any(is_for_npu);
    if names.len() < 2 || names.iter().copied().any(is_for_others) {
        return Ok(Vec::new());
    }
    if !scan.missing_designs.is_empty() {
        let missing = Error::no_fit("").with_causes(scan.missing_designs.clone());
        return Err(missing.with_notes(scan.problems.clone()));
    }
    let mut designs = Vec::new();
    for name in names {
        let mut binaries: Vec<Binary> =
            builds_of(name).filter(|it| is_for_npu(it)).cloned().collect();
        let paths: HashSet<String> =
            binaries.iter().map(|one| text::path(&one.path).into()).collect();
        for binary in &mut binaries {
            binary.designs = vec![name.clone()];
            // Models share designs, and the file that stands for this one may belong to another name.
            binary.copy_of.take_if(|original| !paths.contains(original));
        }
        designs
            .push(WantedDesign { demand: share_of(demand, &binaries, &scan.binaries), binaries });
    }
    Ok(designs)
}

/// Returns the demand without the kernels that only other designs have, unless that leaves none.
fn share_of(demand: &Demand, own: &[Binary], all: &[Binary]) -> Demand {
    let has = |binaries: &[Binary], name| binaries.iter().any(|one| one.kernel(name).is_some());
    let mut kernels = Vec::from_iter(&demand.kernels);
    kernels.retain(|kernel| has(own, &kernel.name) || !has(all, &kernel.name));
    if kernels.is_empty() {
        return demand.clone();
    }
    Demand { kernels: kernels.into_iter().cloned().collect(), ..demand.clone() }
}

impl WantedDesign {
    pub(super) fn planner<'a>(&'a self, catalog: &'a Catalog) -> Planner<'a> {
        Planner { binaries: &self.binaries, demand: &self.demand, catalog }
    }

    /// Returns the build for an NPU, with the reason for it.
    pub(super) fn choose(
        &self,
        npu: &Device,
        scan: &Scan,
        catalog: &Catalog,
    ) -> Result<(&Binary, String), Error> {
        // The first design has settled how many devices there are.
        let demand = Demand { count: self.demand.count.map(|_| 1), ..self.demand.clone() };
        let planner = Planner { demand: &demand, ..self.planner(catalog) };
        let (devices, standings) = (slice::from_ref(npu), vec![Ok(Rank::default())]);
        let plan = planner.plan(devices, &standings);
        if !plan.is_complete() {
            let allocation = Allocation { plan, standings, to_lease: Vec::new(), is_busy: false };
            return Err(shortfall::of_plan(planner, devices, &allocation));
        }
        if let Some(problem) = suspects::first(&scan.damaged, planner, &plan, devices, &standings) {
            return Err(problem);
        }
        let binary = &self.binaries[plan.choices[0].binary];
        Ok((binary, plan.choices[0].reason(binary, npu, catalog)))
    }
}
