//! The first stage: a query, with its settings read and its binaries found.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::designs::{self, WantedDesign};
use super::waiting::Waiting;
use crate::backend::order;
use crate::binary::Binary;
use crate::binary::in_memory::InMemory;
use crate::config::Config;
use crate::device::{self, Device, Inventory, selector};
use crate::error::Error;
use crate::lease::holders;
use crate::plan::choice::Plan;
use crate::plan::choose::Planner;
use crate::plan::policy::{Leasing, Policy};
use crate::plan::{Demand, Drift, drift};
use crate::scan::damaged::Damaged;
use crate::scan::{Progress, Scan, Search};

/// How long a download may take by default. An AFI, which is the slowest, takes tens of seconds.
pub const TIMEOUT: Duration = Duration::from_secs(600);

/// What the user asks for. The methods of `Request` describe each field.
#[derive(Clone, Default)]
pub(crate) struct Query {
    pub kernels: Vec<String>,
    pub search: Search,
    pub selectors: Vec<String>,
    pub count: Option<usize>,
    pub force: bool,
    pub newest: bool,
    pub switch_app: bool,
    pub wait: Duration,
    pub timeout: Duration,
    pub interrupt: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    pub while_waiting: Option<Arc<WhileWaiting>>,
    /// Binaries that are not files, with the names that stand for their paths.
    pub in_memory: Vec<(PathBuf, InMemory)>,
    pub inventory: Option<Inventory>,
}

type WhileWaiting = dyn Fn(&Waiting) + Send + Sync;

impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} in {:?} on {:?}", self.kernels, self.search, self.selectors)
    }
}

/// What a program that shows its progress is told on the way.
pub trait Observer {
    /// Returns where the scan counts its files.
    fn progress(&self) -> &Progress;
    /// The binaries have been found, and no device has been chosen yet.
    fn scanned(&mut self, _candidates: &Arc<Candidates>) {}
    /// A card has failed, and another will be sought.
    fn card_failed(&mut self, _failure: &Error) {}
}

impl Observer for Progress {
    fn progress(&self) -> &Progress {
        self
    }
}

/// The binaries that a request has found, before any device is chosen.
#[derive(Clone)]
pub struct Candidates {
    pub(super) query: Query,
    pub(super) policy: Policy,
    pub(super) config: Config,
    /// The binaries, and the problems that were met on the way.
    pub scan: Scan,
    /// Why the list of devices may not be what was expected.
    pub device_warnings: Vec<Error>,
    /// The devices as they were at the start.
    first_devices: Vec<Device>,
    /// All that the query wants.
    whole_demand: Demand,
    /// What is wanted of the scan's binaries.
    demand: Demand,
    /// The designs that an NPU is to get besides the one in the scan.
    pub(super) further_designs: Vec<WantedDesign>,
}

impl Candidates {
    /// Returns candidates that have no binary yet.
    pub(super) fn new(
        mut query: Query,
        mut policy: Policy,
        mut config: Config,
    ) -> Result<Self, Error> {
        let demand = Demand {
            count: query.count,
            force: query.force,
            newest: query.newest,
            switch_app: query.switch_app,
            ..Demand::for_kernels(&query.kernels)?
        };
        let devices = match &query.inventory {
            Some(saved) => {
                policy.leasing = Leasing::Never;
                policy.stays_in_job = false;
                saved.clone()
            }
            None => {
                config = config.with_system_lists()?;
                this_host(&config, &policy, selector::has_index(&query.selectors))
            }
        };
        // A selector that names no device is refused before a long scan.
        let Inventory { devices: first_devices, warnings: device_warnings, .. } =
            devices.select(&query.selectors, &config)?;
        // Indexes shift when a card leaves the bus, and the job must stay with the card it named.
        selector::pin_indexes(&mut query.selectors, &first_devices);
        Ok(Self {
            query,
            policy,
            config,
            scan: Scan::default(),
            device_warnings,
            first_devices,
            whole_demand: demand.clone(),
            demand,
            further_designs: Vec::new(),
        })
    }

    pub(super) fn scanned(self, observer: &mut dyn Observer) -> Result<Arc<Self>, Error> {
        let candidates = Arc::new(self.with_scan(observer.progress())?);
        observer.scanned(&candidates);
        Ok(candidates)
    }

