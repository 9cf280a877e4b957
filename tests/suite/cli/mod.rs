//! What the command prints.

mod describing;
mod explaining;
mod manual;
mod output;
mod pictures;
mod snapshots;
mod wrappers;
