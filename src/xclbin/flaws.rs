//! What is amiss in a binary that can still be read. The rules decide where each flaw matters.

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Flaws {
    /// The driver might read the interface UUIDs otherwise than we do.
    pub irregular_interfaces: bool,
    /// How far the sections run past the length in the header, as in some files of 2017.
    pub overrun: u64,
    /// How many bytes follow that length in the file.
    pub trailing: u64,
    /// Its mode says that it replaces the whole FPGA.
    pub is_flat: bool,
    pub has_no_xml: bool,
    pub has_no_kernel: bool,
    /// The first name of a kernel or an argument that is longer than [`LONGEST_NAME`].
    pub long_name: Option<Box<str>>,
    /// The first kernel with a pointer argument, if no argument at all is wired to memory.
    pub unwired_kernel: Option<Box<str>>,
    pub bitstream: Option<BitstreamFlaw>,
    pub memory: Option<MemoryFlaw>,
}

/// The size of the driver's field for a name.
pub(crate) const LONGEST_NAME: usize = 64;

/// Why the BITSTREAM section is not a whole `.bit` file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BitstreamFlaw {
    Missing,
    Checkpoint,
    NoHeader,
    Cut { have: u64, want: u64 },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemoryFlaw {
    Missing,
    /// Its size is not what its count of banks makes it.
    Size {
        have: usize,
        want: usize,
    },
}
