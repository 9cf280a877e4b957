//! From a plan to programmed cards: lease, read, check again, download, confirm.

mod card;
mod cause;
#[cfg(feature = "cli")]
pub(crate) mod detached;
mod image;
mod lease;
mod program;
mod request;
mod reserve;
mod shortfall;

pub use card::{Card, Cards, Failure, Selection, Unit};
pub(crate) use image::describe_fully;
pub(crate) use lease::LEASE_VARIABLE;
pub use request::Request;
pub(crate) use reserve::{Claim, Reservation, Task};
