//! The steps that several commands share.

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use super::args::{Binaries, Choosing, Listed, Selectors};
use super::json::report::Report;
use super::render::binaries::Copies;
use super::render::screen::{self, Screen};
use super::{Status, progress};
use crate::binary::Binary;
use crate::companion::dpu::Dpu;
use crate::config::Config;
use crate::error::{Error, Problem};
use crate::load::candidates::{Candidates, Query};
use crate::load::error::LoadError;
use crate::plan::demand::Demand;
use crate::plan::miss;
use crate::plan::policy::Policy;
use crate::plan::shortfall::Shortfall;
use crate::scan::Scan;
use crate::scan::search::Search;

use crate::device::boot_image;
use crate::device::inventory::Inventory;

pub(super) struct Context<'a> {
    pub config: &'a Config,
    pub json: bool,
    pub screen: &'a mut Screen,
    /// The warnings that have been printed, so that a second scan does not repeat them.
    pub shown: BTreeSet<Problem>,
}

/// What `scan` and `check` list: a scan, narrowed to the wanted kernels and target.
pub(super) struct Listing {
    pub scan: ManuallyDrop<Scan>,
    pub demand: Demand,
    /// The message for a kernel that no binary holds, or a design that none is of.
    pub missing: Option<String>,
    /// The binaries that were taken out because a wanted kernel has another signature in them.
    pub left_out: Vec<Binary>,
    /// The copies that were taken out of the scan. JSON keeps them in.
    pub copies: Copies,
}

pub(super) fn query(binaries: &Binaries, selectors: &Selectors, choosing: &Choosing) -> Query {
    Query {
        kernels: binaries.kernels.clone(),
        search: binaries.search(),
        selectors: selectors.devices.clone(),
        force: choosing.force,
        newest: choosing.newest,
        ..Query::default()
    }
}

// A scan is left for the end of the process to free, which is much quicker.
impl Context<'_> {
    /// Runs the first stage of a load, with progress on a terminal, and shows its warnings.
    pub(super) fn candidates(
        &mut self,
        query: Query,
        policy: Policy,
    ) -> Result<ManuallyDrop<Rc<Candidates>>, Error> {
        let config = self.config.clone();
        let candidates =
            progress::while_scanning(|progress| Candidates::scan(query, policy, config, progress))?;
        self.warn(candidates.problems().chain(&candidates.scan.warnings).cloned());
        Ok(ManuallyDrop::new(Rc::new(candidates)))
    }

    /// Prints those warnings that have not been printed yet.
    pub(super) fn warn(&mut self, warnings: impl IntoIterator<Item = Problem>) {
        for warning in warnings {
            if !self.shown.contains(&warning) {
                screen::warning(&warning);
                self.shown.insert(warning);
            }
        }
    }

    /// Reports why `find` or `run` got no device, and gives the exit status for that.
    pub(super) fn give_up(&mut self, error: LoadError, choosing: &Choosing) -> Status {
        let status = match &error {
            LoadError::Stopped(error) => Status::of_error(error),
            _ if error.is_busy() => Status(choosing.busy_exit_code),
            // A kernel that is needed and not named is a missing argument.
            LoadError::Unserved { shortfall, .. }
                if matches!(**shortfall, Shortfall::Ambiguous { .. }) =>
            {
                Status::BAD_INPUT
            }
            _ => Status::NO,
        };
        let error = error.into_public(&self.shown);
        if self.json {
            self.screen.json(&Report::of_error(&error));
        }
        screen::error(&error.to_string());
        status
    }

    /// Scans, with progress on a terminal.
    pub(super) fn scan(&self, search: Search, in_full: bool) -> Result<ManuallyDrop<Scan>, Error> {
        let search = Search { skips_details: !in_full, ..search.with_config(self.config) };
        progress::while_scanning(|progress| search.read(progress)).map(ManuallyDrop::new)
    }

    /// Scans for a command that acts on the result, and so stops at a named path that is unreadable.
    pub(super) fn scan_or_stop(
        &self,
        search: Search,
        in_full: bool,
    ) -> Result<ManuallyDrop<Scan>, Error> {
        let scan = ManuallyDrop::into_inner(self.scan(search, in_full)?).fail_on_named_problem()?;
        self.show_problems(&scan);
        Ok(ManuallyDrop::new(scan))
    }

    /// Scans for a command that lists, keeping the binaries that hold any of the kernels.
    pub(super) fn list(&self, listed: &Listed, inventory: &Inventory) -> Result<Listing, Error> {
        let demand = Demand::for_kernels(&listed.binaries.kernels)?;
        let dpu = listed.dpu.as_deref().map(Dpu::from_argument).transpose()?;
        let mut scan = self.scan(Search { dpu, ..listed.binaries.search() }, self.json)?;
        boot_image::compare(&mut scan.binaries, &inventory.devices);
        if let Some(target) = &listed.target {
            scan.binaries.retain(|binary| binary.target.as_str() == target);
        }
        let missing = match scan.missing_designs.first() {
            Some(design) => Some(design.to_string()),
            None => miss::missing_kernel(&scan.binaries, &demand).map(|miss| miss.headline()),
        };
        let mut left_out: Vec<Binary> =
            scan.binaries.extract_if(.., |binary| !demand.considers(binary)).collect();
        left_out.retain(|binary| {
            demand.kernels.iter().any(|kernel| binary.kernel(&kernel.name).is_some())
        });
        let mut copies = Copies::new();
        for copy in scan.binaries.extract_if(.., |binary| !self.json && binary.copy_of.is_some()) {
            copies.entry(copy.copy_of.unwrap_or_default()).or_default().push(copy.path);
        }
        Ok(Listing { scan, demand, missing, left_out, copies })
    }

    /// Prints a scan's problems and warnings on stderr, and gives the status that they call for.
    pub(super) fn show_problems(&self, scan: &Scan) -> Status {
        let others =
            scan.problems.iter().filter(|&problem| scan.named_problem.as_ref() != Some(problem));
        for warning in others.chain(&scan.warnings) {
            screen::warning(warning);
        }
        let Some(problem) = &scan.named_problem else { return Status::YES };
        screen::error(&problem.to_string());
        Status::BAD_INPUT
    }
}
