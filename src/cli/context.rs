//! The arguments and steps that several commands share.

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::Duration;

use super::render::screen::{self, Screen};
use super::{Status, progress};
use crate::config::Config;
use crate::device::inventory::Inventory;
use crate::device::selector;
use crate::error::Error;
use crate::load::pipeline::{Pipeline, Purpose};
use crate::load::request::Request;
use crate::plan::demand::Demand;
use crate::plan::miss;
use crate::scan::Scan;
use crate::xclbin::describe::Depth;

pub(super) struct Context<'a> {
    pub config: &'a Config,
    pub json: bool,
    pub screen: &'a mut Screen,
}

/// Which binaries.
#[derive(clap::Args)]
pub(super) struct Binaries {
    /// Files and folders [default: $XCLMATCH_PATH, the config's paths, or the current folder]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Only binaries that hold kernel K: a name, or a signature such as 'vadd(int*, int)'. Repeatable
    #[arg(long = "kernel", short, value_name = "K")]
    pub kernels: Vec<String>,
}

/// Which of this host's devices.
#[derive(clap::Args)]
pub(super) struct Selectors {
    /// Only these devices: a PCI address, XRT's index, a board (u55c) or a shell name. Repeatable
    #[arg(long = "device", short = 'd', value_name = "SEL")]
    pub devices: Vec<String>,
}

/// Which devices, of this host or not.
#[derive(clap::Args)]
pub(super) struct Devices {
    #[command(flatten)]
    pub selectors: Selectors,
    /// Use a saved inventory, xrt-smi/xbutil examine report or emconfig.json, or a folder of them,
    /// in place of this host. Repeatable
    #[arg(long, value_name = "FILE")]
    pub cards: Vec<PathBuf>,
    /// Use a catalog shell in place of this host. Repeatable
    #[arg(long = "shell", value_name = "NAME")]
    pub shells: Vec<String>,
}

/// Which binary, where several would do.
#[derive(clap::Args)]
pub(super) struct Choosing {
    /// Take the newest build, also where an older one is loaded already
    #[arg(long)]
    newest: bool,
    /// Accept a pair whose verdict is `unknown`. A wrong download can crash the host
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(super) struct Downloads {
    /// Give up on a card whose download takes longer
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
    pub timeout: Duration,
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds")
}

impl Devices {
    pub(super) fn is_this_host(&self) -> bool {
        self.cards.is_empty() && self.shells.is_empty()
    }

    /// The devices that stand in for this host's, if any do.
    pub(super) fn saved(&self, config: &Config) -> Result<Option<Inventory>, Error> {
        if self.is_this_host() {
            return Ok(None);
        }
        let mut inventory = Inventory::from_files(&self.cards, config)?;
        inventory.devices.extend(Inventory::from_shells(&self.shells, config)?.devices);
        Ok(Some(inventory.finished(config)))
    }

    /// The selected devices, after showing their warnings.
    pub(super) fn inventory(&self, config: &Config) -> Result<Inventory, Error> {
        self.inventory_with(config, false)
    }

    pub(super) fn inventory_with(
        &self,
        config: &Config,
        indexes: bool,
    ) -> Result<Inventory, Error> {
        let selectors = &self.selectors.devices;
        let inventory = match self.saved(config)? {
            Some(saved) => saved,
            None if indexes || selector::has_index(selectors) => {
                Inventory::host(config).indexed(config)
            }
            None => Inventory::host(config),
        };
        inventory.warnings.iter().for_each(screen::warning);
        inventory.select(selectors, config)
    }
}

// A scan is left for the end of the process to free, which is much quicker.
impl Context<'_> {
    pub(super) fn request(
        &self,
        binaries: &Binaries,
        selectors: &Selectors,
        choosing: &Choosing,
    ) -> Request {
        Request {
            kernels: binaries.kernels.clone(),
            paths: binaries.paths.clone(),
            selectors: selectors.devices.clone(),
            force: choosing.force,
            newest: choosing.newest,
            ..Request::any_kernel().config(self.config.clone())
        }
    }

    /// Enters the pipeline, with progress on a terminal, and shows its warnings.
    pub(super) fn enter<'a>(
        &self,
        request: &'a Request,
        purpose: Purpose,
    ) -> Result<ManuallyDrop<Pipeline<'a>>, Error> {
        let pipeline =
            progress::while_scanning(|progress| Pipeline::new(request, purpose, progress))?;
        pipeline.device_warnings.iter().for_each(screen::warning);
        self.show_problems(&pipeline.scan);
        Ok(ManuallyDrop::new(pipeline))
    }

    /// Scans, with progress on a terminal.
    pub(super) fn scan(&self, paths: &[PathBuf], depth: Depth) -> ManuallyDrop<Scan> {
        let (paths, depth) =
            (self.config.paths_or_usual(paths), if self.json { Depth::Full } else { depth });
        ManuallyDrop::new(progress::while_scanning(|progress| Scan::run(&paths, depth, progress)))
    }

    /// Scans for a command that acts on the result, and so stops at a named path that is unreadable.
    pub(super) fn scan_or_stop(
        &self,
        paths: &[PathBuf],
        depth: Depth,
    ) -> Result<ManuallyDrop<Scan>, Error> {
        let scan = ManuallyDrop::into_inner(self.scan(paths, depth)).accepted()?;
        self.show_problems(&scan);
        Ok(ManuallyDrop::new(scan))
    }

    /// Scans for a command that lists, keeping the binaries that hold any of the kernels. With it
    /// come the words for a kernel that none holds.
    pub(super) fn scan_matching(
        &self,
        binaries: &Binaries,
    ) -> Result<(ManuallyDrop<Scan>, Option<String>), Error> {
        let demand = Demand::for_kernels(&binaries.kernels)?;
        let mut scan = self.scan(&binaries.paths, demand.depth());
        let missing = miss::missing_kernel(&scan.binaries, &demand).into_iter().flatten().next();
        scan.binaries.retain(|binary| demand.considers(binary));
        Ok((scan, missing))
    }

    /// Prints a scan's problems and warnings on stderr, and gives the status that they call for.
    pub(super) fn show_problems(&self, scan: &Scan) -> Status {
        let others = scan.problems.iter().filter(|&problem| scan.refused.as_ref() != Some(problem));
        others.chain(&scan.warnings).for_each(screen::warning);
        scan.refused.iter().for_each(|problem| screen::error(&problem.to_string()));
        if scan.refused.is_some() { Status::BAD_INPUT } else { Status::YES }
    }
}
