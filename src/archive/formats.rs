//! Lists the entries of one tar, zip or `.deb` archive, in the order in which they are stored.
//!
//! An archive is read up to its end mark, so that one that was cut short is an error.

use std::io::{self, Read};

use zerocopy::FromBytes;
use zip::CompressionMethod;

use super::meter::{Budget, Metered};
use super::packing::{HEAD, Packing, is_zeros};
use super::span::Span;
use super::{compression, sparse};
use crate::limits;
use crate::os::sealed;

/// A tar is made of blocks of this size.
const BLOCK: u64 = 512;
/// A tar with no member is one record of zeros.
const EMPTY_TAR: u64 = 20 * BLOCK;

/// The mode of a file for which an archive has none.
const PLAIN_MODE: u32 = 0o644;

/// The bytes of a file.
pub(super) struct Data<'a> {
    pub size: u64,
    /// Its permission bits.
    pub mode: u32,
    pub stream: &'a mut dyn Read,
    /// The same bytes as `stream`, if they lie uncompressed in a file.
    pub stored: Option<Span<'a>>,
}

impl<'a> Data<'a> {
    pub(super) fn of_span(span: &'a mut Span) -> Self {
        Self { size: span.size, mode: PLAIN_MODE, stored: Some(*span), stream: span }
    }
}

