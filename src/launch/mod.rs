//! Runs a kernel from safe Rust, after checking its arguments against what the binary says.
//!
//! `launcher`, `buffer`, `run` and `registers` have the public types. `parameter`, `work` and `npu`
//! have the checks. `storage` and `queue` put runs in order, and `execution` carries one out. `xrt` makes the
//! calls, with the functions that `c_api` finds for a card from `load`, or with those of `native`.

pub use self::arguments::{KernelArgument, KernelArguments, Plain};
pub use self::buffer::Buffer;
pub use self::launcher::Launcher;
#[cfg(feature = "xrt")]
pub use self::registers::Registers;
pub use self::run::Run;

mod arguments;
mod buffer;
pub(crate) mod c_api;
pub(crate) mod card;
mod execution;
mod launcher;
#[cfg(feature = "xrt")]
pub(crate) mod native;
mod npu;
mod outcome;
mod parameter;
pub(crate) mod queue;
#[cfg(feature = "xrt")]
mod registers;
mod run;
mod storage;
mod units;
mod work;
pub(crate) mod xrt;
