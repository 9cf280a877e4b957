//! Any bytes as an NPU's instructions, a Vitis AI model and a DPU's arch.json.

#![no_main]

use kit::companions::mlir_aie;
use kit::{Shell, Xclbin};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder =
        std::env::temp_dir().join(format!("xclmatch-fuzz-companions-{}", std::process::id()));
    if !folder.exists() {
        let kria = Shell::timestamped("xilinx_kv260_base_1", "xck26", 0);
        Xclbin::new(&kria, &["DPUCZDX8G"]).write(folder.join("dpu.xclbin"));
        mlir_aie(4, 0).write(folder.join("final.xclbin"));
    }
    for name in ["insts.bin", "net.xmodel", "arch.json"] {
        std::fs::write(folder.join(name), bytes).unwrap();
    }
    let scan = xclmatch::scan([&folder]).unwrap();
    assert!(scan.binaries.len() >= 2);
    for fault in
        scan.binaries.iter().flat_map(|binary| &binary.companions).flat_map(|one| &one.fault)
    {
        assert!(!fault.contains(char::is_control));
    }
});
