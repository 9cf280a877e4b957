//! The arguments that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use xclmatch::config::FindingName;
use xclmatch::load::TIMEOUT;
use xclmatch::scan::Search;
use xclmatch::{Config, Error, Inventory, Request, text};

use super::render::screen;

pub(super) const FOR_NPUS: &str = "For NPUs";
const FOR_BOARDS: &str = "For edge boards";

/// Which binaries.
#[derive(clap::Args)]
pub(super) struct Binaries {
    /// Files, folders, archives, or members as dist.tar.gz!/lib/a.xclbin [default: $XCLMATCH_PATH, the config's paths, or the current folder]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Only binaries that hold kernel K: a name, 'vadd:{vadd_1}', or a signature such as 'vadd(int*, int)'. Repeatable
    #[arg(long = "kernel", short, value_name = "K")]
    pub kernels: Vec<String>,
    /// Only binaries whose file stem, or one of whose folders below PATH, matches, or that have this mark in `scan`. Repeatable
    #[arg(long = "design", value_name = "GLOB", help_heading = FOR_NPUS)]
    pub designs: Vec<String>,
    #[command(flatten)]
    walking: Walking,
}

impl Binaries {
    pub(super) fn search(&self) -> Search {
        self.designs.iter().fold(self.walking.search(&self.paths), Search::design)
    }
}

/// What to do in folders.
#[derive(clap::Args, Default)]
pub(super) struct Walking {
    /// Leave out the files and folders that match, such as '_x*'. Repeatable
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Also open the archives met in folders, as `check` and `diff` always do
    #[arg(long)]
    archives: bool,
}

impl Walking {
    pub(super) fn search(&self, paths: &[PathBuf]) -> Search {
        let search = paths.iter().fold(Search::default().archives(self.archives), Search::path);
        self.exclude.iter().fold(search, Search::exclude)
    }
}

/// Which binaries, for a command that lists them.
#[derive(clap::Args)]
pub(super) struct Listed {
    #[command(flatten)]
    pub binaries: Binaries,
    /// Only binaries for this target
    #[arg(long, value_parser = ["hw", "hw_emu", "sw_emu"])]
    pub target: Option<String>,
    /// The DPU that Vitis AI models must fit: an arch.json, saved output of `xdputil query`, or the fingerprint
    #[arg(long, value_name = "FILE|FINGERPRINT", help_heading = FOR_BOARDS)]
    pub dpu: Option<PathBuf>,
}

/// Which findings a release may have.
#[derive(clap::Args)]
pub(super) struct Allowing {
    /// Accept the findings of this name, where they are intended. Repeatable
    #[arg(long, value_name = "NAME", value_parser = finding_name())]
    allow: Vec<FindingName>,
}

impl Allowing {
    /// Returns the names that the flag and the config give.
    pub(super) fn names(&self, config: &Config) -> Vec<FindingName> {
        [&self.allow, config.allowed_findings()].concat()
    }
}

fn finding_name() -> impl TypedValueParser<Value = FindingName> {
    let names = PossibleValuesParser::new(FindingName::ALL.iter().map(|name| name.as_str()));
    names.try_map(|name| serde_json::from_value(name.into()))
}

/// Which of this host's devices.
#[derive(clap::Args)]
pub(super) struct Selectors {
    /// Only these devices: a PCI address, XRT's index, a board (u55c) or a shell name. Repeatable
    #[arg(long = "device", short = 'd', value_name = "SEL")]
    pub devices: Vec<String>,
}

impl Selectors {
    /// Returns the selected devices of this host. With `indexes`, each gets its index in XRT.
    pub(super) fn of_this_host(&self, config: &Config, indexes: bool) -> Result<Inventory, Error> {
        let is_index = |selector: &String| selector.trim().parse::<usize>().is_ok();
        if indexes || self.devices.iter().any(is_index) {
            self.among(Inventory::host_with_indexes(config), config)
        } else {
            self.among(Inventory::host(config), config)
        }
    }

    /// Returns the selected devices, after showing the inventory's warnings.
    fn among(&self, inventory: Inventory, config: &Config) -> Result<Inventory, Error> {
        for warning in inventory.warnings.iter() {
            screen::warning(warning);
        }
        inventory.select(&self.devices, config)
    }
}

/// Which devices, of this host or not.
#[derive(clap::Args)]
pub(super) struct Devices {
    #[command(flatten)]
    pub selectors: Selectors,
    /// Use a saved inventory, a report of xrt-smi, xbutil or xbmgmt, an emconfig.json, a shell
    /// package, or a folder of them, in place of this host. Repeatable
    #[arg(long, value_name = "FILE")]
    pub cards: Vec<PathBuf>,
    /// Use a catalog shell, an NPU (strix, npu4, 8845HS) or an edge board (kv260) in place of this host. Repeatable
    #[arg(long = "shell", value_name = "NAME")]
    pub shells: Vec<String>,
    /// Use a card with the shell that BINARY was built for, in place of this host. Repeatable
    #[arg(long, value_name = "BINARY")]
    like: Vec<PathBuf>,
}

impl Devices {
    pub(super) fn is_this_host(&self) -> bool {
        self.cards.is_empty() && self.shells.is_empty() && self.like.is_empty()
    }

    /// Returns the devices that stand in for this host's, if any do.
    pub(super) fn saved(&self, config: &Config) -> Result<Option<Inventory>, Error> {
        Inventory::described(&self.cards, &self.shells, &self.like, config)
    }

    /// Returns the selected devices, after showing their warnings.
    pub(super) fn inventory(&self, config: &Config) -> Result<Inventory, Error> {
        self.inventory_with(config, false)
    }

    /// Like [`Self::inventory`]. With `indexes`, each of this host's devices gets its index in XRT.
    pub(super) fn inventory_with(
        &self,
        config: &Config,
        indexes: bool,
    ) -> Result<Inventory, Error> {
        match self.saved(config)? {
            Some(saved) => self.selectors.among(saved, config),
            None => self.selectors.of_this_host(config, indexes),
        }
    }
}

/// How a binary and a device are chosen.
#[derive(clap::Args)]
pub(super) struct Choosing {
    /// Where several designs share a kernel's name, take the one that was built last
    #[arg(long, help_heading = FOR_NPUS)]
    pub newest: bool,
    /// Accept a pair whose verdict is `unknown`. A wrong download can crash the host
    #[arg(long)]
    pub force: bool,
    /// The exit status when a card would fit but is taken, also once a wait runs out
    #[arg(long, value_name = "N", default_value = "1")]
    pub busy_exit_code: u8,
}

#[derive(clap::Args)]
pub(super) struct Downloads {
    /// Queue this long for a busy device, in place of failing: seconds, a time such as 10m, or `forever`
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration_or_forever)]
    pub wait: Duration,
    /// Give up on a card whose download takes longer
    #[arg(long, value_name = "DURATION", default_value = text::duration(TIMEOUT), value_parser = text::parse_duration)]
    pub timeout: Duration,
    /// On an edge board, load the chosen binary's firmware app in place of the one that runs
    #[arg(long, help_heading = FOR_BOARDS)]
    pub switch_app: bool,
}

impl Downloads {
    pub(super) fn apply_to(&self, request: Request) -> Request {
        request.wait(self.wait).timeout(self.timeout).switch_app(self.switch_app)
    }
}

fn duration_or_forever(words: &str) -> Result<Duration, String> {
    if words.trim().eq_ignore_ascii_case("forever") {
        return Ok(Duration::MAX);
    }
    text::parse_duration(words).map_err(|fix| format!("{fix}, or `forever`"))
}
