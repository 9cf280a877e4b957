//! The config, and the shells that xclmatch knows or learns.

mod config;
mod shell_sources;
