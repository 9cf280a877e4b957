//! The arguments and steps that several commands share.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use super::render::{self, Screen};
use super::{Status, progress};
use crate::matching::Wish;
use crate::xclbin::Depth;
use crate::{Config, Error, Inventory, Problem, Scan};

/// A scan that is left for the end of the process to free, which is much quicker.
pub(super) type Kept = ManuallyDrop<Scan>;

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
    /// Only these devices: a PCI address, a board (u55c) or a shell name. Repeatable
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

impl Selectors {
    pub(super) fn on_host(&self, config: &Config) -> Result<Inventory, Error> {
        Inventory::host(config).select(&self.devices, config)
    }
}

impl Devices {
    pub(super) fn is_this_host(&self) -> bool {
        self.cards.is_empty() && self.shells.is_empty()
    }

    /// The devices, without a word about them.
    pub(super) fn look(&self, config: &Config) -> Result<Inventory, Error> {
        if self.is_this_host() {
            return self.selectors.on_host(config);
        }
        let mut inventory = Inventory::from_files(&self.cards, config)?;
        inventory.devices.extend(Inventory::from_shells(&self.shells, config)?.devices);
        inventory.finished(config).select(&self.selectors.devices, config)
    }

    /// The devices, after showing their warnings.
    pub(super) fn inventory(&self, config: &Config) -> Result<Inventory, Error> {
        self.look(config).inspect(|inventory| inventory.warnings.iter().for_each(render::warning))
    }
}

impl Context<'_> {
    /// Scans, with progress on a terminal.
    pub(super) fn scan(&self, paths: &[PathBuf], depth: Depth) -> Scan {
        let paths = if paths.is_empty() { self.config.search_paths() } else { paths.to_vec() };
        progress::while_scanning(|progress| {
            Scan::run(&paths, if self.json { Depth::Full } else { depth }, progress)
        })
    }

    /// Scans for a command that acts on the result, and so stops at a named path that is unreadable.
    pub(super) fn scan_or_stop(&self, paths: &[PathBuf], depth: Depth) -> Result<Kept, Error> {
        self.accept(self.scan(paths, depth))
    }

    /// Like `scan_or_stop`, for a command that hands out the path of a binary.
    pub(super) fn scan_for_files(&self, paths: &[PathBuf], depth: Depth) -> Result<Kept, Error> {
        self.accept(self.scan(paths, depth).without_embedded())
    }

    fn accept(&self, scan: Scan) -> Result<Kept, Error> {
        let scan = scan.accepted()?;
        self.show_problems(&scan);
        Ok(Kept::new(scan))
    }

    /// Scans for a command that lists, keeping the binaries that hold any of the kernels.
    pub(super) fn scan_matching(&self, binaries: &Binaries) -> Result<(Kept, Vec<String>), Error> {
        let wish = Wish::new(&binaries.kernels, false, false)?;
        let mut scan = self.scan(&binaries.paths, wish.depth());
        let missing = crate::matching::missing_kernel(&scan.binaries, &wish).unwrap_or_default();
        scan.binaries.retain(|binary| wish.considers(binary));
        Ok((Kept::new(scan), missing))
    }

    /// Prints a scan's problems and warnings on stderr, and gives the status that they call for.
    pub(super) fn show_problems(&self, scan: &Scan) -> Status {
        let is_refusal = |problem: &&Problem| scan.refused.as_ref() == Some(problem);
        scan.problems
            .iter()
            .filter(|problem| !is_refusal(problem))
            .chain(&scan.warnings)
            .for_each(render::warning);
        scan.refused.iter().for_each(|problem| render::error(&problem.to_string()));
        if scan.refused.is_some() { Status::BAD_INPUT } else { Status::YES }
    }
}
