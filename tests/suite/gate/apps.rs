//! The folder of an edge app, and whether the logic that runs is that of the binary in it.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use kit::{Xclbin, kind, needs};

use crate::archive::packers::shell;
use crate::load::kria::{APPS, KV260, Kria, metadata_only};
use crate::support::{Desk, verdicts};

const APP_FILES: [&str; 3] = ["cam.bit.bin", "cam.dtbo", "shell.json"];

fn app() -> Desk {
    let desk = Desk::new();
    metadata_only(&["isp"]).write(desk.path("old/cam/cam.xclbin"));
    for file in APP_FILES {
        desk.write(format!("old/cam/{file}"), "content");
    }
    desk
}

#[test]
fn an_app_needs_one_bitstream_one_overlay_and_its_shell_json() {
    let desk = app();
    for (script, fault) in [
        ("true", ""),
        ("rm cam.bit.bin", "no bitstream"),
        (": >cam.bit.bin", "no bitstream"),
        ("cp cam.bit.bin older.bin", "2 bitstreams"),
        ("rm cam.dtbo", "no overlay"),
        ("mv cam.dtbo cam.dtsi", "no overlay"),
        ("rm shell.json", "no shell.json"),
        ("rm cam.bit.bin cam.dtbo shell.json", "no bitstream, no overlay, no shell.json"),
        ("mv shell.json accel.json; cp cam.dtbo cam_d.dtbo", ""),
        ("mv cam.bit.bin cam.bit; mv cam.dtbo cam.dtsi", ""),
        ("mv cam.bit.bin cam.bit; mv cam.dtbo cam.hwh; rm shell.json", ""),
    ] {
        shell(
            &desk,
            &format!("rm -rf new; cp -r old new; (cd new/cam; {script}); tar -czf new.tgz new"),
        );
        for words in ["check new --shell kv260", "check new.tgz --shell kv260", "diff old new"] {
            let ran = desk.run(words).exits(i32::from(!fault.is_empty()));
            if !fault.is_empty() {
                ran.prints(&[&format!("folder has {fault} (incomplete-app)")]);
            }
        }
        desk.run("check new/cam/cam.xclbin --shell kv260").exits(0);
    }
}

#[test]
fn apps_are_paired_by_their_paths_and_may_change_their_platforms() {
    let desk = app();
    shell(&desk, "cp -r old/cam old/lidar; cp -r old new; rm -r new/lidar");
    desk.run("diff old new").exits(1).prints(&["old/lidar/cam.xclbin: design lost"]);
    let on = |platform: &str| Xclbin {
        platform: platform.into(),
        uuid: Some(5),
        ..metadata_only(&["isp"])
    };
    on("xilinx_kv260_two_cameras_1_0").write(desk.path("new/cam/cam.xclbin"));
    desk.run("diff old/cam new/cam").exits(0);
    on("xilinx_kr260_base_1_0").write(desk.path("new/cam/cam.xclbin"));
    desk.run("diff old/cam new/cam").exits(1).prints(&["(changed-device)"]);
}

fn judge(kria: &Kria, app: &str) -> (String, String) {
    let report = kria.run(&format!("scan {APPS}/{app} --json")).exits(0).json();
    (verdicts(&report).remove(0), report["matches"][0]["reasons"][0]["message"].to_string())
}

#[track_caller]
fn assert_is_doubted(kria: &Kria, app: &str, cause: &str) {
    let (verdict, message) = judge(kria, app);
    assert!(verdict == "unknown firmware" && message.contains(cause), "{verdict}: {message}");
}

#[test]
fn logic_that_was_loaded_before_the_binary_was_written_proves_nothing() {
    needs!(Programs("dtc"));
    let kria = Kria::new("2022.1");
    kria.install("cam", &metadata_only(&["isp"]).bytes());
    kria.load("cam");
    assert_eq!(judge(&kria, "cam").0, "compatible firmware");
    metadata_only(&["isp"]).write(kria.desk.path("host/cam.xclbin"));
    kria.run("check host").exits(0);

    let overlay = kria.desk.path("sys/kernel/config/device-tree/overlays/cam_image_1");
    fs::create_dir_all(&overlay).unwrap();
    let set_loaded = |time| File::open(&overlay).unwrap().set_modified(time).unwrap();
    set_loaded(SystemTime::now() - Duration::from_secs(60));
    metadata_only(&["other"]).write(kria.desk.path(format!("{APPS}/cam/cam.xclbin")));
    assert_is_doubted(&kria, "cam", "written after the app was loaded");
    kria.desk.write("saved.json", kria.run("devices --json").out);
    kria.run(&format!("find {APPS}/cam --cards saved.json")).exits(1).complains(&["written after"]);

    // This board has set its clock only after loading the app.
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    kria.desk.write("proc/stat", format!("btime {}\n", now + 1));
    assert_eq!(judge(&kria, "cam").0, "compatible firmware");
}

#[test]
fn logic_that_is_not_the_binarys_proves_nothing() {
    needs!(Programs("dtc"));
    let kria = Kria::new("2022.1");
    let logic: Vec<u8> = (0..500u32).flat_map(u32::to_be_bytes).collect();
    let binary = Xclbin { mode: 0, ..Xclbin::new(&KV260, &["isp"]) };
    kria.install("cam", &binary.with(kind::BITSTREAM, kit::bit_file("xck26", &logic)).bytes());
    kria.load("cam");
    let swapped: Vec<u8> = (0..500u32).flat_map(u32::to_le_bytes).collect();
    for firmware in [logic.clone(), [&[0xff; 100], &swapped[..]].concat()] {
        kria.desk.write(format!("{APPS}/cam/cam.bit.bin"), firmware);
        assert_eq!(judge(&kria, "cam").0, "compatible firmware");
    }
    kria.desk.write(format!("{APPS}/cam/cam.bit.bin"), &swapped[4..]);
    assert_is_doubted(&kria, "cam", "its bitstream is not the one in the app's folder");

    let kria = Kria::new("2022.1");
    for app in ["cam", "lidar"] {
        kria.install(app, &metadata_only(&["scan"]).bytes());
    }
    kria.load("cam");
    assert_eq!(judge(&kria, "cam").0, "compatible firmware");
    kria.desk.write(format!("{APPS}/lidar/lidar.bit.bin"), "other logic");
    assert_is_doubted(&kria, "cam", "the app lidar has the same binary, and another bitstream");
}
