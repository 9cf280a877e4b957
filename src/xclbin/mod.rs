//! Bytes to a description. Only metadata is read, and nothing here knows of devices.

pub(crate) mod aie;
pub(crate) mod app;
pub(crate) mod build;
pub(crate) mod container;
pub(crate) mod damage;
pub(crate) mod depth;
pub(crate) mod describe;
pub(crate) mod device_tree;
pub(crate) mod elf;
mod excerpt;
pub(crate) mod family;
pub(crate) mod flaws;
pub(crate) mod in_memory;
pub(crate) mod kernel;
mod layout;
pub(crate) mod member;
pub(crate) mod partition;
pub(crate) mod payload;
pub(crate) mod source;
pub(crate) mod tables;
pub(crate) mod xml;

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;
use uuid::Uuid;

use self::aie::AiePartition;
use self::app::App;
use self::build::{Build, SystemClock};
use self::container::Section;
use self::depth::Depth;
use self::flaws::Flaws;
use self::in_memory::InMemory;
use self::kernel::Kernel;
use self::tables::{Clock, Memory};
use crate::companion::{self, Companion, CompanionKind};
use crate::error::{Error, Problem};
use crate::ids::platform::PlatformName;
use crate::ids::{Architecture, Family, Processor, ShellUuid};
use crate::text::{self, spelled_enum};

spelled_enum! {
    /// What a binary was built to run on.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Target {
        /// A real device.
        #[default]
        Hw = "hw",
        /// Hardware emulation.
        HwEmu = "hw_emu",
        /// Software emulation.
        SwEmu = "sw_emu",
    }
}

spelled_enum! {
    /// The kind of file.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Format {
        /// A user binary that XRT 2.x reads.
        #[default]
        Xclbin2 = "xclbin2",
        /// The format of 2017, which is too old to load.
        Xclbin0 = "xclbin0",
        /// A shell's own image (`.xsabin`, `.dsabin`), which must never be loaded.
        ShellPackage = "shell-package",
    }
}

