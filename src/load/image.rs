//! Reads a chosen binary again, since it may have been rebuilt since the scan.

use std::fs::Metadata;
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use xclbin::{Description, Source};

use crate::backend::Image;
use crate::binary::Binary;
use crate::binary::file::{self, FileSource};
use crate::error::Error;
use crate::os::sealed::Sealed;
use crate::{archive, limits, os};

/// Returns a sealed copy of a binary, unless its file has changed since the scan.
pub(super) fn seal(scanned: &Binary) -> Result<Image, Error> {
    let within_limit = limits::IMAGE.check(scanned.size);
    within_limit.map_err(|exceeded| file::explain(&scanned.path, exceeded.into()))?;
    let bytes = match (&scanned.archive, &scanned.in_memory) {
        (Some(archive), _) => unpack(scanned, archive)?,
        (_, Some(bytes)) => Sealed::copy(bytes.0.take(scanned.size))
            .map_err(|error| Error::io(&scanned.path, &error))?,
        (None, None) => copy(scanned)?,
    };
    Ok(Image { binary: confirm(scanned, &bytes.bytes())?, bytes: Arc::new(bytes) })
}

fn copy(scanned: &Binary) -> Result<Sealed, Error> {
    let stamp = |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec());
    let unless_changed = || {
        let (path, start) = scanned.location();
        let mut file = os::open(path)?;
        let before = file.metadata()?;
        file.seek(io::SeekFrom::Start(start))?;
        let bytes = Sealed::copy((&file).take(scanned.size))?;
        Ok((stamp(&before) == stamp(&file.metadata()?)).then_some(bytes))
    };
    let bytes = unless_changed().map_err(|error| Error::io(&scanned.path, &error))?;
    bytes.ok_or_else(|| changed(scanned))
}

fn unpack(scanned: &Binary, archive: &Path) -> Result<Sealed, Error> {
    archive::read_one(archive, &scanned.path, |stream| {
        let bytes = Sealed::copy(stream.take(scanned.size))?;
        // A zip checks a member's checksum at its end.
        io::copy(stream, &mut io::sink())?;
        Ok(bytes)
    })?
    .ok_or_else(|| changed(scanned))
}

/// Returns a binary with all its details, unless its file has changed since the scan.
pub(crate) fn read_again(scanned: &Binary) -> Result<Binary, Error> {
    if scanned.archive.is_some() || scanned.in_memory.is_some() {
        return Ok(scanned.clone());
    }
    let unreadable = |error| Error::io(&scanned.path, &error);
    let (path, start) = scanned.location();
    let file = os::open(path).map_err(unreadable)?;
    confirm(scanned, &FileSource::new(&file, start).map_err(unreadable)?)
}

fn confirm(scanned: &Binary, source: &dyn Source) -> Result<Binary, Error> {
    let header =
        |of: &Description| (of.uuid, of.size, of.built, of.rom_timestamp, of.image.clone());
    match xclbin::describe(source) {
        Ok(now)
            if header(&now) == header(scanned)
                && now.platform == scanned.platform
                && now.interface_uuids == scanned.interface_uuids
                && now.kernels == scanned.kernels =>
        {
            // The generation may have come from its instructions.
            Ok(Binary { description: Description { aie: scanned.aie, ..now }, ..scanned.clone() })
        }
        // A longer rebuild looks cut short in a copy of the scanned length.
        Err(xclbin::Error::Truncated { want, .. })
            if want != scanned.size && source.size() == scanned.size =>
        {
            Err(changed(scanned))
        }
        Ok(_) => Err(changed(scanned)),
        Err(damage) => Err(file::explain(&scanned.path, damage)),
    }
}

fn changed(binary: &Binary) -> Error {
    Error::input(&binary.path, "the file changed after it was matched, so it was not used")
        .with_fix("try again when the build or copy has finished")
}
