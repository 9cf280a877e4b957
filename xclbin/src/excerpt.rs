//! The parts of a binary that describe it, kept from a stream that can be read only once.

use std::borrow::Cow;
use std::io::{self, Read};

use crate::container::{Container, HEADER, Kind};
use crate::layout::{self, Header, SectionEntry};
use crate::reader::{DESCRIPTIVE, ESSENTIAL};
use crate::source::range;
use crate::{Error, Source, limits, payload};

/// How much of a PS kernel is kept, for the ELF header behind its names.
const SOFT_KERNEL_HEAD: u64 = 16_384;
/// Runs that lie this close are kept as one, since neighbours are read in one go.
const GAP: u64 = 64;

/// The parts of a binary that describe it, kept from a stream that can be read only once.
pub struct Excerpt {
    size: u64,
    /// By offset.
    runs: Vec<(u64, Vec<u8>)>,
}

impl Source for Excerpt {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, length: usize) -> io::Result<Cow<'_, [u8]>> {
        let mut runs = self.runs.iter();
        let kept = runs.find_map(|(start, run)| range(run, offset.checked_sub(*start)?, length));
        Ok(kept.or((length == 0).then_some(&[])).ok_or(limits::EXCERPT.exceeded())?.into())
    }
}

impl Excerpt {
    /// Reads a binary of `size` bytes to its end. The outer error is the stream's.
    pub fn take(stream: &mut dyn Read, size: u64) -> io::Result<Result<Self, Error>> {
        let mut excerpt = Self { size, runs: vec![(0, Vec::new())] };
        excerpt.keep(stream, 0, size.min(HEADER))?;
        let header = layout::first::<Header>(&excerpt.runs[0].1);
        let sections = header.map_or(0, |header| header.sections.get().into());
        let table = limits::SECTIONS.max.min(sections) * size_of::<SectionEntry>() as u64;
        excerpt.keep(stream, 0, size.min(HEADER + table))?;
        let wanted = match excerpt.wanted() {
            Ok(wanted) => wanted,
            Err(damage) => return Ok(Err(damage)),
        };
        for (start, end) in wanted {
            excerpt.keep(stream, start, end)?;
        }
        // An archive checks a member's sum at its end.
        io::copy(stream, &mut io::sink())?;
        Ok(Ok(excerpt))
    }

    /// Returns the spans that a description reads, by their starts.
    fn wanted(&self) -> Result<Vec<(u64, u64)>, Error> {
        let (container, _) = Container::open(self)?;
        let others = [Kind::SYSTEM_METADATA, Kind::AIE_PARTITION];
        let whole = ESSENTIAL.iter().chain(&DESCRIPTIVE).chain(&others);
        let whole =
            whole.filter_map(|&kind| container.first(kind)).map(|section| (section, u64::MAX));
        let bitstream = container.first(Kind::BITSTREAM).map(|section| (section, payload::HEAD));
        let kernels = container.all(Kind::SOFT_KERNEL).map(|section| (section, SOFT_KERNEL_HEAD));
        let mut spans: Vec<(u64, u64)> = (whole.chain(bitstream).chain(kernels))
            .map(|(section, most)| (section.offset, section.offset + section.size.min(most)))
            .collect();
        let lengths = spans.iter().map(|(start, end)| end - start);
        limits::EXCERPT.check(lengths.fold(0, u64::saturating_add))?;
        spans.sort_unstable();
        Ok(spans)
    }

    /// Reads on to `end`, and keeps all from `start`.
    fn keep(&mut self, stream: &mut dyn Read, start: u64, end: u64) -> io::Result<()> {
        let reached = self.runs.last().map_or(0, |(at, run)| at + run.len() as u64);
        if start > reached + GAP {
            io::copy(&mut stream.take(start - reached), &mut io::sink())?;
            self.runs.push((start, Vec::new()));
        }
        let Some((at, run)) = self.runs.last_mut() else { return Ok(()) };
        let had = run.len();
        let length = had.max(end.saturating_sub(*at) as usize);
        run.reserve_exact(length - had);
        run.resize(length, 0);
        stream.read_exact(&mut run[had..])
    }
}
