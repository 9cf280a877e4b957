//! What an NPU runs under, why its host does not work, and the names that people know it by.

use kit::assembler::full_vadd;
use kit::fixtures::NPU;
use kit::{Xclbin, needs};
use serde_json::json;

use crate::support::{Desk, XCLMATCH, column, run, unprivileged, verdicts};

/// Returns a host with a Strix under this kernel's own driver.
fn strix(kernel: &str, firmware: &str) -> Desk {
    let desk = Desk::new();
    desk.host.npu(NPU, "0x17f0", "0x10").set("fw_version", firmware);
    desk.write("proc/sys/kernel/osrelease", format!("{kernel}\n"));
    desk.write("lib/firmware/amdnpu/17f0_10/npu.sbin", "");
    desk
}

fn with_processor(desk: &Desk, name: &str, flags: &str) {
    desk.write(
        "proc/cpuinfo",
        format!("processor\t: 0\nmodel name\t: {name}\nflags\t\t: fpu {flags}\n"),
    );
}

#[test]
fn doctor_and_the_json_show_what_an_npu_runs_under() {
    let desk = strix("7.0.1-generic", "1.1.2.64");
    desk.run("doctor").prints(&["Linux 7.0.1-generic, its own driver, firmware 1.1.2.64"]);
    desk.write("sys/module/amdxdna/version", "2.21.0_20260101\n");
    desk.run("doctor").prints(&["AMD's driver 2.21.0_20260101"]);
    let wanted = json!({
        "kernel": "7.0.1-generic",
        "driver": "amd",
        "driver_version": "2.21.0_20260101",
        "firmware": "1.1.2.64",
        "is_virtual": false,
    });
    assert_eq!(desk.json("devices")["devices"][0]["npu_host"], wanted);
    desk.write("saved", desk.run("devices --json").out);
    assert_eq!(desk.json("devices --cards saved")["devices"][0]["npu_host"], wanted);
}

#[test]
fn a_full_elf_is_blocked_on_a_driver_or_a_firmware_that_cannot_run_one() {
    needs!(VirtualCards);
    let (old, new) = (strix("6.14.0-24-generic", "1.1.2.64"), strix("7.0.1", "1.1.2.64"));
    let old_firmware = strix("7.0.1", "1.0.0.63");
    for desk in [&old, &new, &old_firmware] {
        desk.write("a.elf", full_vadd(64));
    }
    assert_eq!(verdicts(&old.json("scan a.elf")), ["blocked npu-full-elf"]);
    old.run("scan a.elf").prints(&["driver of Linux 6.14.0-24-generic cannot run", "amdxdna-dkms"]);
    old_firmware
        .run("scan a.elf")
        .prints(&["firmware 1.0.0.63 cannot run", "firmware 1.1 or later"]);
    assert_eq!(old.judge(&Xclbin::npu(4, 4)), ["compatible npu-columns"]);

    // Two hosts that differ in nothing else are not judged as one.
    old.write("new.json", new.run("devices --json").out.replace("desk", "new"));
    old.write("old.json", old.run("devices --json").out);
    let mut found =
        column(&old.json("scan a.elf --cards old.json --cards new.json")["matches"], "verdict");
    found.sort();
    assert_eq!(found, ["blocked", "compatible"]);

    old.write("sys/module/amdxdna/version", "2.21.0\n");
    assert_eq!(column(&old.json("scan a.elf")["matches"], "verdict"), ["compatible"]);
}

#[test]
fn each_reason_for_an_unbound_npu_has_its_own_fix() {
    for (kernel, flags, words) in [
        ("6.14.0", "hypervisor", ["virtual machine", "on the host"]),
        ("6.8.0-38-generic", "", ["older than 6.10", "install Linux 6.14"]),
        ("6.14.0", "", ["from an initramfs that lacks", "update-initramfs -u"]),
    ] {
        let desk = strix(kernel, "");
        std::fs::remove_file(desk.path(format!("sys/bus/pci/drivers/amdxdna/{NPU}"))).unwrap();
        with_processor(&desk, "AMD Ryzen AI 9 HX 370 w/ Radeon 890M", flags);
        desk.run("devices").prints(&words);
        desk.run("doctor").exits(1).prints(&words);
    }
}

