//! The files on which the launchers of C++ and Python are tested.

use std::path::Path;

use crate::assembler::instructions_elf;
use crate::companions::{mlir_aie, mlir_aie_of};
use crate::instructions::Stream;
use crate::shells::U55C;
use crate::{Kernel, NpuDesign, Xclbin, write};

/// Writes binaries for a U55C. `stale.xclbin` has the arguments of `vadd` in another order.
pub fn write_for_cards(folder: &Path) {
    let mixed =
        ["float* x", "float gain", "double bias", "uint64_t n", "ap_uint<512> key", "pair_t pair"];
    let kernels = [
        Kernel::new("vadd"),
        Kernel { bank: 1, ..Kernel::new("vadd_far") },
        Kernel::new("vadd_raw").args(&["void* in1", "void* in2", "void* out", "unsigned int size"]),
        Kernel::new("mixed").args(&mixed),
        Kernel::new("feed").args(&["int* data", "hls::stream<int>& to"]),
        Kernel { work_group: Some([0; 3]), ..Kernel::new("groups") }.args(&["int* x"]),
    ];
    Xclbin::holding(&U55C, kernels).write(folder.join("kernels.xclbin"));
    let stale =
        Kernel::new("vadd").args(&["int* out", "int* in1", "int* in2", "unsigned int size"]);
    Xclbin::holding(&U55C, [stale]).write(folder.join("stale.xclbin"));
    let mailbox = Kernel { features: r#"mailbox="both""#, ..Kernel::new("vadd") };
    Xclbin::holding(&U55C, [mailbox]).write(folder.join("mailbox.xclbin"));
}

/// Writes designs for a Phoenix into `model`, and loose instructions into `streams`. The design `addN` adds
/// N numbers, and there are more of those than the NPU has contexts.
pub fn write_for_npu(folder: &Path) {
    let mut designs = Vec::new();
    for size in 1..=8 {
        designs.push((format!("add{size}"), mlir_aie(3, size as usize), Stream::vadd(3, size)));
    }
    designs.push(("wide".into(), mlir_aie_of(&NpuDesign::new(4, 3)), Stream::vadd(3, 8)));
    designs.push(("strix".into(), mlir_aie(4, 0), Stream::vadd(4, 8)));
    for (name, binary, stream) in designs {
        binary.write(folder.join(format!("model/{name}/final.xclbin")));
        write(folder.join(format!("model/{name}/insts.bin")), stream.long());
    }
    write(folder.join("streams/add4.elf"), instructions_elf(&Stream::vadd(3, 4).long()));
}
