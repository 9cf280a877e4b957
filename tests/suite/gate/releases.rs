//! Whole releases: `check --require-all`, and `diff` of folders and archives.

use kit::companions::{mlir_aie, stream};
use kit::shells::{U50, U55C};
use kit::{Kernel, Shell, Xclbin};

use crate::support::{Desk, column, run};

fn shells() -> String {
    format!("--shell {} --shell {}", U50.name, U55C.name)
}

fn with_floats(shell: &Shell, kernel: &str) -> Xclbin {
    Xclbin::holding(
        shell,
        [Kernel::new(kernel).args(&[
            "float* in1",
            "float* in2",
            "float* out",
            "unsigned int size",
        ])],
    )
}

#[test]
fn each_device_needs_each_kernel() {
    let desk = Desk::new();
    Xclbin::new(&U50, &["a", "b"]).write(desk.path("bins/u50.xclbin"));
    Xclbin::new(&U55C, &["a"]).write(desk.path("bins/u55c.xclbin"));
    let check = format!("check bins {} -k a -k b", shells());
    desk.run(&check).exits(0);

    let check = format!("{check} --require-all");
    let gap = format!("{} has no binary for kernel b", U55C.name);
    let text = desk.run(&check).exits(1).prints(&[&gap, "the nearest miss is bins/u50.xclbin"]).out;
    assert!(
        text.lines().any(|line| line.split_whitespace().eq([U55C.name, "ok", "MISSING"])),
        "{text}"
    );
    desk.run(&format!("{check} --format github")).exits(1).prints(&[
        "::error",
        &gap,
        "nearest miss",
    ]);
    desk.run(&format!("{check} --format junit")).exits(1).prints(&[
        r#"failures="1""#,
        &gap,
        "nearest miss",
    ]);
    let report = desk.run(&format!("{check} --json")).exits(1).json();
    let requirements = report["requirements"].as_array().unwrap();
    assert_eq!(
        requirements.iter().map(|one| one["binary"].is_null()).collect::<Vec<_>>(),
        [false, false, false, true]
    );
    assert!(requirements[3]["nearest_miss"].as_str().unwrap().contains("interface-uuid"));

    Xclbin::new(&U55C, &["b"]).write(desk.path("bins/more.xclbin"));
    desk.run(&check).exits(0);
}

#[test]
fn another_signature_is_a_gap_or_else_a_warning() {
    let desk = Desk::new();
    Xclbin::new(&U50, &["a"]).write(desk.path("bins/u50.xclbin"));
    with_floats(&U55C, "a").write(desk.path("bins/u55c.xclbin"));
    let check = format!("check bins {} -k a(int*,int*,int*,unsigned)", shells());
    desk.run(&check).exits(0).complains(&["bins/u55c.xclbin", "left out for its signature"]);
    desk.run(&format!("{check} --require-all")).exits(1).prints(&["bins/u55c.xclbin: argument 0"]);
}

#[test]
fn each_device_needs_each_design() {
    let desk = Desk::new();
    for (path, hw_gen, design) in [("gemm/npu1", 3, 1), ("gemm/npu2", 4, 1), ("conv/npu2", 4, 2)] {
        mlir_aie(hw_gen, design).write(desk.path(format!("builds/{path}/final.xclbin")));
        desk.write(format!("builds/{path}/insts.bin"), stream(hw_gen as u8, &[1]));
    }
    let check = "check builds --shell phoenix --shell strix --require-all --design gemm";
    desk.run(check).exits(0);
    desk.run(&format!("{check} --design conv"))
        .exits(1)
        .prints(&["phoenix has no binary for design conv", "npu-generation"]);
}

/// Each change that breaks something, as its subject and message.
fn breaking(desk: &Desk, new: &str) -> Vec<String> {
    let ran = desk.run(&format!("diff old {new} --json"));
    let mut changes = ran.json()["changes"].take();
    changes.as_array_mut().unwrap().retain(|change| change["breaks"] != "nothing");
    let words = column(&changes, "subject").into_iter().zip(column(&changes, "message"));
    let words: Vec<String> =
        words.map(|(subject, message)| format!("{subject}: {message}")).collect();
    ran.exits(i32::from(!words.is_empty()));
    words
}

#[test]
fn releases_are_paired_by_what_their_binaries_are_for_and_hold() {
    let desk = Desk::new();
    Xclbin::new(&U50, &["a", "b"]).write(desk.path("old/one.xclbin"));
    Xclbin::new(&U55C, &["a"]).write(desk.path("old/two.xclbin"));

    // The names are swapped, and one binary is split.
    Xclbin::new(&U55C, &["a"]).write(desk.path("new/one.xclbin"));
    Xclbin::new(&U50, &["a"]).write(desk.path("new/two.xclbin"));
    assert_eq!(breaking(&desk, "new"), ["kernel b: lost"]);
    desk.run("diff old new").prints(&["Breaks a card", U50.name, "old/one.xclbin"]);
    Xclbin::new(&U50, &["b", "c"]).write(desk.path("new/three.xclbin"));
    run(desk.program("tar").args(["czf", "new.tgz", "new"])).exits(0);
    assert_eq!(breaking(&desk, "new.tgz"), [""; 0]);
    desk.run("diff old new").prints(&["kernel c", "added"]);
    desk.run("diff new new.tgz").exits(0).prints(&["No difference"]);

    // Host programs get the newest build, though the old one is still there.
    Xclbin { built: 1_800_000_000, ..with_floats(&U55C, "a") }.write(desk.path("new/four.xclbin"));
    assert_eq!(breaking(&desk, "new")[0], "kernel a, argument 0 (in1): int* -> float*");
}

#[test]
fn designs_are_paired_by_their_code_and_then_by_their_place() {
    let desk = Desk::new();
    let build = |path: &str, design| {
        mlir_aie(4, design).write(desk.path(format!("{path}/final.xclbin")));
        desk.write(format!("{path}/insts.bin"), stream(4, &[1]));
    };
    for (path, design) in
        [("old/gemm", 1), ("old/conv", 2), ("old/fft", 3), ("new/matmul", 1), ("new/conv", 4)]
    {
        build(path, design);
    }
    assert_eq!(breaking(&desk, "new"), ["design fft/final.xclbin: lost"]);
    desk.run("diff old new").prints(&["new/conv/final.xclbin", "NPU code"]);
    build("new/fft", 3);
    assert_eq!(breaking(&desk, "new"), [""; 0]);
    desk.write("new/conv/insts.bin", stream(3, &[1]));
    assert!(breaking(&desk, "new")[0].contains("are for npu1"));
}
