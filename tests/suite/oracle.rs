//! Whenever the matcher says `compatible`, the virtual driver's own checks accept.

#[allow(dead_code)]
#[path = "../virtual-card/src/checks.rs"]
mod checks;

use std::cell::Cell;

use kit::shells::{F1, U50, U55C, U55C_OLD, U200, U250, U250_BASE, U250_SHELL};
use kit::{Host, Shell, Xclbin, kind};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;
use xclmatch::{Binary, Config, Device, Inventory, Verdict};

use crate::support::{Desk, seeded};

/// Published shells, and odd ones: with both kinds of identifier, unlisted, and with a part.
pub const SHELLS: [Shell; 11] = [
    U50,
    U55C,
    U55C_OLD,
    U200,
    U250,
    U250_BASE,
    U250_SHELL,
    F1,
    Shell { interfaces: U50.interfaces, ..U200 },
    Shell {
        interfaces: &[U50.interfaces[0], U55C.interfaces[0], "abababababababababababababababab"],
        ..U50
    },
    Shell { timestamp: 99, ..U55C },
];

/// Binaries for those shells, most of them sound, the rest departing in a way or two.
pub fn binaries() -> impl Strategy<Value = Xclbin> {
    let uuids: Vec<&str> = SHELLS.iter().flat_map(|shell| shell.interfaces).copied().collect();
    let twists = prop::collection::vec(0..30u8, 0..3);
    (select(&SHELLS[..]), select(&SHELLS[..]), subsequence(uuids, 0..3), twists).prop_map(
        |(shell, other, uuids, twists)| {
            let mut binary = Xclbin { uuid: Some(1), ..Xclbin::new(&shell, &["vadd"]) };
            if shell.name == F1.name {
                binary = binary.with(kind::BITSTREAM, "agfi-0123456789abcdef0");
            }
            for twist in twists {
                match twist {
                    0 => binary.uuid = Some(0),
                    1 | 2 => binary.uuid = Some(2),
                    3 => binary.xrt_major = 1,
                    4 => binary.xrt_major = 0,
                    5 | 6 => binary.timestamp = other.timestamp,
                    7 | 8 => binary.interfaces = uuids.iter().map(|&uuid| uuid.into()).collect(),
                    9..=11 => {
                        binary.interfaces =
                            shell.interfaces.iter().map(|&uuid| uuid.into()).collect()
                    }
                    12 => {
                        for uuid in &mut binary.interfaces {
                            uuid.make_ascii_uppercase();
                        }
                    }
                    13 => binary = binary.without(kind::BITSTREAM),
                    14 => binary = binary.with(kind::PARTITION, []),
                    15 => binary.platform = other.platform.into(),
                    16 => binary.part = other.part.into(),
                    17 => binary.part.clear(),
                    18 => binary.mode = 4,
                    19 => binary = binary.with(kind::BITSTREAM, "PK"),
                    20 => {
                        binary =
                            binary.with(kind::BITSTREAM, &kit::bit_file(shell.part, &[0; 99])[..99])
                    }
                    21 => binary = binary.without(kind::MEMORY).without(kind::CONNECTIVITY),
                    22 => binary = binary.with(kind::MEMORY, [0; 12]).without(kind::CONNECTIVITY),
                    _ => binary.signed = true,
                }
            }
            binary
        },
    )
}

/// Every shell on an ordinary card, a secure card, a card in use, and one that is stuck or offline.
pub fn populate(host: &Host) {
    for (bus, shell) in SHELLS.iter().enumerate() {
        host.card(&format!("0000:{bus:02x}:00.1"), shell);
        host.card(&format!("0000:{bus:02x}:01.1"), shell);
        host.card(&format!("0000:{bus:02x}:03.1"), shell)
            .set(["dev_offline", "device_bad_state"][bus % 2], "1");
        host.management(&format!("0000:{bus:02x}:01"), "0x5098").set("icap.m.0/sec_level", "1");
        host.card(&format!("0000:{bus:02x}:02.1"), shell)
            .in_use_by(9)
            .set("xclbinuuid", "00000000-0000-0000-0000-000000000002");
    }
}

