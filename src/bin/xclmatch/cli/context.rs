//! The steps that several commands share.

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;

use xclmatch::companion::Dpu;
use xclmatch::plan::Demand;
use xclmatch::scan::{Progress, Scan, Search};
use xclmatch::{Binary, Config, Device, Error, ErrorKind, Inventory, Request, device};

use super::args::{Binaries, Choosing, Listed, Selectors};
use super::json::report::Report;
use super::render::binaries::Copies;
use super::render::screen::{self, Screen};
use super::{Status, progress};

pub(super) struct Context<'a> {
    pub config: &'a Config,
    pub json: bool,
    pub screen: &'a mut Screen,
    /// The warnings that have been printed, so that a second scan does not repeat them.
    pub shown: BTreeSet<Error>,
}

/// Returns the binaries in the search paths that these devices hold.
pub(super) fn loaded_binaries(devices: &[Device], config: &Config) -> Vec<Binary> {
    // Without listed paths, the search would be of the current folder.
    if config.listed_paths().is_empty()
        || devices.iter().all(|device| device.loaded_uuids.is_empty())
    {
        return Vec::new();
    }
    let search = Search::default().with_config(config).details(false);
    let mut binaries =
        search.read(&Progress::default()).map(|scan| scan.binaries).unwrap_or_default();
    binaries
        .retain(|binary| devices.iter().any(|device| device.loaded_uuids.contains(&binary.uuid)));
    binaries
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

// A scan is left for the end of the process to free, which is much quicker.
impl Context<'_> {
    pub(super) fn request(
        &self,
        binaries: &Binaries,
        selectors: &Selectors,
        choosing: &Choosing,
    ) -> Request {
        let mut request = Request::any_kernel()
            .config(self.config.clone())
            .search(binaries.search().details(false))
            .force(choosing.force)
            .newest(choosing.newest);
        for kernel in &binaries.kernels {
            request = request.kernel(kernel);
        }
        for selector in &selectors.devices {
            request = request.device(selector);
        }
        request
    }

    /// Prints those warnings that have not been printed yet.
    pub(super) fn warn<'w>(&mut self, warnings: impl IntoIterator<Item = &'w Error>) {
        for warning in warnings {
            if self.shown.insert(warning.clone()) {
                screen::warning(warning);
            }
        }
    }

    /// Reports why `find` or `run` got no device, and gives the exit status for that.
    pub(super) fn give_up(&mut self, mut error: Error, choosing: &Choosing) -> Status {
        let status = match error.kind() {
            ErrorKind::Busy => Status(choosing.busy_exit_code),
            _ => Status::of_error(&error),
        };
        self.warn(&error.take_notes());
        if self.json {
            self.screen.json(&Report::of_error(&error));
        }
        screen::error(&error.to_string());
        status
    }

    /// Scans, with progress on a terminal.
    pub(super) fn scan(&self, search: Search, in_full: bool) -> Result<ManuallyDrop<Scan>, Error> {
        let search = search.with_config(self.config).details(in_full);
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
    pub(super) fn list(
        &self,
        mut search: Search,
        listed: &Listed,
        inventory: &Inventory,
    ) -> Result<Listing, Error> {
        let demand = Demand::for_kernels(&listed.binaries.kernels)?;
        if let Some(dpu) = &listed.dpu {
            search = search.dpu(Dpu::from_argument(dpu)?);
        }
        let mut scan = self.scan(search, self.json)?;
        device::compare_boot_images(&mut scan.binaries, &inventory.devices);
        if let Some(target) = &listed.target {
            scan.binaries.retain(|binary| binary.target.as_str() == target);
        }
        let missing = match scan.missing_designs.first() {
            Some(design) => Some(design.to_string()),
            None => demand.missing_kernel(&scan.binaries).map(|miss| miss.headline()),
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
