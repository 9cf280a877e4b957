//! The header and the section table, with every offset checked against the file.

use std::borrow::Cow;

use serde::Serialize;
use uuid::Uuid;
use zerocopy::FromBytes;

use crate::layout::{self, Header, OldHeader, SectionEntry, Span};
use crate::source::range;
use crate::{Description, Error, Flaws, Format, Source, Target, limits};

/// The length of the header, before the section table.
pub(crate) const HEADER: u64 = size_of::<Header>() as u64;

/// The number that tells what a section holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kind(u32);

macro_rules! kinds {
    ($($name:ident = $number:literal),* ; $($other:ident = $other_number:literal),*) => {
        impl Kind {
            $(pub(crate) const $name: Self = Self($number);)*

            pub(crate) fn name(self) -> &'static str {
                match self.0 {
                    $($number => stringify!($name),)*
                    $($other_number => stringify!($other),)*
                    _ => "UNKNOWN",
                }
            }
        }
    };
}

// Before the semicolon, the kinds that are read; after it, those that are only listed.
kinds! {
    BITSTREAM = 0, EMBEDDED_METADATA = 2, FIRMWARE = 3, SCHED_FIRMWARE = 5, MEM_TOPOLOGY = 6,
    CONNECTIVITY = 7, IP_LAYOUT = 8, CLOCK_FREQ_TOPOLOGY = 11, MCS = 12, BMC = 13,
    BUILD_METADATA = 14, KEYVALUE_METADATA = 15, PDI = 18, BITSTREAM_PARTIAL_PDI = 19,
    PARTITION_METADATA = 20, SYSTEM_METADATA = 22, SOFT_KERNEL = 23, ASK_FLASH = 24,
    AIE_METADATA = 25, GROUP_TOPOLOGY = 26, GROUP_CONNECTIVITY = 27, OVERLAY = 30,
    AIE_PARTITION = 32;
    CLEARING_BITSTREAM = 1, DEBUG_DATA = 4, DEBUG_IP_LAYOUT = 9, DESIGN_CHECK_POINT = 10,
    USER_METADATA = 16, DNA_CERTIFICATE = 17, EMULATION_DATA = 21, SMARTNIC = 28,
    AIE_RESOURCES = 29, VENDER_METADATA = 31, IP_METADATA = 33,
    AIE_RESOURCES_BIN = 34, AIE_TRACE_METADATA = 35, DTBO = 36
}

/// One section of the container.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Section {
    /// The kind's number.
    pub id: u32,
    /// The kind's name, as `xclbinutil` spells it.
    pub kind: &'static str,
    /// Where it starts in the binary.
    pub offset: u64,
    /// Its length in bytes.
    pub size: u64,
}

impl Section {
    fn new(kind: Kind, span: Span) -> Self {
        Self { id: kind.0, kind: kind.name(), offset: span.offset.get(), size: span.size.get() }
    }
}

/// Returns true if bytes start as a binary of either format does.
pub fn is_magic(head: &[u8]) -> bool {
    head.starts_with(b"xclbin2\0") || head.starts_with(b"xclbin0\0")
}

/// A binary whose sections all lie inside it.
pub(crate) struct Container<'a> {
    source: &'a dyn Source,
    pub sections: Vec<Section>,
    /// Runs of neighbouring sections that were read in one go, by offset.
    runs: Vec<(u64, Cow<'a, [u8]>)>,
}

impl<'a> Container<'a> {
    /// Reads the header into a first description, and checks the section table.
    pub(crate) fn open(source: &'a dyn Source) -> Result<(Self, Description), Error> {
        let head = source.read(0, source.size().min(HEADER) as usize)?;
        if !is_magic(&head) {
            return Err(Error::Magic);
        }
        let (mut binary, sections) = if head.starts_with(b"xclbin0") {
            old_header(source, &parse_header(&head)?)?
        } else {
            let header = parse_header(&head)?;
            (header_fields(source, &header)?, section_table(source, &header)?)
        };
        let declared = binary.size;
        let length = source.size();
        for section in &sections {
            let Section { kind, offset, size, .. } = *section;
            let Some(end) = offset.checked_add(size).filter(|&end| end <= length) else {
                let cause = format!(
                    "{kind} ({size} bytes at offset {offset}) lies outside the file's {length} bytes"
                );
                return Err(Error::part("section table", cause));
            };
            binary.size = binary.size.max(end);
        }
        binary.flaws.overrun = binary.size - declared;
        binary.flaws.trailing = length - binary.size;
        let images = [Kind::AIE_PARTITION, Kind::BITSTREAM, Kind::BITSTREAM_PARTIAL_PDI, Kind::PDI];
        let is_image = |section: &Section| section.size > 0 && images.contains(&Kind(section.id));
        if let Some(image) = sections.iter().max_by_key(|section| (is_image(section), section.size))
        {
            binary.image = image.offset..image.offset + image.size;
        }
        Ok((Self { source, sections, runs: Vec::new() }, binary))
    }

