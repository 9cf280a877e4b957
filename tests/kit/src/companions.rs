//! Writes the files that go with a binary: NPU instructions and Vitis AI models.

use crate::npu::KERNEL_ID;
use crate::record::record;
use crate::{Kernel, NpuDesign, Xclbin};

/// Returns a binary as mlir-aie builds it. Each `design` has other code.
pub fn mlir_aie(hw_gen: u32, design: usize) -> Xclbin {
    mlir_aie_of(&NpuDesign { data: 64 + 4 * design, ..NpuDesign::new(1, hw_gen) })
}

pub fn mlir_aie_of(design: &NpuDesign) -> Xclbin {
    let arguments = [
        "uint64_t opcode",
        "char* instr",
        "uint32_t ninstr",
        "void* bo0",
        "void* bo1",
        "void* bo2",
        "void* bo3",
        "void* bo4",
    ];
    let kernel = Kernel { dpu_id: Some(KERNEL_ID), ..Kernel::new("MLIR_AIE").args(&arguments) };
    Xclbin { kernels: vec![kernel], platform: String::new(), ..Xclbin::for_npu(design, None) }
}

/// Returns a stream with these words after its header. They need not be operations.
pub fn stream(hw_gen: u8, body: &[u32]) -> Vec<u8> {
    let header = [u32::from_le_bytes([0, 1, hw_gen, 6]), 0x101, 1, 16 + 4 * body.len() as u32];
    header.iter().chain(body).flat_map(|word| word.to_le_bytes()).collect()
}

/// Returns a stream as older releases of mlir-aie wrote it.
pub fn in_hex(stream: &[u8]) -> String {
    stream.as_chunks().0.iter().map(|&word| format!("{:08X}\n", u32::from_le_bytes(word))).collect()
}

/// Returns an NPU program in ELF, with its code in a section of this name.
pub fn program(section: &str) -> Vec<u8> {
    let names = format!("\0.shstrtab\0{section}\0");
    let section_header = |name: u32, kind: u32, offset: u32, size: u32| {
        let words = [name, kind, 0, 0, offset, size, 0, 0, 1, 0];
        words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>()
    };
    let header = record(
        128,
        &[
            (0, b"\x7fELF\x01\x01\x01\x45"),
            (16, &[2, 0, 1, 0, 1]),
            (32, &[128]),
            (40, &[52, 0, 32, 0, 0, 0, 40, 0, 3, 0, 1]),
            (64, names.as_bytes()),
        ],
    );
    let sections =
        [vec![0; 40], section_header(1, 3, 64, names.len() as u32), section_header(11, 1, 112, 16)];
    [header, sections.concat()].concat()
}

pub fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

/// Returns a protobuf field that holds a message or a text.
pub fn field(number: u64, content: &[u8]) -> Vec<u8> {
    [&varint(number << 3 | 2), &varint(content.len() as u64), content].concat()
}

/// Returns a model's root subgraph, with one child for a DPU of each fingerprint.
pub fn root_subgraph(fingerprints: &[u64], target: &str) -> Vec<u8> {
    let attribute =
        |key: &str, value: &[u8]| field(5, &[field(1, key.as_bytes()), field(2, value)].concat());
    let mut root = field(1, b"root");
    for &fingerprint in fingerprints {
        let number = [varint(8 << 3), varint(fingerprint)].concat();
        let attributes = [
            attribute("dpu_name", &field(11, target.as_bytes())),
            attribute("dpu_fingerprint", &number),
        ];
        root.extend(field(10, &attributes.concat()));
    }
    field(10, &root)
}

pub fn model(fingerprints: &[u64], target: &str) -> Vec<u8> {
    [field(1, b"net"), field(5, &[7; 300]), root_subgraph(fingerprints, target)].concat()
}
