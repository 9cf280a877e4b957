//! Files and cards that have the right identifiers, and that XRT or the driver refuses all the same.

use kit::shells::{F1, U50, U55C, U200, U250_SHELL};
use kit::{Kernel, Shell, Xclbin, bit_file, kind};

use crate::support::{CARD, Desk, column, verdicts};

fn vadd() -> Xclbin {
    Xclbin::new(&U50, &["vadd"])
}

#[test]
fn a_flawed_file_fails_check_with_what_xrt_would_say() {
    let whole = bit_file("xcu50", &[0; 100]);
    let memory = [vadd().section(kind::MEMORY), vec![0; 8]].concat();
    let long = "n".repeat(65);
    let long_argument = Kernel::new("k").args(&[format!("int {long}")]);
    for (binary, rule, phrase) in [
        (vadd().without(kind::BITSTREAM), "bitstream", "err = -61"),
        (vadd().with(kind::BITSTREAM, []), "bitstream", "no bitstream"),
        (vadd().with(kind::BITSTREAM, "PK\x03\x04"), "bitstream", "design checkpoint"),
        (vadd().with(kind::BITSTREAM, [7; 200]), "bitstream", "err = -22"),
        (vadd().with(kind::BITSTREAM, &whole[..30]), "bitstream", "no `.bit` header"),
        (vadd().with(kind::BITSTREAM, &whole[..whole.len() - 1]), "bitstream", "cut short"),
        (vadd().with(kind::BITSTREAM, bit_file("xcu200", &[0; 8])), "part", "for an xcu200"),
        (vadd().without(kind::XML), "metadata", "no EMBEDDED_METADATA"),
        (Xclbin::new(&U50, &[&long]), "metadata", "64 bytes"),
        (Xclbin::holding(&U50, [long_argument]), "metadata", "64 bytes"),
        (vadd().without(kind::MEMORY).without(kind::CONNECTIVITY), "metadata", "err = -19"),
        (vadd().with(kind::MEMORY, memory), "metadata", "176 bytes"),
        (Xclbin::new(&U55C, &["vadd"]), "interface-uuid", "err = -22"),
    ] {
        let desk = Desk::with_card(&U50);
        assert_eq!(desk.judge(&binary), [format!("incompatible {rule}")], "{phrase}");
        desk.run("check one.xclbin").exits(1).prints(&[phrase, "fix:"]);
    }
    let desk = Desk::with_card(&U50);
    assert_eq!(desk.judge(&Xclbin::new(&U50, &[&long[1..]])), ["compatible interface-uuid"]);
    assert_eq!(desk.judge(&Xclbin { mode: 0, ..vadd() }), ["unknown bitstream"]);
}

#[test]
fn a_versal_card_takes_a_device_image_in_place_of_a_bitstream() {
    let card = Shell { name: "xilinx_vck5000_gen4x8_qdma_base_2", part: "xcvc1902", ..U50 };
    let desk = Desk::with_card(&card);
    let bare = Xclbin::new(&Shell { platform: card.name, ..card }, &["k"]);
    let bare = bare.without(kind::BITSTREAM);
    assert_eq!(
        desk.judge(&bare.clone().with(kind::PARTIAL_PDI, "pdi")),
        ["compatible interface-uuid"]
    );
    assert_eq!(desk.judge(&bare), ["unknown bitstream"]);
}

#[test]
fn a_binary_without_kernels_goes_by_the_hosts_release() {
    let desk = Desk::with_card(&U50);
    let empty = Xclbin::new(&U50, &[]);
    assert_eq!(desk.judge(&empty), ["unknown metadata"]);
    for (version, expected) in
        [("2.14.354,43926231", "compatible interface-uuid"), ("2.15.225", "incompatible metadata")]
    {
        desk.write("sys/module/xocl/version", version);
        assert_eq!(desk.judge(&empty), [expected]);
    }
}

#[test]
fn bytes_after_the_end_give_a_warning() {
    let desk = Desk::with_card(&U50);
    desk.write("a.xclbin", [vadd().bytes(), vec![0; 3]].concat());
    desk.run("check a.xclbin").exits(0).complains(&["3 bytes follow", "truncate"]);
}

