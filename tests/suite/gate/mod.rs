//! `check` and `diff`.

mod ci_formats;
mod findings;
mod releases;
