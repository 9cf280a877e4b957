//! The instructions and the models that go with a binary.

mod footprints;
pub mod instructions_and_models;
mod pairs;
