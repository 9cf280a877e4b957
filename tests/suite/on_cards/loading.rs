//! `xclmatch load`, through unmodified XRT, on virtual cards.

use std::fs;
use std::hash::{DefaultHasher, Hasher};

use kit::fixtures::{MIXED, mixed_host, mixed_host_loaded};
use kit::shells::{U50, U55C, U200};
use kit::{VirtualHost, Xclbin, header, kind, needs};

use crate::support::{CARD, Ran, assert_says, column, on_cards, run};

fn load(host: &VirtualHost, words: &str) -> Ran {
    run(&mut on_cards(host, &format!("load --json {words}")))
}

fn outcomes(ran: Ran) -> Vec<String> {
    column(&ran.json()["loads"], "outcome")
}

#[test]
fn each_card_gets_its_own_binary_once() {
    needs!(VirtualCards);
    let host = mixed_host();
    // An unready card shifts XRT's indexes.
    host.card("0000:ff:00.1", &U50).set("ready", "0x0");
    assert_eq!(
        outcomes(load(&host, "--dry-run bins").exits(0)),
        ["planned", "planned", "planned", "planned", "skipped"]
    );
    assert_eq!(host.downloads(), []);
    assert_eq!(
        outcomes(load(&host, "bins").exits(0)),
        ["loaded", "loaded", "loaded", "loaded", "skipped"]
    );
    assert_eq!(host.loaded(), mixed_host_loaded());
    assert_eq!(outcomes(load(&host, "bins").exits(0))[..4], ["already_loaded"; 4]);
    assert_eq!(host.downloads().len(), 4);
}

#[test]
fn all_downloads_are_under_way_at_once() {
    needs!(VirtualCards);
    let host = mixed_host();
    // Each download goes on only when all four have begun.
    for (card, _) in MIXED {
        let wait = "for i in $(seq 3000); do [ $(ls begun.* | wc -l) = 4 ] && exit; sleep 0.01; done; touch alone";
        host.steer(card, "on-download", format!("touch begun.{card}; {wait}"));
    }
    load(&host, "bins").exits(0);
    assert!(host.path("begun.0000:d8:00.1").exists() && !host.path("alone").exists());
}

#[test]
fn force_admits_unknown_and_nothing_worse() {
    needs!(VirtualCards);
    let host = VirtualHost::with(&[(CARD, U50), ("0000:af:00.1", U200), ("0000:d8:00.1", U55C)]);
    let unproven = Xclbin::new(&U50, &["vadd"]).without(kind::PARTITION);
    unproven.write(host.path("bins/a"));
    Xclbin::new(&U55C, &["vadd"]).write(host.path("bins/shell.xsabin"));
    load(&host, "bins").exits(1).complains(&["nothing is proven to fit"]);
    assert_eq!(host.downloads(), []);
    assert_eq!(
        outcomes(load(&host, "--force bins").exits(0).prints(&["forced"])),
        ["loaded", "skipped", "skipped"]
    );
    assert_eq!(host.loaded(), [(CARD.into(), unproven.uuid_text())]);
}

#[test]
fn each_driver_error_is_explained_and_stops_no_other_card() {
    needs!(VirtualCards);
    for (errno, cause) in [
        (16, "another program holds"),
        (22, "rejected the bitstream"),
        (95, "ROM timestamp"),
        (129, "key is not trusted"),
        (110, "management function"),
        (35, "compute unit hangs"),
        (7, "host-mapped memory"),
        (13, "DNA"),
        (1, "still holds buffers"),
        (12, "could not allocate"),
        (5, "did not respond"),
        (14, "no rule fails"),
    ] {
        let host = mixed_host();
        host.steer(CARD, "fail", errno);
        let ran = load(&host, "bins").exits(1);
        assert_says(ran.json()["loads"][0]["message"].as_str().unwrap(), &[cause, "fix:"]);
        assert!(
            !format!("{ran:?}").to_lowercase().replace('_', " ").contains("out of host memory")
        );
        assert_eq!(outcomes(ran), ["failed", "loaded", "loaded", "loaded"]);
        assert_eq!(host.loaded(), mixed_host_loaded()[1..]);
    }
}

#[test]
fn a_card_that_changes_mid_load_is_reported_as_it_is() {
    needs!(VirtualCards);
    let vanish = format!("rm sys/bus/pci/drivers/xocl/{CARD}; mv sys/bus/pci/devices/{CARD} gone");
    let go_down = format!("echo 0x0 > sys/bus/pci/devices/{CARD}/ready");
    let get_taken = format!("echo held > virtual/{CARD}/client-4711");
    for (controls, cause) in [
        (vec![("on-download", vanish.as_str())], "disappeared"),
        (vec![("on-download", &vanish), ("fail", "19")], "disappeared"),
        (vec![("on-download", &go_down)], "not ready"),
        (vec![("on-download", &go_down), ("fail", "5")], "not ready"),
        (vec![("on-download", &get_taken), ("fail", "16")], "in use by process 4711"),
        (vec![("ignore", "")], "XRT reported success, but the card holds nothing"),
    ] {
        let host = mixed_host();
        for (control, value) in controls.iter() {
            host.steer(CARD, control, value);
        }
        let ran = load(&host, "bins").exits(1);
        assert_says(ran.json()["loads"][0]["message"].as_str().unwrap(), &[cause]);
        assert_eq!(outcomes(ran), ["failed", "loaded", "loaded", "loaded"]);
        assert!(host.loaded().ends_with(&mixed_host_loaded()[1..]));
    }
}

