//! What differs between `find`, `load`, `run` and the library's calls.
//!
//! Each of them fills in a [`Policy`], and no stage asks who called it.

use std::path::PathBuf;

/// Which of the chosen devices are leased.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Leasing {
    /// None is, and devices that others use are chosen too.
    #[default]
    Never,
    /// Those that need a download are. The caller lets go of them right afterwards.
    ForDownload,
    /// All are, since the caller goes on to use them.
    ForUse,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Policy {
    pub leasing: Leasing,
    /// Only devices that OpenCL programs are chosen.
    pub only_opencl: bool,
    /// The caller hands on the binary's path, so a binary inside an executable is of no use.
    pub needs_file: bool,
    /// The caller shows every binary that is found, and so each is read in full.
    pub describes_all: bool,
    /// The caller hands on XRT's index, and among equal devices the lowest index is taken.
    pub needs_index: bool,
    /// Whatever can be served now is taken, even if that is not all that is wanted.
    pub accepts_shortfall: bool,
    /// After a failed download, another card is sought.
    pub tries_other_cards: bool,
    /// Under a `run`, only the devices of that job are chosen.
    pub stays_in_job: bool,
    /// Under a `run`, the job's devices are leased again, so that nested jobs take turns.
    pub subleases: bool,
    /// A card that holds its binary is opened at once to look for a lock of xclmatch 0.1.0. That
    /// saves the 10 ms that the kernel's list of locks takes to read.
    pub skips_lock_list_if_loaded: bool,
    /// The folder of the program that will use XRT, if that is not this one.
    pub program_folder: Option<PathBuf>,
}
