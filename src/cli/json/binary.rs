//! A binary in JSON.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::kernel::Kernel;
use super::trouble::Reason;
use crate::catalog::Catalog;
use crate::{
    Architecture, Evidence, Family, Format, PlatformName, Processor, ShellUuid, Target, matching,
    text,
};

/// A binary, with what the catalog and the rules make of it.
#[derive(Serialize, JsonSchema)]
pub(super) struct Binary<'a> {
    /// Where it was found. A binary inside an executable has `@0x<offset>` appended, and one
    /// inside an archive is `dist.tar.gz!/lib/a.xclbin`.
    #[serde(serialize_with = "text::serialize_path")]
    path: &'a Path,
    /// The executable or library that holds it, if it is not a file of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    embedded: Option<Embedding<'a>>,
    /// The file that stands for this one, where the scan found several copies of its build.
    #[serde(skip_serializing_if = "Option::is_none")]
    copy_of: Option<&'a str>,
    /// The kind of file.
    format: Format,
    /// This build's UUID, which a card reports once it holds the binary.
    uuid: Uuid,
    /// The platform that it was built for.
    platform: &'a PlatformName,
    /// The kind of device that it is for.
    family: Family,
    /// Hardware or emulation.
    target: Target,
    /// The shell interfaces that it plugs into.
    interface_uuids: &'a [ShellUuid],
    /// The feature ROM timestamp of the shell that it was built for, or 0.
    rom_timestamp: u64,
    /// The header's "static UUID". The driver does not check it.
    static_uuid: Uuid,
    /// The FPGA die, such as `xcu50`.
    part: Option<&'a str>,
    /// Its length in bytes, without what may follow it in the file.
    size: u64,
    /// When it was built, in Unix seconds.
    built: u64,
    /// The major, minor and patch version of the XRT that packaged it.
    xrt_version: [u16; 3],
    /// Whether it carries a signature.
    signed: bool,
    /// Whether it has a bitstream section. Edge designs often ship theirs apart.
    has_bitstream: bool,
    /// What that section holds, in words: `bitstream`, `design checkpoint`, `AFI id` and so on.
    content: &'static str,
    /// The id of the Amazon FPGA image that it points to.
    afi: Option<&'a str>,
    /// The processor of a software emulation binary's code.
    emulation_processor: Option<Processor>,
    /// The processors of its PS kernels' code.
    ps_processors: &'a [Processor],
    /// What it needs of an AI engine array.
    aie: Option<AiePartition>,
    /// Its kernels.
    kernels: Vec<Kernel<'a>>,
    /// The platform's memory banks.
    memory: Vec<Memory<'a>>,
    /// The clocks that the driver sets when it is loaded.
    clocks: Vec<Clock<'a>>,
    /// The platform's clocks, with the frequencies that the build achieved.
    system_clocks: Vec<SystemClock<'a>>,
    /// How it was built.
    build: Option<Build<'a>>,
    /// The key and value pairs that its author added.
    key_values: &'a [(String, String)],
    /// The container's sections.
    sections: Vec<Section>,
    /// Descriptive metadata that could not be read. None of it bears on loading.
    notes: &'a [String],
    /// The instructions and the models that go with it.
    companions: Vec<Companion<'a>>,
    /// The catalog's name for the shell that it was built for.
    shell: Option<&'a str>,
    /// What keeps it off every device.
    defect: Option<Reason<'a>>,
}

impl<'a> Binary<'a> {
    pub(super) fn new(
        own: &'a crate::Binary,
        defect: Option<&'a crate::Reason>,
        catalog: &'a Catalog,
    ) -> Self {
        Self {
            path: &own.path,
            embedded: own.embedded.as_ref().map(Into::into),
            copy_of: own.copy_of.as_deref(),
            companions: own.companions.iter().map(Into::into).collect(),
            format: own.format,
            uuid: own.uuid,
            platform: &own.platform,
            family: own.family,
            target: own.target,
            interface_uuids: &own.interface_uuids,
            rom_timestamp: own.rom_timestamp,
            static_uuid: own.static_uuid,
            part: own.part.as_deref(),
            size: own.size,
            built: own.built,
            xrt_version: own.xrt_version,
            signed: own.signed,
            has_bitstream: own.has_bitstream,
            content: own.content,
            afi: own.afi.as_deref(),
            emulation_processor: own.emulation_processor,
            ps_processors: &own.ps_processors,
            aie: own.aie.as_ref().map(Into::into),
            kernels: own.kernels.iter().map(Into::into).collect(),
            memory: own.memory.iter().map(Into::into).collect(),
            clocks: own.clocks.iter().map(Into::into).collect(),
            system_clocks: own.system_clocks.iter().map(Into::into).collect(),
            build: own.build.as_ref().map(Into::into),
            key_values: &own.key_values,
            sections: own.sections.iter().map(Into::into).collect(),
            notes: &own.notes,
            shell: matching::shell_of(own, catalog).map(|shell| shell.name.as_str()),
            defect: defect.map(Into::into),
        }
    }
}

/// Where a binary lies inside a host executable or library.
#[derive(Serialize, JsonSchema)]
struct Embedding<'a> {
    /// The executable or library.
    #[serde(serialize_with = "text::serialize_path")]
    file: &'a Path,
    /// Where the binary starts in it.
    offset: u64,
}

