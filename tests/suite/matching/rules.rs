//! Each rule on Alveo cards, and each state of a card.

use kit::shells::{U50, U55C, U200, U250, U250_BASE, U250_SHELL};
use kit::{Shell, Xclbin, kind};

use crate::support::{CARD, Desk, column, set_mode, verdicts};

fn vadd(shell: &Shell) -> Xclbin {
    Xclbin::new(shell, &["vadd"])
}

#[test]
fn each_rule_gives_its_verdict() {
    let interfaces = |uuids: &[&str]| uuids.iter().map(|&uuid| uuid.to_owned()).collect();
    let both = [U50.interfaces[0], U55C.interfaces[0]];
    for (card, binary, expected) in [
        (U50, vadd(&U50), "compatible interface-uuid"),
        (U200, vadd(&U200), "compatible rom-timestamp"),
        (U250_SHELL, vadd(&U250_SHELL), "compatible interface-uuid"),
        (
            U250_SHELL,
            Xclbin { interfaces: interfaces(U250_SHELL.interfaces), ..vadd(&U250_SHELL) },
            "compatible interface-uuid",
        ),
        (
            U50,
            Xclbin { platform: "acme_x_y_1_0".into(), ..vadd(&U50) },
            "compatible interface-uuid",
        ),
        (U50, Xclbin { xrt_major: 0, ..vadd(&U50) }, "compatible interface-uuid"),
        (U50, vadd(&U50).ps_kernel(183), "compatible interface-uuid"),
        (U50, vadd(&U50).ps_kernel(62), "incompatible elf-machine"),
        (U50, Xclbin { uuid: Some(0), ..vadd(&U50) }, "incompatible null-uuid"),
        (U50, Xclbin { xrt_major: 3, ..vadd(&U50) }, "incompatible xrt-version"),
        (U50, Xclbin { mode: 4, ..vadd(&U50) }, "incompatible target"),
        (
            U50,
            vadd(&U50).with(kind::XML, Xclbin { mode: 4, ..vadd(&U50) }.section(kind::XML)),
            "incompatible target",
        ),
        (U50, vadd(&U50).with(kind::MCS, "flash image"), "incompatible format"),
        (U50, Xclbin::npu(4, 4), "incompatible family"),
        (
            U50,
            Xclbin { interfaces: interfaces(&both), ..vadd(&U50) },
            "incompatible interface-uuid",
        ),
        (
            U200,
            Xclbin { interfaces: interfaces(&both[..1]), ..vadd(&U200) },
            "incompatible interface-uuid",
        ),
        (U200, Xclbin { timestamp: 0, ..vadd(&U200) }, "incompatible rom-timestamp"),
        (U250_SHELL, vadd(&U250), "incompatible rom-timestamp"),
        (U200, Xclbin { part: "xcu250".into(), ..vadd(&U200) }, "incompatible part"),
        (U50, vadd(&U55C).without(kind::PARTITION), "incompatible platform-name"),
        (U50, vadd(&U50).without(kind::PARTITION), "unknown platform-name"),
        (
            U50,
            Xclbin { interfaces: interfaces(&both[1..]), ..vadd(&U50) }.without(kind::BITSTREAM),
            "incompatible bitstream",
        ),
        (U50, Xclbin { timestamp: 7, ..vadd(&U50) }, "unknown rom-timestamp"),
        (
            U50,
            Xclbin { interfaces: vec![both[0].to_uppercase()], ..vadd(&U50) },
            "unknown interface-uuid",
        ),
        (U200, vadd(&U200).with(kind::PARTITION, []), "unknown interface-uuid"),
    ] {
        assert_eq!(Desk::with_card(&card).judge(&binary), [expected], "{binary:?}");
    }
}

#[test]
fn a_secure_card_wants_a_signature() {
    let desk = Desk::with_card(&U50);
    desk.host.management("0000:3b:00", "0x5020").set("icap.m.1/sec_level", "1");
    assert_eq!(desk.judge(&vadd(&U50)), ["incompatible signature"]);
    assert_eq!(desk.judge(&Xclbin { signed: true, ..vadd(&U50) }), ["compatible interface-uuid"]);
}

