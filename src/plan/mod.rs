//! Who gets what: the choice of binaries, the queue for cards, and what a release leaves out.
//!
//! Nothing here reads a file, looks at a clock or touches a device.

pub use self::coverage::{Gap, Need, gaps, needs};
pub use self::demand::Demand;
pub use self::drift::{Drift, drifts};
pub use self::signature::KernelSpec;
pub use self::types::take_the_same;

pub(crate) mod ambiguity;
mod assign;
pub(crate) mod choice;
pub(crate) mod choose;
pub(crate) mod coverage;
pub(crate) mod decide;
pub(crate) mod demand;
pub(crate) mod drift;
pub(crate) mod miss;
pub(crate) mod policy;
pub(crate) mod queue;
pub(crate) mod shortfall;
pub(crate) mod signature;
pub(crate) mod standing;
pub(crate) mod suspects;
pub(crate) mod types;
