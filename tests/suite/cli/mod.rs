//! What the command prints.

mod describing;
mod explaining;
mod manual;
mod output;
mod snapshots;
mod wrappers;
