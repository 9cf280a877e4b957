//! What differs between `find`, `load`, `run` and the library's calls.
//!
//! Each of them fills in a [`Policy`], and no stage asks who called it.

use std::path::PathBuf;
use std::time::Duration;

/// For which devices another job's lease is in the way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Leasing {
    /// For none, since the devices are not this host's.
    #[default]
    Never,
    /// For those that need a download. The caller lets go of them right afterwards.
    ForDownload,
    /// For all, since the caller names the device to a program that will use it.
    ForChoice,
    /// For all, and so is any program that has the device open. The caller goes on to use them.
    ForUse,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Policy {
    pub leasing: Leasing,
    /// The caller takes no lease of its own.
    pub only_looks: bool,
    /// The caller loads nothing, and so may be given the devices of an inventory.
    pub takes_saved_devices: bool,
    /// Only devices that OpenCL programs are chosen.
    pub only_opencl: bool,
    /// An NPU gets each of the designs that are named, and not just one of them.
    pub loads_every_design: bool,
    /// The caller hands on the binary's path, so a binary inside an executable is of no use.
    pub needs_file: bool,
    /// Every device that fits is wanted. Those that are free are taken now, and the others later.
    pub goes_card_by_card: bool,
    /// The devices get XRT's indexes, and among equal devices the lowest is chosen.
    pub needs_indexes: bool,
    /// A card that fails is replaced by another.
    pub tries_other_cards: bool,
    /// Under a `run`, the job's devices are leased again, so that nested jobs take turns.
    pub leases_inside_job: bool,
    /// Under a `run`, only the devices of that job are chosen.
    pub stays_in_job: bool,
    /// What the job calls itself to the others.
    pub job_name: Option<String>,
    /// How long the job may run, which it tells the others.
    pub time_limit: Option<Duration>,
    /// The folder of the program that will use XRT, if that is not this one.
    pub program_folder: Option<PathBuf>,
}
