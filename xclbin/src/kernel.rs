//! A kernel, as the XML and the layout tables describe it.

use compact_str::CompactString;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Footprint;
use crate::spelling::{Word, read_word};

/// A kernel in a binary.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Kernel {
    /// The name that `clCreateKernel` takes.
    pub name: String,
    /// `pl` for logic; `ps` or `dpu` for code on a processor or an NPU.
    pub kind: String,
    /// Set on the dummy `vadd` that NPU binaries carry. It is never chosen.
    pub placeholder: bool,
    /// How the host starts it, such as `ap_ctrl_hs`.
    pub protocol: Option<String>,
    /// The names of its compute units. In a full ELF those are its instances.
    pub compute_units: Vec<String>,
    /// Its arguments, by index.
    pub args: Vec<Argument>,
    /// Its AXI ports.
    pub ports: Vec<Port>,
    /// Where each unit sits and what it is wired to. Empty without an IP layout.
    pub layout: Vec<UnitLayout>,
    /// The id of an NPU kernel, where no PDI of the binary has it. XRT cannot open such a kernel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_pdi: Option<u64>,
    /// How an OpenCL C kernel divides its work.
    #[serde(skip)]
    pub work_groups: WorkGroups,
    /// Whether it calls OpenCL's `printf`.
    #[serde(skip)]
    pub prints: bool,
    /// Whether it has a mailbox, through which its arguments change while it runs.
    #[serde(skip)]
    pub has_mailbox: bool,
    /// Whether it can start itself again for a counted number of times.
    #[serde(skip)]
    pub counts_restarts: bool,
}

/// What a kernel asks of the sizes of its work. A size of all zeros means that it names none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkGroups {
    /// The only size that a work-group may have, which is the XML's `compileWorkGroupSize`.
    pub required: [u64; 3],
    /// The largest size of a work-group. Where only the first number is set, it limits the product.
    pub largest: [u64; 3],
    /// The registers that the runtime fills in, such as `group_id`. One that has three dimensions is
    /// listed three times.
    pub registers: Vec<Argument>,
}

impl Kernel {
    /// Splits XRT's name for some units of a kernel, such as `vadd:{vadd_1,vadd_2}`, into the kernel's
    /// name and theirs. A plain name has no units.
    pub fn split_name(name: &str) -> (&str, Vec<&str>) {
        match name.strip_suffix('}').and_then(|open| open.split_once(":{")) {
            Some((kernel, units)) => (kernel, units.split(',').map(str::trim).collect()),
            None => (name, Vec::new()),
        }
    }

    /// Returns false for a kernel that XRT does not start, because it is free-running
    /// (`ap_ctrl_none`) or is driven through its registers (`user_managed`).
    pub fn can_be_started(&self) -> bool {
        !matches!(self.protocol.as_deref(), Some("ap_ctrl_none" | "user_managed"))
    }

    /// Returns true if XRT gives each of its units to one owner at a time.
    pub fn is_exclusive(&self) -> bool {
        self.has_mailbox || self.counts_restarts
    }

    /// Returns true for the kernel of an mlir-aie design, which does nothing without a file of
    /// instructions. It is called `MLIR_AIE` unless its build has renamed it.
    pub fn takes_instructions(&self) -> bool {
        self.name == "MLIR_AIE" || self.starts_with_instructions()
    }

    /// Returns true if its first arguments are an opcode, the instructions and their count. Those
    /// that mlir-aie made until 2024 have no opcode.
    pub fn starts_with_instructions(&self) -> bool {
        let names = self.args.iter().take(3).map(|argument| argument.name.as_str());
        self.kind == "dpu" && names.eq(["opcode", "instr", "ninstr"])
    }

    /// Its declaration, such as `vadd(int* in1, int size)`, in the form that a request takes.
    pub fn signature(&self) -> String {
        let arguments: Vec<String> = self.args.iter().map(Argument::declaration).collect();
        format!("{}({})", self.name, arguments.join(", "))
    }
}

/// The kinds of argument, by their numbers in the XML.
pub(crate) const QUALIFIERS: [&str; 5] = ["scalar", "global", "constant", "local", "stream"];

fn read_qualifier<'de, D: Deserializer<'de>>(from: D) -> Result<Word, D::Error> {
    read_word(from, &QUALIFIERS, "unknown")
}

/// A kernel's argument.
// A scan keeps millions of these short names, so they are strings that need no memory of their own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Argument {
    /// Its name.
    pub name: CompactString,
    /// Its C type. Vitis 2020.1 and later write `void*` for every HLS pointer.
    #[serde(rename = "type")]
    pub type_name: CompactString,
    /// The index that `clSetKernelArg` takes.
    pub index: u64,
    /// `scalar`, `global`, `constant`, `local`, `stream` or `unknown`.
    #[serde(deserialize_with = "read_qualifier")]
    pub qualifier: Word,
    /// Its size in bytes.
    pub size: u64,
    /// Its offset among the unit's registers.
    pub offset: u64,
    /// The port that carries it.
    pub port: CompactString,
}

impl Argument {
    /// Returns true for a stream, which the linker connects and a host program does not pass.
    pub fn is_stream(&self) -> bool {
        self.qualifier == "stream"
    }

    /// Returns its type and its name, such as `int* in1`.
    pub fn declaration(&self) -> String {
        format!("{} {}", self.type_name, self.name)
    }
}

/// A kernel's AXI port.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Port {
    /// Its name.
    pub name: CompactString,
    /// `master`, `slave`, `read_only` or `write_only`.
    pub mode: CompactString,
    /// `addressable` or `stream`.
    pub kind: CompactString,
    /// Its address range in bytes.
    pub range: u64,
    /// Its width in bits.
    pub data_width: u64,
}

/// One compute unit's place in the design.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UnitLayout {
    /// The unit's name.
    pub name: String,
    /// Where its registers start. Free-running and processor kernels have none.
    pub base_address: Option<u64>,
    /// The memory that its arguments are wired to.
    pub connections: Vec<Connection>,
    /// The buffers that it uses, if it is an instance of a kernel in a full ELF.
    #[serde(flatten)]
    pub footprint: Footprint,
}

impl UnitLayout {
    /// Returns the banks that the argument of this index is wired to.
    pub fn banks(&self, argument: u64) -> Vec<&str> {
        let wired = self.connections.iter().filter(|wire| wire.argument == argument);
        wired.map(|wire| wire.memory.as_str()).collect()
    }
}

/// A wire from an argument to a memory bank.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Connection {
    /// The argument's index.
    pub argument: u64,
    /// The bank's name.
    pub memory: CompactString,
}
