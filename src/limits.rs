//! How much input is accepted, besides what the crate `xclbin` limits in a binary. Every limit is far
//! above real files, and is listed in the docs.

#![cfg_attr(not(feature = "archives"), allow(dead_code, unused_imports))]

pub(crate) use xclbin::limits::{
    Exceeded, INTERFACES, Limit, NAME, NPU_CODE, TABLE_ENTRIES, check_json,
};

const MIB: u64 = 1 << 20;

pub(crate) const DEVICE_NAME: Limit = Limit::new(255, "bytes in the name of a device or host");
pub(crate) const MODEL_FIELDS: Limit = Limit::new(16_000_000, "fields read in a model");
pub(crate) const MODEL_TARGETS: Limit = Limit::new(64, "different DPUs in a model or a report");
pub(crate) const SUBGRAPH_DEPTH: Limit = Limit::new(64, "levels of subgraphs in a model");
pub(crate) const MEMBERS: Limit = Limit::new(200_000, "members in an archive");
pub(crate) const NESTING: Limit = Limit::new(3, "archives inside each other");
pub(crate) const EXPANSION: Limit =
    Limit::new(2_048 * MIB, "bytes unpacked from an archive of its size");
pub(crate) const DICTIONARY: Limit = Limit::new(128 * MIB, "bytes in a decompressor's dictionary");
pub(crate) const MEMBER_NAMES: Limit =
    Limit::new(32 * MIB, "bytes in the names of an archive's members");
pub(crate) const IMAGE_LAYERS: Limit = Limit::new(1_024, "layers in an archive's container images");
pub(crate) const TAR_HEADER: Limit = Limit::new(MIB, "bytes in the headers of a tar's member");
pub(crate) const ZIP_DIRECTORY: Limit = Limit::new(16 * MIB, "bytes in a zip's directory");
pub(crate) const HELD_MEMBER: Limit =
    Limit::new(1_024 * MIB, "bytes in a compressed member that must be held in memory");
pub(crate) const ARCHIVE_PARTS: Limit =
    Limit::new(500_000, "sections, banks, kernels and arguments in an archive");
pub(crate) const IMAGE: Limit = Limit::new(4_096 * MIB, "bytes in a binary to load");
pub(crate) const INVENTORY: Limit = Limit::new(16 * MIB, "bytes in an inventory");
pub(crate) const BASELINE: Limit = Limit::new(64 * MIB, "bytes in a baseline");
pub(crate) const FIRMWARE: Limit = Limit::new(128 * MIB, "bytes in an edge app's firmware");
pub(crate) const DEVICES: Limit = Limit::new(20_000, "devices in an inventory");
pub(crate) const CONFIG: Limit = Limit::new(MIB / 4, "bytes in a config file");
pub(crate) const WANTED_KERNELS: Limit = Limit::new(16, "kernels in one request");
pub(crate) const WANTED_DESIGNS: Limit = Limit::new(256, "designs in one request");