#[test]
fn unusable_cards_are_listed_and_block_only_what_would_fit() {
    let desk = Desk::new();
    desk.host.card("0000:10:00.1", &U50).set("ready", "0x0");
    desk.host.card("0000:11:00.1", &U50).in_use_by(77);
    desk.host
        .card("0000:12:00.1", &U50)
        .in_use_by(77)
        .set("xclbinuuid", &format!("0 {}", vadd(&U50).uuid_text()));
    desk.host.management("0000:13:00", "0xd020").set("mfg", "1");
    desk.host.management("0000:14:00", "0x5020");
    desk.host.function("0000:14:00.1", "", "0x10ee", "0x5021");
    desk.host.function("0000:15:00.0", "", "0x10ee", "0x9999");
    std::fs::remove_file(desk.host.card("0000:16:00.1", &U50).node).unwrap();
    // Neither a network card nor Amazon's disk controller is an FPGA.
    desk.host.function("0000:20:00.0", "", "0x10ee", "0x5084").set("class", "0x020000");
    desk.host.function("0000:21:00.0", "", "0x1d0f", "0x8061");

    let states = column(&desk.json("devices")["devices"], "state");
    assert_eq!(
        states,
        ["not-ready", "in-use", "in-use", "golden-image", "no-driver", "own-design", "no-node"]
    );
    let expected = [
        "blocked not-ready",
        "blocked in-use",
        "compatible interface-uuid",
        "blocked golden-image",
        "blocked not-ready",
        "incompatible family",
        "blocked no-access",
    ];
    assert_eq!(desk.judge(&vadd(&U50)), expected);
    desk.run("scan one.xclbin --why").prints(&[
        "process 77",
        "program --base --device 0000:13:00.0",
        "the xocl driver is loaded, but did not take the device",
        "--device /dev/dri/renderD131",
    ]);
    assert_eq!(
        desk.judge(&vadd(&U55C)).iter().filter(|found| found.starts_with("incompatible")).count(),
        7
    );
    // Forcing admits `unknown`, but not onto a card that cannot take anything.
    desk.run("load --dry-run --force one.xclbin").exits(1);
}

#[test]
fn a_node_without_permission_blocks() {
    let desk = Desk::new();
    set_mode(desk.host.card(CARD, &U50).node, 0o444);
    vadd(&U50).write(desk.path("a.xclbin"));
    let ran = desk
        .run_unprivileged("scan a.xclbin --json")
        .exits(0)
        .prints(&["no-permission", "join the group"]);
    assert_eq!(verdicts(&ran.json()), ["blocked no-access"]);
    desk.run_unprivileged("doctor")
        .exits(1)
        .prints(&["this user may not open /dev/dri/renderD128"]);
}

#[test]
fn an_unreadable_card_hides_no_other_and_proves_nothing() {
    let desk = Desk::with_card(&U50);
    desk.host
        .card("0000:10:00.1", &U50)
        .unreadable("interface_uuids")
        .unreadable("logic_uuids")
        .unreadable("xclbinuuid");
    std::fs::remove_dir_all(desk.host.card("0000:11:00.1", &U50).folder).unwrap();
    let odd = desk
        .host
        .card("0000:12:00.1", &U50)
        .set("interface_uuids", &format!("{0}\n{0}\n", U50.interfaces[0]))
        .set("rom.u.0/name", "rom");
    std::fs::rename(odd.folder.join("rom.u.0"), odd.folder.join("feature")).unwrap();
    let doubt = "unknown platform-name";
    let fits = "compatible interface-uuid";
    assert_eq!(desk.judge(&vadd(&U50)), [doubt, doubt, fits, fits]);
    assert_eq!(
        column(&desk.json("devices")["devices"], "state"),
        ["unreadable", "offline", "ready", "ready"]
    );
    desk.run("devices").prints(&["0000:10:00.1/interface_uuids: Is a directory"]);
    assert_eq!(
        column(&desk.json("devices")["devices"], "name"),
        [U50.name, "", U50.name, U50.name]
    );
}

#[test]
fn a_programmed_partition_is_no_bare_base_although_the_base_still_shows() {
    for logic in [U250_BASE.logic.to_owned(), format!("{}\n{}", U250_BASE.logic, U250_SHELL.logic)]
    {
        let desk = Desk::new();
        desk.host.card(CARD, &U250_SHELL).set("logic_uuids", &logic);
        assert_eq!(desk.judge(&vadd(&U250_SHELL)), ["compatible interface-uuid"]);
    }
}

#[test]
fn a_bare_base_refuses_a_shell_that_does_not_go_on_it() {
    assert_eq!(Desk::with_card(&U250_BASE).judge(&vadd(&U55C)), ["incompatible interface-uuid"]);
}

#[test]
fn an_attribute_that_cannot_be_read_is_never_taken_for_a_good_one() {
    for attribute in
        ["kdsstat", "xclbinuuid", "ready", "rom.u.0/uuid", "../0000:3b:00.0/icap.m.0/sec_level"]
    {
        let desk = Desk::new();
        desk.host.management("0000:3b:00", "0x5020");
        desk.host.card(CARD, &U50).unreadable(attribute);
        assert_eq!(desk.judge(&vadd(&U50)), ["blocked not-ready"], "{attribute}");
        desk.run("check one.xclbin")
            .exits(1)
            .prints(&["sysfs cannot be read", attribute.rsplit('/').next().unwrap()]);
    }
}
