//! Tests through the public API and the real command, in one program so that it links once. The folders
//! follow those of `src`.

mod archive;
mod binary;
mod catalog;
mod cli;
mod companion;
mod device;
mod fleet;
mod gate;
mod load;
mod matching;
mod on_cards;
mod plan;
mod project;
mod scan;
mod support;
