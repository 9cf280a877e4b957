//! The C library. `include/xclmatch.h` is generated from it, and states who owns each pointer.

// Every function has the one contract that the header opens with: pointers are valid or NULL.
#![allow(clippy::missing_safety_doc)]

mod buffer;
mod cards;
mod launcher;
mod native;
mod request;
mod status;
