//! How much input is accepted. Every limit is far above real files.

use std::fmt;

/// A named upper bound.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    /// The largest count that is accepted.
    pub max: u64,
    unit: &'static str,
}

const MIB: u64 = 1 << 20;

/// The most sections.
pub const SECTIONS: Limit = Limit::new(65_536, "sections");
/// The most bytes of metadata.
pub const METADATA: Limit = Limit::new(32 * MIB, "bytes of metadata");
/// The most entries in one table.
pub const TABLE_ENTRIES: Limit = Limit::new(4_096, "entries in one table");
/// The most connections.
pub const WIRES: Limit = Limit::new(65_536, "connections");
/// The most kernels.
pub const KERNELS: Limit = Limit::new(4_096, "kernels");
/// The most arguments, ports and units in a kernel.
pub const KERNEL_PARTS: Limit = Limit::new(4_096, "arguments, ports and units in a kernel");
/// The most arguments, ports and units in a binary.
pub const ALL_PARTS: Limit = Limit::new(131_072, "arguments, ports and units in a binary");
/// The most bytes in a name.
pub const NAME: Limit = Limit::new(4_096, "bytes in a name");
/// The most interface UUIDs.
pub const INTERFACES: Limit = Limit::new(64, "interface UUIDs");
/// The most levels of XML nesting.
pub const XML_DEPTH: Limit = Limit::new(256, "levels of XML nesting");
/// The most levels of JSON nesting.
pub const JSON_DEPTH: Limit = Limit::new(64, "levels of JSON nesting");
/// The most JSON values.
pub const JSON_VALUES: Limit = Limit::new(1_000_000, "JSON values");
/// The most JSON objects.
pub const JSON_OBJECTS: Limit = Limit::new(100_000, "JSON objects");
/// The most kernel ids in an NPU binary's PDIs.
pub const NPU_KERNEL_IDS: Limit = Limit::new(65_536, "kernel ids in an NPU binary's PDIs");
/// The most bytes in a PDI, or in a full ELF.
pub const NPU_CODE: Limit =
    Limit::new(64 * MIB, "bytes in an NPU's image, instructions or program");
/// The most symbols or relocations in an NPU's ELF.
pub const NPU_SYMBOLS: Limit = Limit::new(1_048_576, "symbols or relocations in an NPU's ELF");
/// The most transfers that are followed in one stream.
pub const NPU_TRANSFERS: Limit = Limit::new(1_048_576, "transfers in a stream");
/// The most buffers that one stream uses.
pub const NPU_BUFFERS: Limit = Limit::new(256, "buffers in a stream");
/// The most core programs read.
pub const NPU_PROGRAMS: Limit = Limit::new(256, "core programs read");
/// The most embedded binaries.
pub const EMBEDDED: Limit = Limit::new(1_024, "embedded binaries");
/// The most bytes of metadata and NPU code in a compressed member.
pub const EXCERPT: Limit =
    Limit::new(48 * MIB, "bytes of metadata and NPU code in a compressed member");

impl Limit {
    /// `unit` says what is counted, as in `sections`.
    pub const fn new(max: u64, unit: &'static str) -> Self {
        Self { max, unit }
    }

    /// Fails, naming the limit, when `count` is past it.
    pub fn check(self, count: impl TryInto<u64>) -> Result<(), Exceeded> {
        match count.try_into() {
            Ok(count) if count <= self.max => Ok(()),
            _ => Err(self.exceeded()),
        }
    }

    /// Returns the error for input that is past it.
    pub fn exceeded(self) -> Exceeded {
        Exceeded(self)
    }

    /// Returns a higher limit on the same thing.
    pub fn raised_by(self, more: u64) -> Self {
        Self { max: self.max.saturating_add(more), ..self }
    }
}

/// The limit that some input went past.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exceeded(Limit);

impl fmt::Display for Exceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "over the limit of {} {}", self.0.max, self.0.unit)
    }
}

impl std::error::Error for Exceeded {}

impl From<Exceeded> for std::io::Error {
    fn from(exceeded: Exceeded) -> Self {
        Self::other(exceeded)
    }
}

impl From<Exceeded> for String {
    fn from(exceeded: Exceeded) -> Self {
        exceeded.to_string()
    }
}

/// Checks the nesting and size of JSON text, before any of it is built in memory.
pub fn check_json(json: &[u8]) -> Result<(), Exceeded> {
    let mut depth = 0u64;
    let mut values = 0u64;
    let mut objects = 0u64;
    let mut bytes = json.iter();
    while let Some(&byte) = bytes.next() {
        match byte {
            b'"' => {
                while let Some(&inner) = bytes.next().filter(|&&inner| inner != b'"') {
                    if inner == b'\\' {
                        bytes.next();
                    }
                }
            }
            b'{' | b'[' => {
                depth += 1;
                values += 1;
                objects += u64::from(byte == b'{');
                JSON_DEPTH.check(depth)?;
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
    }
    JSON_VALUES.check(values)?;
    JSON_OBJECTS.check(objects)
}
