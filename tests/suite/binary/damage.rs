//! Truncation and mutation of every structure that is parsed.

use kit::shells::{U50, U200};
use kit::{Kernel, Xclbin, header, kind};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;
use xclmatch::{Binary, Config, Inventory};

use crate::support::{Desk, assert_says, column, draw, seeded};

/// Returns a binary that has every kind of section that is read.
fn rich() -> Xclbin {
    let npu = Xclbin::npu(4, 4);
    Xclbin::holding(&U50, [Kernel::new("vadd").units(2)])
        .ps_kernel(183)
        .with(kind::AIE_PARTITION, npu.section(kind::AIE_PARTITION))
        .with(kind::AIE_METADATA, npu.section(kind::AIE_METADATA))
        .with(kind::KEY_VALUES, r#"{"key_values": [{"key": "a", "value": "b"}]}"#)
        .with(
            kind::SYSTEM,
            r#"{"system_diagram_metadata": {"xsa": {"clocks": [{"type": "FIXED"}]}}}"#,
        )
}

/// Overwrites a few places with values that often trip a parser, and sometimes cuts the end off.
pub fn mutated(original: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let tricky: Vec<&[u8]> = vec![
        &[0; 4],
        &[0xff; 8],
        &[0xff, 0xff, 0xff, 0x7f],
        &[0, 0, 0, 1],
        b"<",
        b"\"",
        b"[",
        b"&",
        b"\n",
        "é".as_bytes(),
    ];
    let patch = prop_oneof![
        any::<u8>().prop_map(|byte| vec![byte]),
        prop::sample::select(tricky).prop_map(<[u8]>::to_vec)
    ];
    (vec((any::<Index>(), patch), 0..4), prop::option::weighted(0.2, any::<Index>())).prop_map(
        move |(patches, cut)| {
            let mut bytes = original.clone();
            for (at, patch) in patches {
                for (byte, new) in bytes[at.index(original.len())..].iter_mut().zip(patch) {
                    *byte = new;
                }
            }
            if let Some(cut) = cut {
                bytes.truncate(cut.index(original.len()));
            }
            bytes
        },
    )
}

/// Returns binaries with damage to one section inside a sound container, or to the header and the section table.
fn damaged_binaries() -> impl Strategy<Value = Vec<u8>> {
    let in_section = |(kind, content)| {
        mutated(content).prop_map(move |content| rich().with(kind, content).bytes()).boxed()
    };
    let whole = rich().bytes();
    let table_end = header::SECTION_TABLE + header::SECTION_ENTRY * rich().sections().len();
    let in_head = mutated(whole[300..table_end].to_vec())
        .prop_map(move |head| [&whole[..300], &head, &whole[table_end..]].concat());
    let emulated =
        mutated(kit::elf(62)).prop_map(|elf| rich().sw_emu(62).with(kind::BITSTREAM, elf).bytes());
    prop_oneof![6 => prop::strategy::Union::new(rich().sections().into_iter().map(in_section)), 3 => in_head, 1 => emulated]
}

#[test]
fn every_truncation_is_refused_as_one() {
    let whole = rich().bytes();
    for length in 8..whole.len() {
        let error = Binary::from_bytes("cut", &whole[..length]).unwrap_err();
        assert!(error.to_string().contains("truncated"), "{length}: {error}");
    }
}

#[test]
fn a_half_copied_binary_says_how_much_is_there() {
    let desk = Desk::with_card(&U50);
    let mut start = rich().bytes();
    start[header::LENGTH..][..8].copy_from_slice(&60_000_000u64.to_le_bytes());
    std::fs::File::options()
        .write(true)
        .open(desk.write("bins/a", start))
        .unwrap()
        .set_len(12_000_000)
        .unwrap();
    let report = desk.json("scan bins");
    assert_eq!(
        column(&report["problems"], "message"),
        ["truncated: 12 of 60 MB; still being copied?"]
    );
    assert!(column(&report["matches"], "verdict").is_empty());
}

#[test]
fn what_would_make_xrt_read_out_of_bounds_is_refused() {
    let patched = |mut bytes: Vec<u8>, at: usize, value: u32| {
        bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
        bytes
    };
    let in_section =
        |kind, at, value| rich().with(kind, patched(rich().section(kind), at, value)).bytes();
    let first_offset = header::SECTION_TABLE + 24;
    let first_size = header::SECTION_TABLE + 32;
    for (image, cause) in [
        (
            patched(rich().bytes(), first_offset, 1 << 30),
            "BITSTREAM (158 bytes at offset 1073741824) lies outside the file",
        ),
        (
            patched(patched(rich().bytes(), first_size, u32::MAX), first_size + 4, u32::MAX),
            "lies outside the file",
        ),
        (patched(rich().bytes(), header::SECTION_COUNT, 60_000), "60000 entries do not fit"),
        (patched(rich().bytes(), header::LENGTH, 10), "length as 10 bytes"),
        (patched(rich().bytes(), header::SIGNATURE_LENGTH, 1 << 30), "signature is longer"),
        (in_section(kind::MEMORY, 0, 5), "damaged MEM_TOPOLOGY"),
        (in_section(kind::IP_LAYOUT, 0, 3), "damaged IP_LAYOUT"),
        (in_section(kind::CLOCKS, 0, 3), "damaged CLOCK_FREQ_TOPOLOGY"),
        (in_section(kind::CONNECTIVITY, 4, u32::MAX), "it wires argument -1"),
        (rich().without(kind::MEMORY).bytes(), "entry 0 of MEM_TOPOLOGY, which has 0"),
        (in_section(kind::CONNECTIVITY, 8, 2), "entry 2 of IP_LAYOUT"),
        (in_section(kind::CONNECTIVITY, 12, u32::MAX), "entry -1 of MEM_TOPOLOGY"),
        (in_section(kind::SOFT_KERNEL, 8, 999), "damaged SOFT_KERNEL"),
        (in_section(kind::AIE_PARTITION, 40, 999), "damaged AIE_PARTITION"),
        (in_section(kind::PARTITION, 4, 0x7f), "damaged PARTITION_METADATA"),
        (rich().with(kind::XML, "<project><platform>").bytes(), "damaged EMBEDDED_METADATA"),
    ] {
        assert_says(
            &Binary::from_bytes("a", &image).unwrap_err().to_string(),
            &["a: ", cause, "fix:"],
        );
    }
    let desk = Desk::with_card(&U200);
    let image = Xclbin::new(&U200, &["vadd"]).bytes();
    desk.write("short", patched(image.clone(), header::LENGTH, image.len() as u32 - 2));
    desk.run("load --dry-run --force short").exits(1).complains(&["2 bytes past the length"]);
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_damaged_binary_is_refused_or_lies_within_its_bytes(image in damaged_binaries()) {
        if let Ok(binary) = Binary::from_bytes("a", &image) {
            prop_assert!(binary.sections.iter().all(|section| section.offset + section.size <= image.len() as u64));
        }
    }
}

/// Plain output comes from a brief reading and JSON from a full one. They must agree.
#[test]
fn every_command_survives_damage_and_both_depths_agree() {
    let desk = Desk::with_card(&U50);
    let mut runner = TestRunner::new(seeded(1));
    let strategy = damaged_binaries();
    for index in 0..600 {
        let mut bytes = draw(&strategy, &mut runner);
        // With a UUID of its own, none is taken for a copy of another.
        for (byte, own) in bytes.iter_mut().skip(header::UUID).zip(u16::to_le_bytes(index)) {
            *byte = own;
        }
        desk.write(format!("bins/{index}.xclbin"), bytes);
    }
    let full = desk.json("scan bins");
    let read = column(&full["binaries"], "path");
    let refused = column(&full["problems"], "path");
    let compatible = column(&full["matches"], "verdict")
        .iter()
        .filter(|verdict| *verdict == "compatible")
        .count();
    assert!(read.len() + refused.len() == 600 && refused.len() > 100 && compatible > 100);
    let brief = desk
        .run("scan bins")
        .exits(0)
        .prints(&[&format!("{} binaries in bins, {compatible} compatible", read.len())]);
    for path in refused.iter() {
        assert!(brief.err.contains(&format!("{path}: ")));
    }
    desk.run("info bins").exits(0);
    desk.run("fleet constraint bins").exits(0);
    for pair in read.windows(2).take(40) {
        assert!(matches!(desk.run(&format!("diff {} {}", pair[0], pair[1])).code, Some(0 | 1)));
    }
}

#[test]
fn a_damaged_host_executable_is_survived() {
    let desk = Desk::new();
    let app =
        std::fs::read(crate::scan::folders::embed(&desk.path("app"), &rich().bytes())).unwrap();
    let mut runner = TestRunner::new(seeded(1));
    for (index, part) in
        [0..64, app.len() - 1024..app.len()].into_iter().cycle().take(200).enumerate()
    {
        let damaged = draw(&mutated(app[part.clone()].to_vec()), &mut runner);
        let path = desk
            .write(format!("{index}"), [&app[..part.start], &damaged, &app[part.end..]].concat());
        if let Ok(scan) = xclmatch::scan([path]) {
            assert_eq!(scan.binaries.len(), 1);
        }
    }
}

#[test]
fn damaged_reports_and_configs_give_a_result_or_a_printable_error() {
    let config = Config::default();
    let desk = Desk::new();
    for name in [
        "reports/xbutil.txt",
        "reports/xrt-smi.txt",
        "reports/xrt-smi.json",
        "reports/emconfig.json",
        "v1/inventory.json",
        "v1/config.toml",
    ] {
        let original = std::fs::read(kit::project().join("fixtures").join(name)).unwrap();
        let outcome = TestRunner::new(seeded(300)).run(&mutated(original), |bytes| {
            let error = if name.ends_with("toml") {
                Config::load(Some(&desk.write("input", bytes)), None).err()
            } else {
                Inventory::from_bytes("input", &bytes, &config).err()
            };
            if let Some(error) = error {
                let message = error.to_string();
                let is_printable = !message.contains(|c: char| c.is_control() && c != '\n');
                prop_assert!(message.contains("input") && is_printable, "{message}");
            }
            Ok(())
        });
        outcome.unwrap();
    }
}
