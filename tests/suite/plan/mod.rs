//! Choosing a binary for each device.

mod assignment;
mod choosing;
mod right_build;
