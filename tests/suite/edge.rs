//! Edge boards: the chip, the board, and the firmware that is loaded.

use kit::shells::U50;
use kit::{Shell, Xclbin, kind};

use crate::support::{Desk, column, verdicts};

const KV260: Shell = Shell::timestamped("xilinx_kv260_base_202310_1", "xck26", 0);
const ZCU102: Shell = Shell::timestamped("xilinx_zcu102_base_202310_1", "xczu9eg", 0);
const TREE: &str = "sys/firmware/devicetree/base";

fn app(name: &str) -> Xclbin {
    Xclbin::new(&KV260, &[name]).without(kind::BITSTREAM)
}

/// A KV260 with two apps installed and none loaded.
fn kria() -> Desk {
    let desk = Desk::new();
    desk.write(
        format!("{TREE}/compatible"),
        "xlnx,zynqmp-sk-kv260-rev1\0xlnx,zynqmp-sk-kv260\0xlnx,zynqmp\0",
    );
    for name in ["kv260-reid", "kv260-smartcam"] {
        app(name).write(desk.path(format!("apps/{name}/{name}.xclbin")));
        desk.write(format!("apps/{name}/{name}.bit.bin"), "firmware");
    }
    desk
}

#[test]
fn a_kria_without_firmware_is_listed_and_told_which_app_to_load() {
    let desk = kria();
    let board = &desk.json("devices")["devices"][0];
    let facts = ["id", "board", "part", "state"].map(|field| board[field].as_str().unwrap());
    assert_eq!(facts, ["zocl:0", "kv260", "xck26", "no-firmware"]);
    assert_eq!(verdicts(&desk.json("scan apps")), ["blocked firmware"; 2]);
    desk.run("scan apps").prints(&["xmutil loadapp kv260-reid", "xmutil loadapp kv260-smartcam"]);
    app("k").write(desk.path("DPU/DPU_slot1/dpu.xclbin"));
    desk.write("DPU/DPU_slot1/dpu.bin", "firmware");
    desk.run("scan DPU").prints(&["xmutil loadapp DPU`"]);
    let doctor = desk.run("doctor").exits(1).prints(&["xmutil loadapp"]);
    assert!(!doctor.out.contains("lspci"), "{}", doctor.out);
    assert_eq!(desk.judge(&Xclbin::new(&ZCU102, &["k"])), ["incompatible part"]);
}

#[test]
fn the_loaded_firmware_or_uuid_decides() {
    for region in ["fpga-full", "fpga-region"] {
        let desk = kria();
        desk.host.edge_board("", "");
        assert_eq!(verdicts(&desk.json("scan apps")), ["blocked firmware"; 2]);
        desk.write(format!("{TREE}/{region}/firmware-name"), "kv260-smartcam.bit.bin\0");
        assert_eq!(verdicts(&desk.json("scan apps")), ["blocked firmware", "compatible firmware"]);
        desk.run("scan apps").prints(&["xmutil unloadapp", "xmutil loadapp kv260-reid"]);
        desk.write("saved.json", desk.run("devices --json").out);
        assert_eq!(verdicts(&desk.json("scan apps --cards saved.json"))[1], "compatible firmware");

        // Away from its firmware, only its UUID can show that it is the one.
        assert_eq!(desk.judge(&app("kv260-smartcam")), ["unknown platform-name"]);
        let loaded = format!("0 {}\n", app("kv260-smartcam").uuid_text());
        desk.write("sys/class/drm/renderD128/device/xclbinid", loaded);
        assert_eq!(desk.judge(&app("kv260-smartcam")), ["compatible firmware"]);
    }
}

#[test]
fn the_overlay_beside_a_binary_names_its_firmware() {
    let desk = kria();
    desk.host.edge_board("", "");
    desk.write(format!("{TREE}/fpga-full/firmware-name"), "other_name.bit.bin\0");
    let source =
        desk.write("o.dts", r#"/dts-v1/; / { f { firmware-name = "other_name.bit.bin"; }; };"#);
    let compiled = desk
        .program("dtc")
        .args(["-o", "apps/kv260-reid/o.dtbo", "-O", "dtb"])
        .arg(source)
        .status();
    assert!(compiled.unwrap().success());
    assert_eq!(verdicts(&desk.json("scan apps")), ["compatible firmware", "blocked firmware"]);
}

#[test]
fn an_open_unit_locks_the_slot() {
    let desk = kria();
    desk.host.edge_board("", "00000000-0000-0000-0000-000000000007");
    desk.write(format!("{TREE}/fpga-full/firmware-name"), "kv260-reid.bit.bin\0");
    for (count, expected) in [(0, "compatible firmware"), (1, "blocked in-use")] {
        let line = format!("  CU[0] usage(3) shared(1) refcnt({count}) intr(enable)\n");
        desk.write("sys/class/drm/renderD128/device/kds_stat", line);
        assert_eq!(verdicts(&desk.json("scan apps/kv260-reid")), [expected]);
    }
}

#[test]
fn an_unknown_board_still_refuses_another_family_of_chip() {
    let desk = Desk::new();
    desk.host.edge_board("", "");
    desk.write(format!("{TREE}/compatible"), "acme,board\0xlnx,versal\0");
    assert_eq!(desk.judge(&app("k")), ["incompatible part"]);
}

#[test]
fn shell_takes_a_board() {
    let desk = kria();
    let words = ["kd240", "kr260", "kv260", "vck190", "zcu102", "zcu104"]
        .map(|name| format!("--shell {name}"));
    let found = verdicts(&desk.json(&format!("scan apps/kv260-reid {}", words.join(" "))));
    let part = "incompatible part";
    assert_eq!(
        found,
        [part, "incompatible platform-name", "compatible platform-name", part, part, part]
    );
    desk.run("scan apps --shell kv26").exits(2).complains(&["similar: kv260"]);
}

#[test]
fn sections_do_not_decide_the_family() {
    let custom = Shell { platform: "acme_radio_base_1_0", part: "xcvc1902", ..U50 };
    let desk = Desk::new();
    let with_array = Xclbin::new(&custom, &["k"])
        .with(kind::AIE_PARTITION, Xclbin::npu(4, 3).section(kind::AIE_PARTITION));
    Xclbin::new(&custom, &["k"]).write(desk.path("bins/a"));
    with_array.write(desk.path("bins/b"));
    assert_eq!(column(&desk.json("info bins")["binaries"], "family"), ["edge", "edge"]);

    let card = Shell { name: "xilinx_vck5000_gen4x8_qdma_base_2", ..custom };
    for platform in [custom.platform, "xilinx_vck190_custom_1_0"] {
        let binary = Xclbin::new(&Shell { platform, ..card }, &["k"]);
        assert_eq!(Desk::with_card(&card).judge(&binary), ["compatible interface-uuid"]);
    }
}
