//! The rules that judge one binary on one device.

pub mod edge;
pub mod oracle;
mod programming;
mod public_reports;
mod refusals;
mod rules;
mod verdicts;
