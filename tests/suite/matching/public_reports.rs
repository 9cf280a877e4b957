//! Mismatches that people have reported in public, each with the answer that they needed.

use kit::shells::{F1, U50, U55C, U55C_OLD, U200, U250, U250_BASE, U250_SHELL};
use kit::{Kernel, Shell, Xclbin, kind};

use crate::support::{CARD, Desk, column};

#[track_caller]
fn assert_answer(card: &Shell, binary: &Xclbin, verdict: &str, phrases: &[&str]) {
    let desk = Desk::with_card(card);
    assert_eq!(desk.judge(binary), [verdict]);
    desk.run("check one.xclbin").exits(1).prints(phrases).prints(&["fix:"]);
}

#[test]
fn swapped_file_names_go_to_their_own_cards() {
    let desk = Desk::with_card(&U50);
    desk.host.card("0000:af:00.1", &U200);
    Xclbin::new(&U50, &["vadd"]).write(desk.path("bins/u200.xclbin"));
    Xclbin::new(&U200, &["vadd"]).write(desk.path("bins/u50.xclbin"));
    assert_eq!(
        column(&desk.json("load --dry-run bins")["loads"], "binary"),
        ["bins/u200.xclbin", "bins/u50.xclbin"]
    );
}

#[test]
fn an_older_base_of_the_same_board_names_both_shells() {
    let phrases =
        [U55C.name, U55C_OLD.name, U55C.interfaces[0], U55C_OLD.interfaces[0], U55C.platform];
    assert_answer(
        &U55C,
        &Xclbin::new(&U55C_OLD, &["dpu"]),
        "incompatible interface-uuid",
        &phrases,
    );
}

#[test]
fn a_u250_with_only_its_base_is_blocked() {
    assert_answer(
        &U250_BASE,
        &Xclbin::new(&U250_SHELL, &["vadd"]),
        "blocked base-shell-only",
        &["xbmgmt program --shell", U250_SHELL.name],
    );
}

#[test]
fn a_bare_u250_and_a_binary_for_an_older_shell_get_a_real_platform() {
    let older = Shell {
        platform: "xilinx_u250_gen3x16_xdma_3_1_202020_1",
        interfaces: &["0123456789abcdef0123456789abcdef"],
        ..U250_SHELL
    };
    let phrases = ["--platform xilinx_u250_gen3x16_xdma_4_1_202210_1", "xbmgmt program --shell"];
    assert_answer(
        &U250_BASE,
        &Xclbin::new(&older, &["dpu"]),
        "incompatible interface-uuid",
        &phrases,
    );
}

#[test]
fn an_afi_for_another_f2_shell_version_is_not_compatible() {
    let shell = |name| Shell::timestamped(name, "xcvu47p", 0);
    let card = shell("xilinx_aws-vu47p-f2_xdma-shell-v10212415_202410_1");
    let afi = |shell: &Shell| Xclbin::new(shell, &["vadd"]).with(kind::BITSTREAM, "agfi-0123");
    assert_eq!(Desk::with_card(&card).judge(&afi(&card)), ["compatible platform-name"]);
    for (platform, cause) in [
        (
            "xilinx_aws-vu47p-f2_xdma-shell-v10162423_202410_1",
            "10162423 may not load on shell 10212415",
        ),
        ("xilinx_aws-vu47p-f2_202420_2", "does not name its shell version"),
    ] {
        assert_answer(&card, &afi(&shell(platform)), "unknown platform-name", &[cause]);
    }
}

#[test]
fn a_card_without_a_shell_of_xrt_is_no_fault_and_takes_no_xclbin() {
    let v80 = Desk::new();
    v80.host.function("0000:21:00.0", "ami", "0x10ee", "0x50b4");
    v80.host.function("0000:21:00.1", "qdma-pf", "0x10ee", "0x50b5");
    let custom = Desk::new();
    custom.host.function("0000:21:00.0", "", "0x10ee", "0x903f");
    for (desk, phrase) in [(v80, "`ami_tool`"), (custom, "probably runs a design of its own")] {
        assert_eq!(column(&desk.json("devices")["devices"], "state"), ["own-design"]);
        assert_eq!(desk.judge(&Xclbin::new(&U50, &["vadd"])), ["incompatible family"]);
        let devices = desk.run("devices").prints(&[phrase]);
        let doctor = desk.run("doctor").exits(0);
        assert!(!(devices.out + &doctor.out).contains("modprobe"));
    }
}

#[test]
fn pointer_arguments_without_connectivity_get_a_warning() {
    let desk = Desk::with_card(&U50);
    let unwired = |kernel| Xclbin::holding(&U50, [kernel]).without(kind::CONNECTIVITY);
    unwired(Kernel::new("vadd").args(&["int* in", "int size"])).write(desk.path("pointers.xclbin"));
    unwired(Kernel::new("vadd").args(&["int size"])).write(desk.path("scalars.xclbin"));
    Xclbin::new(&U50, &["vadd"]).write(desk.path("wired.xclbin"));
    desk.run("check pointers.xclbin").exits(0).complains(&["vadd takes pointers", "CONNECTIVITY"]);
    assert_eq!(column(&desk.json("scan .")["warnings"], "path"), ["./pointers.xclbin"]);
}

