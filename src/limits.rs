//! How much input is accepted. Every limit is far above real files, and is listed in the docs.

use std::fmt;

/// A named upper bound.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Limit {
    pub max: u64,
    unit: &'static str,
}

const MIB: u64 = 1 << 20;

const fn limit(max: u64, unit: &'static str) -> Limit {
    Limit { max, unit }
}

pub(crate) const SECTIONS: Limit = limit(65_536, "sections");
pub(crate) const METADATA: Limit = limit(32 * MIB, "bytes of metadata");
pub(crate) const TABLE_ENTRIES: Limit = limit(4_096, "entries in one table");
pub(crate) const WIRES: Limit = limit(65_536, "connections");
pub(crate) const KERNELS: Limit = limit(4_096, "kernels");
pub(crate) const KERNEL_PARTS: Limit = limit(4_096, "arguments, ports and units in a kernel");
pub(crate) const ALL_PARTS: Limit = limit(131_072, "arguments, ports and units in a binary");
pub(crate) const NAME: Limit = limit(4_096, "bytes in a name");
pub(crate) const DEVICE_NAME: Limit = limit(255, "bytes in the name of a device or host");
pub(crate) const INTERFACES: Limit = limit(64, "interface UUIDs");
pub(crate) const XML_DEPTH: Limit = limit(256, "levels of XML nesting");
const JSON_DEPTH: Limit = limit(64, "levels of JSON nesting");
const JSON_VALUES: Limit = limit(1_000_000, "JSON values");
const JSON_OBJECTS: Limit = limit(100_000, "JSON objects");
pub(crate) const NPU_KERNEL_IDS: Limit = limit(65_536, "kernel ids in an NPU binary's PDIs");
pub(crate) const NPU_COMMANDS: Limit = limit(262_144, "commands searched for an NPU's code");
pub(crate) const NPU_PROGRAMS: Limit = limit(256, "core programs read");
pub(crate) const INSTRUCTIONS: Limit = limit(64 * MIB, "bytes in an NPU's instructions");
pub(crate) const MODEL_FIELDS: Limit = limit(16_000_000, "fields read in a model");
pub(crate) const MODEL_TARGETS: Limit = limit(64, "different DPUs in a model or a report");
pub(crate) const SUBGRAPH_DEPTH: Limit = limit(64, "levels of subgraphs in a model");
pub(crate) const EMBEDDED: Limit = limit(1_024, "embedded binaries");
pub(crate) const MEMBERS: Limit = limit(200_000, "members in an archive");
pub(crate) const NESTING: Limit = limit(3, "archives inside each other");
pub(crate) const EXPANSION: Limit =
    limit(2_048 * MIB, "bytes unpacked from an archive of its size");
pub(crate) const DICTIONARY: Limit = limit(128 * MIB, "bytes in a decompressor's dictionary");
pub(crate) const MEMBER_NAMES: Limit =
    limit(32 * MIB, "bytes in the names of an archive's members");
pub(crate) const IMAGE_LAYERS: Limit = limit(1_024, "layers in an archive's container images");
pub(crate) const TAR_HEADER: Limit = limit(MIB, "bytes in the headers of a tar's member");
pub(crate) const ZIP_DIRECTORY: Limit = limit(16 * MIB, "bytes in a zip's directory");
pub(crate) const HELD_MEMBER: Limit =
    limit(1_024 * MIB, "bytes in a compressed member that must be held in memory");
pub(crate) const EXCERPT: Limit =
    limit(48 * MIB, "bytes of metadata and NPU code in a compressed member");
pub(crate) const ARCHIVE_PARTS: Limit =
    limit(500_000, "sections, banks, kernels and arguments in an archive");
pub(crate) const IMAGE: Limit = limit(4_096 * MIB, "bytes in a binary to load");
pub(crate) const INVENTORY: Limit = limit(16 * MIB, "bytes in an inventory");
pub(crate) const DEVICES: Limit = limit(20_000, "devices in an inventory");
pub(crate) const CONFIG: Limit = limit(MIB / 4, "bytes in a config file");
pub(crate) const WANTED_KERNELS: Limit = limit(16, "kernels in one request");
pub(crate) const WANTED_DESIGNS: Limit = limit(256, "designs in one request");

impl Limit {
    /// Fails, naming the limit, when `count` is past it.
    pub(crate) fn check(self, count: impl TryInto<u64>) -> Result<(), Exceeded> {
        match count.try_into() {
            Ok(count) if count <= self.max => Ok(()),
            _ => Err(self.exceeded()),
        }
    }

    pub(crate) fn exceeded(self) -> Exceeded {
        Exceeded(self)
    }

    pub(crate) fn raised_by(self, more: u64) -> Self {
        Self { max: self.max.saturating_add(more), ..self }
    }
}

/// The limit that some input went past.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Exceeded(Limit);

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
pub(crate) fn check_json(json: &[u8]) -> Result<(), Exceeded> {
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
