//! Identifiers that binaries and devices share. Each normalises when parsed.

use std::fmt;
use std::str::FromStr;

use crate::{serde_as_text, spelled_enum};

spelled_enum! {
    /// The kind of device. A binary fits only devices of its own family.
    #[derive(Default)]
    pub enum Family {
        /// PCIe cards under the xocl driver.
        Alveo = "alveo",
        /// AWS F1 and F2.
        Aws = "aws",
        /// Kria, Zynq and Versal boards under the zocl driver.
        Edge = "edge",
        /// Ryzen AI NPUs.
        Npu = "npu",
        /// Nothing tells.
        #[default]
        Unknown = "unknown",
    }
}

spelled_enum! {
    /// The instruction set of an NPU's cores.
    pub enum Architecture {
        /// That of npu1.
        Aie2 = "aie2",
        /// That of npu2, and of npu4 to npu6.
        Aie2p = "aie2p",
    }
}

impl Architecture {
    /// Returns the NPUs that have it, by the driver's names and by those of their chips.
    pub fn models(self) -> &'static str {
        match self {
            Self::Aie2 => "npu1 (Phoenix)",
            Self::Aie2p => "npu4 to npu6 (Strix, Krackan; npu2 in mlir-aie)",
        }
    }

    /// The same NPUs by the driver's names alone.
    pub fn numbers(self) -> &'static str {
        match self {
            Self::Aie2 => "npu1",
            Self::Aie2p => "npu4 to npu6",
        }
    }

    /// Returns what mlir-aie calls the device that it compiles for.
    pub fn mlir_aie_target(self) -> &'static str {
        match self {
            Self::Aie2 => "npu1",
            Self::Aie2p => "npu2",
        }
    }
}

spelled_enum! {
    /// The processor that an ELF inside a binary is compiled for.
    pub enum Processor {
        /// 64-bit x86.
        X86_64 = "x86_64",
        /// 64-bit Arm.
        Aarch64 = "aarch64",
        /// 32-bit Arm.
        Arm = "arm",
        /// 64-bit POWER.
        Ppc64 = "ppc64",
        /// Any other.
        Other = "other",
    }
}

/// An interface or logic UUID of a shell: 32 hex digits, or 64 in some early shells.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(with = "String"))]
pub struct ShellUuid(String);

impl ShellUuid {
    /// Returns the digits, in lower case and without dashes.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Drivers and tools print zeros for "none".
    pub fn is_nil(&self) -> bool {
        self.0.bytes().all(|digit| digit == b'0')
    }
}

impl FromStr for ShellUuid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text.trim().trim_start_matches("0x").trim_matches(['{', '}']);
        let mut digits = bare.to_ascii_lowercase();
        digits.retain(|c| c != '-');
        if matches!(digits.len(), 32 | 64) && digits.bytes().all(|b| b.is_ascii_hexdigit()) {
            return Ok(Self(digits));
        }
        Err(format!("`{text:.80}` is not a UUID of 32 or 64 hex digits"))
    }
}

impl fmt::Display for ShellUuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_text!(ShellUuid);
