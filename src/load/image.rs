//! Reads a chosen binary again, since it may have been rebuilt since the scan.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;

use crate::error::Problem;
use crate::xclbin::{self, Binary, Damage, Depth, FileSource, Source};
use crate::{limits, os};

/// A private copy of a binary, and the description of those very bytes. A mapping would let a
/// later write change what was checked, and a truncation raise SIGBUS.
pub(super) struct Image {
    pub bytes: Vec<u8>,
    pub binary: Binary,
}

impl Image {
    pub(super) fn read(scanned: &Binary) -> Result<Self, Problem> {
        let stamp = |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec());
        let copy = || -> Result<(Vec<u8>, bool), Damage> {
            limits::IMAGE.check(scanned.size)?;
            let (mut file, start) = open(scanned)?;
            let before = file.metadata()?;
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(scanned.size as usize).map_err(io::Error::from)?;
            file.seek(io::SeekFrom::Start(start))?;
            (&file).take(scanned.size).read_to_end(&mut bytes)?;
            Ok((bytes, stamp(&before) == stamp(&file.metadata()?)))
        };
        match copy().map_err(|damage| damage.at(&scanned.path))? {
            (bytes, true) => Ok(Self { binary: confirm(scanned, &bytes.as_slice())?, bytes }),
            (_, false) => Err(changed(scanned)),
        }
    }
}

fn open(binary: &Binary) -> io::Result<(File, u64)> {
    let (path, start) = binary.location();
    Ok((os::open(path)?, start))
}

/// The full description of a binary that was scanned briefly.
pub(crate) fn describe_fully(scanned: &Binary) -> Result<Binary, Problem> {
    let unreadable = |error| Problem::io(&scanned.path, &error);
    let (file, start) = open(scanned).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len().saturating_sub(start);
    confirm(scanned, &FileSource { file: &file, start, size, head: &[] })
}

fn confirm(scanned: &Binary, source: &dyn Source) -> Result<Binary, Problem> {
    match xclbin::describe(&scanned.path, source, Depth::Full) {
        Ok(binary) if binary.is_same_build(scanned) => {
            Ok(Binary { embedded: scanned.embedded.clone(), ..binary })
        }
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
