//! Hosts on which a download succeeds and the binary still does not work, and devices that public
//! reports show.

use std::fs;
use std::time::{Duration, SystemTime};

use kit::shells::{U50, U250_BASE, U250_SHELL};
use kit::{Kernel, Shell, Xclbin, kind, needs};

use crate::load::kria::{Kria, TREE, metadata_only};
use crate::matching::edge::{ZCU102, board, flat, write_to_the_manager};
use crate::support::{CARD, Desk, XCLMATCH, column, run, verdicts};

const AZURE: Shell = Shell {
    name: "xilinx_u250_gen3x16_xdma_shell_2_1",
    platform: "xilinx_u250_gen3x16_xdma_2_1_202010_1",
    interfaces: &["8e4e5c27e1d0742bd3d00d65c691a382"],
    logic: "abad927204cb200a2e88751e9d582807",
    ..U250_SHELL
};

#[test]
fn an_app_whose_logic_has_been_replaced_is_not_compatible() {
    needs!(Programs("dtc"));
    let kria = Kria::new("2025.2");
    kria.install("smartcam", &metadata_only(&["k"]).bytes());
    let desk = &kria.desk;
    desk.host.edge_board("", "");
    desk.write(format!("{TREE}/fpga-full/firmware-name"), "smartcam.bit.bin");
    let verdict = || verdicts(&desk.json("scan lib"));
    let hour = Duration::from_secs(3600);
    // dfx-mgr writes the flags itself.
    write_to_the_manager(desk, "flags", SystemTime::now() - hour);
    assert_eq!(verdict(), ["compatible firmware"]);
    write_to_the_manager(desk, "firmware", SystemTime::now() - hour);
    assert_eq!(verdict(), ["unknown firmware"]);
    desk.run("scan lib").prints(&["PYNQ or fpgautil has replaced", "xmutil loadapp smartcam"]);

    // The app has been loaded again since then, and later its logic is replaced once more.
    fs::create_dir_all(desk.path("configfs/device-tree/overlays/smartcam_image_1")).unwrap();
    assert_eq!(verdict(), ["compatible firmware"]);
    write_to_the_manager(desk, "flags", SystemTime::now() + hour);
    assert_eq!(verdict(), ["unknown firmware"]);
}

#[test]
fn xrt_programs_a_flat_binary_only_if_it_has_a_bitstream_and_a_new_uuid() {
    let desk = board("xlnx,zynqmp-zcu102 xlnx,zynqmp", ZCU102.platform);
    let binary = flat(&ZCU102);
    desk.write("xrt.ini", "[Runtime]\nenable_flat = true\n");
    assert_eq!(desk.judge(&binary), ["compatible platform-name"]);
    let device_image = binary.clone().without(kind::BITSTREAM).with(kind::PARTIAL_PDI, "image");
    assert_eq!(desk.judge(&device_image), ["unknown bitstream"]);

    desk.write("sys/class/drm/renderD128/device/xclbinid", format!("0 {}", binary.uuid_text()));
    assert_eq!(desk.judge(&binary), ["unknown bitstream"]);
    binary.write(desk.path("flat.xclbin"));
    desk.run("scan flat.xclbin").prints(&["program nothing", "force_program_xclbin = true"]);
    desk.write("xrt.ini", "[Runtime]\nenable_flat = true\nforce_program_xclbin = true\n");
    assert_eq!(desk.judge(&binary), ["compatible platform-name"]);
}

#[test]
fn an_overlay_takes_root_and_an_xrt_with_libdfx() {
    needs!(Namespaces);
    let desk = board("xlnx,zynqmp-zcu102 xlnx,zynqmp", ZCU102.platform);
    flat(&ZCU102).with(kind::OVERLAY, "overlay").write(desk.path("overlay.xclbin"));
    let as_root = || {
        let words = ["--map-root-user", XCLMATCH, "scan", "--json", "overlay.xclbin"];
        verdicts(&run(desk.program("unshare").args(words)).json())
    };
    desk.write("usr/lib/libxrt_core.so.2", "libc.so.6");
    assert_eq!(as_root(), ["unknown bitstream"]);
    desk.write("usr/lib/libxrt_core.so.2", "libc.so.6 libdfx.so.1.0");
    assert_eq!(as_root(), ["compatible platform-name"]);
    desk.run_unprivileged("scan overlay.xclbin").prints(&["takes root"]);
}