impl<'a> From<&'a crate::Embedding> for Embedding<'a> {
    fn from(own: &'a crate::Embedding) -> Self {
        Self { file: &own.file, offset: own.offset }
    }
}

/// The part of an AI engine array that a binary occupies.
#[derive(Serialize, JsonSchema)]
struct AiePartition {
    /// Its width in columns.
    columns: u16,
    /// Its operations per cycle.
    operations_per_cycle: u32,
    /// What its metadata calls the array: 3 for npu1, 4 for npu4 to npu6. It may be absent or wrong.
    hw_gen: Option<u32>,
    /// The generation of NPU that it was compiled for, where that can be told.
    generation: Option<Architecture>,
    /// What tells.
    evidence: Evidence,
}

impl From<&crate::AiePartition> for AiePartition {
    fn from(own: &crate::AiePartition) -> Self {
        Self {
            columns: own.columns,
            operations_per_cycle: own.operations_per_cycle,
            hw_gen: own.hw_gen,
            generation: own.generation,
            evidence: own.evidence,
        }
    }
}

/// A memory bank or stream of the platform.
#[derive(Serialize, JsonSchema)]
struct Memory<'a> {
    /// Its tag, such as `HBM[0]`.
    name: &'a str,
    /// Its type, such as `DDR4`.
    kind: &'static str,
    /// Whether the design uses it.
    used: bool,
    /// Its first address; 0 for a stream.
    base_address: u64,
    /// Its size in bytes; 0 for a stream.
    size: u64,
}

impl<'a> From<&'a crate::Memory> for Memory<'a> {
    fn from(own: &'a crate::Memory) -> Self {
        Self {
            name: &own.name,
            kind: own.kind,
            used: own.used,
            base_address: own.base_address,
            size: own.size,
        }
    }
}

/// A clock that the driver sets.
#[derive(Serialize, JsonSchema)]
struct Clock<'a> {
    /// Its name.
    name: &'a str,
    /// `data`, `kernel`, `system` or `unused`.
    kind: &'static str,
    /// Its frequency.
    mhz: u16,
}

impl<'a> From<&'a crate::Clock> for Clock<'a> {
    fn from(own: &'a crate::Clock) -> Self {
        Self { name: &own.name, kind: own.kind, mhz: own.mhz }
    }
}

/// One of the platform's clocks.
#[derive(Serialize, JsonSchema)]
struct SystemClock<'a> {
    /// Its name.
    name: &'a str,
    /// `fixed` or `scalable`.
    kind: &'a str,
    /// The platform's frequency for it.
    default_mhz: f64,
    /// What the build asked for, or 0.
    requested_mhz: f64,
    /// What the build achieved, or 0.
    achieved_mhz: f64,
}

impl<'a> From<&'a crate::SystemClock> for SystemClock<'a> {
    fn from(own: &'a crate::SystemClock) -> Self {
        Self {
            name: &own.name,
            kind: &own.kind,
            default_mhz: own.default_mhz,
            requested_mhz: own.requested_mhz,
            achieved_mhz: own.achieved_mhz,
        }
    }
}

/// The tools, command line and board behind a binary. What it does not record is empty.
#[derive(Serialize, JsonSchema)]
struct Build<'a> {
    /// The linker and its version, such as `v++ 2022.1`.
    tool: &'a str,
    /// The linker's own build number and date.
    tool_build: &'a str,
    /// The linker's command line.
    command_line: &'a str,
    /// The tool that made the platform, and its version.
    platform_tool: &'a str,
    /// That tool's build number, and when it made the platform.
    platform_build: &'a str,
    /// The board's vendor.
    board_vendor: &'a str,
    /// The board's name.
    board_name: &'a str,
    /// The board part.
    board_part: &'a str,
    /// The FPGA's full part name.
    fpga_part: &'a str,
}

impl<'a> From<&'a crate::Build> for Build<'a> {
    fn from(own: &'a crate::Build) -> Self {
        Self {
            tool: &own.tool,
            tool_build: &own.tool_build,
            command_line: &own.command_line,
            platform_tool: &own.platform_tool,
            platform_build: &own.platform_build,
            board_vendor: &own.board_vendor,
            board_name: &own.board_name,
            board_part: &own.board_part,
            fpga_part: &own.fpga_part,
        }
    }
}

/// One section of the container.
#[derive(Serialize, JsonSchema)]
struct Section {
    /// The kind's number.
    id: u32,
    /// The kind's name, as `xclbinutil` spells it.
    kind: &'static str,
    /// Where it starts in the binary.
    offset: u64,
    /// Its length in bytes.
    size: u64,
}

impl From<&crate::Section> for Section {
    fn from(own: &crate::Section) -> Self {
        Self { id: own.id, kind: own.kind, offset: own.offset, size: own.size }
    }
}

/// A file that a host program needs beside a binary.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Companion<'a> {
    /// What it is for.
    kind: crate::CompanionKind,
    /// Where it was found.
    #[serde(serialize_with = "text::serialize_path")]
    path: &'a Path,
    /// What it is, in words.
    description: String,
    /// Why it does not go with the binary or the DPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<&'a str>,
    /// What to do about that.
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
}

impl<'a> From<&'a crate::Companion> for Companion<'a> {
    fn from(own: &'a crate::Companion) -> Self {
        Self {
            kind: own.kind,
            path: &own.path,
            description: own.description(),
            fault: own.fault.as_deref(),
            fix: own.problem().and_then(|problem| problem.fix),
        }
    }
}
