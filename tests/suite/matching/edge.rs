//! Edge boards: the chip, the board, and the firmware that is loaded.

use std::fs::{self, File, FileTimes};
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use kit::shells::U50;
use kit::{Shell, Xclbin, kind, needs};

use crate::load::kria::{APPS, KV260, Kria, TREE, metadata_only};
use crate::support::{Desk, column, run, verdicts};

pub const ZCU102: Shell = Shell::timestamped("xilinx_zcu102_base_202310_1", "xczu9eg", 0);
const UNKNOWN: [&str; 1] = ["unknown platform-name"];

fn app(name: &str) -> Xclbin {
    metadata_only(&[name])
}

/// Returns a running board with this `compatible` in its device tree.
pub fn board(compatible: &str, platform: &str) -> Desk {
    let desk = Desk::new();
    desk.host.edge_board(platform, "");
    desk.write(format!("{TREE}/compatible"), compatible.replace(' ', "\0"));
    desk
}

pub fn flat(shell: &Shell) -> Xclbin {
    Xclbin { mode: 0, ..Xclbin::new(shell, &["k"]) }
}

/// Sets the times of an attribute of the FPGA manager, as opening it for writing does.
pub fn write_to_the_manager(desk: &Desk, attribute: &str, when: SystemTime) {
    let path = desk.write(format!("sys/class/fpga_manager/fpga0/{attribute}"), "");
    let times = FileTimes::new().set_accessed(when - Duration::from_secs(600)).set_modified(when);
    File::open(path).unwrap().set_times(times).unwrap();
}