#[test]
fn an_error_about_one_card_lists_only_the_binaries_that_fit_it() {
    let desk = Desk::with_card(&U50);
    desk.host.card("0000:af:00.1", &U200);
    Xclbin::new(&U50, &["vadd"]).write(desk.path("bins/a.xclbin"));
    Xclbin::new(&U200, &["fft"]).write(desk.path("bins/b.xclbin"));
    let ran = desk.run("run bins -- true").exits(2).complains(&["fit different devices"]);
    assert!(!ran.err.contains(CARD), "{}", ran.err);

    Xclbin::new(&U50, &["gemm"]).write(desk.path("bins/c.xclbin"));
    let ran = desk.run("run bins -- true").exits(2).complains(&[CARD, "a.xclbin", "c.xclbin"]);
    assert!(!ran.err.contains("b.xclbin"), "{}", ran.err);
}

#[test]
fn load_gives_advice_only_for_a_card_that_a_binary_was_meant_for() {
    let desk = Desk::with_card(&U50);
    desk.host.card("0000:af:00.1", &U200);
    desk.host.card("0000:d8:00.1", &U55C);
    Xclbin::new(&U50, &["vadd"]).write(desk.path("bins/a.xclbin"));
    let ran = desk.run("load -n bins").exits(0).prints(&["these 2: none of these binaries"]);
    assert!(!ran.out.contains("fix:"), "{}", ran.out);

    Xclbin::new(&U55C_OLD, &["vadd"]).write(desk.path("bins/old.xclbin"));
    desk.run("load -n bins").exits(0).prints(&["nearest miss is bins/old.xclbin", "fix:"]);
}

#[test]
fn the_nearest_miss_is_the_card_that_only_needs_waiting_for() {
    let desk = Desk::new();
    desk.host.management("0000:1a:00", "0xd020").set("mfg", "1");
    desk.host.card(CARD, &U50).in_use_by(77);
    Xclbin::new(&U50, &["vadd"]).write(desk.path("a.xclbin"));
    let ran = desk.run("find a.xclbin").exits(1);
    ran.complains(&["a.xclbin fits on 0000:3b:00.1, and is blocked", "process 77"]);
}

#[test]
fn a_raw_build_on_aws_needs_an_afi() {
    let interfaces = [
        "7dc1d0e35634b9ee815669cf7799bacdd2c64af1bdf0d8327bc4f1348464a014",
        "1e9e9ad0ef8701220ec7e69e97f948cd",
    ];
    let raw =
        Xclbin { interfaces: interfaces.map(String::from).into(), ..Xclbin::new(&F1, &["vdot"]) };
    assert_answer(
        &F1,
        &raw.with(kind::BITSTREAM, "PK\x03\x04"),
        "incompatible aws-afi",
        &["create_vitis_afi.sh"],
    );
}

#[test]
fn qdma_does_not_go_on_xdma() {
    // The report does not give the QDMA shell's timestamp; any other one shows the case.
    let qdma = Shell::timestamped("xilinx_u250_qdma_201920_1", "xcu250", 1_570_000_000);
    assert_answer(
        &U250,
        &Xclbin::new(&qdma, &["incr"]),
        "incompatible rom-timestamp",
        &[qdma.name, U250.name, "1570000000", "1561656294"],
    );
}

#[test]
fn a_bare_partial_pdi_is_still_told_by_its_interface() {
    let card = Shell {
        name: "xilinx_vck5000_gen3x16_xdma_base_1",
        interfaces: &["e221a0ff8695d5eb8725fc65147f90c3"],
        ..U50
    };
    let other =
        Shell { platform: "", part: "", interfaces: &["eaae3fb8b262b65b21fec0676792ebfc"], ..U50 };
    let binary = Xclbin::new(&other, &[])
        .without(kind::BITSTREAM)
        .without(kind::BUILD)
        .with(kind::PARTIAL_PDI, "pdi");
    assert_answer(
        &card,
        &binary,
        "incompatible interface-uuid",
        &["xilinx_vck5000_gen4x8_qdma_base_2", card.name],
    );
}

#[test]
fn a_reset_does_not_change_the_other_cards_id() {
    let desk = Desk::with_card(&U50);
    let other = desk.host.card("0000:af:00.1", &U200);
    let before = desk.json("devices --device u50");
    let other = other.set("ready", "0x0");
    assert_eq!(desk.json("devices --device u50"), before);
    std::fs::remove_dir_all(other.folder).unwrap();
    assert_eq!(column(&desk.json("devices --device u50")["devices"], "id"), [CARD]);
}

#[test]
fn a_selector_that_names_no_device_lists_the_devices() {
    for command in ["scan bins", "devices", "load bins", "run --kernel vadd bins"] {
        let words = format!(
            "{command} --device 0000:99:00.1 {}",
            if command.starts_with("run") { "-- true" } else { "" }
        );
        Desk::mixed().run(&words).exits(2).complains(&[
            "no device is `0000:99:00.1`",
            CARD,
            U55C.name,
        ]);
    }
}