pub(super) enum Entry<'a> {
    File(Data<'a>),
    /// Another name for an earlier entry, whose name it holds.
    HardLink(&'a [u8]),
    SymbolicLink(&'a [u8]),
    /// A sound file that cannot be read. It holds the reason, such as "is encrypted".
    Unreadable(&'static str),
    Folder,
    /// A pipe or a device.
    Other,
}

/// It is called with each entry's name.
type OnEntry<'a> = dyn FnMut(&[u8], Entry) -> io::Result<()> + 'a;

/// Calls `on_entry` for each entry, and pays for all that is decompressed from `expansion`.
/// Returns false if `archive` is no archive.
pub(super) fn list(archive: Data, expansion: &Budget, on_entry: &mut OnEntry) -> io::Result<bool> {
    let head = read_head(archive.stream)?;
    let stream = &mut head.as_slice().chain(archive.stream);
    let mut lister = Lister { expansion, on_entry };
    match Packing::of(&head) {
        None => Ok(false),
        Some(Packing::Tar) => lister.tar(&head, stream, archive.stored),
        Some(Packing::Deb) => lister.deb(stream, archive.stored),
        Some(Packing::Zip) => lister.zip(stream, archive.stored),
        Some(Packing::Gzip) => lister.compressed_tar(&mut compression::gzip(stream)),
        Some(Packing::Xz) => lister.compressed_tar(&mut compression::xz(stream)),
        Some(Packing::Zstd) => lister.compressed_tar(&mut compression::zstd(stream)),
    }
}

pub(super) fn read_head(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD);
    stream.take(HEAD as u64).read_to_end(&mut head)?;
    Ok(head)
}

/// Reads a stream to its end, and returns how many bytes that took.
fn drain(mut stream: impl Read) -> io::Result<u64> {
    io::copy(&mut stream, &mut io::sink())
}

/// Holds a stream in memory, so that it can be read out of order or more than once.
pub(super) fn hold_in_memory(stream: &mut dyn Read) -> io::Result<std::fs::File> {
    sealed::file_in_memory(Metered(stream, &Budget::new(limits::HELD_MEMBER)))
}

#[derive(FromBytes)]
#[repr(C)]
struct ArHeader {
    name: [u8; 16],
    _time_owner_and_mode: [u8; 32],
    size: [u8; 10],
    _end: [u8; 2],
}

/// Each of its methods returns false if the bytes turn out to be no archive.
struct Lister<'a, 'b> {
    expansion: &'a Budget,
    on_entry: &'a mut OnEntry<'b>,
}

impl Lister<'_, '_> {
    fn compressed_tar(&mut self, decoder: &mut dyn Read) -> io::Result<bool> {
        let mut plain = Metered(decoder, self.expansion);
        let head = read_head(&mut plain)?;
        if Packing::of(&head) != Some(Packing::Tar)
            || !self.tar(&head, &mut head.as_slice().chain(&mut plain), None)?
        {
            return Ok(false);
        }
        // The checksum comes last.
        drain(plain)?;
        Ok(true)
    }

    /// `head` is a copy of the stream's first bytes.
    fn tar(
        &mut self,
        head: &[u8],
        stream: &mut dyn Read,
        mut stored: Option<Span>,
    ) -> io::Result<bool> {
        if is_zeros(head) {
            return Ok(drain(stream.take(EMPTY_TAR + 1))? <= EMPTY_TAR);
        }
        // The crate cannot read the label of `tar -V`, which has no size.
        if head[156] == b'V' {
            drain(stream.take(BLOCK))?;
            if let Some(file) = stored {
                stored = Some(file.part(BLOCK, file.size.saturating_sub(BLOCK))?);
            }
        }
        // The crate keeps a long name, or a list of attributes, in memory whatever its size.
        let headers = Budget::new(limits::TAR_HEADER);
        let result = if let Some(file) = stored {
            let mut archive = tar::Archive::new(Metered(file, &headers));
            self.tar_entries(archive.entries_with_seek()?, &headers, stored)
        } else {
            let mut archive = tar::Archive::new(Metered(stream, &headers));
            self.tar_entries(archive.entries()?, &headers, None)
        };
        // The crate takes the end of the file for the end mark.
        if headers.saw_end_of_file() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        result.map(|()| true)
    }

    fn tar_entries(
        &mut self,
        entries: tar::Entries<impl Read>,
        headers: &Budget,
        stored: Option<Span>,
    ) -> io::Result<()> {
        for entry in entries {
            let mut entry = entry?;
            let mut holes = sparse::Attributes::of(&mut entry)?;
            headers.set_left(u64::MAX);
            let name = holes.name.take().unwrap_or_else(|| entry.path_bytes().into_owned());
            let kind = entry.header().entry_type();
            let mode = entry.header().mode().unwrap_or(PLAIN_MODE);
            let target = entry.link_name_bytes().unwrap_or_default().into_owned();

            if kind.is_hard_link() {
                (self.on_entry)(&name, Entry::HardLink(&target))?;
            } else if kind.is_symlink() {
                (self.on_entry)(&name, Entry::SymbolicLink(&target))?;
            } else if kind.is_gnu_sparse() {
                self.sparse_file(&name, entry.size(), mode, &mut entry)?;
            } else if kind.is_dir() || name.ends_with(b"/") {
                // The v7 format marks a folder only with the slash after its name.
                (self.on_entry)(&name, Entry::Folder)?;
            } else if !(kind.is_file() || kind.is_contiguous()) {
                (self.on_entry)(&name, Entry::Other)?;
            } else if let Some(size) = holes.size {
                self.sparse_file(&name, size, mode, &mut holes.fill_holes(&mut entry, size)?)?;
            } else {
                let size = entry.size();
                let stored = match stored {
                    Some(file) => Some(file.part(entry.raw_file_position(), size)?),
                    None => self.expansion.check(size).map(|()| None)?,
                };
                (self.on_entry)(
                    &name,
                    Entry::File(Data { size, mode, stream: &mut entry, stored }),
                )?;
            }
            // What is left of the data must not count as part of the next header.
            if stored.is_none() {
                self.finish_streamed_entry(entry)?;
            }
            headers.set_left(limits::TAR_HEADER.max);
        }
        Ok(())
    }

    fn finish_streamed_entry(&self, entry: tar::Entry<impl Read>) -> io::Result<u64> {
        if entry.header().entry_type().is_gnu_sparse() {
            // The crate fills in the holes, so they are paid for here.
            drain(Metered(entry, self.expansion))
        } else {
            drain(entry)
        }
    }

    fn sparse_file(
        &mut self,
        name: &[u8],
        size: u64,
        mode: u32,
        filled: &mut dyn Read,
    ) -> io::Result<()> {
        let stream = &mut Metered(filled, self.expansion);
        (self.on_entry)(name, Entry::File(Data { size, mode, stream, stored: None }))
    }

    fn zip(&mut self, stream: &mut dyn Read, stored: Option<Span>) -> io::Result<bool> {
        // A zip's directory is at its end, so a zip cannot be read as a stream.
        let Some(file) = stored else {
            let copy = hold_in_memory(stream)?;
            return self.zip(stream, Some(Span::whole(&copy)?));
        };
        let directory = Budget::new(limits::ZIP_DIRECTORY);
        let mut archive = zip::ZipArchive::new(io::BufReader::new(Metered(file, &directory)))?;
        limits::MEMBERS.check(archive.len())?;
        directory.set_left(u64::MAX);
        for index in 0..archive.len() {
            let listed = archive.by_index_data(index)?;
            // Some programs on Windows put backslashes between folders.
            let mut name = listed.name_raw().to_owned();
            for byte in name.iter_mut().filter(|byte| **byte == b'\\') {
                *byte = b'/';
            }
            let method = listed.compression();
            if name.ends_with(b"/") {
                (self.on_entry)(&name, Entry::Folder)?;
            } else if listed.encrypted() {
                (self.on_entry)(&name, Entry::Unreadable("is encrypted"))?;
            } else if ![CompressionMethod::Stored, CompressionMethod::Deflated].contains(&method) {
                (self.on_entry)(&name, Entry::Unreadable("is not compressed with deflate"))?;
            } else {
                self.zip_entry(&name, archive.by_index(index)?, file)?;
            }
        }
        Ok(true)
    }

    fn zip_entry(
        &mut self,
        name: &[u8],
        entry: zip::read::ZipFile<impl Read>,
        file: Span,
    ) -> io::Result<()> {
        if entry.is_symlink() {
            let mut target = Vec::new();
            entry.take(limits::NAME.max + 1).read_to_end(&mut target)?;
            return (self.on_entry)(name, Entry::SymbolicLink(&target));
        }
        let size = entry.size();
        let mode = entry.unix_mode().unwrap_or(PLAIN_MODE);
        let stored = match (entry.compression(), entry.data_start()) {
            (CompressionMethod::Stored, Some(start)) => Some(file.part(start, size)?),
            _ => None,
        };
        let stream = &mut Metered(entry, self.expansion);
        (self.on_entry)(name, Entry::File(Data { size, mode, stream, stored }))
    }

    /// A package's files are those of its `data.tar`, and their paths leave that name out.
    fn deb(&mut self, stream: &mut dyn Read, stored: Option<Span>) -> io::Result<bool> {
        let mut position = drain(stream.take(b"!<arch>\n".len() as u64))?;
        // Only the version, the control files and perhaps a signature come before the data.
        for _ in 0..8 {
            let mut bytes = [0; size_of::<ArHeader>()];
            stream.read_exact(&mut bytes)?;
            position += bytes.len() as u64;
            let header: ArHeader = zerocopy::transmute!(bytes);
            let size = String::from_utf8_lossy(&header.size);
            let size: u64 = size.trim().parse().map_err(io::Error::other)?;
            if header.name.starts_with(b"data.tar") {
                let stored = stored.map(|file| file.part(position, size)).transpose()?;
                let stream = &mut stream.take(size);
                return self.deb_data(Data { size, mode: PLAIN_MODE, stream, stored });
            }
            position += drain(stream.take(size.next_multiple_of(2)))?;
        }
        Err(io::Error::other("the package has no data.tar"))
    }

    fn deb_data(&mut self, data: Data) -> io::Result<bool> {
        let head = read_head(data.stream)?;
        if head.len() < data.size.min(HEAD as u64) as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let data = Data { stream: &mut head.as_slice().chain(data.stream), ..data };
        if Packing::of(&head) != Some(Packing::Deb) && list(data, self.expansion, self.on_entry)? {
            return Ok(true);
        }
        let cause = "the package's data is not a tar in gzip, xz or zstd";
        Err(io::Error::new(io::ErrorKind::Unsupported, cause))
    }
}