/// Everything that a binary says about itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Binary {
    /// Where it was found. A binary inside an executable has `@0x<offset>` appended, and one
    /// inside an archive is `dist.tar.gz!/lib/a.xclbin`.
    #[serde(serialize_with = "text::serialize_path")]
    pub path: PathBuf,
    /// The executable or library that holds it, if it is not a file of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub embedded: Option<Embedding>,
    /// The file that stands for this one, where the scan found several copies of its build.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy_of: Option<String>,
    /// The kind of file.
    pub format: Format,
    /// This build's UUID, which a card reports once it holds the binary.
    pub uuid: Uuid,
    /// The platform that it was built for.
    pub platform: PlatformName,
    /// The kind of device that it is for.
    pub family: Family,
    /// Hardware or emulation.
    pub target: Target,
    /// The shell interfaces that it plugs into.
    pub interface_uuids: Vec<ShellUuid>,
    /// The feature ROM timestamp of the shell that it was built for, or 0.
    pub rom_timestamp: u64,
    /// The header's "static UUID". The driver does not check it.
    pub static_uuid: Uuid,
    /// The FPGA die, such as `xcu50`.
    pub part: Option<String>,
    /// Its length in bytes, without what may follow it in the file.
    pub size: u64,
    /// When it was built, in Unix seconds.
    pub built: u64,
    /// The major, minor and patch version of the XRT that packaged it.
    pub xrt_version: [u16; 3],
    /// Whether it carries a signature.
    pub signed: bool,
    /// Whether it has a bitstream section. Edge designs often ship theirs apart.
    pub has_bitstream: bool,
    /// What that section holds, in words: `bitstream`, `design checkpoint`, `AFI id` and so on.
    pub content: &'static str,
    /// The id of the Amazon FPGA image that it points to.
    pub afi: Option<String>,
    /// The processor of a software emulation binary's code.
    pub emulation_processor: Option<Processor>,
    /// The processors of its PS kernels' code.
    pub ps_processors: Vec<Processor>,
    /// What it needs of an AI engine array.
    pub aie: Option<AiePartition>,
    /// Its kernels.
    pub kernels: Vec<Kernel>,
    /// The platform's memory banks.
    pub memory: Vec<Memory>,
    /// The clocks that the driver sets when it is loaded.
    pub clocks: Vec<Clock>,
    /// The platform's clocks, with the frequencies that the build achieved.
    pub system_clocks: Vec<SystemClock>,
    /// How it was built.
    pub build: Option<Build>,
    /// The key and value pairs that its author added.
    pub key_values: Vec<(String, String)>,
    /// The container's sections.
    pub sections: Vec<Section>,
    /// Descriptive metadata that could not be read. None of it bears on loading.
    pub notes: Vec<String>,
    /// The instructions and the models that a scan has found to go with it.
    pub companions: Vec<Companion>,
    /// The instructions that may be its own, where it is not plain which are.
    #[serde(skip)]
    pub(crate) possible_instructions: Vec<PathBuf>,
    /// The patterns of `--design` that it matches.
    #[serde(skip)]
    pub(crate) designs: Vec<String>,
    /// Tells the code in an NPU binary's PDIs from other code, where that has been read.
    #[serde(skip)]
    pub(crate) code_digest: Option<u64>,
    /// The file of the outermost archive, if the binary is a member of one.
    #[serde(skip)]
    pub(crate) archive: Option<Box<Path>>,
    /// Its bytes, if a request was given them in place of a file.
    #[serde(skip)]
    pub(crate) in_memory: Option<InMemory>,
    /// A shell package's own UUID.
    #[serde(skip)]
    pub(crate) logic_uuid: Option<ShellUuid>,
    #[serde(skip)]
    pub(crate) is_described_fully: bool,
    #[serde(skip)]
    pub(crate) flaws: Flaws,
    /// Whether it brings its own logic, as a bitstream or a device image.
    #[serde(skip)]
    pub(crate) has_image: bool,
    /// Whether it holds a device tree overlay, with which XRT programs an edge board.
    #[serde(skip)]
    pub(crate) has_overlay: bool,
    /// The die that its `.bit` header names.
    #[serde(skip)]
    pub(crate) bitstream_part: Option<String>,
    /// The folder that an edge binary was found in.
    #[serde(skip)]
    pub(crate) app: Option<Box<App>>,
    /// The section with its logic or code, or else its largest, relative to the start of the binary.
    #[serde(skip)]
    pub(crate) image: Range<u64>,
}

/// Where a binary lies inside a host executable or library.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Embedding {
    /// The executable or library.
    #[serde(serialize_with = "text::serialize_path")]
    pub file: PathBuf,
    /// Where the binary starts in it.
    pub offset: u64,
}

impl Binary {
    /// Describes a binary held in memory. `name` stands for its path, in errors too.
    ///
    /// # Errors
    /// [`Error::Input`] when the bytes are not a whole, sound binary.
    pub fn from_bytes(name: impl AsRef<Path>, bytes: &[u8]) -> Result<Self, Error> {
        let name = name.as_ref();
        Ok(describe::describe(name, &bytes, Depth::Full).map_err(|damage| damage.at(name))?)
    }