#[test]
fn compatible_means_that_the_driver_accepts() {
    let root = tempfile::tempdir().unwrap();
    populate(&Host::new(root.path(), "oracle"));
    let config = Config::load(Some("/dev/null".as_ref()), Some(root.path())).unwrap();
    let devices = Inventory::host(&config).devices;
    let drivers: Vec<_> =
        devices.iter().map(|device| checks::Shell::read(root.path(), &device.id)).collect();
    let accepted = Cell::new(0);
    let refused = Cell::new(0);
    let outcome = TestRunner::new(seeded(2000)).run(&binaries(), |made| {
        let image = made.bytes();
        let binary = Binary::from_bytes("made", &image).unwrap();
        for (device, driver) in devices.iter().zip(&drivers) {
            let found = xclmatch::judge(&binary, device, &config);
            let answer = checks::check(driver, &image);
            let is_compatible = found.verdict == Verdict::Compatible;
            prop_assert!(
                !is_compatible || answer.is_ok(),
                "{answer:?} from {driver:?} for {found:?}"
            );
            prop_assert_eq!(found.reasons[0].verdict, found.verdict);
            prop_assert!(is_compatible || found.reasons[0].fix.is_some());
            accepted.set(accepted.get() + u32::from(is_compatible));
            refused.set(refused.get() + u32::from(answer.is_err()));
        }
        Ok(())
    });
    outcome.unwrap();
    // The property would hold of a matcher that never said yes, or a driver that never said no.
    assert!(accepted.get() > 1500 && refused.get() > 1500, "{accepted:?} {refused:?}");
}

/// Text goes by groups of like devices. So does JSON, for ready ones; `judge` goes by none.
#[test]
fn grouping_devices_changes_no_verdict() {
    let desk = Desk::new();
    populate(&desk.host);
    let plain = desk.json("devices")["devices"].take();
    let mut runner = TestRunner::new(seeded(1));
    for index in 0..60 {
        binaries()
            .new_tree(&mut runner)
            .unwrap()
            .current()
            .write(desk.path(format!("bins/{index:02}")));
    }
    for (index, shell) in [U250_SHELL, KV260].iter().enumerate() {
        Xclbin { uuid: Some(2), ..Xclbin::new(shell, &["k"]) }
            .write(desk.path(format!("bins/x{index}")));
        Xclbin::new(shell, &[]).without(kind::BITSTREAM).write(desk.path(format!("bins/y{index}")));
        Xclbin::new(shell, &[]).write(desk.path(format!("bins/z{index}")));
    }
    // Each device stands beside copies of itself that have one field of another device.
    let mut devices = plain.as_array().unwrap().clone();
    devices.extend([
        json!({"state": "base-shell-only", "family": "alveo", "logic_uuids": [U250_BASE.logic]}),
        json!({"family": "edge", "board": "kv260", "part": "xck26", "soc": "zynqmp", "firmware": []}),
        json!({"soc": "versal", "firmware": ["x.bin"], "xrt_release": "2.16.0", "logic_uuids": [U50.logic]}),
        json!({"loaded_uuids": ["00000000-0000-0000-0000-000000000002"], "xrt_release": "2.13.0"}),
    ]);
    let mut all = Vec::new();
    for device in devices.iter().step_by(8).chain(&devices[devices.len() - 4..]) {
        for donor in &devices[devices.len() - 7..] {
            for (field, value) in donor.as_object().unwrap() {
                let mut copy = device.clone();
                copy[field] = value.clone();
                (copy["id"], copy["host"]) = (json!(format!("d{:04}", all.len())), json!("h"));
                all.push(copy);
            }
        }
    }
    let saved = desk.write("cards.json", json!({"schema": 1, "devices": all}).to_string());
    let config = Config::default();
    let inventory = Inventory::from_files([saved], &config).unwrap();
    for binary in xclmatch::scan([desk.path("bins")]).unwrap().binaries {
        let count = |verdict| {
            let has_it =
                |device: &&Device| xclmatch::judge(&binary, device, &config).verdict == verdict;
            inventory.devices.iter().filter(has_it).count()
        };
        let shown = desk.run(&format!("scan {} --cards cards.json", binary.path.display()));
        let counts = [
            (Verdict::Compatible, "card"),
            (Verdict::Blocked, "blocked"),
            (Verdict::Unknown, "unknown"),
        ];
        let phrases = counts
            .map(|(verdict, word)| (count(verdict), word))
            .into_iter()
            .filter(|(count, _)| *count > 0);
        let phrases: Vec<String> =
            phrases.map(|(count, word)| format!(" {count} {word}")).collect();
        let none = if phrases.is_empty() { " none " } else { "" };
        shown.prints(&phrases.iter().map(String::as_str).chain([none]).collect::<Vec<_>>());
    }
}

const KV260: Shell = Shell::timestamped("xilinx_kv260_base_202310_1", "xck26", 0);
