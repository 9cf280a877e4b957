//! The project's own promises: its docs, its stored formats and its layers.

pub mod docs;
mod formats;
mod imports;
