//! The JSON that the commands print. The published schema is made from these types.
//!
//! They are private, and repeat the library's fields on purpose. The library's types can then
//! change, and the JSON changes only when a file here does.

mod binary;
mod kernel;
mod lists;
pub(super) mod report;
mod trouble;
