//! The rules for what the drivers check late, where they depend on what a card shows.

use kit::shells::{U55C, U200};
use kit::{Kernel, Xclbin, clock_table, kind};

use crate::support::{CARD, Desk, column};

const FITS: &str = "compatible interface-uuid";

fn vadd() -> Xclbin {
    Xclbin::new(&U55C, &["vadd"])
}

/// Returns a binary with one more entry in its IP_LAYOUT.
fn with_block(block: u8, name: &str) -> Xclbin {
    let mut layout = vadd().section(kind::IP_LAYOUT);
    let mut entry = [0; 80];
    entry[0] = block;
    entry[16..][..name.len()].copy_from_slice(name.as_bytes());
    layout[0] += 1;
    vadd().with(kind::IP_LAYOUT, [&layout[..], &entry].concat())
}

#[test]
fn the_limit_on_units_goes_by_the_release_and_the_scheduler() {
    let refused = "incompatible compute-units";
    for (release, scheduler, verdicts) in [
        ("2.13.466", "Version: 0x10000\nConnected: 1", [FITS, refused, refused]),
        ("2.25.0", "Version: 0x0\nConnected: 0", [FITS, refused, refused]),
        ("2.25.0", "Version: 0x0\nConnected: 1", [FITS, FITS, refused]),
        ("2.12.427", "", [FITS, FITS, refused]),
        ("", "", [FITS, "unknown compute-units", refused]),
    ] {
        let desk = Desk::new();
        desk.host.card(CARD, &U55C).set("ert_ctrl.u.0/status", scheduler);
        desk.write("sys/module/xocl/version", release);
        for (units, verdict) in [64, 65, 129].into_iter().zip(verdicts) {
            let binary = Xclbin::holding(&U55C, [Kernel::new("vadd").units(units)]);
            assert_eq!(desk.judge(&binary), [verdict], "{release} {scheduler} {units}");
            // A node has the binary's feature just where its card takes the binary.
            let feature = desk.run("fleet constraint one.xclbin").out;
            let labels = desk.run("fleet labels").out;
            let is_selected = labels.trim().split(',').any(|label| label == feature.trim());
            assert_eq!(is_selected, verdict == FITS, "{release} {units}");
        }
    }
}

#[test]
fn the_clock_table_counts_where_the_shell_has_the_clocks() {
    let binary = vadd().with(kind::CLOCKS, clock_table(&[("DATA", 300)]));
    let desk = Desk::with_card(&U55C);
    assert_eq!(desk.judge(&binary), [FITS]);
    desk.host.management("0000:3b:00", "0x505c").set("clock_wizard.m.1/clock_wiz_freqs", "300");
    assert_eq!(desk.judge(&binary), ["incompatible clocks"]);
    desk.write("cards.json", desk.run("devices --json").out);
    desk.run("check one.xclbin --cards cards.json")
        .exits(1)
        .prints(&["has no kernel clock", "err = -33"]);
}

#[test]
fn a_real_binary_that_brings_its_clock_generators_needs_no_table() {
    let Some(corpus) = crate::support::corpus() else { return };
    let real = std::fs::read(corpus.join("emulation/vadd-u50.xclbin")).unwrap();
    let sections = xclmatch::xclbin::describe(&real.as_slice()).unwrap().sections;
    let tree = sections.iter().find(|section| section.kind == "PARTITION_METADATA").unwrap();
    let tree = &real[tree.offset as usize..][..tree.size as usize];
    let desk = Desk::with_card(&kit::shells::U50);
    desk.host.management("0000:3b:00", "0x5020").set("clock_wizard.m.1/clock_wiz_freqs", "300");
    let binary = Xclbin::new(&kit::shells::U50, &["vadd"]).without(kind::CLOCKS);
    assert_eq!(desk.judge(&binary), ["incompatible clocks"]);
    assert_eq!(desk.judge(&binary.with(kind::PARTITION, tree)), [FITS]);
}

#[test]
fn blocks_that_the_driver_examines_after_the_download_are_examined_before() {
    let desk = Desk::with_card(&U55C);
    assert_eq!(desk.judge(&with_block(3, "SRSR-BANK2")), [FITS]);
    assert_eq!(desk.judge(&with_block(3, "ddr4_0")), [FITS]);
    assert_eq!(desk.judge(&with_block(3, "srsr_0")), ["incompatible metadata"]);
    assert_eq!(desk.judge(&with_block(2, "dna_self_check")), ["unknown signature"]);
}

#[test]
fn only_a_buffer_in_a_bank_that_is_not_the_drivers_own_makes_a_card_busy() {
    for (banks, peer_to_peer, state) in
        [(0, 0, "ready"), (1, 0, "in-use"), (1, 1, "ready"), (2, 1, "in-use")]
    {
        let desk = Desk::new();
        let types = format!("0 0 0\n0 0 0\n4096 {peer_to_peer} 0\n0 0 0\n0 0 0\n4096 3 0");
        let table = format!("0 0 0\n4096 {banks} 0\n4294967274 -22 4294967274\n{types}");
        desk.host.card(CARD, &U200).set("memstat_raw", &table);
        assert_eq!(column(&desk.json("devices")["devices"], "state"), [state]);
    }
}

#[test]
fn a_recovery_image_is_known_by_its_name_with_or_without_xocl() {
    for driver in ["xocl", ""] {
        let desk = Desk::new();
        // Reading `recovery` can crash the kernel, and here it would make the card unreadable.
        let management = desk.host.management("0000:3b:00", "0x505c");
        management.set("rom.m.0/VBNV", "xilinx_u55c_recovery").unreadable("recovery");
        desk.host.function(CARD, driver, "0x10ee", "0x505d");
        assert_eq!(desk.judge(&vadd()), ["blocked recovery-image"]);
    }
}
