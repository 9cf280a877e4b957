//! Whenever the matcher says `compatible`, the virtual driver's own checks accept.

#[allow(dead_code)]
#[path = "../../virtual-card/src/checks.rs"]
mod checks;

use std::cell::Cell;

use kit::shells::{F1, U50, U55C, U55C_OLD, U200, U250, U250_BASE, U250_SHELL};
use kit::{Host, Shell, Xclbin, kind};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::TestRunner;
use serde_json::json;
use xclmatch::{Binary, Config, Device, Inventory, Verdict};

use crate::support::{Desk, assert_says, draw, seeded};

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

const KV260: Shell = Shell::timestamped("xilinx_kv260_base_202310_1", "xck26", 0);

/// A way in which a binary departs from the plain one for its shell.
#[derive(Debug, Clone)]
enum Departure {
    Uuid(u128),
    XrtMajor(u8),
    TimestampOf(Shell),
    PlatformOf(Shell),
    PartOf(Shell),
    NoPart,
    Interfaces(Vec<&'static str>),
    AllInterfacesOfItsShell,
    UppercaseInterfaces,
    EmptyDeviceTree,
    HardwareEmulation,
    NoBitstream,
    ZipForABitstream,
    CutBitstream,
    NoMemory,
    DamagedMemory,
    NoLayout,
    Clocks(Vec<&'static str>),
    NoClocks,
    Units(usize),
    Signed,
}

fn departures() -> impl Strategy<Value = Departure> {
    use Departure::*;
    let shell = || select(&SHELLS[..]);
    let interfaces: Vec<&str> = SHELLS.iter().flat_map(|shell| shell.interfaces).copied().collect();
    let rare = vec![
        Uuid(0),
        XrtMajor(0),
        XrtMajor(1),
        NoPart,
        UppercaseInterfaces,
        EmptyDeviceTree,
        HardwareEmulation,
        NoBitstream,
        ZipForABitstream,
        CutBitstream,
        NoMemory,
        DamagedMemory,
        NoLayout,
        NoClocks,
        Units(64),
        Units(65),
    ];
    let clock = select(&["UNUSED", "DATA", "KERNEL", "SYSTEM"][..]);
    prop_oneof![
        12 => select(rare),
        // The cards that are in use hold this UUID.
        2 => Just(Uuid(2)),
        2 => shell().prop_map(TimestampOf),
        1 => shell().prop_map(PlatformOf),
        1 => shell().prop_map(PartOf),
        2 => subsequence(interfaces, 0..3).prop_map(Interfaces),
        2 => prop::collection::vec(clock, 0..6).prop_map(Clocks),
        6 => Just(AllInterfacesOfItsShell),
        7 => Just(Signed),
    ]
}

fn depart(mut binary: Xclbin, shell: &Shell, departure: Departure) -> Xclbin {
    let owned = |uuids: &[&str]| uuids.iter().map(|&uuid| uuid.to_owned()).collect();
    match departure {
        Departure::Uuid(uuid) => binary.uuid = Some(uuid),
        Departure::XrtMajor(major) => binary.xrt_major = major,
        Departure::TimestampOf(other) => binary.timestamp = other.timestamp,
        Departure::PlatformOf(other) => binary.platform = other.platform.into(),
        Departure::PartOf(other) => binary.part = other.part.into(),
        Departure::NoPart => binary.part.clear(),
        Departure::Interfaces(uuids) => binary.interfaces = owned(&uuids),
        Departure::AllInterfacesOfItsShell => binary.interfaces = owned(shell.interfaces),
        Departure::UppercaseInterfaces => {
            for uuid in &mut binary.interfaces {
                uuid.make_ascii_uppercase();
            }
        }
        Departure::EmptyDeviceTree => binary = binary.with(kind::PARTITION, []),
        Departure::HardwareEmulation => binary.mode = 4,
        Departure::NoBitstream => binary = binary.without(kind::BITSTREAM),
        Departure::ZipForABitstream => binary = binary.with(kind::BITSTREAM, "PK"),
        Departure::CutBitstream => {
            let whole = kit::bit_file(shell.part, &[0; 99]);
            binary = binary.with(kind::BITSTREAM, &whole[..99]);
        }
        Departure::NoMemory => binary = binary.without(kind::MEMORY).without(kind::CONNECTIVITY),
        Departure::DamagedMemory => {
            binary = binary.with(kind::MEMORY, [0; 12]).without(kind::CONNECTIVITY);
        }
        Departure::NoLayout => binary = binary.without(kind::IP_LAYOUT),
        Departure::Clocks(kinds) => {
            let clocks: Vec<_> = kinds.into_iter().map(|kind| (kind, 300)).collect();
            binary = binary.with(kind::CLOCKS, kit::clock_table(&clocks));
        }
        Departure::NoClocks => binary = binary.without(kind::CLOCKS),
        Departure::Units(count) => binary.kernels = vec![kit::Kernel::new("vadd").units(count)],
        Departure::Signed => binary.signed = true,
    }
    binary
}

/// Returns binaries for those shells, each with up to two departures from the plain one.
pub fn binaries() -> impl Strategy<Value = Xclbin> {
    let cases = (select(&SHELLS[..]), prop::collection::vec(departures(), 0..3));
    cases.prop_map(|(shell, departures)| {
        let mut binary = Xclbin { uuid: Some(1), ..Xclbin::new(&shell, &["vadd"]) };
        if shell.name == F1.name {
            binary = binary.with(kind::BITSTREAM, "agfi-0123456789abcdef0");
        }
        for departure in departures {
            binary = depart(binary, &shell, departure);
        }
        binary
    })
}

/// Gives the host four cards with each shell: an ordinary one, a secure one, one that is in use,
/// and one that is stuck or offline.
pub fn populate(host: &Host) {
    for (bus, shell) in SHELLS.iter().enumerate() {
        let slot = |number: u8| format!("0000:{bus:02x}:{number:02x}");
        let card = |number| host.card(&format!("{}.1", slot(number)), shell);
        card(0);
        card(1);
        host.management(&slot(1), "0x5098").set("icap.m.0/sec_level", "1");
        card(2).in_use_by(9).set("xclbinuuid", "00000000-0000-0000-0000-000000000002");
        let trouble = if bus % 2 == 0 { "dev_offline" } else { "device_bad_state" };
        card(3).set(trouble, "1");
    }
}

#[test]
fn compatible_means_that_the_driver_accepts() {
    let root = tempfile::tempdir().unwrap();
    let host = Host::new(root.path(), "oracle");
    populate(&host);
    for bus in 0..SHELLS.len() {
        host.management(&format!("0000:{bus:02x}:00"), "0x5098")
            .set("clock_wizard.m.0/clock_wiz_freqs", "300");
    }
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
            if is_compatible {
                accepted.set(accepted.get() + 1);
            }
            if answer.is_err() {
                refused.set(refused.get() + 1);
            }
        }
        Ok(())
    });
    outcome.unwrap();
    // The property would hold of a matcher that never said yes, or a driver that never said no.
    assert!(accepted.get() > 1500 && refused.get() > 1500, "{accepted:?} {refused:?}");
}

