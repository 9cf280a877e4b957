//! What `check` and `diff` hold against a release, and `--allow`.

use std::fs;
use std::process::Command;

use kit::companions::{mlir_aie, model, stream};
use kit::shells::{U50, U55C, U200};
use kit::{Kernel, Xclbin, kind};

use crate::support::{CARD, Desk, column};

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 4096\n";
const BOTH: &str = "--shell xilinx_u50_gen3x16_xdma_base_5 --shell xilinx_u55c_gen3x16_xdma_base_3";

/// Asserts that `check` fails for this finding alone, in every format, and passes once it is allowed.
#[track_caller]
fn finds(desk: &Desk, words: &str, name: &str, phrases: &[&str]) {
    let check = |more: &str| desk.run(&format!("check {words} {more}"));
    check("").exits(1).prints(phrases).prints(&[&format!("({name})")]);
    let report = check("--json").exits(1).json();
    let mut names = column(&report["findings"], "name");
    names.dedup();
    assert_eq!(names, [name]);
    check("--format junit").exits(1).prints(&[&format!("<failure type=\"{name}\"")]);
    check("--format github").exits(1).prints(&["::error ", &format!("xclmatch%3A {name}::")]);

    check(&format!("--allow {name}")).exits(0).prints(&["passed, allowing"]);
    let report = check(&format!("--allow {name} --json")).exits(0).json();
    assert_eq!(column(&report["findings"], "allowed")[0], "true");
    let annotations = check(&format!("--allow {name} --format github")).exits(0).out;
    assert!(annotations.contains("::warning") && !annotations.contains("::error"), "{annotations}");
    desk.write("allow.toml", format!("allow_findings = [\"{name}\"]"));
    let junit = check("--config allow.toml --format junit").exits(0).out;
    assert!(junit.contains("failures=\"0\"") && junit.contains(name), "{junit}");
}

fn pack(desk: &Desk, archive: &str, folder: &str) {
    let mut tar = Command::new("tar");
    tar.args(["czf", archive, "--remove-files", folder]).current_dir(desk.path(""));
    assert!(tar.status().unwrap().success());
}

#[test]
fn a_design_needs_exactly_one_sound_file_of_instructions() {
    let desk = Desk::new();
    mlir_aie(3, 0).write(desk.path("r/gemm.xclbin"));
    finds(&desk, "r --shell npu1", "no-instructions", &["no instruction stream"]);
    desk.write("r/a.bin", stream(3, &[1]));
    desk.write("r/b.bin", stream(3, &[2]));
    finds(&desk, "r --shell npu1", "no-instructions", &["not plain", "a.bin, r/b.bin"]);
    for name in ["r/gemm.insts.bin", "r/gemm.elf"] {
        desk.write(name, POINTER);
        finds(&desk, "r --shell npu1", "faulty-instructions", &["Git LFS", "git lfs pull"]);
        fs::remove_file(desk.path(name)).unwrap();
    }
    desk.write("r/gemm.insts.bin", stream(3, &[3]));
    desk.write("r/firmware.elf", POINTER);
    desk.run("check r --shell npu1").exits(0);
    desk.run("check r --shell npu1 --allow everything").exits(2).complains(&["no-instructions"]);
}

#[test]
fn a_model_must_be_whole_checked_and_for_its_kind_of_dpu() {
    let desk = Desk::with_card(&U50);
    Xclbin::new(&U50, &["DPUCADF8H"]).write(desk.path("r/dpu.xclbin"));
    desk.write("r/net.xmodel", model(&[0x700_0000_0000_0000], "DPUCADF8H_ISA0"));
    finds(&desk, "r", "unchecked-models", &["no DPU's fingerprint is known", "--dpu"]);
    desk.run("check r --dpu 0x700000000000000").exits(0);
    desk.write("r/net.xmodel", model(&[0x600_0000_0000_0000], "DPUCVDX8G_ISA3_C32B6"));
    finds(&desk, "r", "faulty-model", &["for a DPUCVDX8G, and its binary holds a DPUCADF8H"]);
    desk.write("r/net.xmodel", POINTER);
    finds(&desk, "r", "faulty-model", &["git lfs pull"]);
    desk.write("r/net.xmodel", &model(&[1], "DPUCADF8H_ISA0")[..320]);
    finds(&desk, "r", "faulty-model", &["cut short"]);
}

