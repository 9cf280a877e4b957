//! Everything that calls OpenCL. The library is loaded at run time, on the first such call.
//!
//! Only OpenCL 1.2 entry points are used, since XRT crashes on some later ones.

pub(crate) mod icd;
mod partition;
#[cfg(feature = "cli")]
pub(crate) mod platforms;
mod runtime;
mod settled;
pub(crate) mod setup;

pub(crate) use opencl3::context::Context;
pub(crate) use opencl3::device::Device as ClDevice;
pub(crate) use opencl3::kernel::Kernel as ClKernel;
pub(crate) use opencl3::program::Program;
pub(crate) use partition::Slice;
pub use partition::{Partition, partition};
pub(crate) use runtime::{Opened, Programmed, Refusal, Runtime};

pub(crate) use settled::Settled;

/// The name of XRT's platform.
const XILINX: &str = "Xilinx";
