//! A job's name and its binary's path, for people to read. Like a notice, each is the name of a socket.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{self, Path};

use crate::text;

pub(super) const PREFIX: &str = "xclmatch-label/";
/// A socket's name has 107 bytes at most.
const LONGEST: usize = 107;

/// Keeps a label up until it is dropped.
pub(super) type Label = Option<UnixDatagram>;

/// A text that is too long loses its start, since the end of a path says the most.
pub(super) fn post(key: &str, text: &str) -> Label {
    let (head, text) = (format!("{PREFIX}{key}/"), text::printable(text));
    let room = LONGEST - head.len();
    let name = if text.len() <= room {
        format!("{head}{text}")
    } else {
        let start = (text.len() + 3 - room..).find(|&at| text.is_char_boundary(at))?;
        format!("{head}...{}", &text[start..])
    };
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name).ok()?).ok()
}

pub(super) fn post_path(key: &str, file: &Path) -> Label {
    post(key, &text::path(&path::absolute(file).ok()?))
}
