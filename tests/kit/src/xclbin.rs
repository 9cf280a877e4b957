//! Writes xclbins: real containers and metadata around a bitstream of filler.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::layout::{Layout, unit_base};
use crate::npu::KERNEL_ID;
use crate::record::{put, record, table};
use crate::{Kernel, NpuDesign, Shell, device_tree};

/// The offsets of the header's fields.
pub mod header {
    pub const SIGNATURE_LENGTH: usize = 8;
    pub const LENGTH: usize = 304;
    pub const BUILT: usize = 312;
    pub const ROM_TIMESTAMP: usize = 320;
    pub const XRT_VERSION: usize = 330;
    pub const MODE: usize = 332;
    pub const PLATFORM: usize = 352;
    pub const UUID: usize = 416;
    pub const SECTION_COUNT: usize = 448;
    pub const SECTION_TABLE: usize = 456;
    /// The size of one entry of that table.
    pub const SECTION_ENTRY: usize = 40;
}

/// Section kinds.
pub mod kind {
    pub const BITSTREAM: u32 = 0;
    pub const XML: u32 = 2;
    pub const MEMORY: u32 = 6;
    pub const CONNECTIVITY: u32 = 7;
    pub const IP_LAYOUT: u32 = 8;
    pub const CLOCKS: u32 = 11;
    pub const MCS: u32 = 12;
    pub const BUILD: u32 = 14;
    pub const KEY_VALUES: u32 = 15;
    pub const PARTIAL_PDI: u32 = 19;
    pub const PARTITION: u32 = 20;
    pub const SYSTEM: u32 = 22;
    pub const SOFT_KERNEL: u32 = 23;
    pub const AIE_METADATA: u32 = 25;
    pub const GROUP_MEMORY: u32 = 26;
    pub const GROUP_CONNECTIVITY: u32 = 27;
    pub const OVERLAY: u32 = 30;
    pub const AIE_PARTITION: u32 = 32;
}

#[derive(Debug, Clone)]
pub struct Xclbin {
    pub platform: String,
    pub part: String,
    pub interfaces: Vec<String>,
    pub timestamp: u64,
    /// `None` takes one from the content, so that different builds differ.
    pub uuid: Option<u128>,
    pub built: u64,
    pub mode: u16,
    pub xrt_major: u8,
    pub signed: bool,
    pub mhz: u16,
    /// The address of the first compute unit's registers.
    pub first_unit: u64,
    pub kernels: Vec<Kernel>,
    /// Sections that replace or, as `None`, remove the usual one of their kind.
    pub overrides: Vec<(u32, Option<Vec<u8>>)>,
}

/// Hashes with FNV-1a, which gives the same fixtures on every toolchain.
fn hash(bytes: &[u8]) -> u128 {
    let mut hash = 1u128;
    for &byte in bytes {
        hash = (hash ^ u128::from(byte)).wrapping_mul(0x100_0000_0000_0000_0000_013b);
    }
    hash
}

/// Returns the header of a 64-bit shared object for a processor: 62 is x86-64, 183 is AArch64.
pub fn elf(machine: u16) -> Vec<u8> {
    record(
        128,
        &[(0, b"\x7fELF\x02\x01\x01"), (16, &[3]), (18, &machine.to_le_bytes()), (20, &[1])],
    )
}

/// Returns a `.bit` file for a die such as `xcu50`.
pub fn bit_file(die: &str, data: &[u8]) -> Vec<u8> {
    let mut file = b"\x00\x09\x0f\xf0\x0f\xf0\x0f\xf0\x0f\xf0\x00\x00\x01".to_vec();
    let part = format!("{die}-fsvh2104-2-e");
    for (key, text) in (b'a'..).zip(["top;PARTIAL=TRUE", &part, "2023/11/14", "22:13:20"]) {
        file.push(key);
        file.extend((text.len() as u16 + 1).to_be_bytes());
        file.extend(text.bytes().chain([0]));
    }
    [&file[..], b"e", &(data.len() as u32).to_be_bytes(), data].concat()
}

