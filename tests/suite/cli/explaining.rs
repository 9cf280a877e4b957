//! `explain`, and the table of messages behind it.

use std::collections::HashSet;
use std::fs;

use kit::fixtures::NPU;
use kit::{Xclbin, kind, shells};
use proptest::prelude::*;
use serde_json::Value;
use xclmatch::explain::{Explainer, Explanation, Setting};
use xclmatch::{Config, messages};

use crate::support::{Desk, column, corpus, run, seeded};

const REFUSED: &str = "[XRT] ERROR: See dmesg log for details. err = -22\n\
                       [XRT] ERROR: failed to load xclbin: Invalid argument\n\
                       Failed to program device[0] with xclbin file!\n";

fn explained(text: impl AsRef<[u8]>) -> Vec<Explanation> {
    let config = Config::default();
    let mut explainer = Explainer::new(&config);
    explainer.read(text.as_ref()).unwrap();
    explainer.explain(&Setting::default())
}

fn names(text: impl AsRef<[u8]>) -> Vec<String> {
    explained(text).into_iter().map(|explanation| explanation.name).collect()
}

/// The words that each public report's cause has in the table.
const CAUSES: [(&str, &str); 42] = [
    ("alveo-argument-size", "another size"),
    ("alveo-bank-unknown", "before it was set as a kernel's argument"),
    ("alveo-buffer-4gb", "4 GB"),
    ("alveo-buffer-over-bank", "larger than the room in its bank"),
    ("alveo-cu-timeout", "hangs"),
    ("alveo-emulation-binary-opencl", "for emulation"),
    ("alveo-emulation-mode-unset", "without XCL_EMULATION_MODE"),
    ("alveo-firewall", "firewall"),
    ("alveo-host-memory", "host memory is disabled"),
    ("alveo-id-mismatch", "not loaded itself"),
    ("alveo-no-devices", "not ready"),
    ("alveo-no-icd", "xilinx.icd"),
    ("alveo-no-such-kernel", "compute unit"),
    ("alveo-wrong-bank-hbm", "not connected"),
    ("alveo-wrong-shell-2", "another shell"),
    ("alveo-wrong-shell-95", "another shell"),
    ("alveo-xrt-not-set-up", "not set up"),
    ("aws-afi-unavailable", "not shared"),
    ("aws-no-afi", "no AFI"),
    ("edge-cma", "CMA"),
    ("edge-fingerprint-25", "another DPU"),
    ("edge-loadapp-slot", "holds the slot"),
    ("edge-no-zocl", "zocl has no device"),
    ("edge-pynq-no-devices", "XILINX_XRT is not set"),
    ("edge-second-program", "second binary"),
    ("edge-vart-conf", "vart.conf"),
    ("npu-ctx-28", "wider"),
    ("npu-ert-abort", "hangs"),
    ("npu-firmware-missing", "not installed"),
    ("npu-firmware-protocol", "protocol 7"),
    ("npu-hwctx-2", "as many contexts"),
    ("npu-hwctx-22-generation", "another generation"),
    ("npu-load-axlf-python", "load_xclbin"),
    ("npu-memlock", "locked memory"),
    ("npu-no-device-0", "plugin"),
    ("npu-pasid-vm", "virtual machine"),
    ("npu-render-group", "may not open"),
    ("npu-set-state-13", "only root"),
    ("npu-sva-19", "IOMMU is off"),
    ("npu-sva-95", "turned off on x86"),
    ("npu-tdr-dmesg", "watchdog"),
    ("npu-windows-context", "another generation"),
];

#[test]
fn every_public_report_gets_its_cause() {
    let Some(corpus) = corpus() else { return };
    let text = |name: &str| fs::read(corpus.join(format!("../errors/{name}.txt"))).unwrap();
    for (name, words) in CAUSES {
        let causes = explained(text(name)).remove(0).causes;
        let place = causes.iter().position(|cause| cause.cause.contains(words));
        // Nothing in the text from AWS shows where it is from.
        assert_eq!(place, Some(usize::from(name == "aws-no-afi")), "{name}: {causes:?}");
    }
    for name in ["none-compiler", "none-healthy-xrt", "none-segfault"] {
        assert_eq!(explained(text(name)), []);
    }
}

