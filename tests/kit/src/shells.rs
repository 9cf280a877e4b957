//! The shells that tests use, with their published identifiers.

#[derive(Debug, Clone, Copy)]
pub struct Shell {
    /// What a card calls it.
    pub name: &'static str,
    /// What a binary calls it.
    pub platform: &'static str,
    pub part: &'static str,
    /// What a card offers. A binary needs the last one.
    pub interfaces: &'static [&'static str],
    pub logic: &'static str,
    pub timestamp: u64,
}

impl Shell {
    pub const fn timestamped(name: &'static str, part: &'static str, timestamp: u64) -> Self {
        Self { name, platform: name, part, interfaces: &[], logic: "", timestamp }
    }
}

pub const U200: Shell = Shell::timestamped("xilinx_u200_xdma_201830_2", "xcu200", 1_561_465_320);
pub const U250: Shell = Shell::timestamped("xilinx_u250_xdma_201830_2", "xcu250", 1_561_656_294);
pub const F1: Shell = Shell {
    platform: "xilinx_aws-vu9p-f1_shell-v04261818_201920_2",
    ..Shell::timestamped("xilinx_aws-vu9p-f1_shell-v04261818_201920_3", "xcvu9p", 0)
};

pub const U50: Shell = Shell {
    name: "xilinx_u50_gen3x16_xdma_base_5",
    platform: "xilinx_u50_gen3x16_xdma_5_202210_1",
    part: "xcu50",
    interfaces: &["16e2362f82d2feab35529da27134b76d"],
    logic: "4465409525b4c06aec6d0b479d3febe8",
    timestamp: 0,
};

pub const U55C: Shell = Shell {
    name: "xilinx_u55c_gen3x16_xdma_base_3",
    platform: "xilinx_u55c_gen3x16_xdma_3_202210_1",
    part: "xcu55c",
    interfaces: &["b7ac1abe1e3e1cb686d5a81232452676"],
    logic: "97088961feaeda9152a21d9dfd63ccef",
    timestamp: 0,
};

/// Its logic UUID is made up.
pub const U55C_OLD: Shell = Shell {
    name: "xilinx_u55c_gen3x16_xdma_base_2",
    platform: "xilinx_u55c_gen3x16_xdma_2_202110_1",
    interfaces: &["738f93f11fcf2aabf1afdfeb9c8992c7"],
    logic: "22222222222222222222222222222222",
    ..U55C
};

/// Its first interface is the base's.
pub const U250_SHELL: Shell = Shell {
    name: "xilinx_u250_gen3x16_xdma_shell_4_1",
    platform: "xilinx_u250_gen3x16_xdma_4_1_202210_1",
    part: "xcu250",
    interfaces: &["807a580e5f507d48484d26c2217aa787", "a8880c2311a2a42b5fb76899d385acee"],
    logic: "12c8fafb0632499db1c0c6676271b8a6",
    timestamp: 0,
};

pub const U250_BASE: Shell = Shell {
    name: "xilinx_u250_gen3x16_base_4",
    interfaces: &["807a580e5f507d48484d26c2217aa787"],
    logic: "f8dac62e49d9b0aae9fc6f260d9d0dfb",
    ..U250_SHELL
};
