//! The start of the pipeline: a request, with its settings read and its binaries found.

use std::borrow::Cow;

use super::gather;
use super::request::Request;
use crate::config::Config;
use crate::device::inventory::Inventory;
use crate::device::selector;
use crate::error::{Error, Problem};
use crate::plan::choose::{Choice, Plan, Planner};
use crate::plan::demand::Demand;
use crate::scan::{Progress, Scan};
use crate::xclbin::Binary;

/// Who has entered the pipeline, and so how far it goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// `find`: hands out a path.
    Find,
    /// The library hands out a path, and keeps the lease.
    Select,
    /// The library programs cards through OpenCL, and keeps them.
    OpenCl,
    /// The host program loads any device through XRT's native API, and keeps it.
    Native,
    /// `load` programs cards and lets go of them.
    Load,
    /// `run` programs cards, and keeps their leases for a command.
    Run,
}

impl Purpose {
    pub(super) fn takes_only_cards(self) -> bool {
        matches!(self, Self::OpenCl | Self::Load)
    }

    pub(super) fn is_library(self) -> bool {
        matches!(self, Self::Select | Self::OpenCl | Self::Native)
    }
}

pub(crate) struct Pipeline<'a> {
    pub request: &'a Request,
    pub purpose: Purpose,
    pub config: Cow<'a, Config>,
    pub demand: Demand,
    pub scan: Scan,
    /// Why the list of devices may not be what was expected.
    pub device_warnings: Vec<Problem>,
}

impl<'a> Pipeline<'a> {
    pub(crate) fn new(
        request: &'a Request,
        purpose: Purpose,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let config = match &request.config {
            Some(config) => Cow::Borrowed(config),
            None => Cow::Owned(Config::load(None, None)?),
        };
        let demand = Demand {
            count: request.count,
            force: request.force,
            newest: request.newest || config.newest,
            ..Demand::for_kernels(&request.kernels)?
        };
        let scan = Scan::default();
        let mut pipeline =
            Self { request, purpose, config, demand, scan, device_warnings: Vec::new() };
        // A selector that names no device is refused before a long scan.
        pipeline.device_warnings = pipeline.look()?.warnings;

        let search = request.search.clone().with_config(&pipeline.config);
        pipeline.scan =
            gather::scan(&search, &mut pipeline.demand, request.describes_all, progress)?
                .accepted()?;
        if matches!(purpose, Purpose::Find | Purpose::Select | Purpose::Run) {
            pipeline.scan.leave_out_embedded();
        }
        Ok(pipeline)
    }

    /// The devices to choose among, as they are now.
    pub(crate) fn look(&self) -> Result<Inventory, Error> {
        let Request { inventory, selectors, program_folder, .. } = self.request;
        let mut inventory = match inventory {
            Some(saved) => saved.clone(),
            None => Inventory::present(&self.config, program_folder.as_deref()),
        };
        let needs_indexes = self.purpose == Purpose::Run || selector::has_index(selectors);
        if self.request.inventory.is_none() && needs_indexes {
            inventory = inventory.indexed(&self.config);
        }
        inventory.select(selectors, &self.config)
    }

    pub(crate) fn planner(&self) -> Planner<'_> {
        Planner {
            binaries: &self.scan.binaries,
            demand: &self.demand,
            catalog: &self.config.catalog,
        }
    }

    /// Warns where the binaries that devices would get differ in a kernel's arguments.
    pub(crate) fn drift(&self, plan: &Plan) -> Vec<Problem> {
        let binaries = plan.favourites.iter().map(|&binary| &self.scan.binaries[binary]);
        let chosen =
            binaries.flat_map(|binary| binary.kernel_names().map(move |name| (name, binary)));
        gather::drift(chosen, &self.demand)
    }

    pub(crate) fn binary(&self, choice: &Choice) -> &Binary {
        &self.scan.binaries[choice.binary]
    }
}