/// Returns CLOCK_FREQ_TOPOLOGY for clocks such as `("DATA", 300)`.
pub fn clock_table(clocks: &[(&str, u16)]) -> Vec<u8> {
    let mut entries = Vec::new();
    for (kind, mhz) in clocks {
        let number = ["UNUSED", "DATA", "KERNEL", "SYSTEM"].iter().position(|known| known == kind);
        let name = format!("{kind}_CLK");
        let fields: [(usize, &[u8]); 3] =
            [(0, &mhz.to_le_bytes()), (2, &[number.unwrap() as u8]), (8, name.as_bytes())];
        entries.push(record(136, &fields));
    }
    table(2, entries)
}

impl Xclbin {
    pub fn new(shell: &Shell, kernels: &[&str]) -> Self {
        Self {
            platform: shell.platform.into(),
            part: shell.part.into(),
            interfaces: shell.interfaces.last().map(|&uuid| uuid.to_owned()).into_iter().collect(),
            timestamp: shell.timestamp,
            uuid: None,
            built: 1_700_000_000,
            mode: 1,
            xrt_major: 2,
            signed: false,
            mhz: 300,
            first_unit: 0x140_0000,
            kernels: kernels.iter().map(|name| Kernel::new(name)).collect(),
            overrides: Vec::new(),
        }
    }

    pub fn holding(shell: &Shell, kernels: impl Into<Vec<Kernel>>) -> Self {
        Self { kernels: kernels.into(), ..Self::new(shell, &[]) }
    }

    pub fn with(mut self, kind: u32, content: impl Into<Vec<u8>>) -> Self {
        self.overrides.push((kind, Some(content.into())));
        self
    }

    pub fn without(mut self, kind: u32) -> Self {
        self.overrides.push((kind, None));
        self
    }

    pub fn sw_emu(self, machine: u16) -> Self {
        Self { mode: 5, ..self }.with(kind::BITSTREAM, elf(machine))
    }

    pub fn ps_kernel(self, machine: u16) -> Self {
        let head = record(16, &[(0, &[12]), (4, &[16]), (8, &[128]), (12, b"ps")]);
        self.with(kind::SOFT_KERNEL, [head, elf(machine)].concat())
    }

    /// Returns a binary whose code and metadata are both for the NPUs of `hw_gen`.
    pub fn npu(columns: u16, hw_gen: u32) -> Self {
        Self::for_npu(&NpuDesign::new(columns, hw_gen), Some(hw_gen))
    }

    pub fn for_npu(design: &NpuDesign, hw_gen: Option<u32>) -> Self {
        let shell = Shell::timestamped("xilinx_v1_ipu_0_0", "xc7vx485t", 0);
        let kernel = Kernel { dpu_id: Some(KERNEL_ID), ..Kernel::new("DPU") };
        let binary = Self { mode: 4, ..Self::holding(&shell, [kernel]) }
            .without(kind::BITSTREAM)
            .with(kind::AIE_PARTITION, design.section());
        let Some(hw_gen) = hw_gen else { return binary };
        let metadata = json!({"aie_metadata": {"driver_config": {"hw_gen": hw_gen.to_string()}}});
        binary.with(kind::AIE_METADATA, metadata.to_string())
    }

    /// Returns the platform's vendor, board, name, major and minor version.
    fn platform_words(&self) -> [String; 5] {
        let words: Vec<&str> = self.platform.split('_').collect();
        match words.as_slice() {
            [vendor, board, name @ .., major, minor] => {
                [vendor, board, name.join("_").as_str(), major, minor].map(str::to_owned)
            }
            _ => Default::default(),
        }
    }

