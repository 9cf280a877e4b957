//! `check` and `diff`.

mod apps;
mod baselines;
mod ci_formats;
mod designs;
mod findings;
mod releases;
mod signatures;
