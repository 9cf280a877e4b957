//! Who gets what: the choice of binaries, the queue for cards, and the gate of `check`.
//!
//! Nothing here reads a file, looks at a clock or touches a device.

pub(crate) mod ambiguity;
mod assign;
pub(crate) mod choice;
pub(crate) mod choose;
#[cfg(feature = "cli")]
pub(crate) mod coverage;
pub(crate) mod decide;
pub(crate) mod demand;
pub(crate) mod drift;
#[cfg(feature = "cli")]
pub(crate) mod gate;
pub(crate) mod miss;
pub(crate) mod policy;
pub(crate) mod queue;
pub(crate) mod shortfall;
pub(crate) mod signature;
pub(crate) mod standing;
pub(crate) mod suspects;