#[test]
fn every_spelling_in_the_table_finds_its_own_message() {
    let mut seen = HashSet::new();
    for message in messages::all() {
        assert!(seen.insert(&message.name), "{} is there twice", message.name);
        assert!(
            !message.source.is_empty() && !message.says.is_empty() && !message.causes.is_empty()
        );
    }
    // A message may need another word in the text, and one of a board also reads as that of a card.
    let lines = |spelling: &str| {
        let line = spelling.replace('*', " such and such ");
        let others = ["", "amdxdna", "xrt on aarch64: migration from device to host"];
        others.map(|other| format!("{line}\n{other}\n"))
    };
    let mut lost = Vec::new();
    for message in messages::all() {
        for spelling in &message.says {
            if !lines(spelling).into_iter().flat_map(names).any(|name| name == message.name) {
                lost.push((&message.name, spelling));
            }
        }
    }
    assert!(lost.is_empty(), "{lost:#?}");
}

#[test]
fn the_manual_lists_the_common_messages_of_the_table() {
    let mut table = String::from("| The message | Its likeliest cause |\n|---|---|\n");
    for message in messages::all().iter().filter(|message| message.is_common) {
        let spelling = message.says[0].trim_start_matches("See dmesg log for details. ");
        let spelling = spelling.trim_start_matches("[XRT] ERROR: ").trim_end_matches(" '");
        table += &format!("| `{spelling}` | {} |\n", message.causes[0].cause);
    }
    let path = kit::project().join("docs/xrt-errors.md");
    let page = fs::read_to_string(&path).unwrap();
    let wanted = format!("{}{table}", page.split("| The message |").next().unwrap());
    if std::env::var_os("UPDATE").is_some() {
        fs::write(path, wanted).unwrap();
    } else {
        assert_eq!(page, wanted, "run this test with UPDATE=1");
    }
}

#[test]
fn it_leads_with_the_first_cause_and_leaves_out_what_follows_from_it() {
    let session = format!("$ ./host a.xclbin\n{REFUSED}[XRT] ERROR: kernel 'vadd' not found\n");
    assert_eq!(names(&session), ["download-einval", "no-such-kernel"]);
    assert_eq!(explained(&session)[0].line_number, 2);

    // The driver's own words say more than the errno does.
    let uuid = shells::U50.interfaces[0];
    let with_dmesg = format!(
        "{REFUSED}[ 257.38] xocl 0000:d8:00.1: xocl_fdt_check_uuids: Can not find uuid {uuid}\n"
    );
    let [explanation] = &explained(with_dmesg)[..] else { panic!() };
    assert_eq!((&*explanation.name, explanation.line_number), ("other-interface", 4));
    assert_eq!(
        explanation.notes,
        [format!("{uuid} is the interface of the shell {}", shells::U50.name)]
    );
}

#[test]
fn an_npu_that_xrt_does_not_list_is_not_taken_for_a_card() {
    let listing =
        "XOCL : unknown, unknown\nAMDXDNA : 2.18.0\n\nDevices present\n  0 devices found\n";
    assert_eq!(names(listing), ["no-npu-listed"]);
    // What the driver has logged is the cause, although people paste it last.
    let with_dmesg =
        format!("{listing}amdxdna 0000:c6:00.1: aie2_hw_start: firmware is not alive\n");
    assert_eq!(names(with_dmesg), ["npu-not-started"]);
    let two_faults = "NPU firmware version on /dev/accel/accel0 is incompatible\n[ERROR] Memlock limit is too low";
    assert_eq!(names(two_faults), ["firmware-too-old", "memlock"]);
}

