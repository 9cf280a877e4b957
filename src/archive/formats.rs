//! Walks tar, zip and `.deb` archives, and those inside them. Each is read to its end mark, so that
//! one that was cut short is an error.

use std::cell::{Cell, RefCell};
use std::io::{self, Read};
use std::path::Path;

use zerocopy::FromBytes;

use super::meter::{Allowance, Metered};
use super::span::Span;
use super::{HEAD, Member, Packing, Visitor, compression, has_archive_name, member_path};
use crate::limits::{self, Limit};
use crate::os::sealed::Sealed;

/// On top of its fixed allowance, an archive may expand to so many times its size.
const EXPANSION: u64 = 100;

pub(super) struct Walker<'a, 'b> {
    visitor: RefCell<&'a mut Visitor<'b>>,
    expansion: Allowance,
    members: Cell<u64>,
}

/// An archive's path, and how many archives hold it, itself included.
#[derive(Clone, Copy)]
struct Nesting<'a> {
    path: &'a Path,
    level: u64,
}

#[derive(FromBytes)]
#[repr(C)]
struct ArHeader {
    name: [u8; 16],
    _time_owner_and_mode: [u8; 32],
    size: [u8; 10],
    _end: [u8; 2],
}

fn head_of(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD);
    stream.take(HEAD as u64).read_to_end(&mut head)?;
    Ok(head)
}

fn drain(mut stream: impl Read) -> io::Result<()> {
    io::copy(&mut stream, &mut io::sink()).map(drop)
}

impl<'a, 'b> Walker<'a, 'b> {
    pub(super) fn new(size: u64, visitor: &'a mut Visitor<'b>) -> Self {
        let limit: Limit = limits::EXPANSION.raised_by(size.saturating_mul(EXPANSION));
        let expansion = Allowance::new(limit);
        Self { visitor: visitor.into(), expansion, members: 0.into() }
    }

    pub(super) fn open(&self, path: &Path, file: Span) -> io::Result<bool> {
        self.archive(Nesting { path, level: 1 }, &mut { file }, Some(file))
    }

    /// Gives whether it was an archive. `stored` is the same bytes as `stream`, where they lie in a file.
    fn archive(
        &self,
        nesting: Nesting,
        stream: &mut dyn Read,
        stored: Option<Span>,
    ) -> io::Result<bool> {
        limits::NESTING.check(nesting.level)?;
        let head = head_of(stream)?;
        let stream = &mut head.as_slice().chain(stream);
        match (Packing::of(&head), stored) {
            (None, _) => return Ok(false),
            (Some(Packing::Tar), _) => self.tar(nesting, stream, stored)?,
            (Some(Packing::Deb), _) => self.deb(nesting, stream, stored)?,
            (Some(Packing::Zip), Some(stored)) => self.zip(nesting, stored)?,
            // A zip's directory is at its end, so it cannot be read as a stream.
            (Some(Packing::Zip), None) => {
                let copy = Sealed::copy(Metered(stream, &Allowance::new(limits::INNER_ZIP)))?;
                let (file, size) = copy.into_file();
                self.zip(nesting, Span::new(&file, 0, size))?;
            }
            (Some(compressed), _) => {
                let mut plain = Metered(compression::decoder(compressed, stream), &self.expansion);
                let head = head_of(&mut plain)?;
                if Packing::of(&head) != Some(Packing::Tar) {
                    return Ok(false);
                }
                self.tar(nesting, &mut head.as_slice().chain(&mut plain), None)?;
                // The checksum comes last.
                drain(plain)?;
            }
        }
        Ok(true)
    }

    fn count(&self) -> io::Result<()> {
        self.members.set(self.members.get() + 1);
        Ok(limits::MEMBERS.check(self.members.get())?)
    }

