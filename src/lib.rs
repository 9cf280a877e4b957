//! Finds Xilinx/AMD FPGA binaries (`.xclbin`) by content, pairs each with the devices that it
//! fits, says why the others do not, and loads them.
//!
//! # From a folder to a result
//!
//! Ask for a kernel, and get it on every card that can run it. Each card is leased, so no other job
//! takes it meanwhile. A [`Launcher`] then checks your arguments against the binary, and runs it:
//!
//! ```no_run
//! let cards = xclmatch::Request::new("vadd").path("bins").load()?;
//! let vadd = cards[0].launcher("vadd")?;
//! let a = vadd.buffer("in1", &[1, 2, 3])?;
//! let b = vadd.buffer("in2", &[10, 20, 30])?;
//! let mut out = vadd.zeroed::<i32>("out", 3)?;
//! vadd.run((&a, &b, &mut out, 3u32))?;
//! assert_eq!(out.to_vec()?, [11, 22, 33]);
//! # Ok::<(), xclmatch::Error>(())
//! ```
//!
//! # Without a card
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
//! # The names, by task
//!
//! | To | Start with | And you meet |
//! |---|---|---|
//! | Load | [`Request`] | [`Cards`], [`Card`], [`Unit`], [`Failure`]; with `xrt`, `NativeCard` and `NativeUnit` |
//! | Run a kernel | [`Launcher`] | [`Buffer`], [`Run`], [`Plain`], [`KernelArgument`], [`KernelArguments`] |
//! | Make XRT's calls yourself | [`Request::select`], [`Request::load_with`], [`partition`] | [`Selection`], [`Loaded`], [`Leased`], [`Download`], [`Refusal`], [`Step`], [`Partition`], [`opencl3`] |
//! | Find binaries | [`scan()`], [`Search`] | [`Scan`], [`Companion`], [`CompanionKind`] |
//! | Read a binary | [`Binary`] | [`Format`], [`Target`], [`Embedding`], [`Section`], [`Memory`], [`Clock`], [`SystemClock`], [`Build`], [`AiePartition`], [`Evidence`] |
//! | Read a kernel | [`Kernel`] | [`Argument`], [`Port`], [`UnitLayout`], [`Connection`] |
//! | List devices | [`Inventory`], [`Config`] | [`Device`], [`State`], [`Holder`], [`Npu`], [`Emulation`] |
//! | Judge a pair | [`judge`] | [`Match`], [`Verdict`], [`Reason`], [`Rule`] |
//! | Compare identifiers | [`Family`], [`PlatformName`] | [`PciAddress`], [`ShellUuid`], [`Uuid`], [`Soc`], [`Architecture`], [`Processor`] |
//! | Handle a failure | [`Error`] | [`ErrorKind`], [`Problem`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli`, the default | The command and its terminal crates. A host program leaves it out with `default-features = false` |
//! | `archives` | Binaries inside tar, zip and `.deb` files |
//! | `xrt` | `Request::load_native`, which serves NPUs too. It needs XRT's headers and a C++ compiler to build |
//!
//! The library never prints, exits or changes the environment.

#![deny(missing_docs)]
// Some helpers serve only the command. The default build still reports what nothing uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod archive;
mod backend;
mod binary;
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
mod exclude;
#[cfg(feature = "cli")]
mod fleet;
mod host;
mod input;
#[cfg(feature = "cli")]
mod job;
mod launch;
mod lease;
mod limits;
mod load;
mod matching;
mod os;
mod package;
mod pci;
mod plan;
mod scan;
mod text;
mod xrt_ini;

/// The OpenCL bindings whose types [`Card`] and [`Unit`] hand out.
pub use opencl3;
/// The type of a binary's UUID.
pub use uuid::Uuid;

pub use backend::partition::{Partition, partition};
pub use backend::{Download, Refusal, Step};
pub use binary::{Binary, Embedding};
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
pub use launch::arguments::{KernelArgument, KernelArguments, Plain};
pub use launch::buffer::Buffer;
pub use launch::launcher::Launcher;
pub use launch::run::Run;
pub use load::card::{Card, Cards, Unit};
pub use load::error::Failure;
pub use load::loaded::{Leased, Loaded, Selection};
#[cfg(feature = "xrt")]
pub use load::native_card::{NativeCard, NativeUnit};
pub use load::request::Request;
pub use matching::{Match, Reason, Rule, Verdict, judge};
pub use pci::PciAddress;
pub use scan::search::Search;
pub use scan::{Scan, scan};
/// The crate that reads binaries, whose types [`Binary`] and [`Device`] are made of.
pub use xclbin;