/// `scan` judges a group of like devices once, and `judge` takes each device by itself.
#[test]
fn grouping_devices_changes_no_verdict() {
    let desk = Desk::new();
    populate(&desk.host);
    let plain = desk.json("devices")["devices"].take();
    let mut runner = TestRunner::new(seeded(1));
    for index in 0..60 {
        draw(&binaries(), &mut runner).write(desk.path(format!("bins/{index:02}")));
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
                copy["id"] = json!(format!("d{:04}", all.len()));
                copy["host"] = json!("h");
                all.push(copy);
            }
        }
    }
    let saved = desk.write("cards.json", json!({"schema": 1, "devices": all}).to_string());
    let config = Config::default();
    let inventory = Inventory::from_files([saved], &config).unwrap();
    for binary in xclmatch::scan([desk.path("bins")]).unwrap().binaries {
        let judge = |device: &Device| xclmatch::judge(&binary, device, &config).verdict;
        let verdicts: Vec<Verdict> = inventory.devices.iter().map(judge).collect();
        let shown = desk.run(&format!("scan {} --cards cards.json", binary.path.display())).out;
        for (verdict, word) in [
            (Verdict::Compatible, "card"),
            (Verdict::Blocked, "blocked"),
            (Verdict::Unknown, "unknown"),
        ] {
            let count = verdicts.iter().filter(|&&own| own == verdict).count();
            if count > 0 {
                assert_says(&shown, &[&format!(" {count} {word}")]);
            }
        }
        if verdicts.iter().all(|&verdict| verdict == Verdict::Incompatible) {
            assert_says(&shown, &[" none "]);
        }
    }
}
