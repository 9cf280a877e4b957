//! Loading edge boards. The tests that load cards start XRT, and are in `on_cards`.

mod emulated_board;
pub mod kria;
mod switching;
