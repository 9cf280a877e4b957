//! The fixed layouts of the container, after XRT's `xclbin.h`. Strings are padded with NULs, and
//! may fill their field.

use std::borrow::Cow;

use zerocopy::little_endian::{I32, U16, U32, U64};
use zerocopy::{FromBytes, Immutable, Unaligned};

#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Header {
    _magic: [u8; 8],
    pub signature_length: I32,
    _key_block: [u8; 292],
    pub length: U64,
    pub built: U64,
    pub rom_timestamp: U64,
    pub xrt_patch: U16,
    pub xrt_major: u8,
    pub xrt_minor: u8,
    pub mode: U16,
    _actions: U16,
    pub static_uuid: [u8; 16],
    pub platform: [u8; 64],
    pub uuid: [u8; 16],
    _debug_name: [u8; 16],
    pub sections: U32,
    _padding: [u8; 4],
}

#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Span {
    pub offset: U64,
    pub size: U64,
}

#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct SectionEntry {
    pub kind: U32,
    _name: [u8; 20],
    pub span: Span,
}

/// The format of 2017 has no section table, only fixed slots.
#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct OldHeader {
    _magic: [u8; 8],
    pub length: U64,
    _before_xml: [u8; 48],
    pub xml: Span,
    _before_payload: [u8; 32],
    pub payload: Span,
}

#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct MemoryEntry {
    pub kind: u8,
    pub used: u8,
    _padding: [u8; 6],
    pub kib: U64,
    pub base_address: U64,
    pub tag: [u8; 16],
}

#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct IpEntry {
    pub kind: U32,
    pub properties: U32,
    pub base_address: U64,
    pub name: [u8; 64],
}

#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Wire {
    pub argument: U32,
    pub ip: U32,
    pub bank: U32,
}

#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct ClockEntry {
    pub mhz: U16,
    pub kind: u8,
    _padding: [u8; 5],
    pub name: [u8; 128],
}

/// Its offsets are from the start of the section.
#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct SoftKernel {
    pub name_offset: U32,
    pub image_offset: U32,
    pub image_size: U32,
}

/// So many items, at an offset from the start of the section.
#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Array {
    pub count: U32,
    pub offset: U32,
}

#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct AieHeader {
    _version_and_name: [u8; 8],
    pub operations_per_cycle: U32,
    _fingerprints: [u8; 20],
    pub columns: U16,
    _padding: [u8; 6],
    pub start_columns: Array,
    _reserved: [u8; 72],
    pub pdis: Array,
}

/// One configuration of an AI engine array.
#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Pdi {
    _uuid: [u8; 16],
    pub image: Array,
    pub groups: Array,
    _reserved: [u8; 64],
}

#[derive(Clone, Copy, FromBytes, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct PdiGroup {
    _name_type_and_id: [u8; 16],
    pub kernel_ids: Array,
    _reserved: [u8; 72],
}

/// Returns the layout that `bytes` start with, if they are long enough.
pub(crate) fn first<T: FromBytes>(bytes: &[u8]) -> Option<T> {
    T::read_from_prefix(bytes).ok().map(|(value, _)| value)
}

/// The first `count` entries in `bytes`, if there are so many.
pub(crate) fn entries<T: FromBytes + Immutable + Unaligned>(
    bytes: &[u8],
    count: usize,
) -> Option<&[T]> {
    <[T]>::ref_from_prefix_with_elems(bytes, count).ok().map(|(entries, _)| entries)
}

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

pub(crate) fn string(field: &[u8]) -> Cow<'_, str> {
    let bytes = until_nul(field);
    // The lossy conversion is much slower, even where it finds nothing to replace.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
