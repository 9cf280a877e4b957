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
fn a_build_with_another_signature_fails_the_check() {
    let desk = Desk::new();
    Xclbin::new(&U50, &["a"]).write(desk.path("bins/u50.xclbin"));
    with_floats(&U55C, "a").write(desk.path("bins/u55c.xclbin"));
    let check = format!("check bins {} -k a(int*,int*,int*,unsigned)", shells());
    desk.run(&check).exits(1).prints(&["bins/u55c.xclbin: argument 0", "(different-arguments)"]);
    desk.run(&format!("{check} --allow different-arguments")).exits(0);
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
pub fn breaking(desk: &Desk, new: &str) -> Vec<String> {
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
    desk.run("diff old new").prints(&["Breaks a device", U50.name, "old/one.xclbin"]);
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
fn a_kernel_is_compared_at_its_path_too() {
    let desk = Desk::new();
    for side in ["old", "new"] {
        Xclbin::new(&U50, &["a"]).write(desk.path(format!("{side}/small.xclbin")));
        Xclbin { mhz: 200, built: 1_800_000_000, uuid: Some(7), ..Xclbin::new(&U50, &["a"]) }
            .write(desk.path(format!("{side}/large.xclbin")));
    }
    with_floats(&U50, "a").write(desk.path("new/small.xclbin"));
    assert_eq!(breaking(&desk, "new")[0], "kernel a, argument 0 (in1): int* -> float*");
    std::fs::remove_file(desk.path("new/small.xclbin")).unwrap();
    desk.run("diff old new").exits(0).prints(&["old/small.xclbin: binary is gone"]);
}

#[test]
fn a_pattern_demands_each_design_that_it_matches() {
    let layouts: [fn(&str, &str) -> String; 3] = [
        |design, npu| format!("b/{design}/{npu}/final"),
        |design, npu| format!("b/{npu}/{design}"),
        |design, npu| format!("b/{design}_{npu}"),
    ];
    for layout in layouts {
        let desk = Desk::new();
        let build = |design, npu, hw_gen, code| {
            mlir_aie(hw_gen, code).write(desk.path(layout(design, npu) + ".xclbin"));
        };
        build("gemm", "npu1", 3, 1);
        build("gemm", "strix", 4, 1);
        // It is a copy of the other build for Strix, and a design of its own all the same.
        build("conv", "strix", 4, 1);
        let check = "check b --shell phoenix --shell strix --every-device --allow no-instructions";
        desk.run(&format!("{check} --design ge*")).exits(0);
        let check = format!("{check} --design *");
        desk.run(&check).exits(1).prints(&["1 gap", "phoenix has no binary for design conv"]);
        build("conv", "npu1", 3, 2);
        desk.run(&check).exits(0);
    }
}

#[test]
fn every_kind_of_break_has_a_name_that_allows_it() {
    let kernel = Kernel::new("a").units(2);
    let old = Xclbin::holding(&U50, [kernel.clone(), Kernel::new("b")]);
    let with = |changed| Xclbin::holding(&U50, [changed, Kernel::new("b")]);
    for (name, new) in [
        ("changed-device", Xclbin::holding(&U55C, [kernel.clone(), Kernel::new("b")])),
        ("lost-kernel", Xclbin::holding(&U50, [kernel.clone()])),
        ("lost-unit", with(kernel.clone().units(1))),
        ("changed-arguments", with(kernel.clone().args(&["int* in1"]))),
        ("changed-control", with(Kernel { protocol: "user_managed", ..kernel.clone() })),
        ("changed-memory", with(Kernel { bank: 2, ..kernel.clone() })),
    ] {
        let desk = Desk::new();
        old.write(desk.path("old"));
        Xclbin { uuid: Some(9), ..new }.write(desk.path("new"));
        desk.run("diff old new").exits(1).prints(&[&format!("({name})")]);
        desk.run("diff old new --allow lost-model").exits(1);
        desk.run(&format!("diff old new --allow {name}")).exits(0).prints(&["passed, allowing"]);
    }
}
