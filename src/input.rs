//! The small files that users name: inventories, reports and configs.

use std::io::{self, Read};
use std::path::Path;

use crate::error::Error;
use crate::limits::Limit;
use crate::os;

/// Reads a file or a pipe, up to `limit` bytes. `-` is standard input.
pub(crate) fn read(path: &Path, limit: Limit) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        io::stdin().take(limit.max + 1).read_to_end(&mut bytes)
    } else {
        os::open_stream(path).and_then(|file| file.take(limit.max + 1).read_to_end(&mut bytes))
    };
    read.map_err(|error| Error::io(path, &error))?;
    limit.check(bytes.len()).map_err(|exceeded| Error::input(path, exceeded))?;
    Ok(bytes)
}