/// Returns a KV260 with two apps in a folder that dfx-mgr does not know, and none loaded.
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
fn the_nearest_miss_does_not_advise_unloading_an_app_whose_binary_may_be_the_right_one() {
    needs!(Programs("dtc"));
    let kria = Kria::new("2025.2");
    kria.install("smartcam", &app("DPUCZDX8G").bytes());
    kria.desk.host.edge_board("", "");
    kria.desk.write(format!("{TREE}/fpga-full/firmware-name"), "my-own.bit.bin");
    let own = Xclbin { uuid: Some(7), ..flat(&KV260) };
    Xclbin { kernels: app("DPUCZDX8G").kernels, ..own }.write(kria.desk.path("mine.xclbin"));

    let ran = kria.run("find --kernel DPUCZDX8G").exits(1).complains(&["mine.xclbin", "(unknown)"]);
    assert!(!ran.err.contains("loadapp smartcam"), "{}", ran.err);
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
fn the_loaded_firmware_decides_and_a_loaded_uuid_does_not() {
    for region in ["fpga-full", "fpga-region"] {
        let desk = kria();
        desk.host.edge_board("", "");
        assert_eq!(verdicts(&desk.json("scan apps")), ["blocked firmware"; 2]);
        desk.write(format!("{TREE}/{region}/firmware-name"), "kv260-smartcam.bit.bin\0");
        assert_eq!(verdicts(&desk.json("scan apps")), ["blocked firmware", "compatible firmware"]);
        desk.run("scan apps").prints(&["xmutil unloadapp", "xmutil loadapp kv260-reid"]);
        desk.write("saved.json", desk.run("devices --json").out);
        assert_eq!(verdicts(&desk.json("scan apps --cards saved.json"))[1], "compatible firmware");

        let loaded = format!("0 {}\n", app("kv260-reid").uuid_text());
        desk.write("sys/class/drm/renderD128/device/xclbinid", loaded);
        assert_eq!(verdicts(&desk.json("scan apps")), ["blocked firmware", "compatible firmware"]);
        assert_eq!(desk.judge(&app("kv260-reid")), UNKNOWN);
    }
}

#[test]
fn the_loaded_apps_own_binary_is_known_by_its_uuid() {
    needs!(Programs("dtc"));
    let kria = Kria::new("2025.2");
    let camera = app("camera");
    let desk = &kria.desk;
    kria.install("camera", &camera.bytes());
    kria.load("camera");
    assert_eq!(desk.judge(&camera), ["compatible firmware"]);
    assert_eq!(desk.judge(&app("other")), ["blocked firmware"]);
    assert_eq!(desk.json("devices")["devices"][0]["app"], "camera");
    desk.run("devices").prints(&["app camera"]);

    // A rebuild beside firmware of the same name is not what the board runs.
    Xclbin { uuid: Some(7), ..camera.clone() }.write(desk.path("build/camera.xclbin"));
    desk.write("build/camera.bit.bin", "newer firmware");
    desk.write("saved.json", desk.run("devices --json").out);
    for cards in ["", "--cards saved.json"] {
        let report = desk.json(&format!("scan build {APPS} {cards}"));
        assert_eq!(verdicts(&report), ["blocked firmware", "compatible firmware"]);
    }
}

#[test]
fn apps_with_one_firmware_name_are_told_apart_by_the_applied_overlay() {
    needs!(Programs("dtc"));
    let kria = Kria::new("2025.2");
    for name in ["first", "second"] {
        kria.install_with_firmware(name, "binary_container_1.bin", &app(name).bytes());
    }
    kria.load("second");
    let judged = || verdicts(&kria.desk.json(&format!("scan {APPS}")));
    assert_eq!(judged(), ["blocked firmware", "compatible firmware"]);
    fs::remove_dir_all(kria.desk.path("sys/kernel/config")).unwrap();
    assert_eq!(judged(), ["unknown firmware"; 2]);
}

#[test]
fn a_board_searches_its_apps_folders_unless_paths_are_configured() {
    needs!(Programs("dtc"));
    let kria = Kria::new("2025.2");
    kria.install("camera", &app("camera").bytes());
    kria.load("camera");
    fs::create_dir(kria.desk.path("home")).unwrap();
    let find = || {
        let mut command = kria.desk.command("find");
        command.current_dir(kria.desk.path("home"));
        command
    };
    run(&mut find()).exits(0).prints(&["xilinx/camera/camera.xclbin"]);
    run(find().env("XCLMATCH_PATH", ".")).exits(1);
    fs::rename(kria.desk.path(APPS), kria.desk.path("elsewhere")).unwrap();
    kria.desk.write("etc/dfx-mgrd/daemon.conf", r#"{"firmware_location": ["/elsewhere"]}"#);
    run(&mut find()).exits(0).prints(&["elsewhere/camera/camera.xclbin"]);
}

#[test]
fn doctor_holds_vart_conf_against_the_loaded_app() {
    needs!(Programs("dtc"));
    let kria = Kria::new("2025.2");
    kria.install("camera", &app("camera").bytes());
    kria.install("speech", &app("speech").bytes());
    kria.load("camera");
    let passes = || {
        let report = kria.run("doctor --json").json();
        let findings = report["findings"].as_array().unwrap();
        findings.iter().find(|finding| finding["check"] == "vart").map(|vart| vart["ok"] == true)
    };
    assert_eq!(passes(), Some(true));
    for wrong in [&format!("firmware: /{APPS}/speech/speech.xclbin\r\n"), "firmware: /gone", ""] {
        kria.desk.write("etc/vart.conf", wrong);
        assert_eq!(passes(), Some(false), "{wrong}");
    }
    fs::remove_file(kria.desk.path("etc/vart.conf")).unwrap();
    assert_eq!(passes(), None);
}

#[test]
fn a_flat_binary_fits_only_where_xrt_will_program_it() {
    let desk = board("xlnx,zynqmp-zcu102 xlnx,zynqmp", ZCU102.platform);
    let binary = flat(&ZCU102);
    desk.write("sys/class/drm/renderD128/device/xclbinid", format!("0 {}\n", binary.uuid_text()));
    assert_eq!(desk.judge(&binary), UNKNOWN);
    assert!(!desk.run("scan one.xclbin").prints(&["BOOT.BIN"]).out.contains("xmutil"));

    let fits = ["compatible platform-name"];
    let partial = Xclbin::new(&ZCU102, &["k"]);
    assert_eq!(desk.judge(&partial), fits);
    fs::create_dir(desk.path("sys/class/drm/renderD128/device/of_node")).unwrap();
    assert_eq!(desk.judge(&partial), UNKNOWN);
    desk.write("sys/class/drm/renderD128/device/of_node/xlnx,pr-isolation-addr", "");
    assert_eq!(desk.judge(&partial), fits);

    desk.write("xrt.ini", "[Runtime]\nenable_flat = true\n");
    desk.write("sys/class/drm/renderD128/device/xclbinid", "");
    assert_eq!(desk.judge(&binary), fits);
    assert_eq!(desk.judge(&binary.without(kind::BITSTREAM)), UNKNOWN);
    assert_eq!(desk.judge(&flat(&Shell { platform: "xilinx_zcu102_other_1", ..ZCU102 })), UNKNOWN);
}

#[test]
fn a_flat_binary_fits_where_the_boot_image_holds_its_bitstream() {
    needs!(Programs("bootgen dtc"));
    let zed = Shell::timestamped("xilinx_zed_base_1", "xc7z020", 0);
    for (shell, compatible, die, arch, attribute) in [
        (ZCU102, "xlnx,zynqmp-zcu102 xlnx,zynqmp", "xczu9eg", "zynqmp", "[destination_device=pl]"),
        (zed, "xlnx,zynq-zed xlnx,zynq-7000", "7z020", "zynq", ""),
    ] {
        let desk = board(compatible, "");
        let data: Vec<u8> = (0..50_001u32).flat_map(u32::to_be_bytes).collect();
        let with = |data: &[u8]| flat(&shell).with(kind::BITSTREAM, kit::bit_file(die, data));
        desk.write("logic.bit", kit::bit_file(die, &data));
        desk.write("boot.bif", format!("all:\n{{\n{attribute} logic.bit\n}}\n"));
        run(desk.program("bootgen").args(["-arch", arch, "-image", "boot.bif", "-o", "BOOT.BIN"]))
            .exits(0);
        assert_eq!(desk.judge(&with(&data)), UNKNOWN, "an image beside it was not booted");

        desk.write("proc/mounts", "/dev/mmcblk0p1 /card vfat rw 0 0\n");
        let image = fs::read(desk.path("BOOT.BIN")).unwrap();
        desk.write("card/BOOT.BIN", &image);
        assert_eq!(desk.judge(&with(&data)), ["compatible firmware"]);
        let mut other = data.clone();
        other[100_000] ^= 1;
        assert_eq!(desk.judge(&with(&other)), UNKNOWN);
        assert_eq!(desk.judge(&with(&data[..100_000])), UNKNOWN);

        let firmware = desk.write(format!("{TREE}/fpga-full/firmware-name"), "later.bit.bin");
        assert_eq!(desk.judge(&with(&data)), UNKNOWN, "an overlay has replaced the logic");
        fs::remove_file(firmware).unwrap();
        write_to_the_manager(&desk, "firmware", SystemTime::now());
        assert_eq!(desk.judge(&with(&data)), ["unknown firmware"], "PYNQ has replaced the logic");
        fs::remove_dir_all(desk.path("sys/class/fpga_manager")).unwrap();
        let statistics = desk.write("proc/stat", "btime 1\n");
        assert_eq!(desk.judge(&with(&data)), UNKNOWN, "it was written after the boot");
        fs::remove_file(statistics).unwrap();
        for length in [0, 0x30, 0xa0, 0x1000, image.len() - 100] {
            desk.write("card/BOOT.BIN", &image[..length]);
            assert_eq!(desk.judge(&with(&data)), UNKNOWN);
        }
    }
}

#[test]
fn pynqs_memory_map_is_named_and_never_chosen() {
    let template = Shell::timestamped("xilinx_zcu111_name_0_1", "xczu28dr", 0);
    let map = Xclbin::new(&template, &[]).without(kind::BITSTREAM);
    for compatible in ["xlnx,zynq-7000", "xlnx,zynqmp-sk-kv260", "xlnx,zynqmp-zcu111"] {
        let desk = board(compatible, template.platform);
        assert_eq!(desk.judge(&map), ["unknown format"]);
        desk.run("scan one.xclbin").prints(&["PYNQ's generated memory map"]);
        desk.run("find --force one.xclbin").exits(1);
    }
    let desk = Desk::new();
    map.write(desk.path("bins/loaded.xclbin"));
    desk.run("info bins").prints(&["PYNQ's generated memory map"]);
    desk.run("check bins --shell kv260").exits(1).prints(&["no binary was found"]);
    app("k").write(desk.path("bins/k.xclbin"));
    desk.write("bins/k.hwh", "<EDKSYSTEM/>");
    desk.run("check bins --shell kv260").exits(0).prints(&["1 binary checked"]);
}

#[test]
fn boards_are_recognised_from_their_device_trees() {
    let identity = |desk: &Desk| {
        let device = &desk.json("devices")["devices"][0];
        format!("{} {}", device["board"], device["part"]).replace('"', "")
    };
    for (compatible, expected) in [
        ("xlnx,zynqmp-smk-k26-revA xlnx,zynqmp-smk-k26 xlnx,zynqmp", "k26 xck26"),
        ("xlnx,zynqmp-smk-k26 xlnx,zynqmp-sk-kr260-revB xlnx,zynqmp", "kr260 xck26"),
        ("xlnx,zynqmp-sm-k24-rev1 xlnx,zynqmp", "k24 xck24"),
        ("avnet,ultra96-rev1 avnet,ultra96 xlnx,zynqmp-zcu100 xlnx,zynqmp", "ultra96 xczu3eg"),
        ("xlnx,versal-vek280-revB xlnx,versal", "vek280 xcve2802"),
        ("xlnx,zynqmp-vek280-revB xlnx,zynqmp", "null null"),
        ("digilent,zynq-zybo xlnx,zynq-7000", "zybo xc7z010"),
        ("digilent,zynq-zybo-z7 xlnx,zynq-7000", "zybo-z7 null"),
    ] {
        assert_eq!(identity(&board(compatible, "")), expected);
    }
    assert_eq!(identity(&board("xlnx,zynq-7000", "Pynq-Z1")), "pynq-z1 xc7z020");
    let desk = board("xlnx,zynq-7000", "");
    desk.write(format!("{TREE}/chosen/pynq_board"), "Pynq-Z2\0");
    assert_eq!(identity(&desk), "pynq-z2 xc7z020");

    let desk = board("acme,radio-rev2 xlnx,zynqmp-zcu102 xlnx,zynqmp", "");
    let entry = "[[board]]\nname = 'sdr'\ncompatible = ['acme,radio']\n";
    desk.write("etc/xclmatch/config.toml", format!("{entry}part = 'xczu15eg-ffvb1156-2-e'"));
    assert_eq!(identity(&desk), "sdr xczu15eg");
    desk.run("shells").prints(&["sdr", "xczu15eg", "pynq-z1"]);
    desk.write("etc/xclmatch/config.toml", format!("{entry}part = 'xcu50'"));
    desk.run("devices").exits(2).complains(&["line 1", "names no Zynq"]);
}

#[test]
fn a_kria_that_names_only_its_module_is_found_and_takes_its_carriers_apps() {
    needs!(Programs("dtc"));
    let kria = Kria::new("2022.1");
    kria.desk.write(format!("{TREE}/compatible"), "xlnx,zynqmp-smk-k26\0xlnx,zynqmp\0");
    kria.install("camera", &app("camera").bytes());
    kria.desk.run("devices").prints(&["k26", "no-firmware", "fix: run `sudo xmutil loadapp APP`"]);
    kria.load("k26-starter-kits");
    let fix = "`sudo xmutil unloadapp`, then `sudo xmutil loadapp camera`";
    kria.desk.run(&format!("scan {APPS}")).prints(&["the board runs k26-starter-kits", fix]);

    // Any other board has dfx-mgr at most.
    kria.desk.write(format!("{TREE}/compatible"), "xlnx,zynqmp-zcu104\0xlnx,zynqmp\0");
    let shown = kria.desk.run("devices").prints(&["dfx-mgr-client -remove"]);
    assert!(!shown.out.contains("xmutil"), "{}", shown.out);
}

#[test]
fn zocl_is_found_by_its_driver() {
    let desk = Desk::new();
    for (node, driver) in
        [("card1", "zocl-drm"), ("renderD128", "lima"), ("renderD129", "zocl-drm")]
    {
        fs::create_dir_all(desk.path(format!("sys/class/drm/{node}/device"))).unwrap();
        symlink(format!("../{driver}"), desk.path(format!("sys/class/drm/{node}/device/driver")))
            .unwrap();
        desk.write(format!("dev/dri/{node}"), "");
    }
    desk.run("devices").prints(&["no-node", "/dev/dri/by-path"]);
    fs::create_dir(desk.path("dev/dri/by-path")).unwrap();
    let devices = &desk.json("devices")["devices"];
    assert_eq!(column(devices, "node"), ["/dev/dri/renderD129"]);
    assert_eq!(column(devices, "state"), ["ready"]);
}

#[test]
fn the_npu_of_a_plugin_comes_before_zocl() {
    let desk = board("xlnx,versal", "");
    fs::create_dir_all(desk.path("sys/class/accel/accel0/device")).unwrap();
    symlink("../amdxdna", desk.path("sys/class/accel/accel0/device/driver")).unwrap();
    for (release, has_plugin, index) in [(19, true, 0), (20, false, 0), (20, true, 1)] {
        let home = desk.path(format!("xrt-{release}-{has_plugin}"));
        let library = kit::write(home.join(format!("lib/libxilinxopencl.so.2.{release}.0")), "");
        symlink(&library, home.join("lib/libxilinxopencl.so.2")).unwrap();
        symlink(&library, home.join("lib/libxrt_core.so.2")).unwrap();
        if has_plugin {
            kit::write(home.join("lib/libxrt_driver_xdna.so.2"), "");
        }
        let mut devices = desk.command(&format!("devices --json --device {index}"));
        run(devices.env("XILINX_XRT", &home).env("OCL_ICD_VENDORS", &home)).exits(0);
    }
}

#[test]
fn the_overlay_beside_a_binary_names_its_firmware() {
    needs!(Programs("dtc"));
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