    /// The kernel of this name, unless it is only a placeholder, or has no PDI to run from.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.real_kernels().find(|kernel| kernel.name == name)
    }

    /// Returns the NPU instructions that go with it, if a scan has found them and it is plain which
    /// they are.
    pub fn instructions(&self) -> Option<&Companion> {
        self.companions.iter().find(|companion| companion.kind == CompanionKind::Instructions)
    }

    /// Its instructions, or why it has none that an NPU of this generation can be given.
    pub(crate) fn usable_instructions(
        &self,
        generation: Option<Architecture>,
    ) -> Result<&Companion, Problem> {
        if let Some(instructions) = self.instructions() {
            let mut checked = instructions.clone();
            if let (Some(generation), None) = (generation, &checked.fault) {
                checked.check_generation(generation, "the device");
            }
            return match checked.problem() {
                Some(problem) => Err(problem),
                None => Ok(instructions),
            };
        }
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let candidates =
            text::abridged_list(self.possible_instructions.iter().map(|path| text::path(path)), 4);
        let cause = if self.possible_instructions.is_empty() {
            "no instruction stream or NPU program lies beside it".into()
        } else {
            format!("it is not plain which instructions are its own; they may be {candidates}")
        };
        let fix = format!("keep exactly one file of instructions beside it as {name}.insts.bin");
        Err(Problem::new(&self.path, cause).fix(fix))
    }

    /// Returns true if it holds a DPU in programmable logic, which runs Vitis AI models.
    pub(crate) fn has_dpu(&self) -> bool {
        self.family != Family::Npu && self.is_named_by_toolchain()
    }

    /// Returns true for a kernel's name that a toolchain gives every design, so that it does not
    /// say what the binary computes.
    pub(crate) fn is_toolchain_name(&self, kernel: &str) -> bool {
        match self.family {
            Family::Npu => kernel == "MLIR_AIE" || kernel.starts_with("DPU"),
            _ => kernel.starts_with("DPUC") || kernel == "dpu_xrt_top",
        }
    }

    pub(crate) fn is_named_by_toolchain(&self) -> bool {
        self.kernel_names().any(|kernel| self.is_toolchain_name(kernel))
    }

    /// Tells designs apart, by an NPU binary's code and instructions, and by any other's UUID.
    pub(crate) fn design_digest(&self) -> u64 {
        let own = self.code_digest.unwrap_or_else(|| companion::digest(0, self.uuid.as_bytes()));
        own ^ self.instructions().map_or(0, Companion::digest)
    }

    /// The start of its [`Self::design_digest`], for a person to compare.
    #[cfg(feature = "cli")]
    pub(crate) fn design_mark(&self) -> String {
        format!("{:06x}", self.design_digest() >> 40)
    }

    /// Takes over what a scan has learnt of `scanned` from the files around it.
    pub(crate) fn with_surroundings_of(self, scanned: &Self) -> Self {
        let Self {
            embedded,
            archive,
            app,
            copy_of,
            companions,
            possible_instructions,
            designs,
            ..
        } = scanned.clone();
        Self { embedded, archive, app, copy_of, companions, possible_instructions, designs, ..self }
    }

    pub(crate) fn real_kernels(&self) -> impl Iterator<Item = &Kernel> + Clone {
        self.kernels.iter().filter(|kernel| !kernel.placeholder && kernel.missing_pdi.is_none())
    }

    pub(crate) fn kernel_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.real_kernels().map(|kernel| kernel.name.as_str())
    }

    /// Its `rom_timestamp`, where it has one.
    pub(crate) fn timestamp(&self) -> Option<u64> {
        Some(self.rom_timestamp).filter(|&time| time != 0)
    }

    /// Returns true if it has an identifier of the shell that it was built for.
    pub(crate) fn identifies_its_shell(&self) -> bool {
        self.timestamp().is_some() || !self.interface_uuids.is_empty()
    }

    /// PYNQ writes such a file on every board, only to tell zocl of the memory. Its platform and
    /// its part are those of a template.
    pub(crate) fn is_pynq_memory_map(&self) -> bool {
        !self.has_image && self.platform.as_str() == "xilinx_zcu111_name_0_1"
    }

    /// Returns how many things its description lists, as a measure of the memory that it takes.
    pub(crate) fn parts(&self) -> usize {
        let of_kernel = |kernel: &Kernel| {
            let wires: usize = kernel.layout.iter().map(|unit| unit.connections.len()).sum();
            1 + kernel.args.len() + kernel.ports.len() + kernel.compute_units.len() + wires
        };
        self.sections.len() + self.memory.len() + self.kernels.iter().map(of_kernel).sum::<usize>()
    }

    /// Returns the file that holds its bytes, and where they start.
    pub(crate) fn location(&self) -> (&Path, u64) {
        self.embedded.as_ref().map_or((&self.path, 0), |place| (&place.file, place.offset))
    }

    /// Returns true if two descriptions, of any depth, are of one build.
    pub(crate) fn is_same_build(&self, other: &Self) -> bool {
        let key = |b: &Self| (b.uuid, b.size, b.built, b.rom_timestamp, b.image.clone());
        key(self) == key(other)
            && self.platform == other.platform
            && self.interface_uuids == other.interface_uuids
            && self.kernel_names().eq(other.kernel_names())
    }
}
