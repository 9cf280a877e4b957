//! Text on its way in from users' files, and on its way out to people.
//!
//! Names and paths come from files as they are. Pass them through [`printable`] before you show them.

mod decoding;
mod duration;
mod escape;
pub(crate) mod json;
mod phrase;
pub(crate) mod terms;

pub use decoding::decode;
pub(crate) use decoding::{check_decoded, plain};
pub use duration::{duration, parse_duration};
pub(crate) use escape::shell_word;
pub use escape::{file_name, is_control, lines, path, printable, serialize_path};
pub(crate) use json::scalar;
pub(crate) use phrase::similar;
pub use phrase::{abridged_list, abridged_list_by, count, join, size, time};
pub use terms::Interface;
