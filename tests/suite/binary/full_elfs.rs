//! NPU programs that need no xclbin. AMD's assembler makes them, so these tests need XRT 2.25.

use kit::assembler::{full_elf, full_vadd};
use kit::companions::mlir_aie;
use kit::instructions::Stream;
use kit::{NpuDesign, needs};
use serde_json::json;

use crate::companion::instructions_and_models::{npu_with, owned};
use crate::support::{Desk, run};

fn with_main(design: &NpuDesign, hw_gen: u8) -> Vec<u8> {
    full_elf(design, &[("main", &[("sequence", Stream::vadd(hw_gen, 8))])])
}

#[test]
fn a_full_elf_is_a_binary_for_every_command() {
    needs!(VirtualCards);
    let desk = npu_with(&[], &[("vadd/aie.elf", full_vadd(64))]);
    run(desk.program("tar").args(["czf", "b.tgz", "b"])).exits(0);
    for place in ["b", "b.tgz", "b/vadd/aie.elf"] {
        let binary = &desk.json(&format!("scan {place}"))["binaries"][0];
        assert_eq!((&binary["format"], &binary["family"]), (&json!("full-elf"), &json!("npu")));
        assert_eq!(
            (&binary["aie"]["columns"], &binary["aie"]["generation"]),
            (&json!(4), &json!("aie2p"))
        );
        let kernel = &binary["kernels"][0];
        assert_eq!(
            (&kernel["name"], &kernel["compute_units"]),
            (&json!("main"), &json!(["sequence"]))
        );
        assert_eq!(
            kernel["layout"][0]["buffers"][2],
            json!({"index": 2, "read": 0, "written": 256})
        );

        desk.run(&format!("info {place}")).exits(0).prints(&["main:sequence", "1 of 4", "2 0 256"]);
        desk.run(&format!("check {place}")).exits(0);
        for kernel in ["main", "main:sequence"] {
            desk.run(&format!("find {place} --kernel {kernel}")).exits(0).prints(&["vadd/aie.elf"]);
        }
        desk.run(&format!("find {place} --kernel main:other")).exits(1);
        desk.run(&format!("run {place} -- cmp {{xclbin}} b/vadd/aie.elf")).exits(0);
        desk.run(&format!("run {place} -- echo {{insts}}"))
            .exits(1)
            .complains(&["takes no file of"]);
    }
    desk.run("fleet constraint b").exits(0).prints(&["npu-gen4-width4"]);

    desk.write("new/vadd/aie.elf", full_vadd(64));
    desk.run("diff b new").exits(0);
    desk.write("new/vadd/aie.elf", full_vadd(65));
    desk.run("diff b new").exits(1).prints(&["main:sequence, buffer 2", "-> 260 bytes written"]);
}

#[test]
fn it_is_nobodys_instructions_and_no_date_picks_among_two() {
    needs!(VirtualCards);
    let desk = npu_with(&["aie"], &[("aie.elf", full_vadd(64))]);
    assert_eq!(owned(&desk, "b"), ["", ""]);
    desk.write("b/insts.bin", Stream::vadd(4, 8).long());
    assert_eq!(owned(&desk, "b"), ["", "insts.bin"]);
    assert_eq!(owned(&desk, "b/aie.xclbin"), ["insts.bin"]);

    desk.write("b/named.xclbin", full_vadd(128));
    for words in ["--kernel main", "--kernel main:sequence --newest"] {
        let asked =
            desk.run(&format!("find b {words}")).exits(2).complains(&["2 designs", "aie, named"]);
        assert!(!asked.err.contains("--newest"));
    }
    desk.run("find b --kernel main --design aie.elf").exits(0).prints(&["b/aie.elf"]);
}

#[test]
fn it_fits_only_an_npu_that_can_run_it() {
    needs!(VirtualCards);
    let mut for_aie4 = full_vadd(8);
    for_aie4[7] = 75;
    let no_code = NpuDesign::without_code(4, &[0]);
    let cases = [
        (full_vadd(8), "compatible", "npu-generation"),
        (with_main(&no_code, 4), "compatible", "npu-generation"),
        (with_main(&no_code, 3), "incompatible", "npu-generation"),
        (with_main(&NpuDesign::new(4, 3), 4), "incompatible", "npu-generation"),
        (with_main(&NpuDesign::new(4, 4), 3), "unknown", "npu-generation"),
        (with_main(&NpuDesign::new(16, 4), 4), "incompatible", "npu-columns"),
        (for_aie4, "incompatible", "npu-generation"),
    ];
    for (content, verdict, rule) in cases {
        let desk = Desk::new();
        desk.write("aie.elf", content);
        desk.run("scan aie.elf --why --shell strix")
            .prints(&[&format!(" {verdict} on strix ({rule})")]);
        let refusal = [
            "incompatible on phoenix (npu-full-elf)",
            "err=-22",
            "--get-full-elf",
            "--generate-full-elf",
        ];
        desk.run("check aie.elf --shell phoenix").exits(1).prints(&refusal);
        desk.run("check aie.elf --shell xilinx_u55c_gen3x16_xdma_base_3").exits(1);
    }
}

#[test]
fn a_damaged_one_is_named_and_upsets_nothing() {
    needs!(VirtualCards);
    let whole = full_vadd(8);
    let desk = Desk::new();
    mlir_aie(4, 0).write(desk.path("b/aie.xclbin"));
    desk.write("b/aie.elf", &whole[..whole.len() / 2]);
    desk.run("check b --shell strix").exits(1).prints(&["b/aie.elf", "truncated", "damaged-file"]);
    desk.run("info b/aie.elf").exits(2).complains(&["truncated"]);

    for place in 0..whole.len() {
        assert!(xclbin::describe(&&whole[..place]).is_err(), "{place}");
        for byte in [0, 0x7f, 0xff] {
            let mut bytes = whole.clone();
            bytes[place] = byte;
            if let Ok(binary) = xclbin::describe(&bytes.as_slice()) {
                assert_eq!(binary.format, xclbin::Format::FullElf);
            }
        }
    }
}