#[test]
fn an_errno_is_read_for_its_call_and_its_family() {
    for (text, name) in [
        ("[XRT] ERROR: See dmesg log for details. err=-2\n2024-01-01", "download-enoent"),
        ("xclLoadXclBin failed, rc = -5, failed to load a.xclbin", "download-eio"),
        ("RuntimeError: Programming Device failed: ENODEV (19) No such device", "download-enodev"),
        ("failed to load xclbin: No such device or address", "download-enxio"),
        ("zocl-drm: 1 client\nfailed to load xclbin: Invalid argument", "board-einval"),
        ("DRM_IOCTL_AMDXDNA_CREATE_HWCTX IOCTL failed (err=-2): No such file", "context-enoent"),
        ("DRM_IOCTL_AMDXDNA_CREATE_CTX IOCTL failed (err=22): Invalid argument", "context-einval"),
        ("DRM_IOCTL_AMDXDNA_CONFIG_HWCTX IOCTL failed (err=62): Timer expired", "npu-stuck"),
        ("No such library 'C:\\Windows\\SYSTEM32\\xrt_core.dll'", "windows-no-driver"),
    ] {
        assert_eq!(names(text), [name], "{text}");
    }
    let notes = &explained("CHECK fingerprint fail! model_fingerprint 0x101000056010407 dpu_fingerprint 0x101000016010406")[0].notes;
    assert!(
        notes[0].ends_with("DPUCZDX8G_ISA1_B4096") && notes[1].ends_with("DPUCZDX8G_ISA1_B3136"),
        "{notes:?}"
    );
}

