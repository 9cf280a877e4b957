//! What is amiss in a binary that can still be read. The device decides which of these matter.

/// What is amiss in a binary that can still be read. The default is a sound binary.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Flaws {
    /// The driver might read the interface UUIDs otherwise than we do.
    pub irregular_interfaces: bool,
    /// How far the sections run past the length in the header, as in some files of 2017.
    pub overrun: u64,
    /// How many bytes follow that length in the file.
    pub trailing: u64,
    /// Its mode says that it replaces the whole FPGA.
    pub is_flat: bool,
    /// It has no EMBEDDED_METADATA.
    pub has_no_xml: bool,
    /// It lists no kernel.
    pub has_no_kernel: bool,
    /// The first name of a kernel or an argument that is longer than [`LONGEST_NAME`].
    pub long_name: Option<Box<str>>,
    /// The first kernel with a pointer argument, if no argument at all is wired to memory.
    pub unwired_kernel: Option<Box<str>>,
    /// What is amiss in its BITSTREAM.
    pub bitstream: Option<BitstreamFlaw>,
    /// What is amiss in its MEM_TOPOLOGY.
    pub memory: Option<MemoryFlaw>,
    /// What is amiss in its IP_LAYOUT.
    pub layout: Option<LayoutFlaw>,
    /// What is amiss in its CLOCK_FREQ_TOPOLOGY. A binary that brings its own clock generators has no
    /// such flaw, since the driver then goes on without the table.
    pub clocks: Option<ClockFlaw>,
    /// It has a checker that ties it to the serial numbers, or DNA, of particular FPGAs.
    pub checks_dna: bool,
}

/// The size of the driver's field for a name.
pub const LONGEST_NAME: usize = 64;

/// Why the BITSTREAM section is not a whole `.bit` file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BitstreamFlaw {
    /// There is no such section, or it is empty.
    Missing,
    /// It holds a design checkpoint of Vivado.
    Checkpoint,
    /// It does not start with a `.bit` header.
    NoHeader,
    /// It is shorter than its header says.
    Cut {
        /// The section's size.
        have: u64,
        /// The size that the header implies.
        want: u64,
    },
}

/// Why the driver would refuse the table of memory banks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemoryFlaw {
    /// There is no such section, or it is empty.
    Missing,
    /// Its size is not what its count of banks makes it.
    Size {
        /// The section's size.
        have: usize,
        /// The size that the count implies.
        want: usize,
    },
}

/// Why the driver would refuse the table of compute units and other blocks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LayoutFlaw {
    /// There is no such section, or it is empty.
    Missing,
    /// A memory controller's name starts with `SRSR`, and is not `SRSR-BANK` and a number.
    SelfRefreshName,
}

/// Why the driver could not set a shell's clocks from the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClockFlaw {
    /// There is no such section, or it is empty.
    Missing,
    /// It lists more than four clocks.
    TooMany,
    /// The driver finds no data clock in it.
    NoDataClock,
    /// The driver finds no kernel clock in it.
    NoKernelClock,
}
