//! Writes one sound companion of each kind into the folder that is given, for the fuzzer to vary.

use std::path::PathBuf;

use kit::companions::{in_hex, model, program, stream};

fn main() {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("name a folder"));
    let instructions = stream(4, &[1, 2, 3]);
    kit::write(folder.join("insts.txt"), in_hex(&instructions));
    kit::write(folder.join("insts.bin"), instructions);
    kit::write(folder.join("insts.elf"), program(".ctrltext"));
    kit::write(folder.join("net.xmodel"), model(&[0x101000016010407], "DPUCZDX8G_ISA1_B4096"));
    kit::write(folder.join("arch.json"), r#"{"fingerprint":"0x101000016010407"}"#);
}