    fn xml(&self) -> String {
        let [vendor, board, name, major, minor] = self.platform_words();
        let part = &self.part;
        let timestamp = self.timestamp;
        let target = match self.mode {
            ..4 => "bitstream",
            4 => "hw_em",
            _ => "csim",
        };
        let mut bases = (0..).map(|index| unit_base(self.first_unit, index));
        let kernels: String =
            self.kernels.iter().map(|kernel| kernel.xml(|| bases.next().unwrap())).collect();
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<project name="generated_by_the_xclmatch_test_kit">
  <platform vendor="{vendor}" boardid="{board}" name="{name}" featureRomTime="{timestamp}">
    <version major="{major}" minor="{minor}"/>
    <device name="fpga0" fpgaDevice="virtexuplus:{part}:fsvh2104:-2:e" addrWidth="0">
      <core name="OCL_REGION_0" target="{target}" type="clc_region" clockFreq="0MHz" numComputeUnits="60">
{kernels}      </core>
    </device>
  </platform>
</project>
"#
        )
    }

    pub fn sections(&self) -> Vec<(u32, Vec<u8>)> {
        let layout = Layout::of(&self.kernels, self.first_unit);
        let build = json!({"build_metadata": {
            "dsa": {"board": {"part": self.part}},
            "xclbin": {
                "generated_by": {"name": "xclmatch-test-kit", "version": "1", "options": format!("--link --platform {}", self.platform)},
                "user_regions": [{"kernels": self.kernels.iter().map(Kernel::json).collect::<Vec<_>>()}],
            },
        }});
        let mut sections = vec![
            (
                kind::BITSTREAM,
                bit_file(
                    &self.part,
                    b"Not a bitstream: made by xclmatch's test kit. Never load on a real card.",
                ),
            ),
            (kind::MEMORY, layout.memory),
            (kind::IP_LAYOUT, layout.units),
            (kind::CONNECTIVITY, layout.wires),
            (kind::CLOCKS, clock_table(&[("DATA", self.mhz), ("KERNEL", 500)])),
            (kind::BUILD, build.to_string().into()),
            (kind::XML, self.xml().into()),
        ];
        if let Some((banks, wires)) = layout.groups {
            sections.extend([(kind::GROUP_MEMORY, banks), (kind::GROUP_CONNECTIVITY, wires)]);
        }
        if !self.interfaces.is_empty() {
            sections.push((kind::PARTITION, device_tree(&self.interfaces)));
        }
        for (kind, content) in self.overrides.clone() {
            let place = sections.iter().position(|(own, _)| *own == kind);
            match (place, content) {
                (Some(place), Some(content)) => sections[place].1 = content,
                (None, Some(content)) => sections.push((kind, content)),
                (_, None) => sections.retain(|(own, _)| *own != kind),
            }
        }
        sections
    }

    pub fn section(&self, kind: u32) -> Vec<u8> {
        self.sections().into_iter().find(|(own, _)| *own == kind).unwrap().1
    }

    pub fn bytes(&self) -> Vec<u8> {
        let sections = self.sections();
        let mut out = vec![0; header::SECTION_TABLE + header::SECTION_ENTRY * sections.len()];
        for (index, (kind, content)) in sections.iter().enumerate() {
            out.resize(out.len().next_multiple_of(8), 0);
            let offset = (out.len() as u64).to_le_bytes();
            let size = (content.len() as u64).to_le_bytes();
            let fields: [(usize, &[u8]); 3] =
                [(0, &kind.to_le_bytes()), (24, &offset), (32, &size)];
            let entry = record(header::SECTION_ENTRY, &fields);
            put(&mut out, header::SECTION_TABLE + header::SECTION_ENTRY * index, &entry);
            out.extend(content);
        }
        let mut signature_length = -1i32;
        if self.signed {
            signature_length = 64;
            out.extend([0x5a; 64]);
        }
        let length = out.len() as u64;
        put(&mut out, 0, b"xclbin2\0");
        put(&mut out, header::SIGNATURE_LENGTH, &signature_length.to_le_bytes());
        put(&mut out, header::LENGTH, &length.to_le_bytes());
        put(&mut out, header::BUILT, &self.built.to_le_bytes());
        put(&mut out, header::ROM_TIMESTAMP, &self.timestamp.to_le_bytes());
        put(&mut out, header::XRT_VERSION, &[self.xrt_major, 13]);
        put(&mut out, header::MODE, &self.mode.to_le_bytes());
        put(&mut out, header::PLATFORM, &self.platform.as_bytes()[..self.platform.len().min(63)]);
        put(&mut out, header::SECTION_COUNT, &(sections.len() as u32).to_le_bytes());
        let uuid = self.uuid.unwrap_or_else(|| hash(&out));
        put(&mut out, header::UUID, &uuid.to_be_bytes());
        out
    }

    pub fn uuid_number(&self) -> u128 {
        u128::from_be_bytes(*self.bytes()[header::UUID..].first_chunk().unwrap())
    }

    /// Returns the UUID as a card shows it.
    pub fn uuid_text(&self) -> String {
        let hex = format!("{:032x}", self.uuid_number());
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    pub fn write(&self, path: impl AsRef<Path>) -> PathBuf {
        crate::write(path, self.bytes())
    }
}
