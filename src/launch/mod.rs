//! Runs a kernel from safe Rust, after checking its arguments against what the binary says.
//!
//! `launcher`, `buffer` and `run` are the public types. `parameter` has the checks, and `runtime`
//! has the few calls that they need of XRT, which `opencl` and `native` make.

pub use self::arguments::{KernelArgument, KernelArguments, Plain};
pub use self::buffer::Buffer;
pub use self::launcher::Launcher;
pub use self::run::Run;

pub(crate) mod arguments;
pub(crate) mod buffer;
pub(crate) mod launcher;
#[cfg(feature = "xrt")]
pub(crate) mod native;
pub(crate) mod opencl;
mod parameter;
pub(crate) mod run;
pub(crate) mod runtime;
pub(crate) mod storage;
mod units;
