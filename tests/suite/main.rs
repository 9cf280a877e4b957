//! Tests through the public API and the real command, in one program so that it links once.

mod assignment;
mod choosing;
mod config;
mod corpus;
mod damage;
mod describing;
mod docs;
mod edge;
mod families;
mod fleet;
mod folders;
mod formats;
mod limits;
mod npus;
mod on_cards;
mod oracle;
mod output;
mod pasted_reports;
mod public_reports;
mod refusals;
mod rules;
mod saved_cards;
mod slurm;
mod support;
mod xrt_reader;
