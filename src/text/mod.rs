//! Text on its way in from users' files, and on its way out to people.

mod decoding;
mod escape;
pub(crate) mod json;
mod phrase;

pub(crate) use decoding::{check_decoded, decode};
pub(crate) use escape::{is_control, lines, path, printable, serialize_path, shell_word};
pub(crate) use json::scalar;
pub(crate) use phrase::{abridged_list, count, join, similar, time};
