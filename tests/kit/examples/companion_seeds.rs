//! Writes one sound companion of each kind into the folder that is given, for the fuzzer to vary.

use std::path::PathBuf;

use kit::companions::{in_hex, model, program};
use kit::instructions::Stream;

fn main() {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("name a folder"));
    let vadd = Stream::vadd(4, 64);
    let instructions = vadd.long();
    kit::write(folder.join("short.bin"), vadd.short());
    kit::write(folder.join("old.seq"), vadd.old());
    if kit::Need::VirtualCards.missing().is_none() {
        kit::write(folder.join("relocated.elf"), kit::assembler::instructions_elf(&instructions));
        kit::write(folder.join("full.elf"), kit::assembler::full_vadd(64));
    }
    kit::write(folder.join("insts.txt"), in_hex(&instructions));
    kit::write(folder.join("insts.bin"), instructions);
    kit::write(folder.join("insts.elf"), program(".ctrltext"));
    kit::write(folder.join("net.xmodel"), model(&[0x101000016010407], "DPUCZDX8G_ISA1_B4096"));
    kit::write(folder.join("arch.json"), r#"{"fingerprint":"0x101000016010407"}"#);
}