#[test]
fn a_crash_inside_xrt_is_a_failed_load() {
    needs!(VirtualCards);
    let host = mixed_host();
    host.steer(CARD, "on-download", "kill -ABRT $PPID; sleep 1");
    assert_eq!(
        outcomes(load(&host, "bins --device 3b:00.1").exits(1).prints(&["XRT aborted"])),
        ["failed"]
    );
}

#[test]
fn a_file_that_changes_before_the_load_is_never_sent() {
    needs!(VirtualCards);
    let good = Xclbin::new(&U50, &["vadd"]);
    let mut bad_offset = good.bytes();
    let second_entry = header::SECTION_TABLE + header::SECTION_ENTRY;
    bad_offset[second_entry + 24..][..8].fill(0x7f);
    for (replacement, cause) in [
        (Xclbin::new(&U55C, &["vadd"]).bytes(), "changed after it was matched"),
        (Xclbin::new(&U50, &["vadd", "vmul"]).bytes(), "changed after it was matched"),
        // Nothing but the target differs, which only judging the bytes again can show.
        (
            Xclbin { uuid: Some(good.uuid_number()), mode: 4, ..good.clone() }
                .with(kind::XML, good.section(kind::XML))
                .bytes(),
            "target hw_emu",
        ),
        (good.bytes()[..2000].to_vec(), "truncated"),
        (bad_offset, "outside the file"),
    ] {
        // The file changes during a download that fails, and is then read again for the other card.
        let (host, cards) = super::equal_cards(2);
        kit::write(host.path("next"), replacement);
        for card in &cards {
            host.steer(card, "on-open", "cat next > bins/a");
            host.steer(card, "fail", 5);
        }
        run(&mut on_cards(&host, "run bins -- true")).exits(1).complains(&[cause]);
        assert_eq!(host.opened().len(), 1);
    }
}

#[test]
fn a_file_truncated_during_the_download_arrives_as_it_was_checked() {
    needs!(VirtualCards);
    let host = VirtualHost::with(&[(CARD, U50)]);
    let image = Xclbin::new(&U50, &["vadd"])
        .with(kind::BITSTREAM, kit::bit_file(U50.part, &vec![7; 1 << 20]))
        .bytes();
    let path = kit::write(host.path("bins/a"), &image);
    host.steer(CARD, "on-download", ": > bins/a");
    host.steer(CARD, "hash", "");
    load(&host, "bins").exits(0);
    let mut hash = DefaultHasher::new();
    hash.write(&image);
    assert_eq!(
        (host.downloads()[0].hash.as_str(), fs::read(path).unwrap().len()),
        (format!("{:x}", hash.finish()).as_str(), 0)
    );
}

#[test]
fn a_binary_inside_an_executable_is_loaded() {
    needs!(VirtualCards);
    let host = VirtualHost::with(&[(CARD, U50)]);
    let binary = Xclbin::new(&U50, &["vadd"]);
    crate::scan::folders::embed(&host.path("app"), &binary.bytes());
    load(&host, "app").exits(0);
    assert_eq!(host.loaded(), [(CARD.into(), binary.uuid_text())]);
}

#[test]
fn a_banned_card_is_never_loaded() {
    needs!(VirtualCards);
    let host = mixed_host();
    kit::write(host.path("config/xclmatch/config.toml"), "[[ban]]\nname = 'u50'\n");
    load(&host, "--force bins").exits(0).prints(&["banned by"]);
    assert_eq!(host.loaded(), mixed_host_loaded()[2..]);
}

#[test]
fn a_sysroot_of_another_host_cannot_cause_a_wrong_download() {
    needs!(VirtualCards);
    let host = VirtualHost::with(&[(CARD, U55C)]);
    kit::fixtures::write(&host.path("fixtures"));
    load(&host, "fixtures/bins --sysroot fixtures/hosts/mixed")
        .exits(1)
        .prints(&["but it was matched as", "XRT does not list this card"]);
    assert_eq!(host.downloads(), []);
}

#[test]
fn a_half_installed_xrt_says_what_to_set() {
    needs!(VirtualCards);
    let host = mixed_host();
    let fails = |command: &mut std::process::Command, phrases: &[&str]| {
        assert_eq!(outcomes(run(command).exits(1).complains(phrases)), ["failed"; 4]);
    };
    let command = || on_cards(&host, "load bins --json");
    host.write_broken_xrts();
    fails(command().env("XILINX_XRT", host.path("cut")), &["while starting, crashed with SIGBUS"]);
    fails(command().env("XCL_EMULATION_MODE", "hw"), &["XCL_EMULATION_MODE is `hw`"]);
    fails(
        command().env("XILINX_XRT", host.path("text")),
        &["libxrt_core.so.2: file too short", "install XRT again"],
    );
    assert_eq!(host.downloads(), []);
    if host.xrt == kit::Xrt::Old {
        fails(command().env_remove("XILINX_XRT"), &["XILINX_XRT is not set", "setup.sh"]);
        fails(command().env("XILINX_XRT", "/usr"), &["has no lib/libxrt_core.so.2"]);
    } else {
        run(command().env("XILINX_XRT", "/absent")).exits(0);
    }
}
