//! NPUs: the generation in a binary's code, and the models that devices are.

use kit::fixtures::NPU;
use kit::{NpuDesign, Xclbin, kind, npu_code};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;
use xclbin::{Architecture, Evidence};
use xclmatch::Binary;

use crate::support::{Desk, column, seeded, verdicts};

const FITS: &str = "compatible npu-columns";
const WRONG: &str = "incompatible npu-generation";
const DOUBT: &str = "unknown npu-generation";

fn on_npu1_and_npu4(binary: &Xclbin) -> Vec<String> {
    let desk = Desk::new();
    binary.write(desk.path("one.xclbin"));
    verdicts(&desk.json("scan one.xclbin --shell npu1 --shell npu4"))
}

fn generation(design: &NpuDesign) -> Option<Architecture> {
    let binary = Binary::from_bytes("made", &Xclbin::for_npu(design, None).bytes()).unwrap();
    binary.aie.filter(|aie| aie.evidence == Evidence::Code)?.generation
}

#[test]
fn code_decides_both_ways_whatever_the_metadata_says() {
    for hw_gen in [None, Some(3), Some(4)] {
        let of = |code| Xclbin::for_npu(&NpuDesign::new(4, code), hw_gen);
        assert_eq!(on_npu1_and_npu4(&of(3)), [FITS, WRONG]);
        assert_eq!(on_npu1_and_npu4(&of(4)), [WRONG, FITS]);
    }
    assert_eq!(on_npu1_and_npu4(&Xclbin::for_npu(&NpuDesign::new(4, 4), Some(5))), [WRONG, DOUBT]);
    assert_eq!(on_npu1_and_npu4(&Xclbin::npu(5, 3)), ["unknown npu-columns", WRONG]);
}

#[test]
fn without_code_geometry_comes_first_and_then_hw_gen_with_the_start_columns() {
    for (starts, hw_gen, expected) in [
        (&[1][..], Some(3), [FITS, WRONG]),
        (&[0], Some(4), [WRONG, FITS]),
        (&[0, 4], Some(3), [WRONG, DOUBT]),
        (&[2], Some(3), [WRONG, DOUBT]),
        (&[0], Some(3), [DOUBT, DOUBT]),
        (&[1], Some(4), [DOUBT, DOUBT]),
        (&[], Some(3), [DOUBT, DOUBT]),
        (&[1], None, [DOUBT, DOUBT]),
    ] {
        let binary = Xclbin::for_npu(&NpuDesign::without_code(4, starts), hw_gen);
        assert_eq!(on_npu1_and_npu4(&binary), expected, "{starts:?} {hw_gen:?}");
    }
}

#[test]
fn code_is_found_in_a_later_pdi_and_zeros_are_no_code() {
    let mut design = NpuDesign { data: 100_000, ..NpuDesign::new(4, 3) };
    design.pdis.splice(0..0, [vec![], vec![vec![0; 4096]]]);
    assert_eq!(generation(&design), Some(Architecture::Aie2));
    design.pdis.pop();
    assert_eq!(generation(&design), None);
}

#[test]
fn the_search_for_code_ends_at_its_limit() {
    let mut design = NpuDesign::new(4, 3);
    design.pdis[0].splice(0..0, vec![vec![0; 4]; 255]);
    assert_eq!(generation(&design), Some(Architecture::Aie2));
    design.pdis[0].insert(0, vec![0; 4]);
    assert_eq!(generation(&design), None);
}

#[test]
fn a_kernel_needs_a_pdi() {
    let binary = Xclbin::for_npu(&NpuDesign { kernel_id: 7, ..NpuDesign::new(4, 3) }, None);
    assert_eq!(on_npu1_and_npu4(&binary), ["incompatible npu-pdi"; 2]);
}

#[test]
fn info_diff_and_labels_go_by_the_code() {
    let desk = Desk::new();
    for (name, code) in [("old", 3), ("new", 4)] {
        Xclbin::for_npu(&NpuDesign::new(4, code), None).write(desk.path(name));
    }
    desk.run("info new")
        .exits(0)
        .prints(&["generation its cores' code is aie2p, for npu4 to npu6"]);
    let aie = &desk.json("info old")["binaries"][0]["aie"];
    assert_eq!([&aie["generation"], &aie["evidence"]], [&json!("aie2"), &json!("code")]);
    desk.run("diff old new").exits(1).prints(&["NPU generation", "npu1 -> npu4 to npu6"]);
    desk.run("fleet constraint old").exits(0).prints(&["xcl-npu-gen3-width4"]);
    desk.run("fleet constraint new").exits(0).prints(&["xcl-npu-gen4-width4"]);
}

