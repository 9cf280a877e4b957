//! What the command prints.

mod describing;
mod manual;
mod output;
mod snapshots;
mod wrappers;
