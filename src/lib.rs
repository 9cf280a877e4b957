//! Finds Xilinx/AMD FPGA binaries (`.xclbin`) by content, pairs each with the devices that it
//! fits, says why the others do not, and loads them.
//!
//! A host program asks for a kernel, and gets it on every card that can run it:
//!
//! ```no_run
//! let cards = xclmatch::Request::new("vadd").path("bins").load()?;
//! for card in &cards {
//!     let (context, program, kernel) = (card.context(), card.program(), card.kernel());
//!     println!("{}: {}", card.device().id, card.reason());
//! }
//! # Ok::<(), xclmatch::Error>(())
//! ```
//!
//! The steps before loading need no card, XRT, OpenCL or privilege:
//!
//! ```
//! use xclmatch::{Config, Inventory, Verdict};
//!
//! let config = Config::default();
//! let u55c = Inventory::from_shells(["xilinx_u55c_gen3x16_xdma_base_3"], &config)?;
//! let scan = xclmatch::scan(["fixtures/bins/old/vadd.xclbin"])?;
//! let found = xclmatch::judge(&scan.binaries[0], &u55c.devices[0], &config);
//! assert_eq!(found.verdict, Verdict::Incompatible);
//! assert!(found.reasons[0].message.contains("xilinx_u55c_gen3x16_xdma_base_2"));
//! # Ok::<(), xclmatch::Error>(())
//! ```
//!
//! The library never prints, exits or changes the environment. Build it with
//! `default-features = false` to leave out the command and its terminal crates, and add the
//! feature `archives` to read binaries inside archives.

#![deny(missing_docs)]
// Some helpers serve only the command. The default build still reports what nothing uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod archive;
mod backend;
mod catalog;
#[cfg(feature = "cli")]
mod cli;
mod companion;
mod config;
mod device;
#[cfg(feature = "cli")]
mod diff;
#[cfg(feature = "cli")]
mod doctor;
mod error;
#[cfg(feature = "cli")]
mod fleet;
mod host;
mod ids;
mod input;
#[cfg(feature = "cli")]
mod job;
mod lease;
mod limits;
mod load;
mod matching;
mod os;
mod package;
mod plan;
mod scan;
mod text;
mod xclbin;
mod xrt_ini;

/// The OpenCL bindings whose types [`Card`] and [`Unit`] hand out.
pub use opencl3;
/// The type of a binary's UUID.
pub use uuid::Uuid;

pub use backend::partition::{Partition, partition};
pub use backend::{Download, Refusal, Step};
/// The entry point of the command, which is not part of the library's API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as command_main;
pub use companion::{Companion, CompanionKind};
pub use config::Config;
pub use device::Device;
pub use device::amdxdna::Npu;
pub use device::emulation::Emulation;
pub use device::holder::Holder;
pub use device::inventory::Inventory;
pub use device::state::State;
pub use error::{Error, ErrorKind, Problem};
pub use ids::edge::Soc;
pub use ids::pci::PciAddress;
pub use ids::platform::PlatformName;
pub use ids::{Architecture, Family, Processor, ShellUuid};
pub use load::card::{Card, Cards, Unit};
pub use load::error::Failure;
pub use load::loaded::{Leased, Loaded, Selection};
pub use load::request::Request;
pub use matching::{Match, Reason, Rule, Verdict, judge};
pub use scan::search::Search;
pub use scan::{Scan, scan};
pub use xclbin::aie::{AiePartition, Evidence};
pub use xclbin::build::{Build, SystemClock};
pub use xclbin::container::Section;
pub use xclbin::kernel::{Argument, Connection, Kernel, Port, UnitLayout};
pub use xclbin::tables::{Clock, Memory};
pub use xclbin::{Binary, Embedding, Format, Target};