#[test]
fn npus_go_by_their_pci_ids() {
    let desk = Desk::new();
    for (bus, revision) in ["0x10", "0x20", "0x77"].into_iter().enumerate() {
        desk.host.npu(&format!("0000:c{bus}:00.1"), "0x17f0", revision).set("vbnv", "RyzenAI-npu1");
    }
    desk.host.function("0000:c3:00.1", "", "0x1022", "0x1502");
    desk.host.function("0000:c4:00.0", "", "0x1022", "0x14e8");
    desk.host.npu("0000:c5:00.1", "0x17f0", "0x00");
    desk.host.function("0000:c6:00.1", "", "0x1022", "0x17f1");
    let boards = column(&desk.json("devices")["devices"], "board");
    assert_eq!(boards, ["npu4", "npu6", "null", "npu1", "npu2", "null"]);
    let unplaced = "unknown npu-columns";
    let narrow = "incompatible npu-columns";
    assert_eq!(desk.judge(&Xclbin::npu(8, 4)), [FITS, FITS, unplaced, narrow, FITS, unplaced]);
    desk.run("load one.xclbin")
        .exits(1)
        .prints(&["an NPU takes a binary for each process's context"]);
    assert_eq!(desk.judge(&Xclbin::npu(4, 3))[3], "blocked not-ready");
    desk.run("devices").prints(&["is loaded, but did not take the device", "dmesg", "firmware"]);
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn made_up_code_is_never_taken_for_the_other_set(
        hw_gen in 3..5u32,
        lengths in prop::collection::vec((1..9usize).prop_map(|half| 2 * half), 60..200),
        bits in prop::collection::vec(1..=255u8, 64),
    ) {
        // The program starts with a no-op, and does not end with one.
        let lengths = [vec![2], lengths, vec![4]].concat();
        let mut filler = bits.iter().cycle();
        let code = npu_code(hw_gen, &lengths, || *filler.next().unwrap());
        let found = generation(&NpuDesign { pdis: vec![vec![code]], ..NpuDesign::new(4, 3) });
        let own = if hw_gen == 3 { Architecture::Aie2 } else { Architecture::Aie2p };
        prop_assert!(found.is_none_or(|found| found == own));
    }

    #[test]
    fn a_spoiled_partition_is_read_or_named(
        edits in prop::collection::vec(any::<(Index, u8)>(), 1..6),
        cut: Option<Index>,
    ) {
        let mut section = NpuDesign::new(4, 4).section();
        for (at, byte) in edits {
            *at.get_mut(&mut section) = byte;
        }
        if let Some(cut) = cut {
            section.truncate(1 + cut.index(section.len()));
        }
        let image = Xclbin::npu(4, 4).with(kind::AIE_PARTITION, section).bytes();
        if let Err(error) = Binary::from_bytes("made", &image) {
            let words = error.to_string();
            prop_assert!(words.contains("damaged AIE_PARTITION") || words.contains("over the limit"), "{words}");
        }
    }
}

#[test]
fn a_disabled_iommu_is_named_and_blocks_the_npu() {
    let desk = Desk::new();
    desk.host.npu(NPU, "0x17f0", "0x10");
    Xclbin::npu(4, 4).write(desk.path("b/a.xclbin"));
    assert!(!desk.run("doctor").out.contains("IOMMU"));

    std::fs::remove_dir_all(desk.path(format!("sys/bus/pci/devices/{NPU}/iommu_group"))).unwrap();
    let words = ["IOMMU is disabled", "amd_iommu=off"];
    desk.run("devices").prints(&words).prints(&["no-iommu"]);
    desk.run("doctor").exits(1).prints(&words);
    desk.run("run b --wait 100 -- true").exits(1).complains(&words);

    // A copy of sysfs that shows nothing of the IOMMU is no evidence, unless the kernel's line is.
    std::fs::remove_dir_all(desk.path("sys/kernel")).unwrap();
    desk.run("run b -- true").exits(0);
    desk.write("proc/cmdline", "quiet amd_iommu=off\n");
    desk.run("devices").prints(&words);
}

#[test]
fn firmware_that_is_missing_or_does_not_suit_the_driver_is_named() {
    let desk = Desk::new();
    desk.host.npu(NPU, "0x17f0", "0x11");
    std::fs::remove_file(desk.path(format!("sys/bus/pci/drivers/amdxdna/{NPU}"))).unwrap();
    let says = |words: &[&str]| {
        desk.run("devices").prints(words);
        desk.run("doctor").exits(1).prints(words);
        desk.write("saved.json", desk.run("devices --json").out);
        desk.run("devices --cards saved.json").prints(words);
    };
    desk.write("lib/firmware/amdnpu/17f0_10/npu.sbin", "");
    says(&["firmware is missing from /lib/firmware/amdnpu/17f0_11", "linux-firmware"]);

    let link = desk.path("lib/firmware/amdnpu/17f0_11/npu.sbin.zst");
    for (version, words) in [("1.1.2.65", "speaks protocol 7"), ("1.0.0.166", "does not suit it")] {
        let name = format!("npu.sbin.{version}.zst");
        desk.write(format!("lib/firmware/amdnpu/17f0_11/{name}"), "");
        std::os::unix::fs::symlink(&name, &link).unwrap();
        says(&[&name, words]);
        std::fs::remove_file(&link).unwrap();
    }
}