#[test]
fn a_processor_whose_npu_is_not_on_the_bus_is_sent_to_the_bios() {
    let desk = Desk::new();
    with_processor(&desk, "AMD Ryzen 9 7940HS w/ Radeon 780M Graphics", "");
    let ran = desk.run("doctor").exits(1).prints(&["not on the PCI bus", "enable it in the BIOS"]);
    assert!(!ran.out.contains("10ee") && !ran.out.contains("OpenCL"), "{}", ran.out);
    with_processor(&desk, "AMD Ryzen 9 7950X 16-Core Processor", "");
    desk.run("doctor").exits(1).prints(&["has no NPU", "lspci -d 10ee:"]);
}

#[test]
fn firmware_that_is_installed_and_not_used_is_named() {
    let desk = strix("6.18.10", "1.0.0.166");
    desk.write("lib/firmware/amdnpu/17f0_10/npu_7.sbin.zst", "");
    let words = ["firmware 1.0.0.166 runs, although 1.1 is installed", "npu_7.sbin", "Linux 7.0"];
    desk.run("doctor").exits(1).prints(&words);
    let mismatch = &desk.json("devices")["devices"][0]["npu_host"]["mismatch"];
    assert!(mismatch.as_str().unwrap().contains(words[0]));
}

#[test]
fn the_fix_for_locked_memory_covers_a_service() {
    let desk = strix("7.0.1", "1.1.2.64");
    let command = crate::support::shared_copy(&desk.host.root);
    let script = format!("ulimit -l 64; exec {} doctor", command.display());
    let ran = run(unprivileged(desk.program("sh").args(["-c", &script])));
    ran.exits(1).prints(&["limits.conf", "LimitMEMLOCK=infinity"]);
}

#[test]
fn doctor_speaks_only_of_the_hosts_devices_and_names_no_user() {
    let desk = strix("7.0.1", "1.1.2.64");
    let out = desk.run("doctor").out;
    for word in ["card", "OpenCL", "xocl", "emulation", "lease"] {
        assert!(!out.contains(word), "{out}");
    }
    let desk = Desk::mixed();
    let ran =
        run(desk.program(XCLMATCH).arg("doctor").env("XCL_EMULATION_MODE", "/home/someone/xrt"));
    assert!(ran.out.contains("~/xrt") && !ran.out.contains("someone"), "{}", ran.out);
}

#[test]
fn an_npu_goes_by_its_processor_its_generation_and_its_pci_id() {
    let desk = Desk::new();
    let board = |flag: &str, value: &str| {
        let ran = run(desk.command("devices --json").args([flag, value])).exits(0);
        column(&ran.json()["devices"], "board")
    };
    for (name, model) in [
        ("8845HS", "npu1"),
        ("AMD Ryzen 7 PRO 7840U w/ Radeon 780M Graphics", "npu1"),
        ("Ryzen AI 9 HX 370", "npu4"),
        ("xdna1", "npu1"),
        ("XDNA2", "npu4"),
        ("1022:17f0", "npu4"),
    ] {
        assert_eq!(board("--shell", name), [model], "{name}");
    }
    desk.run("devices --shell 8745HS").exits(2).complains(&["has no NPU"]);

    let amd = "Signal processing controller: Advanced Micro Devices, Inc. [AMD]";
    for (line, model) in [
        (format!("c8:00.1 {amd} AMD IPU Device"), "npu1"),
        (
            format!(
                "c2:00.1 {amd} Strix/Krackan/Strix Halo Neural Processing Unit [1022:17f0] (rev 20)"
            ),
            "npu6",
        ),
    ] {
        desk.write("lspci", line);
        assert_eq!(board("--cards", "lspci"), [model]);
    }
    desk.write("lspci", "3b:00.1 Processing accelerators: Xilinx Corporation Device 5001");
    desk.run("devices --cards lspci").exits(2).complains(&["does not show which shell"]);
}

#[test]
fn the_list_of_an_edge_board_is_taken() {
    let desk = Desk::new();
    desk.write("list", "INFO: Found total 1 card(s), 1 are usable\n[0]:ZU19EG\n");
    assert_eq!(column(&desk.json("devices --cards list")["devices"], "family"), ["edge"]);
}