#[test]
fn azure_takes_the_attested_copy_and_other_hosts_the_raw_build() {
    let desk = Desk::with_card(&AZURE);
    let raw = Xclbin { uuid: Some(7), ..Xclbin::new(&AZURE, &["vadd"]) };
    raw.write(desk.path("r/raw.xclbin"));
    raw.without(kind::BITSTREAM).write(desk.path("r/attested.xclbin"));
    let on_azure = ["compatible interface-uuid", "incompatible bitstream"];
    desk.write("sys/class/dmi/id/sys_vendor", "Microsoft Corporation\n");
    assert_eq!(verdicts(&desk.json("scan r")), on_azure);
    let found = desk.run("find -k vadd r").exits(0).prints(&["attested.xclbin"]);
    assert_eq!(found.err, "");
    desk.write("saved.json", desk.run("devices --json").out);
    assert_eq!(verdicts(&desk.json("scan r --cards saved.json")), on_azure);
    let by_name = desk.json(&format!("scan r --shell {}", AZURE.name));
    assert_eq!(verdicts(&by_name), ["compatible interface-uuid", "unknown bitstream"]);

    desk.write("sys/class/dmi/id/sys_vendor", "Dell Inc.\n");
    let elsewhere = ["incompatible bitstream", "compatible interface-uuid"];
    assert_eq!(verdicts(&desk.json("scan r")), elsewhere);
    desk.write("sys/class/dmi/id/chassis_asset_tag", "7783-7084-3265-9085-8269-3286-77\n");
    assert_eq!(verdicts(&desk.json("scan r")), on_azure);
}

#[test]
fn an_argument_in_host_memory_needs_that_enabled() {
    let desk = Desk::with_card(&U50);
    let binary = Xclbin::holding(&U50, [Kernel { wires: &["HOST[0]"], ..Kernel::new("vadd") }]);
    let size = format!("sys/bus/pci/devices/{CARD}/host_mem_size");
    desk.write(&size, "0\n");
    assert_eq!(desk.judge(&binary), ["blocked host-memory"]);
    assert_eq!(desk.judge(&Xclbin::new(&U50, &["vadd"])), ["compatible interface-uuid"]);
    binary.write(desk.path("host.xclbin"));
    desk.run("check host.xclbin").exits(1).prints(&["xrt-smi configure --host-mem", CARD]);
    desk.run("check host.xclbin --ignore-state").exits(0);
    desk.write(&size, "1073741824\n");
    assert_eq!(desk.judge(&binary), ["compatible interface-uuid"]);
}

#[test]
fn an_emconfig_may_name_the_design_of_its_platform() {
    let desk = Desk::new();
    let config =
        r#"{"Platform": {"Boards": [{"Devices": [{"Name": "xilinx_com_xd_vck5000_1_0"}]}]}}"#;
    desk.write("emconfig.json", config);
    for (file, platform) in [("a", "xilinx_vck5000_gen4x8_qdma_2_202220_1"), ("b", U50.platform)] {
        let binary = Xclbin { mode: 4, platform: platform.into(), ..Xclbin::new(&U50, &["k"]) };
        binary.write(desk.path(format!("r/{file}.xclbin")));
    }
    let report = desk.json("scan r --cards emconfig.json");
    assert_eq!(verdicts(&report), ["compatible platform-name", "unknown platform-name"]);
}

#[test]
fn a_base_that_the_catalog_lacks_is_known_by_its_name() {
    let unknown = |name| Shell {
        name,
        interfaces: &["11111111111111111111111111111111"],
        logic: "22222222222222222222222222222222",
        ..U250_BASE
    };
    let state = |desk: &Desk| column(&desk.json("devices")["devices"], "state");
    let desk = Desk::with_card(&unknown("xilinx_u250_gen3x16_base_3"));
    assert_eq!(state(&desk), ["base-shell-only"]);
    let its_shell = Shell { interfaces: &["33333333333333333333333333333333"], ..U250_SHELL };
    assert_eq!(desk.judge(&Xclbin::new(&its_shell, &["k"])), ["blocked base-shell-only"]);
    Xclbin::new(&U250_SHELL, &["k"]).write(desk.path("for_base_4.xclbin"));
    desk.run("check for_base_4.xclbin").exits(1).prints(&["incompatible", "program a shell"]);
    // These boards have no second partition, though their shells are called bases.
    for name in ["xilinx_u30_gen3x4_base_9", "xilinx_u50_gen3x16_xdma_base_9"] {
        assert_eq!(state(&Desk::with_card(&unknown(name))), ["ready"]);
    }
}