#[test]
fn it_knows_nothing_in_a_healthy_log_or_the_error_of_another_program() {
    let desk = Desk::mixed();
    for text in [
        "",
        "CRITICAL WARNING: [SW-EM 09-0] Unable to find emconfig.json. Using default device\nTEST PASSED",
        "WARNING: xclmgmt version is unknown. Is xclmgmt driver loaded?\n|[0000:67:00.1]  |RyzenAI-npu4  |",
        "Direct firmware load for amdnpu/17f0_10/npu_7.sbin failed with error -2\nInitialized amdxdna_accel_driver",
        "terminate called after throwing an instance of 'std::bad_alloc'",
        "XDP program already loaded on device; use --force",
        "bpf: the memlock limit is too low",
        "mount: err = -22, Invalid argument",
        "nvlddmkm: 0xc01e0100",
    ] {
        desk.write("log", text);
        desk.run("explain log --here").exits(1).prints(&["knows no error"]);
    }
    assert_eq!(
        desk.run("explain log --json").exits(1).json()["explanations"],
        Value::Array(Vec::new())
    );
    desk.run("explain missing").exits(2).complains(&["missing"]);
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn the_way_in_which_a_text_was_saved_makes_no_difference(
        prefix in "(|> |E   |\\[ 12\\.5\\] |Jan 01 10:00:00 far host\\[7\\]: )",
        width in 20..120usize,
        has_colours: bool,
        line_end in "(\n|\r\n|\r)",
        encoding in 0..4,
    ) {
        let mut text = String::new();
        for line in REFUSED.lines() {
            let line = Vec::from_iter(format!("{prefix}{line}").chars());
            for piece in line.chunks(width).map(String::from_iter) {
                let piece = if has_colours { format!("\x1b[1;31m{piece}\x1b[0m") } else { piece };
                text += &format!("{piece}{line_end}");
            }
        }
        let marked = format!("\u{feff}{text}");
        let bytes = match encoding {
            0 => text.into_bytes(),
            1 => marked.into_bytes(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        let (found, clean) = (explained(bytes), explained(REFUSED));
        prop_assert_eq!(found.len(), 1);
        prop_assert_eq!(&found[0].causes, &clean[0].causes);
    }
}

#[test]
fn curled_quotation_marks_are_read_as_straight_ones() {
    assert_eq!(names("[XRT] ERROR: kernel ‘vadd’ not found"), ["no-such-kernel"]);
}

#[test]
fn a_long_log_is_read_in_little_memory_and_its_text_stays_text() {
    let desk = Desk::new();
    let healthy = "[XRT] INFO: loaded /opt/bins/a.xclbin on the device, and all is well\n";
    // The error lies across the end of a block of 256 KB.
    let before = ((20 << 18) - 20) / healthy.len();
    let error = "\x1b]0;title\x07[XRT] ERROR: kernel 'a\x08\u{202e}' not found\n";
    desk.write("long.log", healthy.repeat(before) + error + &healthy.repeat(before));
    let script = format!("ulimit -d 24000; exec {} explain - <long.log", crate::support::XCLMATCH);
    let ran = run(desk.program("sh").args(["-c", &script])).exits(0);
    assert!(ran.out.starts_with(&format!("line {}: ", before + 1)), "{}", ran.out);
    assert!(!ran.out.contains(['\x1b', '\x07', '\x08', '\u{202e}']), "{:?}", ran.out);

    desk.write("short.log", healthy);
    desk.write("error.log", REFUSED);
    desk.run("explain short.log error.log").exits(0).prints(&["error.log:1: [XRT]"]);
}

#[test]
fn the_binaries_and_the_devices_settle_the_cause() {
    let desk = Desk::with_card(&shells::U50);
    Xclbin::new(&shells::U250, &["vadd"]).write(desk.path("other.xclbin"));
    Xclbin::new(&shells::U50, &["vadd"]).write(desk.path("fits.xclbin"));
    desk.write("log", REFUSED);
    let first = |words: &str| desk.json(&format!("explain log {words}"))["explanations"][0].clone();
    assert_eq!(first("")["settled"], false);
    desk.run("explain log")
        .prints(&["several causes", "cause 1: the binary was built for another shell"]);

    let settled = first("--binaries other.xclbin");
    assert_eq!(settled["settled"], true);
    assert_eq!(
        column(&settled["causes"], "cause"),
        ["the binary was built for another shell than the card runs"]
    );
    assert!(column(&settled["causes"], "fix")[0].contains(shells::U50.platform));

    let ruled_out = first("--binaries fits.xclbin");
    assert_eq!(ruled_out["settled"], false);
    assert!(!ruled_out["causes"].to_string().contains("another shell"), "{ruled_out}");
    assert_eq!(first("--binaries fits.xclbin --binaries other.xclbin")["settled"], false);

    // The cards of this host say nothing of a text from another.
    desk.write("log", format!("HOST: far\n{REFUSED}"));
    assert_eq!(first("--binaries other.xclbin")["settled"], false);
    assert_eq!(first("--binaries other.xclbin --here")["settled"], true);
    assert_eq!(
        first(&format!("--binaries fits.xclbin --shell {}", shells::U250.name))["settled"],
        true
    );
}

#[test]
fn a_text_with_this_hosts_name_is_explained_by_its_state() {
    let desk = Desk::new();
    desk.host.npu(NPU, "0x17f0", "0x10");
    fs::remove_file(desk.path(format!("sys/bus/pci/drivers/amdxdna/{NPU}"))).unwrap();
    desk.write("lib/firmware/amdnpu/17f0_10/npu.sbin", "");
    for (host, is_settled) in [("desk", true), ("far", false)] {
        desk.write("log", format!("Jan 01 10:00:00 {host} kernel: amdxdna: failed to request_firmware amdnpu/17f0_10/npu.sbin"));
        let explanation = &desk.json("explain log")["explanations"][0];
        assert_eq!(explanation["settled"], is_settled);
        assert_eq!(column(&explanation["causes"], "cause")[0].contains("initramfs"), is_settled);
    }
}

#[test]
fn a_bank_of_less_than_a_mebibyte_is_named_with_its_size() {
    let desk = Desk::new();
    let binary = Xclbin::new(&shells::U50, &["vadd"]);
    let mut banks = binary.section(kind::MEMORY);
    // The first bank's size lies here, in KiB.
    banks[16..24].copy_from_slice(&128u64.to_le_bytes());
    binary.with(kind::MEMORY, banks).write(desk.path("a"));
    desk.write("log", "[XRT] ERROR: std::bad_alloc");
    desk.run("explain log --binaries a").exits(0).prints(&["a uses DDR[0] of 128 KiB"]);
}
