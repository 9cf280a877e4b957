//! Says what a file is that was expected to be a binary.

use std::path::Path;

use goblin::elf::header::ELFMAG;
use memchr::memmem;

use crate::binary::file;
use crate::error::Error;
use crate::{archive, companion, os};

/// The length of a binary's header.
const HEADER: u64 = 456;

pub(super) fn name(path: &Path, head: &[u8]) -> Error {
    let is_stub = os::has_ending(path, &["link"]);
    let text = String::from_utf8_lossy(head)
        .trim_start_matches(['\u{feff}', '\n', '\r', ' '])
        .to_lowercase();
    let (what, fix) = match head {
        [0xfd, b'7', b'z', b'X', b'Z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            ("compressed, and not a tar archive", "unpack it")
        }
        [b'B', b'Z', b'h', ..] | [b'7', b'z', 0xbc, ..] | [0xed, 0xab, 0xee, 0xdb, ..] => (
            "a bzip2, 7z or RPM archive, which is not read",
            "unpack it, or pack it as a .tar.gz or a .zip",
        ),
        [] => ("an empty file, not a binary", "check that its build or copy finished"),
        _ if companion::is_lfs_pointer(head) => {
            ("a Git LFS pointer, not the binary itself", "run `git lfs pull`")
        }
        _ if text.trim_start_matches(['{', '\r', '\n', ' ']).starts_with("\"schema\"") => (
            "saved output of xclmatch, not a binary",
            "give a baseline as the OLD of `diff`, and an inventory to --cards",
        ),
        _ if is_stub || (text.starts_with('{') && text.contains("\"url\"")) => (
            "a PYNQ .link stub, not the binary itself",
            "download the binary from the URL inside it",
        ),
        [0x1f, 0x8b, ..] => ("gzip-compressed, not a binary", "unpack it with `gunzip`"),
        [b'P', b'K', 3, 4, ..] => name_zip(path, head),
        _ if archive::has_archive_name(path) => (
            "not the archive that its name promises, or cut short",
            "copy it again from its source",
        ),
        _ if head.starts_with(ELFMAG) => (
            "an executable or library with no binary found in it",
            "name the .xclbin that it loads",
        ),
        _ if text.contains("xclbin information") => {
            ("an xclbinutil report, not a binary", "name the .xclbin that it describes")
        }
        _ if text.starts_with("<!doctype html") || text.starts_with("<html") => {
            ("a web page, not a binary", "download the raw file")
        }
        _ if b"xclbin2\0".starts_with(head) => {
            let cut = xclbin::Error::Truncated { have: head.len() as u64, want: HEADER };
            return file::explain(path, cut);
        }
        _ => return file::explain(path, xclbin::Error::Magic),
    };
    Error::input(path, what).with_fix(fix)
}

/// Returns what a zip with no binary in it is, and the fix. The head of a zip holds the name of
/// its first member.
fn name_zip(path: &Path, head: &[u8]) -> (&'static str, &'static str) {
    let starts_as_xsa = ["xsa.json", "xsa.xml", "sysdef.xml", ".hwh", "aie_primitive.json"]
        .iter()
        .any(|name| memmem::find(head, name.as_bytes()).is_some());
    if os::has_ending(path, &["xo"]) {
        ("a Vitis kernel object (.xo), not a linked binary", "link it with `v++ --link`")
    } else if os::has_ending(path, &["xsa"]) || starts_as_xsa {
        (
            "a hardware design from Vivado (.xsa), not a binary that XRT loads",
            "name the .xclbin that Vitis built for this design; for Versal, `v++ --package` makes it",
        )
    } else {
        ("a zip archive with no binary in it", "name the .xclbin, or the archive that holds it")
    }
}