    fn member(
        &self,
        nesting: Nesting,
        name: &[u8],
        size: u64,
        stream: &mut dyn Read,
        stored: Option<Span>,
    ) -> io::Result<()> {
        limits::NAME.check(name.len())?;
        if stored.is_none() {
            self.expansion.foresee(size)?;
        }
        let (path, head) = (&member_path(nesting.path, name), head_of(stream)?);
        let stream = &mut head.as_slice().chain(stream);
        if Packing::of(&head).is_some() && has_archive_name(path) {
            return self
                .archive(Nesting { path, level: nesting.level + 1 }, stream, stored)
                .map(drop);
        }
        let member = Member { path, number: self.members.get(), size, head: &head, stream, stored };
        self.visitor.borrow_mut()(member)
    }

    fn tar(&self, nesting: Nesting, stream: &mut dyn Read, stored: Option<Span>) -> io::Result<()> {
        // The library keeps a long name, or a list of attributes, in memory whatever its size.
        let headers = Allowance::new(limits::TAR_HEADER);
        match stored {
            Some(file) => {
                let mut archive = tar::Archive::new(Metered(file, &headers));
                self.tar_entries(nesting, archive.entries_with_seek()?, &headers, stored)
            }
            None => {
                let mut archive = tar::Archive::new(Metered(stream, &headers));
                self.tar_entries(nesting, archive.entries()?, &headers, None)
            }
        }
        .map_err(|error| {
            if headers.has_met_the_end() { io::ErrorKind::UnexpectedEof.into() } else { error }
        })
    }

    fn tar_entries(
        &self,
        nesting: Nesting,
        entries: tar::Entries<impl Read>,
        headers: &Allowance,
        stored: Option<Span>,
    ) -> io::Result<()> {
        for entry in entries {
            let mut entry = entry?;
            self.count()?;
            headers.lift();
            let (kind, size) = (entry.header().entry_type(), entry.size());
            if kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse() {
                let plain = stored.filter(|_| !kind.is_gnu_sparse());
                let part =
                    plain.map(|file| file.part(entry.raw_file_position(), size)).transpose()?;
                let name = entry.path_bytes().into_owned();
                self.member(nesting, &name, size, &mut entry, part)?;
            }
            if kind.is_gnu_sparse() {
                drain(Metered(entry, &self.expansion))?;
            } else if stored.is_none() {
                drain(entry)?;
            }
            headers.renew();
        }
        // The library takes the end of the file for the end mark.
        if headers.has_met_the_end() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    fn zip(&self, nesting: Nesting, file: Span) -> io::Result<()> {
        let directory = Allowance::new(limits::ZIP_DIRECTORY);
        let mut archive = zip::ZipArchive::new(io::BufReader::new(Metered(file, &directory)))?;
        limits::MEMBERS.check(archive.len())?;
        directory.lift();
        for index in 0..archive.len() {
            self.count()?;
            let entry = archive.by_index(index)?;
            let (name, size) = (entry.name_raw().to_owned(), entry.size());
            if entry.is_file() {
                let start = entry
                    .data_start()
                    .filter(|_| entry.compression() == zip::CompressionMethod::Stored);
                let part = start.map(|start| file.part(start, size)).transpose()?;
                self.member(nesting, &name, size, &mut Metered(entry, &self.expansion), part)?;
            }
        }
        Ok(())
    }

    /// A package's files are those of its `data.tar`, which their paths leave out.
    fn deb(&self, nesting: Nesting, stream: &mut dyn Read, stored: Option<Span>) -> io::Result<()> {
        let mut position = b"!<arch>\n".len() as u64;
        drain(stream.take(position))?;
        loop {
            self.count()?;
            let mut bytes = [0; size_of::<ArHeader>()];
            stream.read_exact(&mut bytes)?;
            let header: ArHeader = zerocopy::transmute!(bytes);
            position += size_of::<ArHeader>() as u64;
            let size =
                String::from_utf8_lossy(&header.size).trim().parse().map_err(io::Error::other)?;
            if header.name.starts_with(b"data.tar") {
                let part = stored.map(|file| file.part(position, size)).transpose()?;
                return match self.archive(nesting, &mut stream.take(size), part)? {
                    true => Ok(()),
                    false => Err(io::Error::other("its data is not a tar in gzip, xz or zstd")),
                };
            }
            drain(stream.take(size.next_multiple_of(2)))?;
            position += size.next_multiple_of(2);
        }
    }
}
