//! Mismatches that people have reported in public, each with the answer that they needed.

use kit::shells::{F1, U50, U55C, U55C_OLD, U200, U250, U250_BASE, U250_SHELL};
use kit::{Shell, Xclbin, kind};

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
