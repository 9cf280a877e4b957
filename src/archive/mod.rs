//! Reads a tar, zip or `.deb` archive as the tree that it was made from, with nothing unpacked to
//! disk. Nothing here knows of binaries.
//!
//! `formats` lists the entries of one archive, `tree` works out what unpacking them would leave,
//! `image` does that for the layers of a container image, and `reader` shows the files of that tree
//! to the caller.

#![cfg_attr(not(feature = "archives"), allow(dead_code))]

#[cfg(feature = "archives")]
mod compression;
#[cfg(feature = "archives")]
mod formats;
pub(crate) mod image;
mod member;
#[cfg(feature = "archives")]
mod meter;
pub(crate) mod names;
mod packing;
pub(crate) mod paths;
#[cfg(feature = "archives")]
mod reader;
mod selection;
pub(crate) mod span;
#[cfg(feature = "archives")]
mod sparse;
#[cfg(feature = "archives")]
mod tree;

use std::io::{self, Read};
use std::path::Path;

use crate::error::Error;
use crate::os;

pub(crate) use self::member::{Contents, Member};
pub(crate) use self::packing::{HEAD, is_magic};
pub(crate) use self::paths::{
    archive_of, as_unpacked, has_archive_name, is_image_blob, root_of, unpacked_folder,
};
#[cfg(feature = "archives")]
pub(crate) use self::reader::read;
pub(crate) use self::selection::Selection;

/// Reads one member of an archive again. Returns `None` if the archive no longer has it.
pub(crate) fn read_one<T>(
    archive: &Path,
    wanted: &Path,
    mut read_stream: impl FnMut(&mut dyn Read) -> io::Result<T>,
) -> Result<Option<T>, Error> {
    let file = os::open(archive).map_err(|error| Error::io(archive, &error))?;
    let contents = read(archive, &file, Selection::of(wanted), |member| {
        if member.path != wanted {
            return Ok(None);
        }
        read_stream(member.stream).map(Some)
    })?;
    let Some(mut contents) = contents else { return Ok(None) };
    match contents.problems.pop() {
        Some(problem) => Err(problem),
        None => Ok(contents.files.pop()),
    }
}

#[cfg(not(feature = "archives"))]
pub(crate) fn read<T>(
    path: &Path,
    _: &std::fs::File,
    _: Selection,
    _: impl FnMut(Member) -> io::Result<Option<T>>,
) -> Result<Option<Contents<T>>, Error> {
    Err(Error::input(path, "an archive, which this build of the library does not read")
        .with_fix("unpack it, or turn on the crate's `archives` feature"))
}
