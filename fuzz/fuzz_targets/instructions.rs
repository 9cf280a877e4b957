//! Any bytes as an NPU's instruction stream, and as an ELF of either kind. The buffers are either
//! known, or have a reason not to be.

#![no_main]

use xclbin::{Footprint, Instructions, NpuElf};

fn check(footprint: &Footprint) {
    assert_ne!(footprint.buffers.is_some(), footprint.buffers_unknown.is_some());
    assert!(footprint.buffers.iter().flatten().all(|buffer| buffer.size() > 0));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let words: Vec<u32> =
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    check(&Instructions::of_stream(&words).footprint);
    let Ok(elf) = NpuElf::parse(bytes) else { return };
    if let Some(instructions) = elf.instructions() {
        check(&instructions.footprint);
    }
    if let Ok(binary) = xclbin::describe(&bytes) {
        for instance in binary.kernels.iter().flat_map(|kernel| &kernel.layout) {
            check(&instance.footprint);
        }
    }
});