    /// Reads the first section of each kind, with one read for those that follow each other.
    /// The caller has bounded their total size.
    pub(crate) fn preload(
        &mut self,
        kinds: impl Iterator<Item = &'static Kind>,
    ) -> Result<(), Error> {
        const PADDING: u64 = 8;
        let wanted = kinds.filter_map(|&kind| self.first(kind));
        let mut spans: Vec<_> =
            wanted.map(|section| section.offset..section.offset + section.size).collect();
        spans.sort_unstable_by_key(|span| span.start);
        spans.dedup_by(|next, run| {
            let touches = next.start <= run.end + PADDING;
            if touches {
                run.end = run.end.max(next.end);
            }
            touches
        });
        for span in spans {
            let bytes = self.source.read(span.start, (span.end - span.start) as usize)?;
            self.runs.push((span.start, bytes));
        }
        Ok(())
    }

    pub(crate) fn all(&self, kind: Kind) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(move |section| section.id == kind.0)
    }

    /// Returns the first section of a kind, which is the one that the driver uses.
    pub(crate) fn first(&self, kind: Kind) -> Option<&Section> {
        self.all(kind).next()
    }

    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.first(kind).is_some()
    }

    /// Returns the whole first section of a kind, unless it is absent or empty.
    pub(crate) fn read(&self, kind: Kind) -> Result<Option<Cow<'_, [u8]>>, Error> {
        let Some(section) = self.first(kind).filter(|section| section.size > 0) else {
            return Ok(None);
        };
        limits::METADATA.check(section.size)?;
        let offset = section.offset;
        let size = section.size as usize;
        for (start, run) in &self.runs {
            if offset >= *start
                && let Some(bytes) = range(run, offset - start, size)
            {
                return Ok(Some(bytes.into()));
            }
        }
        Ok(Some(self.source.read(offset, size)?))
    }

    /// Up to `most` bytes from within a section.
    pub(crate) fn peek(
        &self,
        section: &Section,
        at: u64,
        most: u64,
    ) -> Result<Cow<'a, [u8]>, Error> {
        let at = at.min(section.size);
        Ok(self.source.read(section.offset + at, most.min(section.size - at) as usize)?)
    }
}

/// Returns what the header alone says of a binary.
pub(crate) fn header(source: &dyn Source) -> Result<Description, Error> {
    let head = source.read(0, HEADER as usize)?;
    if !head.starts_with(b"xclbin2\0") {
        return Err(Error::Magic);
    }
    header_fields(source, &parse_header(&head)?)
}

fn parse_header<T: FromBytes>(head: &[u8]) -> Result<T, Error> {
    let cut = Error::Truncated { have: head.len() as u64, want: size_of::<T>() as u64 };
    layout::first(head).ok_or(cut)
}

/// Returns the length that a header of type `T` declares, once the file is known to be that long.
fn length<T>(source: &dyn Source, declared: u64) -> Result<u64, Error> {
    if source.size() < declared {
        Err(Error::Truncated { have: source.size(), want: declared })
    } else if declared < size_of::<T>() as u64 {
        Err(Error::part("header", format!("it gives the file's length as {declared} bytes")))
    } else {
        Ok(declared)
    }
}

fn header_fields(source: &dyn Source, header: &Header) -> Result<Description, Error> {
    const FLAT: u16 = 0;
    const HW_EMU: u16 = 4;
    const SW_EMU: u16 = 5;
    const HW_EMU_PARTIAL: u16 = 6;
    let size = length::<Header>(source, header.length.get())?;
    let signature = u64::try_from(header.signature_length.get()).unwrap_or(0);
    if signature > size {
        return Err(Error::part("header", "the signature is longer than the file"));
    }
    Ok(Description {
        size,
        signed: signature > 0,
        built: header.built.get(),
        rom_timestamp: header.rom_timestamp.get(),
        xrt_version: [header.xrt_major.into(), header.xrt_minor.into(), header.xrt_patch.get()],
        target: match header.mode.get() {
            HW_EMU | HW_EMU_PARTIAL => Target::HwEmu,
            SW_EMU => Target::SwEmu,
            _ => Target::Hw,
        },
        static_uuid: Uuid::from_bytes(header.static_uuid),
        platform: layout::string(&header.platform).as_ref().into(),
        uuid: Uuid::from_bytes(header.uuid),
        flaws: Flaws { is_flat: header.mode.get() == FLAT, ..Flaws::default() },
        ..Description::default()
    })
}

fn section_table(source: &dyn Source, header: &Header) -> Result<Vec<Section>, Error> {
    let count = header.sections.get() as usize;
    limits::SECTIONS.check(count)?;
    let start = size_of::<Header>();
    let size = count * size_of::<SectionEntry>();
    let too_long =
        || Error::part("section table", format!("its {count} entries do not fit in the file"));
    if (start + size) as u64 > header.length.get() {
        return Err(too_long());
    }
    let table = source.read(start as u64, size)?;
    let entries = layout::entries::<SectionEntry>(&table, count).ok_or_else(too_long)?;
    Ok(entries.iter().map(|entry| Section::new(Kind(entry.kind.get()), entry.span)).collect())
}

fn old_header(
    source: &dyn Source,
    header: &OldHeader,
) -> Result<(Description, Vec<Section>), Error> {
    let size = length::<OldHeader>(source, header.length.get())?;
    let sections = vec![
        Section::new(Kind::EMBEDDED_METADATA, header.xml),
        Section::new(Kind::BITSTREAM, header.payload),
    ];
    Ok((Description { format: Format::Xclbin0, size, ..Description::default() }, sections))
}