    fn with_scan(mut self, progress: &Progress) -> Result<Self, Error> {
        let (query, policy, config) = (&self.query, &self.policy, &self.config);
        let mut search = query.search.clone();
        // Bytes take the place of the usual search paths.
        if query.in_memory.is_empty() || !search.paths.is_empty() {
            search = search.with_config(config);
        }
        let mut scan = search.read(progress)?.fail_on_named_problem()?;
        device::compare_boot_images(&mut scan.binaries, &self.first_devices);
        for (name, bytes) in &query.in_memory {
            let binary = Binary::from_bytes(name, &bytes.0)?;
            scan.binaries.push(Binary { in_memory: Some(bytes.clone()), ..binary });
        }
        if !scan.missing_designs.is_empty() && scan.binaries.is_empty() {
            let missing = Error::no_fit("").with_causes(scan.missing_designs);
            return Err(missing.with_notes(scan.problems));
        }
        self.demand = Demand { searched_paths: search.paths, ..self.whole_demand.clone() };
        if policy.loads_every_design && self.first_devices.iter().any(|one| one.npu().is_some()) {
            let mut designs = designs::split(&search.designs, &scan, &self.demand)?.into_iter();
            if let Some(first) = designs.next() {
                (scan.binaries, self.demand) = (first.binaries, first.demand);
            }
            self.further_designs = designs.collect();
        }
        scan.warnings.append(&mut scan.missing_designs);
        if policy.needs_file {
            scan.leave_out_embedded();
        }
        self.scan = scan;
        Ok(self)
    }

    /// Finds the binaries again, since they may have been rebuilt during a wait.
    pub(crate) fn rescan(&self) -> Result<Self, Error> {
        let mut fresh = self.clone().with_scan(&Progress::default())?;
        // A build tool may delete its output first. An older build must not stand in for it then.
        let scan = &mut fresh.scan;
        let mut present: HashSet<&Path> = scan.binaries.iter().map(|one| &*one.path).collect();
        present.extend(scan.problems.iter().map(|problem| &*problem.path));
        let mut removed: Vec<&Binary> = self.scan.binaries.iter().collect();
        removed.retain(|one| !present.contains(&*one.path));
        for gone in removed {
            let is_successor = |now: &Binary| {
                now.built >= gone.built
                    && now.platform == gone.platform
                    && now.kernel_names().eq(gone.kernel_names())
            };
            if !scan.binaries.iter().any(is_successor) {
                let problem = Error::input(&gone.path, "it was removed while this job waited")
                    .with_fix("start the job again when its build has finished");
                scan.problems.push(problem.clone());
                scan.damaged.push(Damaged::new(problem, Some(gone.description.clone())));
            }
        }
        Ok(fresh)
    }

    /// Returns the selected devices as they are now, with the jobs that hold them.
    pub fn devices(&self) -> Inventory {
        let mut inventory = self.list_devices();
        if self.query.inventory.is_none() {
            holders::mark(&mut inventory.devices, self.config.root());
        }
        inventory
    }

    /// Returns the selected devices without their usage. One that has left the bus is missing.
    pub(crate) fn list_devices(&self) -> Inventory {
        let inventory = match &self.query.inventory {
            Some(saved) => saved.clone(),
            None => this_host(&self.config, &self.policy, false),
        };
        inventory.filtered(&self.query.selectors, &self.config)
    }

    pub(crate) fn planner(&self) -> Planner<'_> {
        Planner {
            binaries: &self.scan.binaries,
            demand: &self.demand,
            catalog: &self.config.catalog,
        }
    }

    /// Returns what went wrong in finding the devices and the binaries. One of these may be the very
    /// reason that nothing fits.
    pub fn problems(&self) -> impl Iterator<Item = &Error> {
        self.device_warnings.iter().chain(&self.scan.problems)
    }

    /// Returns where the binaries that devices would get differ in a kernel's arguments.
    pub(crate) fn drifts(&self, plan: &Plan) -> Vec<Drift<'_>> {
        let mut chosen = Vec::new();
        for binary in plan.favourites.iter().map(|&index| &self.scan.binaries[index]) {
            chosen.extend(binary.kernel_names().map(|name| (name, binary)));
        }
        drift::drifts(chosen, &self.demand)
    }
}

fn this_host(config: &Config, policy: &Policy, selects_by_index: bool) -> Inventory {
    let mut inventory = Inventory::present(config, policy.program_folder.as_deref());
    if policy.needs_indexes || selects_by_index {
        order::set_indexes(config.root(), &mut inventory.devices);
    }
    inventory
}
