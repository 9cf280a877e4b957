//! `find`, `check` and the plan of `load`.

use kit::shells::{U50, U55C, U200};
use kit::{Kernel, Xclbin, kind};
use serde_json::json;

use crate::support::{CARD, Desk, column, run};

fn built(time: u64, mhz: u16) -> Xclbin {
    Xclbin { built: time, mhz, ..Xclbin::new(&U50, &["vadd"]) }
}

#[test]
fn the_newest_build_wins_then_the_loaded_one_then_the_first() {
    let desk = Desk::new();
    let card = desk.host.card(CARD, &U50);
    built(1, 300).write(desk.path("bins/a"));
    built(2, 300).write(desk.path("bins/c"));
    let find = || desk.run("find --kernel vadd bins").exits(0);
    assert_eq!(find().complains(&["among 2 that fit, as the newest build"]).out, "bins/c\n");
    built(2, 200).write(desk.path("bins/b"));
    assert_eq!(find().complains(&["first by path"]).out, "bins/b\n");
    let card = card.set("xclbinuuid", &built(1, 300).uuid_text());
    assert_eq!(find().out, "bins/b\n");
    card.set("xclbinuuid", &built(2, 300).uuid_text());
    assert_eq!(find().complains(&["already loaded"]).out, "bins/c\n");
}

#[test]
fn different_kernels_without_a_wish_load_nothing_on_that_device() {
    let desk = Desk::mixed();
    Xclbin::new(&U50, &["fft"]).write(desk.path("bins/other"));
    let plan = desk.json("load --dry-run bins");
    assert_eq!(column(&plan["loads"], "outcome"), ["skipped", "skipped", "planned", "planned"]);
    crate::support::assert_says(
        plan["loads"][0]["message"].as_str().unwrap(),
        &["bins/final.xclbin (vadd)", "bins/other (fft)"],
    );
    let both = desk.json("load --dry-run bins --kernel vadd --kernel fft --device u50");
    let mut chosen = column(&both["loads"], "binary");
    chosen.sort();
    assert_eq!(chosen, ["bins/final.xclbin", "bins/other"]);
    desk.run("load --dry-run bins --kernel vadd --kernel fft --device 3b:00.1")
        .exits(1)
        .complains(&["needed for another wanted kernel"]);
}

#[test]
fn find_explains_on_stderr_alone() {
    let desk = Desk::mixed();
    let fails = |words: &str, phrases: &[&str]| {
        assert_eq!(desk.run(words).exits(1).complains(phrases).out, "")
    };
    fails("find --kernel vad bins", &["did you mean vadd?"]);
    fails("find --kernel sobel bins", &["there are fft, vadd, vmul"]);
    fails(
        "find --kernel vadd bins/old",
        &["nearest miss is bins/old/vadd.xclbin on 0000:d8:00.1", "interface-uuid", "fix:"],
    );
    fails("find --kernel vadd --kernel fft bins", &["no one binary holds all of vadd, fft"]);
    fails(
        "find --kernel vadd(int*,int*,float*,uint) bins",
        &["argument 2 of vadd is `int* out`, and the host expects `float*`"],
    );
    desk.run("find bins").exits(2);
    let found = desk.json("find --kernel vmul bins");
    assert_eq!(
        [&found["matches"][0]["binary"], &found["matches"][0]["device"]],
        ["bins/kernels.bin", "0000:d8:00.1"]
    );
}

#[test]
fn selectors_take_addresses_boards_and_both_spellings_of_a_shell() {
    let desk = Desk::mixed();
    let ids = |selector: &str| {
        column(&desk.json(&format!("devices --device {selector}"))["devices"], "id")
    };
    for selector in ["0000:D8:00.1", "d8:00.1", "U55C", U55C.name, U55C.platform] {
        assert_eq!(ids(selector), ["0000:d8:00.1"]);
    }
    assert_eq!(ids("u200 --device 3b:00.1"), [CARD, "0000:af:00.1"]);
}

