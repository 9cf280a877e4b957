//! `xclmatch doctor`

use std::process::Command;

use kit::fixtures::mixed_host;
use kit::needs;
use kit::shells::U50;

use crate::support::{Desk, assert_says, on_cards, run};

/// Asserts that exactly one check fails, and how.
#[track_caller]
fn assert_fault(command: &mut Command, check: &str, phrases: &[&str]) {
    let report = run(command).exits(1).json();
    let faults: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["ok"] == false)
        .collect();
    assert!(
        faults.len() == 1 && faults[0]["check"] == check && faults[0]["fix"].is_string(),
        "{faults:?}"
    );
    assert_says(&faults[0].to_string(), phrases);
}

#[test]
fn each_fault_comes_alone_with_its_fix() {
    needs!(VirtualCards);
    let host = mixed_host();
    let doctor = || on_cards(&host, "doctor --json");
    let starts = format!("XRT {} starts, and lists 4 devices", host.xrt.release());
    run(&mut doctor()).exits(0).prints(&[&starts]);
    if host.xrt == kit::Xrt::Old {
        assert_fault(
            doctor().env_remove("XILINX_XRT"),
            "xilinx-xrt",
            &["not set", "XRT 2.13", "setup.sh"],
        );
    }
    run(doctor().env("OCL_ICD_VENDORS", host.path("etc")))
        .exits(0)
        .prints(&[&starts, "xilinx.icd"]);
    host.write_broken_xrts();
    assert_fault(doctor().env("XILINX_XRT", host.path("text")), "xrt", &["cannot be loaded"]);
    assert_fault(doctor().env("XCL_EMULATION_MODE", "true"), "emulation", &["no mode of XRT"]);
    kit::write(host.path("stale/xilinx.icd"), "/opt/absent/libxilinxopencl.so\n");
    assert_fault(doctor().env("OCL_ICD_VENDORS", host.path("stale")), "icd", &["cannot be loaded"]);
    run(doctor().env("XCL_EMULATION_MODE", "sw_emu")).exits(1).prints(&["hides 4 real devices"]);
    host.card("0000:ff:00.1", &U50).set("ready", "0x0");
    assert_fault(&mut doctor(), "device", &["0000:ff:00.1", "not ready"]);
}

#[test]
fn libraries_of_two_releases_are_both_named() {
    needs!(VirtualCards);
    let host = mixed_host();
    kit::write(host.path("amd/lib/libxrt_core.so.2.16.204"), "");
    let core = host.path("amd/lib/libxrt_core.so.2");
    std::os::unix::fs::symlink("libxrt_core.so.2.16.204", &core).unwrap();
    let opencl = format!("XRT {}, /usr/lib/x86_64-linux-gnu/libxilinxopencl", host.xrt.release());
    assert_fault(
        on_cards(&host, "doctor --json").env("XILINX_XRT", host.path("amd")),
        "xrt",
        &[&opencl, &format!("XRT 2.16, {}", core.display()), "setup.sh"],
    );
}

#[test]
fn a_missing_driver_is_told_from_a_missing_card() {
    let desk = Desk::new();
    desk.run("doctor").exits(1).prints(&["no Xilinx/AMD device was found", "lspci"]);
    desk.host.function("0000:3b:00.1", "", "0x10ee", "0x5021");
    desk.run("doctor").exits(1).prints(&["the xocl driver is not loaded", "modprobe xocl"]);
}

#[test]
fn an_npu_needs_no_opencl() {
    let desk = Desk::new();
    desk.host.npu("0000:c5:00.1", "0x1502", "0x00");
    let ran = desk.run("doctor").prints(&["amdxdna"]);
    // How much memory may be locked is up to the machine that runs this test.
    let is_fault = |line: &str| line.starts_with("FAULT") && !line.contains("memlock");
    assert!(!ran.out.lines().any(is_fault), "{}", ran.out);
}

#[test]
fn an_npu_needs_xrts_plugin() {
    needs!(VirtualCards);
    let host = kit::VirtualHost::default();
    host.npu(kit::fixtures::NPU);
    let mut doctor = on_cards(&host, "doctor --json");
    match host.xrt {
        kit::Xrt::Old => assert_fault(&mut doctor, "xrt", &["XRT 2.13 has no NPU plugin"]),
        kit::Xrt::New => {
            run(&mut doctor).exits(0).prints(&["XRT 2.25 is installed"]);
        }
    }
}

#[test]
fn a_container_is_told_that_it_sees_the_leases_and_not_the_queue() {
    needs!(Namespaces);
    let says = |mounts: &str| {
        let script = format!("{mounts}; exec {} doctor", crate::support::XCLMATCH);
        run(Command::new("unshare").args(["-rnm", "sh", "-ec", &script]))
    };
    let sees_only_leases = ["sees the host's leases, but not their holders or the queue"];
    says("true").prints(&sees_only_leases);
    says("mount -t sysfs sysfs /sys").prints(&sees_only_leases);
}
