//! Reads a chosen binary again, since it may have been rebuilt since the scan.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use crate::error::Problem;
use crate::os::sealed::Sealed;
use crate::xclbin::Binary;
use crate::xclbin::damage::Damage;
use crate::xclbin::depth::Depth;
use crate::xclbin::describe;
use crate::xclbin::source::{FileSource, Source};
use crate::{archive, limits, os};

/// A sealed copy of a binary, and the description of those very bytes.
#[derive(Clone)]
pub(crate) struct Image {
    pub bytes: Arc<Sealed>,
    pub binary: Binary,
}

impl Image {
    pub(crate) fn read(scanned: &Binary) -> Result<Self, Problem> {
        let within_limit = limits::IMAGE.check(scanned.size);
        within_limit.map_err(|exceeded| Damage::from(exceeded).at(&scanned.path))?;
        let bytes = match (&scanned.archive, &scanned.in_memory) {
            (Some(archive), _) => unpack(scanned, archive)?,
            (_, Some(bytes)) => Sealed::copy(bytes.0.take(scanned.size))
                .map_err(|error| Problem::io(&scanned.path, &error))?,
            (None, None) => copy(scanned)?,
        };
        Ok(Self { binary: confirm(scanned, &bytes.bytes())?, bytes: Arc::new(bytes) })
    }
}

fn copy(scanned: &Binary) -> Result<Sealed, Problem> {
    let stamp = |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec());
    let unless_changed = || -> Result<Option<Sealed>, Damage> {
        let (mut file, start) = open(scanned)?;
        let before = file.metadata()?;
        file.seek(io::SeekFrom::Start(start))?;
        let bytes = Sealed::copy((&file).take(scanned.size))?;
        Ok((stamp(&before) == stamp(&file.metadata()?)).then_some(bytes))
    };
    unless_changed().map_err(|damage| damage.at(&scanned.path))?.ok_or_else(|| changed(scanned))
}

fn unpack(scanned: &Binary, archive: &Path) -> Result<Sealed, Problem> {
    archive::read_one(archive, &scanned.path, |stream| {
        let bytes = Sealed::copy(stream.take(scanned.size))?;
        // A zip checks a member's checksum at its end.
        io::copy(stream, &mut io::sink())?;
        Ok(bytes)
    })?
    .ok_or_else(|| changed(scanned))
}

fn open(binary: &Binary) -> io::Result<(File, u64)> {
    let (path, start) = binary.location();
    Ok((os::open(path)?, start))
}

/// Returns the full description of a binary that was scanned briefly.
pub(crate) fn describe_fully(scanned: &Binary) -> Result<Binary, Problem> {
    if scanned.archive.is_some() || scanned.in_memory.is_some() {
        return Ok(scanned.clone());
    }
    let unreadable = |error| Problem::io(&scanned.path, &error);
    let (file, start) = open(scanned).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len().saturating_sub(start);
    confirm(scanned, &FileSource { file: &file, start, size, head: &[] })
}

fn confirm(scanned: &Binary, source: &dyn Source) -> Result<Binary, Problem> {
    match describe::describe(&scanned.path, source, Depth::Full) {
        Ok(binary) if binary.is_same_build(scanned) => Ok(binary.with_surroundings_of(scanned)),
        // A longer rebuild looks cut short in a copy of the scanned length.
        Err(Damage::Truncated { want, .. })
            if want != scanned.size && source.size() == scanned.size =>
        {
            Err(changed(scanned))
        }
        Ok(_) => Err(changed(scanned)),
        Err(damage) => Err(damage.at(&scanned.path)),
    }
}

fn changed(binary: &Binary) -> Problem {
    Problem::new(&binary.path, "the file changed after it was matched, so it was not used")
        .fix("try again when the build or copy has finished")
}
