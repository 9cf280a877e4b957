//! Who gets what: the demand, the choice of binaries, the shortfall, and the gate of `check`.
//! Nothing here reads a file or touches a device.

mod assign;
pub(crate) mod choose;
pub(crate) mod demand;
pub(crate) mod drift;
#[cfg(feature = "cli")]
pub(crate) mod gate;
pub(crate) mod miss;
pub(crate) mod shortfall;
pub(crate) mod signature;
pub(crate) mod standing;
