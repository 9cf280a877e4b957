//! Folders as v++ leaves them: intermediates, emulation builds and old builds beside the product.

use kit::shells::{F1, U50, U55C, U200, U250_BASE, U250_SHELL};
use kit::{Kernel, Xclbin, bit_file, kind};

use crate::support::{CARD, Desk, column};

const PACKAGED: &str = "tree/out/vadd.xclbin";

fn linked() -> Xclbin {
    Xclbin { uuid: Some(1), ..Xclbin::new(&U50, &["vadd"]) }
}

fn tree(packaged_uuid: u128) -> Desk {
    let desk = Desk::with_card(&U50);
    linked().write(desk.path("tree/_x.hw/link/int/vadd.link.xclbin"));
    linked().write(desk.path("tree/build_dir.hw.u50/vadd.link.xclbin"));
    let packaged = Xclbin { uuid: Some(packaged_uuid), ..linked() }.with(kind::SYSTEM, "{}");
    packaged.write(desk.path(PACKAGED));
    Xclbin::new(&U50, &["vadd"])
        .sw_emu(62)
        .write(desk.path("tree/build_dir.sw_emu.u50/vadd.xclbin"));
    Xclbin::new(&U55C, &["vadd"]).write(desk.path("tree/old/vadd.xclbin"));
    desk
}

#[test]
fn the_packaged_file_stands_for_its_intermediates() {
    for uuid in [1, 2] {
        let desk = tree(uuid);
        let found = desk.run("find -k vadd tree").exits(0);
        assert_eq!((found.out.trim(), found.err.as_str()), (PACKAGED, ""));
        desk.run("scan tree").prints(&[
            "the same build as _x.hw/link/int/vadd.link.xclbin, build_dir",
            "3 builds in 5 files under tree",
        ]);
        let copy_of = column(&desk.json("scan tree")["binaries"], "copy_of");
        assert_eq!(copy_of, [PACKAGED, PACKAGED, "null", "null", "null"]);
    }
}

#[test]
fn a_build_that_was_linked_again_is_no_copy() {
    let desk = tree(2);
    let again = Xclbin { uuid: Some(3), built: 1_800_000_000, ..linked() };
    again.write(desk.path("tree/build_dir.hw.u50/vadd.link.xclbin"));
    desk.run("find -k vadd tree").exits(0).prints(&["build_dir.hw.u50/vadd.link.xclbin"]);
    let other =
        Xclbin { uuid: Some(4), ..linked() }.with(kind::BITSTREAM, bit_file("xcu50", &[1; 72]));
    other.write(desk.path("tree/b/vadd.link.xclbin"));
    assert_eq!(column(&desk.json("scan tree/b tree/out")["binaries"], "copy_of"), ["null"; 2]);
}

#[test]
fn exclude_and_target_let_check_pass() {
    let desk = tree(1);
    desk.run("check tree").exits(1);
    desk.run("check tree --target hw").exits(1);
    let absolute = desk.path("tree/old").canonicalize().unwrap();
    for pattern in [
        "old",
        "old/",
        "./tree/old",
        "ol?",
        "old/*.xclbin",
        "**/old/**",
        absolute.to_str().unwrap(),
    ] {
        desk.run(&format!("check tree --target hw --exclude {pattern}")).exits(0);
    }
    desk.run("check tree/old --exclude old").exits(1).prints(&["1 of 1 binary"]);
    desk.run("check tree --exclude [").exits(2).complains(&["`[` is no pattern"]);
    desk.write("etc/xclmatch/config.toml", "exclude = ['old', '*sw_emu*']");
    desk.run("check tree").exits(0);
    desk.write("etc/xclmatch/config.toml", "\nexclude = ['a{']");
    desk.run("check tree").exits(2).complains(&["line 2: `a{` is no pattern"]);
}

#[test]
fn a_signature_is_held_against_every_variant_of_a_kernel() {
    for variants in [3, 300] {
        let desk = Desk::with_card(&U50);
        for index in 0..variants {
            let kernel = Kernel::new("k").args(&[format!("int n{index}")]);
            Xclbin::holding(&U50, [kernel]).write(desk.path(format!("bins/{index}")));
        }
        assert_eq!(
            crate::support::run(desk.command("find bins -k").arg("k(int n2)")).exits(0).out,
            "bins/2\n"
        );
    }
}

#[test]
fn no_kernel_is_needed_where_the_candidates_hold_the_same_ones() {
    let desk = Desk::mixed();
    desk.run("find bins/kernels.bin").exits(0).prints(&["bins/kernels.bin"]);
    desk.run("find bins --exclude kernels.bin").exits(0);
    desk.run("find bins").exits(2).complains(&["different kernels", "name the kernel"]);
}

#[test]
fn ignore_state_judges_the_fit_alone() {
    let desk = Desk::new();
    desk.host.card(CARD, &U50).in_use_by(7);
    desk.host.card("0000:17:00.1", &U250_BASE);
    desk.host.management("0000:65:00", "0xd05c").set("mfg", "1");
    desk.write("saved.json", desk.run("devices --json").out);
    for (shell, code) in [(U50, 0), (U250_SHELL, 0), (U55C, 1), (U200, 1)] {
        Xclbin::new(&shell, &["vadd"]).write(desk.path("a"));
        desk.run("check a --cards saved.json").exits(1);
        desk.run("check a --cards saved.json --ignore-state").exits(code);
    }
}

#[test]
fn every_reason_is_given_for_one_file_and_none_twice() {
    let desk = Desk::mixed();
    let all =
        ["compatible on 3b:00.1, 5e:00.1", "incompatible on af:00.1", "incompatible on d8:00.1"];
    desk.run("scan bins/final.xclbin").exits(0).prints(&all);
    desk.run("check bins/final.xclbin --why").exits(0).prints(&all);
    let emulation =
        desk.run("scan bins/test.xclbin").prints(&["on 3b:00.1, 5e:00.1 and 2 more"]).out;
    assert_eq!(emulation.matches("fix:").count(), 1);

    desk.host.card("0000:00:1d.0", &F1);
    Xclbin::new(&F1, &["k"]).with(kind::BITSTREAM, "agfi-0").write(desk.path("afi"));
    let plan = desk
        .run("load -n afi")
        .exits(0)
        .prints(&["these 4: none of these binaries was built for this board"])
        .out;
    assert!(!plan.contains("fix:"), "{plan}");
}
