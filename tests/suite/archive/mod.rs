//! Binaries inside archives.

mod archive_as_tree;
mod images;
pub mod packers;
