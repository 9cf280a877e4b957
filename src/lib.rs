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
//! # The modules
//!
//! The names at the root are all that a host program needs. The modules have the rest, for a tool that
//! shows its reasoning. What this documentation leaves out is there for the command, and may change in
//! any release.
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

mod archive;
#[doc(hidden)]
pub mod backend;
pub mod binary;
pub mod catalog;
pub mod companion;
pub mod config;
pub mod device;
mod error;
mod exclude;
pub mod explain;
mod host;
mod input;
pub mod launch;
mod lease;
mod limits;
pub mod load;
pub mod matching;
#[doc(hidden)]
pub mod messages;
mod os;
mod package;
mod pci;
#[doc(hidden)]
pub mod plan;
pub mod scan;
#[doc(hidden)]
pub mod text;
mod xrt_ini;

/// The OpenCL bindings, whose types the handles of a [`Card`] have.
pub use opencl3;
/// The crate that reads binaries, whose types a [`Binary`] and a [`Device`] are made of.
pub use xclbin;

pub use backend::partition::{Partition, partition};
pub use binary::Binary;
pub use config::Config;
pub use device::{Device, Inventory};
pub use error::{Error, ErrorKind};
pub use host::judge;
pub use launch::{Buffer, Launcher, Run};
pub use load::{Card, Cards, Request, Selection, Unit};
pub use matching::Verdict;
#[doc(hidden)]
pub use os::{cores, process};
pub use scan::scan;
