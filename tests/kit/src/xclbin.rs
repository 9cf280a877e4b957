//! Writes xclbins: real containers and metadata around a bitstream of filler.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::npu::KERNEL_ID;
use crate::{Kernel, NpuDesign, Shell, device_tree};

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
    pub kernels: Vec<Kernel>,
    /// Sections that replace or, as `None`, remove the usual one of their kind.
    pub overrides: Vec<(u32, Option<Vec<u8>>)>,
}

const BANKS: usize = 4;

fn unit_base(index: usize) -> u64 {
    0x140_0000 + 0x1_0000 * index as u64
}

fn put(out: &mut [u8], at: usize, bytes: &[u8]) {
    out[at..at + bytes.len()].copy_from_slice(bytes);
}

pub(crate) fn record(size: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut out = vec![0; size];
    for (at, bytes) in fields.iter() {
        put(&mut out, *at, &bytes[..bytes.len().min(size - at)]);
    }
    out
}

fn table(start: usize, entries: Vec<Vec<u8>>) -> Vec<u8> {
    [record(start, &[(0, &(entries.len() as u32).to_le_bytes())]), entries.concat()].concat()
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

    /// For the NPUs of `hw_gen`, by its code and its metadata.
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
        let target =
            ["bitstream", "hw_em", "csim"][usize::from(self.mode.saturating_sub(3)).min(2)];
        let mut bases = (0..).map(unit_base);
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

    /// Returns the memory, IP layout and connectivity tables.
    fn layout(&self) -> [Vec<u8>; 3] {
        let mut ips = Vec::new();
        let mut wires = Vec::new();
        let mut used = [0; BANKS];
        for kernel in &self.kernels {
            for (number, unit) in kernel.unit_names().enumerate() {
                let bank = (kernel.bank + number) % BANKS;
                for (index, _) in
                    kernel.args.iter().enumerate().filter(|(_, arg)| arg.0.ends_with('*'))
                {
                    wires.push(
                        [index, ips.len(), bank]
                            .iter()
                            .flat_map(|&n| (n as u32).to_le_bytes())
                            .collect(),
                    );
                    used[bank] = 1;
                }
                let name = format!("{}:{unit}", kernel.name);
                // A processor kernel's properties hold its subtype and its id.
                let kind = kernel.dpu_id.map_or(1, |id| 7 | 1 << 32 | id << 48);
                ips.push(record(
                    80,
                    &[
                        (0, &kind.to_le_bytes()),
                        (8, &unit_base(ips.len()).to_le_bytes()),
                        (16, name.as_bytes()),
                    ],
                ));
            }
        }
        let bank = |index: usize| {
            let kib = 16u64 << 20;
            let base = (index as u64) << 34;
            record(
                40,
                &[
                    (0, &[1, used[index]]),
                    (8, &kib.to_le_bytes()),
                    (16, &base.to_le_bytes()),
                    (24, format!("DDR[{index}]").as_bytes()),
                ],
            )
        };
        [table(8, (0..BANKS).map(bank).collect()), table(8, ips), table(4, wires)]
    }

    pub fn sections(&self) -> Vec<(u32, Vec<u8>)> {
        let [memory, ips, wires] = self.layout();
        let clock = record(136, &[(0, &self.mhz.to_le_bytes()), (2, &[1]), (8, b"DATA_CLK")]);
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
            (kind::MEMORY, memory),
            (kind::IP_LAYOUT, ips),
            (kind::CONNECTIVITY, wires),
            (kind::CLOCKS, table(2, vec![clock])),
            (kind::BUILD, build.to_string().into()),
            (kind::XML, self.xml().into()),
        ];
        sections.extend(
            (!self.interfaces.is_empty()).then(|| (kind::PARTITION, device_tree(&self.interfaces))),
        );
        for (kind, content) in &self.overrides {
            let place = sections.iter().position(|(own, _)| own == kind);
            let place = place.map_or(sections.len()..sections.len(), |place| place..place + 1);
            sections.splice(place, content.clone().map(|content| (*kind, content)));
        }
        sections
    }

    pub fn section(&self, kind: u32) -> Vec<u8> {
        self.sections().into_iter().find(|(own, _)| *own == kind).unwrap().1
    }

    pub fn bytes(&self) -> Vec<u8> {
        let sections = self.sections();
        let mut out = vec![0; 456 + 40 * sections.len()];
        for (index, (kind, content)) in sections.iter().enumerate() {
            out.resize(out.len().next_multiple_of(8), 0);
            let [offset, size] =
                [out.len(), content.len()].map(|number| (number as u64).to_le_bytes());
            put(
                &mut out,
                456 + 40 * index,
                &record(40, &[(0, &kind.to_le_bytes()), (24, &offset), (32, &size)]),
            );
            out.extend(content);
        }
        let signature: i32 = if self.signed { 64 } else { -1 };
        out.extend(vec![0x5a; signature.max(0) as usize]);
        let header = record(
            456,
            &[
                (0, b"xclbin2\0"),
                (8, &signature.to_le_bytes()),
                (304, &(out.len() as u64).to_le_bytes()),
                (312, &self.built.to_le_bytes()),
                (320, &self.timestamp.to_le_bytes()),
                (330, &[self.xrt_major, 13]),
                (332, &self.mode.to_le_bytes()),
                (352, &self.platform.as_bytes()[..self.platform.len().min(63)]),
                (448, &(sections.len() as u32).to_le_bytes()),
            ],
        );
        put(&mut out, 0, &header);
        // FNV-1a, which gives the same fixtures on every toolchain.
        let mix = |hash: u128, &byte: &u8| {
            (hash ^ u128::from(byte)).wrapping_mul(0x100_0000_0000_0000_0000_013b)
        };
        let uuid = self.uuid.unwrap_or_else(|| out.iter().fold(1, mix));
        put(&mut out, 416, &uuid.to_be_bytes());
        out
    }

    pub fn uuid_number(&self) -> u128 {
        u128::from_be_bytes(self.bytes()[416..432].try_into().unwrap())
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