#[test]
fn a_kernel_has_the_same_arguments_and_a_build_on_every_shell() {
    let desk = Desk::new();
    Xclbin::new(&U50, &["vadd", "fft"]).write(desk.path("r/u50.xclbin"));
    let short = Kernel::new("vadd").args(&["int* in1", "int* in2", "int* out"]);
    Xclbin::holding(&U55C, [short]).write(desk.path("r/u55c.xclbin"));
    finds(&desk, &format!("r {BOTH}"), "different-arguments", &["argument 3 of vadd is missing"]);

    Xclbin::new(&U55C, &["vadd"]).write(desk.path("r/u55c.xclbin"));
    desk.run(&format!("check r {BOTH} --every-device")).exits(0);
    let words = format!("r {BOTH} --every-device -k vadd -k fft");
    finds(&desk, &words, "unserved-device", &["has no binary for kernel fft"]);
}

#[test]
fn different_builds_may_not_share_a_uuid() {
    let build = Xclbin { uuid: Some(7), ..Xclbin::new(&U50, &["vadd"]) };
    let other_logic = build.clone().with(kind::BITSTREAM, kit::bit_file("xcu50", &[9; 72]));
    let other_clock = Xclbin { mhz: 250, ..build.clone() };
    for other in [other_logic, other_clock] {
        let desk = Desk::with_card(&U50);
        build.write(desk.path("r/a.xclbin"));
        Xclbin { built: build.built + 1, ..other }.write(desk.path("r/b.xclbin"));
        finds(&desk, "r", "duplicate-uuid", &["r/b.xclbin: differs from r/a.xclbin"]);

        desk.run("diff r/a.xclbin r/b.xclbin").exits(1).prints(&["(duplicate-uuid)"]);

        // A card that holds that UUID may have either build.
        desk.run("load --dry-run r").exits(0).prints(&["planned"]);
        desk.write(format!("sys/bus/pci/devices/{CARD}/xclbinuuid"), build.uuid_text());
        desk.run("load --dry-run r").exits(1).prints(&["failed", "same UUID"]);

        desk.write("packed/b.xclbin", fs::read(desk.path("r/b.xclbin")).unwrap());
        fs::remove_file(desk.path("r/b.xclbin")).unwrap();
        pack(&desk, "r/more.tar.gz", "packed");
        finds(&desk, "r", "duplicate-uuid", &["more.tar.gz!/packed/b.xclbin"]);
    }
}

#[test]
fn archives_in_a_release_are_opened_and_damage_fails_it() {
    let desk = Desk::with_card(&U50);
    let good = Xclbin::new(&U50, &["vadd"]);
    good.write(desk.path("r/vadd.xclbin"));
    Xclbin::new(&U200, &["vadd"]).write(desk.path("dist/old.xclbin"));
    pack(&desk, "r/dist.tar.gz", "dist");
    finds(&desk, "r", "fits-nothing", &["old.xclbin"]);
    good.write(desk.path("next/vadd.xclbin"));
    desk.run("diff r next").exits(1).prints(&["kernel vadd lost"]);

    desk.write("next/cut.xclbin", &good.bytes()[..900]);
    finds(&desk, "next", "damaged-file", &["next/cut.xclbin"]);
}

#[test]
fn diff_fails_a_release_that_has_lost_instructions_or_has_a_damaged_file() {
    for designs in [1, 3] {
        let desk = Desk::new();
        for (side, design) in
            ["old", "new"].iter().flat_map(|side| (0..designs).map(move |n| (side, n)))
        {
            mlir_aie(3, design).write(desk.path(format!("{side}/d{design}.xclbin")));
            desk.write(format!("{side}/d{design}.insts.bin"), stream(3, &[design as u32]));
        }
        desk.run("diff old new").exits(0);
        desk.write("new/extra.xclbin", &mlir_aie(3, 9).bytes()[..900]);
        desk.run("diff old new").exits(1).prints(&["new/extra.xclbin", "(damaged-file)"]);
        desk.run("diff old new --allow damaged-file").exits(0);
        fs::remove_file(desk.path("new/extra.xclbin")).unwrap();

        desk.write("new/d0.insts.bin", POINTER);
        desk.run("diff old new").exits(1).prints(&["(faulty-instructions)", "git lfs pull"]);
        fs::remove_file(desk.path("new/d0.insts.bin")).unwrap();
        let report = desk.run("diff old new --json").exits(1).json();
        assert_eq!(column(&report["changes"], "finding")[0], "no-instructions");
        desk.run("diff old new --allow no-instructions").exits(0);
    }
}
