//! Runs a kernel after checking its arguments against what the binary says. Rust, C++ and Python all
//! use this one launcher.
//!
//! | Files | Their job |
//! |---|---|
//! | `launcher`, `buffer`, `run`, `registers` | Rust's public types |
//! | `target`, `untyped`, `array`, `staging` | What the other languages use besides those |
//! | `call`, `parameter`, `work`, `npu` | The checks |
//! | `storage`, `queue`, `execution` | The order of runs, and carrying one out |
//! | `design` | Opening a binary on its device, and closing it when an NPU runs out of contexts |
//! | `xrt`, `calls` | The calls into XRT, through a table that `c_api`, `xclmatch_calls.hpp` or Python fills |

pub use self::arguments::{KernelArgument, KernelArguments, Plain};
pub use self::buffer::Buffer;
pub use self::launcher::Launcher;
#[cfg(feature = "xrt")]
pub use self::registers::Registers;
pub use self::run::Run;
#[doc(hidden)]
pub use self::{
    arguments::ArgumentValue,
    array::HostArray,
    calls::{Calls, Image, Raw},
    design::XrtHandles,
    element::{Element, Kind},
    launcher::check_can_be_launched,
    npu::Instructions,
    parameter::{Number, Parameter, Takes},
    queue::stop_watchers,
    storage::{Access, InPlace},
    target::Target,
    untyped::{UntypedBuffer, View},
};

mod arguments;
mod array;
mod buffer;
pub(crate) mod c_api;
mod call;
mod calls;
mod card;
pub(crate) mod design;
mod element;
mod execution;
mod launcher;
mod npu;
mod outcome;
mod parameter;
mod queue;
#[cfg(feature = "xrt")]
mod registers;
mod run;
#[cfg(feature = "xrt")]
pub(crate) mod shim;
mod staging;
mod storage;
mod target;
mod units;
mod untyped;
mod work;
pub(crate) mod xrt;