#[test]
fn a_board_without_a_zocl_device_is_named_with_what_it_lacks() {
    let desk = Desk::new();
    desk.write(format!("{TREE}/compatible"), "xlnx,zynqmp-zcu104-revC\0xlnx,zynqmp\0");
    let doctor = desk.run("doctor").exits(1).prints(&["this zcu104 has no zocl node"]);
    assert!(!doctor.out.contains("lspci"), "{}", doctor.out);
    desk.write(format!("{TREE}/axi/zyxclmm_drm/compatible"), "xlnx,zocl\0");
    desk.run("devices").prints(&["has not taken the node", "modprobe zocl"]);
}

#[test]
fn a_device_that_another_driver_holds_names_that_driver() {
    let desk = Desk::new();
    desk.host.function("0000:3b:00.0", "vfio-pci", "0x10ee", "0x505c");
    desk.host.function(CARD, "vfio-pci", "0x10ee", "0x505d");
    desk.host.function("0000:c5:00.1", "pci-stub", "0x1022", "0x1502");
    for command in ["devices", "doctor"] {
        let ran = run(&mut desk.command(command));
        let ran = ran.prints(&["the driver vfio-pci holds", "the driver pci-stub holds"]);
        assert!(!ran.out.contains("modprobe"), "{}", ran.out);
    }
}

#[test]
fn a_v80_under_slash_runs_its_own_design() {
    let desk = Desk::new();
    desk.host.function("0000:3b:00.1", "slash_qdma", "0x10ee", "0x50c1");
    desk.host.function("0000:3b:00.2", "slash_ctl", "0x10ee", "0x50c2");
    assert_eq!(column(&desk.json("devices")["devices"], "state"), ["own-design"]);
}

#[test]
fn a_wide_design_is_told_to_take_four_columns_of_a_phoenix() {
    let desk = Desk::new();
    Xclbin::npu(8, 4).write(desk.path("strix.xclbin"));
    desk.run("check strix.xclbin --shell phoenix").exits(1).prints(&["at most 4 columns"]);
}

#[test]
fn validate_query_and_the_tables_of_xrt_2_12_are_read() {
    let desk = Desk::new();
    let read = |report: &str| {
        desk.write("report.txt", report);
        let devices = desk.json("devices --cards report.txt")["devices"].clone();
        let [names, states] = ["name", "state"].map(|field| column(&devices, field));
        let is_identified = |device: &serde_json::Value| {
            device["interface_uuids"][0].is_string() || device["rom_timestamp"].is_u64()
        };
        let devices = devices.as_array().unwrap().iter().map(is_identified);
        let rows = names.iter().zip(states).zip(devices);
        rows.map(|((name, state), known)| format!("{name} {state} {known}")).collect::<Vec<_>>()
    };
    let (shell, logic) = (U250_SHELL.name, U250_SHELL.logic);
    let validate =
        format!("Validate Device : [{CARD}]\n  Platform : {shell}\n  Platform ID : {logic}\n");
    assert_eq!(read(&validate), [format!("{shell} ready true")]);

    let query = format!(
        "INFO: Found total 2 card(s), 2 are usable\nShell    FPGA    IDCode\n{}    0x1\nInterface UUID\n{}\n",
        AZURE.name, AZURE.interfaces[0]
    );
    assert_eq!(read(&query), [format!("{} ready true", AZURE.name)]);
    desk.write("cut.txt", &query[..query.len() - 9]);
    desk.run("devices --cards cut.txt").exits(2).complains(&["cut short or wrapped"]);

    let name = "xilinx_u200_xdma_201830_2";
    let table = format!(
        "Devices present\nBDF : Shell  Platform UUID  Device ID\n[{CARD}] : {name}  0x5d1211e8  user(inst=128)\n"
    );
    assert_eq!(read(&table), [format!("{name} ready true")]);
    let note = format!("Devices present\n  [{CARD}] :  NOTE: Device not ready for use\n");
    assert_eq!(read(&note), [" not-ready false"]);
}
