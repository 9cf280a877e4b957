//! Reading binaries: real ones, damaged ones, and those at the limits.

mod corpus;
pub mod damage;
mod full_elfs;
mod limits;
mod xrt_reader;
