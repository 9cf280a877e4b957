//! Finding binaries in folders, and telling their designs and builds apart.

mod build_trees;
mod designs;
pub mod folders;
