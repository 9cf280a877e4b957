//! The JSON that the commands print. The published schema is made from these types, and from those
//! of the library that they hold.

mod lists;
pub(super) mod report;