#[test]
fn check_is_a_gate() {
    let desk = Desk::mixed();
    desk.run("check bins/final.xclbin bins/kernels.bin").exits(0).prints(&["passed: 2 binaries"]);
    desk.run("check bins").exits(1).prints(&["failed: 3 of 6 binaries compatible with no device"]);
    desk.run("check bins --kernel vmul").exits(0);
    desk.run("check bins --kernel vmul --kernel nope")
        .exits(1)
        .prints(&["no binary holds kernel `nope`"]);
    let lacking =
        desk.run("check bins/final.xclbin bins/kernels.bin --every-device --json").exits(1).json();
    assert_eq!(
        (&lacking["passed"], &lacking["unserved"]),
        (&json!(false), &json!(["0000:af:00.1"]))
    );
    desk.run("check absent").exits(2).complains(&["absent: no such file"]);
    desk.run("check etc").exits(1).prints(&["no binary was found"]);

    built(1, 300).write(desk.path("release/good.xclbin"));
    desk.write("release/cut.xclbin", &built(1, 300).bytes()[..900]);
    desk.run("scan release").exits(0).complains(&["warning: release/cut.xclbin: truncated"]);
    desk.run("check release").exits(1).prints(&["1 file damaged"]);
    desk.run("check release/cut.xclbin").exits(2);
    built(1, 300).without(kind::PARTITION).write(desk.path("unproven"));
    desk.run("check unproven").exits(1).prints(&["unknown"]);
}

#[test]
fn check_needs_a_device_and_takes_catalog_shells() {
    let desk = Desk::new();
    Xclbin::new(&U55C, &["vadd"]).write(desk.path("a"));
    desk.run("check a").exits(1).prints(&["no device to check against"]);
    desk.run(&format!("check a --shell {}", U55C.name)).exits(0);
    desk.run(&format!("check a --shell {}", U55C.platform)).exits(0);
    desk.run(&format!("check a --shell {}", U200.name)).exits(1);
    desk.run("check a --shell xilinx_u55c_gen3x16_xdma_base3")
        .exits(2)
        .complains(&["similar: xilinx_u55c_gen3x16_xdma_base_3"]);
    desk.run(&format!("load a --shell {}", U55C.name)).exits(2).complains(&["--dry-run"]);
}

#[test]
fn different_files_with_one_uuid_get_a_warning_and_copies_do_not() {
    let desk = Desk::new();
    let binary = |kernel, bitstream| {
        Xclbin { uuid: Some(7), ..Xclbin::holding(&U50, [Kernel::new(kernel)]) }
            .with(kind::BITSTREAM, vec![bitstream; 50_000])
    };
    for (name, kernel, bitstream) in
        [("a", "vadd", 1), ("copy", "vadd", 1), ("rebuilt", "vadd", 2), ("renamed", "vmul", 1)]
    {
        binary(kernel, bitstream).write(desk.path("bins").join(name));
    }
    let ran = desk
        .run("scan bins --json")
        .exits(0)
        .complains(&["differs from bins/a but has the same UUID"]);
    assert_eq!(column(&ran.json()["warnings"], "path"), ["bins/rebuilt", "bins/renamed"]);
}

#[test]
fn without_a_path_the_variable_comes_first_then_the_config_then_the_current_folder() {
    let desk = Desk::new();
    for path in ["here", "set/a", "listed/a"].iter() {
        built(1, 300).write(desk.path(path));
    }
    let paths = |command: &mut std::process::Command| {
        column(&run(command).exits(0).json()["binaries"], "path")
    };
    assert_eq!(paths(&mut desk.command("scan --json")), ["./here", "./listed/a", "./set/a"]);
    desk.write("c.toml", "paths = ['listed']");
    assert_eq!(paths(&mut desk.command("scan --json --config c.toml")), ["listed/a"]);
    assert_eq!(
        paths(desk.command("scan --json --config c.toml").env("XCLMATCH_PATH", "absent:set")),
        ["set/a"]
    );
}
