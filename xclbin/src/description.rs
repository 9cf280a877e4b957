//! What a binary says about itself.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    AiePartition, Build, Clock, Digest, Family, Flaws, Kernel, Memory, PlatformName, Processor,
    Resources, Section, ShellUuid, SystemClock, Tiles, spelled_enum,
};

spelled_enum! {
    /// What a binary was built to run on.
    #[derive(Default)]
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
    pub enum Format {
        /// A user binary that XRT 2.x reads.
        #[default]
        Xclbin2 = "xclbin2",
        /// The format of 2017, which is too old to load.
        Xclbin0 = "xclbin0",
        /// A shell's own image (`.xsabin`, `.dsabin`), which must never be loaded.
        ShellPackage = "shell-package",
        /// An NPU program in ELF that needs no xclbin.
        FullElf = "full-elf",
    }
}

/// Everything that a binary says about itself. One that is read back from JSON has no sections and no
/// flaws, so it serves to compare builds, and not to judge one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Description {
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
    /// When it was built, in Unix seconds. A full ELF does not say, and has 0.
    pub built: u64,
    /// The major, minor and patch version of the XRT that packaged it.
    pub xrt_version: [u16; 3],
    /// Whether it carries a signature.
    pub signed: bool,
    /// Whether it has a bitstream section. Edge designs often ship theirs apart.
    pub has_bitstream: bool,
    /// What that section holds, in words: `bitstream`, `design checkpoint`, `AFI id` and so on.
    #[serde(skip_deserializing)]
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
    pub kernels: Arc<[Kernel]>,
    /// The platform's memory banks.
    pub memory: Arc<[Memory]>,
    /// The clocks that the driver sets when it is loaded.
    pub clocks: Arc<[Clock]>,
    /// The platform's clocks, with the frequencies that the build achieved.
    pub system_clocks: Vec<SystemClock>,
    /// What its compute units take of the FPGA.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Box<Resources>>,
    /// How it was built.
    pub build: Option<Box<Build>>,
    /// The key and value pairs that its author added.
    pub key_values: Vec<(String, String)>,
    /// The container's sections.
    #[serde(skip_deserializing)]
    pub sections: Vec<Section>,
    /// Descriptive metadata that could not be read. None of it bears on loading.
    pub notes: Vec<String>,
    /// Tells the code in an NPU binary's PDIs from other code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_digest: Option<Digest>,
    /// How many compute units the driver schedules: those in the logic that have registers.
    #[serde(skip)]
    pub scheduled_units: usize,
    /// A shell package's own UUID.
    #[serde(skip)]
    pub logic_uuid: Option<ShellUuid>,
    /// What is amiss in it, although it can be read.
    #[serde(skip)]
    pub flaws: Flaws,
    /// Whether it brings its own logic, as a bitstream or a device image.
    pub has_image: bool,
    /// Whether it holds a device tree overlay, with which XRT programs an edge board.
    #[serde(skip)]
    pub has_overlay: bool,
    /// The die that its `.bit` header names.
    #[serde(skip)]
    pub bitstream_part: Option<String>,
    /// A hash of the start of its bitstream, which has the second at which that was written. It tells
    /// builds apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_digest: Option<Digest>,
    /// The section with its logic or code, or else its largest, relative to the start of the binary.
    #[serde(skip)]
    pub image: Range<u64>,
}

impl Description {
    /// The kernel of this name, unless it is only a placeholder, or has no PDI to run from. In a full
    /// ELF, an instance may follow the name, as in `main:sequence`.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        if self.format == Format::FullElf
            && let Some((name, instance)) = name.split_once(':')
        {
            let has_instance =
                |kernel: &&Kernel| kernel.compute_units.iter().any(|own| own == instance);
            return self.kernel(name).filter(has_instance);
        }
        self.real_kernels().find(|kernel| kernel.name == name)
    }

    /// Returns the kernels that a host program can open.
    pub fn real_kernels(&self) -> impl Iterator<Item = &Kernel> + Clone {
        self.kernels.iter().filter(|kernel| !kernel.placeholder && kernel.missing_pdi.is_none())
    }

    /// Returns the names of those kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.real_kernels().map(|kernel| kernel.name.as_str())
    }

    /// Returns the tiles of an NPU that it uses, where its PDIs show them.
    pub fn tiles(&self) -> Option<Tiles> {
        self.aie.filter(|_| self.family == Family::Npu)?.tiles
    }

    /// Its `rom_timestamp`, where it has one.
    pub fn timestamp(&self) -> Option<u64> {
        Some(self.rom_timestamp).filter(|&time| time != 0)
    }

    /// Returns true if it has an identifier of the shell that it was built for.
    pub fn identifies_its_shell(&self) -> bool {
        self.timestamp().is_some() || !self.interface_uuids.is_empty()
    }

    /// PYNQ writes such a file on every board, only to tell zocl of the memory. Its platform and
    /// its part are those of a template.
    pub fn is_pynq_memory_map(&self) -> bool {
        !self.has_image && self.platform.as_str() == "xilinx_zcu111_name_0_1"
    }

    /// Returns true if it holds a DPU in programmable logic, which runs Vitis AI models.
    pub fn has_dpu(&self) -> bool {
        self.family != Family::Npu && self.is_named_by_toolchain()
    }

    /// Returns true for a kernel's name that a toolchain gives every design, so that it does not
    /// say what the binary computes. A full ELF holds its sizes in its instructions, so two with one
    /// kernel need not take the same buffers, whatever that is called.
    pub fn is_toolchain_name(&self, kernel: &str) -> bool {
        match self.family {
            _ if self.format == Format::FullElf => true,
            Family::Npu => {
                kernel.starts_with("DPU")
                    || self.kernel(kernel).is_some_and(Kernel::takes_instructions)
            }
            _ => kernel.starts_with("DPUC") || kernel == "dpu_xrt_top",
        }
    }

    /// Returns true if one of its kernels has such a name.
    pub fn is_named_by_toolchain(&self) -> bool {
        self.kernel_names().any(|kernel| self.is_toolchain_name(kernel))
    }
}