#[test]
fn a_card_that_is_offline_stuck_or_being_programmed_blocks() {
    for (attribute, value, state, rule, phrase) in [
        ("dev_offline", "1", "offline", "not-ready", "err = -6"),
        ("device_bad_state", "1", "bad-state", "bad-state", "xrt-smi reset"),
        ("kdsstat", "unable to give xclbin id", "downloading", "in-use", "under way"),
    ] {
        let desk = Desk::new();
        desk.host.card(CARD, &U50).set(attribute, value);
        assert_eq!(column(&desk.json("devices")["devices"], "state"), [state]);
        assert_eq!(desk.judge(&vadd()), [format!("blocked {rule}")]);
        desk.run("check one.xclbin").exits(1).prints(&[phrase]);
    }
}

#[test]
fn on_aws_the_board_decides() {
    let f2 = "xilinx_aws-vu47p-f2_xdma-shell-v04052421_202410_1";
    let desk = Desk::new();
    for (slot, name) in [F1.name, "xilinx_aws-vu9p-f1_dynamic-shell", f2].into_iter().enumerate() {
        desk.host.card(&format!("0000:00:1{slot}.0"), &Shell { name, ..F1 });
    }
    let afi = |shell: &Shell| Xclbin::new(shell, &["k"]).with(kind::BITSTREAM, "agfi-0123");
    let fits = "compatible platform-name";
    let refused = "incompatible platform-name";
    assert_eq!(desk.judge(&afi(&F1)), [fits, fits, refused]);
    let for_f2 = Shell::timestamped("xilinx_aws-vu47p-f2_202410_1", "xcvu47p", 0);
    assert_eq!(desk.judge(&afi(&for_f2)), [refused, refused, fits]);
    assert_eq!(verdicts(&desk.json(&format!("scan one.xclbin --shell {}", for_f2.name))), [fits]);

    desk.host.card("0000:00:1d.0", &F1).set("ready", "0x0");
    let listed = desk.run("devices").prints(&["systemctl start mpd"]);
    assert!(!listed.out.contains("xbmgmt"), "{}", listed.out);
}

#[test]
fn no_fix_advises_what_was_done_already() {
    let another_build = &["abababababababababababababababab"];
    for (card, built_for) in [
        (U250_SHELL, Shell { interfaces: another_build, ..U250_SHELL }),
        (Shell { interfaces: another_build, logic: another_build[0], ..U55C }, U55C),
        (Shell { timestamp: 5, ..U200 }, U200),
    ] {
        let desk = Desk::with_card(&card);
        Xclbin::new(&built_for, &["k"]).write(desk.path("a"));
        let fix = column(&desk.json("scan a")["matches"][0]["reasons"], "fix").remove(0);
        assert!(fix.contains("the builds differ") && !fix.contains("xilinx_"), "{fix}");
    }
}

#[test]
fn a_ban_by_management_address_bans_the_card_and_doctor_names_an_idle_ban() {
    let desk = Desk::with_card(&U50);
    desk.write(
        "etc/xclmatch/config.toml",
        "[[ban]]\naddress = \"3b:00.0\"\n[[ban]]\naddress = \"99:00.1\"\n",
    );
    assert_eq!(desk.judge(&vadd()), ["blocked banned"]);
    let doctor = desk.run("doctor").prints(&["config.toml:4 matches no"]);
    assert!(!doctor.out.contains("config.toml:2 matches"), "{}", doctor.out);
}

#[test]
fn doctor_fails_where_an_npu_cannot_lock_its_heap() {
    let desk = Desk::new();
    desk.host.npu("0000:c5:00.1", "0x17f0", "0x10");
    let mut limited = desk.program("prlimit");
    limited
        .arg("--memlock=1048576")
        .arg(crate::support::shared_copy(&desk.host.root))
        .arg("doctor");
    crate::support::run(crate::support::unprivileged(&mut limited)).exits(1).prints(&[
        "may lock 1 MiB",
        "XRT locks 64 MiB",
        "memlock",
    ]);
}
