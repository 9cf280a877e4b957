//! The fixtures are what the builder writes, and XRT's own reader sees in them what xclmatch sees.

use std::fmt::Write;
use std::process::Command;

use kit::kind;
use kit::needs;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::binary::damage::mutated;
use crate::support::{draw, run, seeded};

#[test]
fn the_fixtures_are_what_the_builder_writes() {
    let fresh = tempfile::tempdir().unwrap();
    kit::fixtures::write(fresh.path());
    for folder in kit::fixtures::FOLDERS {
        let committed = kit::project().join("fixtures").join(folder);
        run(Command::new("diff")
            .args(["-r", "--no-dereference"])
            .arg(fresh.path().join(folder))
            .arg(committed))
        .exits(0);
    }
}

#[test]
fn xrt_reads_the_fixtures_the_same_way() {
    needs!(VirtualCards);
    let folder = tempfile::tempdir().unwrap();
    let reader = kit::compile(
        "tests/programs/xrt_reader.cpp",
        &folder.path().join("reader"),
        kit::XRT_FLAGS,
    );
    let binaries = xclmatch::scan([kit::project().join("fixtures/bins")]).unwrap().binaries;
    assert_eq!(binaries.len(), 6);
    for binary in binaries {
        let mut expected = format!("{} {}\n", binary.uuid, binary.platform);
        for kernel in binary.kernels.iter() {
            writeln!(expected, "kernel {}", kernel.name).unwrap();
            for arg in kernel.args.iter() {
                writeln!(expected, "arg {} {}", arg.type_name, arg.name).unwrap();
            }
            for unit in &kernel.layout {
                writeln!(
                    expected,
                    "unit {}:{} {}",
                    kernel.name,
                    unit.name,
                    unit.base_address.unwrap()
                )
                .unwrap();
                for wire in unit.connections.iter() {
                    writeln!(expected, "wire {} {}", wire.argument, wire.memory).unwrap();
                }
            }
        }
        assert_eq!(run(Command::new(&reader).arg(&binary.path)).exits(0).out, expected);
    }
}

#[test]
fn xrt_survives_every_damaged_table_that_is_let_through() {
    needs!(VirtualCards);
    let folder = tempfile::tempdir().unwrap();
    let reader = kit::compile(
        "tests/programs/xrt_reader.cpp",
        &folder.path().join("reader"),
        kit::XRT_FLAGS,
    );
    let sound = kit::Xclbin::holding(&kit::shells::U50, [kit::Kernel::new("vadd").units(2)]);
    let tables = [
        (kind::MEMORY, kind::MEMORY),
        (kind::GROUP_MEMORY, kind::MEMORY),
        (kind::IP_LAYOUT, kind::IP_LAYOUT),
        (kind::CONNECTIVITY, kind::CONNECTIVITY),
        (kind::GROUP_CONNECTIVITY, kind::CONNECTIVITY),
    ];
    let change =
        |(kind, like)| (Just(kind), prop::option::weighted(0.8, mutated(sound.section(like))));
    let changes = prop::collection::vec(prop::strategy::Union::new(tables.map(change)), 1..3);
    let mut runner = TestRunner::new(seeded(1));
    for index in 0..1000 {
        let overrides = draw(&changes, &mut runner);
        kit::Xclbin { overrides, ..sound.clone() }
            .write(folder.path().join(format!("bins/{index}")));
    }
    let scan = xclmatch::scan([folder.path().join("bins")]).unwrap();
    assert!(scan.binaries.len() > 200 && scan.problems.len() > 200);
    run(Command::new(reader).args(scan.binaries.iter().map(|binary| &binary.path))).exits(0);
}

/// The builder and the parser could share a misreading of the format; `dtc` is a third party.
#[test]
fn a_device_tree_from_dtc_is_read() {
    needs!(Programs("dtc"));
    let uuids = ["16e2362f82d2feab35529da27134b76d", &"7dc1d0e35634b9ee815669cf7799bacd".repeat(2)];
    let source = format!(
        r#"/dts-v1/; / {{ schema_version {{ major = <1>; }};
            interfaces {{ @0 {{ interface_uuid = "{}"; }}; @1 {{ note = "x"; interface_uuid = "{}"; }}; }};
            endpoints {{ ep {{ interface_uuid = "{}"; }}; }}; }};"#,
        uuids[0],
        uuids[1],
        "f".repeat(32)
    );
    let folder = tempfile::tempdir().unwrap();
    let tree = Command::new("dtc")
        .args(["-f", "-O", "dtb"])
        .arg(kit::write(folder.path().join("a.dts"), source))
        .output();
    let image = kit::Xclbin::new(&kit::shells::U50, &["vadd"])
        .with(kit::kind::PARTITION, tree.unwrap().stdout)
        .bytes();
    let binary = xclmatch::Binary::from_bytes("a", &image).unwrap();
    assert_eq!(binary.interface_uuids.iter().map(|uuid| uuid.as_str()).collect::<Vec<_>>(), uuids);
}
