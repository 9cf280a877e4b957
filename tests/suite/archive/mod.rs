//! Binaries inside archives.

mod archive_as_tree;
pub mod packers;
