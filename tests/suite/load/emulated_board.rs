//! The arm64 build under XRT's edge build, on Debian's arm64 kernel in QEMU. `scripts/check-arm64`
//! builds what it needs. The zocl driver is the real one, and dfx-mgr is a stand-in.

use std::collections::HashMap;
use std::{env, fs};

use crate::load::kria::{APPS, Kria, metadata_only};
use crate::support::{Ran, corpus, run};

/// Boots the board, and runs each named shell command on it in turn.
fn boot(kria: &Kria, steps: &[(&str, &str)]) -> HashMap<String, Ran> {
    let lines: String =
        steps.iter().map(|(name, line)| format!("step {name} '{line}'\n")).collect();
    kria.desk.write("steps", lines);
    let scripts = kit::project().join("tests/real-driver");
    fs::copy(scripts.join("board-init"), kria.desk.path("init")).unwrap();
    // The board's /lib and /bin are links into /usr.
    fs::create_dir(kria.desk.path("usr")).unwrap();
    fs::rename(kria.desk.path("lib"), kria.desk.path("usr/lib")).unwrap();
    let built = ["XCLMATCH_ARM64_KERNEL", "XCLMATCH_ARM64_SYSTEM"]
        .map(|name| env::var(name).expect("scripts/check-arm64 sets it"));
    let ran = run(kria.desk.program(scripts.join("boot-board")).args(built).arg("."));
    let ran = ran.exits(0).prints(&["### end"]);
    let console = ran.out.replace('\r', "");
    println!("{console}");

    let mut results = HashMap::new();
    for part in console.split("### ").skip(1) {
        let (title, out) = part.split_once('\n').unwrap();
        let (name, code) = title.split_once(' ').unwrap();
        results.insert(
            name.into(),
            Ran { code: code.parse().ok(), out: out.into(), err: String::new() },
        );
    }
    results.insert("logic".into(), Ran { code: Some(0), out: ran.err, err: String::new() });
    results
}

#[test]
#[ignore = "scripts/check-arm64 runs it"]
fn a_kv260_goes_from_app_to_app_and_runs_the_examples() {
    let Some(corpus) = corpus() else { return };
    let kria = Kria::new("2022.1");
    let real = |name: &str| fs::read(corpus.join(format!("edge/{name}.xclbin"))).unwrap();
    for app in ["kv260-smartcam", "kv260-nlp-smartvision"] {
        kria.install(app, &real(app));
    }
    kria.desk.write("other/reid.xclbin", real("kv260-aibox-reid"));
    let vadd = kit::Xclbin { first_unit: 0xa000_0000, ..metadata_only(&["vadd"]) };
    kria.install("vadd", &vadd.bytes());
    kria.desk.write("work/bins/vadd.xclbin", vadd.bytes());

    let smartcam = format!("/{APPS}/kv260-smartcam/kv260-smartcam.xclbin");
    let while_open = r#"open-kernel /other/reid.xclbin 0 DPUCZDX8G "xclmatch load -k DPUCZDX8G --busy-exit-code 75; test \$? = 75 && ! xclmatch load --switch-app -k vadd""#;
    // With the table of units hidden, only the driver's answer shows that the board is in use.
    let unseen_user = r#"table=/sys/class/drm/renderD128/device/kds_stat; open-kernel /other/reid.xclbin 0 DPUCZDX8G "mount --bind /dev/null $table; xclmatch load -k DPUCZDX8G --busy-exit-code 75; echo status \$?; umount $table""#;
    let zocl = "/sys/bus/platform/drivers/zocl-drm";
    let second_node = format!(
        "echo zyxclmm_drm >{zocl}/unbind; insmod /modules/vgem.ko; echo zyxclmm_drm >{zocl}/bind; xclmatch doctor"
    );
    let first_node =
        format!("echo zyxclmm_drm >{zocl}/unbind; rmmod vgem; echo zyxclmm_drm >{zocl}/bind");
    let mut results = boot(
        &kria,
        &[
            ("bare", "dfx-mgr-client -load k26-starter-kits; xclmatch devices"),
            ("first", "xclmatch load --switch-app /lib/firmware/xilinx/kv260-nlp-smartvision"),
            ("unasked", "xclmatch run --kernel pp_pipeline_accel -- true"),
            (
                "switch",
                "xclmatch run --switch-app --confine --kernel pp_pipeline_accel -- open-kernel {xclbin} {index} pp_pipeline_accel",
            ),
            ("busy", while_open),
            (
                "stale",
                "cat /sys/class/drm/renderD128/device/xclbinid; xclmatch find -k DPUCZDX8G /other /lib/firmware/xilinx",
            ),
            ("refused", unseen_user),
            ("again", "xclmatch load -k DPUCZDX8G && xclmatch load -k DPUCZDX8G"),
            ("doctor", "xclmatch doctor"),
            ("no-variable", "unset XILINX_XRT; xclmatch doctor"),
            ("no-link", "rm /dev/dri/by-path/*; xclmatch doctor"),
            ("unlisted", &second_node),
            ("back", &first_node),
            ("no-folder", "rmdir /dev/dri/by-path; xclmatch load -k DPUCZDX8G"),
            ("wrong-app", "mkdir /dev/dri/by-path; native-example"),
            ("vadd", "xclmatch load --switch-app bins"),
            ("rust", "rust-example"),
            ("rust-native", "rust-native-example"),
            ("native", "native-example"),
            ("opencl", "opencl-example"),
            ("python", "python3 /usr/share/multi_card.py"),
            ("wheel", "python3 -m xclmatch load bins"),
        ],
    );
    let mut step = |name: &str, code: i32| results.remove(name).unwrap().exits(code);
    step("bare", 0).prints(&["kv260", "no-firmware", "app k26-starter-kits", "xmutil unloadapp"]);
    step("first", 0).prints(&["loaded"]);
    step("unasked", 1).prints(&["--switch-app"]);
    step("switch", 0).prints(&[&format!("opened pp_pipeline_accel of {smartcam}")]);
    step("busy", 0).prints(&["opened DPUCZDX8G of /other/reid.xclbin", &smartcam, "in use"]);
    let reid = xclmatch::Binary::from_bytes("reid", &real("kv260-aibox-reid")).unwrap();
    step("stale", 0).prints(&[&reid.uuid.to_string(), &smartcam]);
    step("refused", 0).prints(&["the board's slot", "status 75"]);
    step("again", 0).prints(&[" loaded ", "already_loaded"]);
    step("doctor", 0).prints(&["XRT 2.13 starts, and lists 1 device", "/etc/vart.conf names"]);
    step("no-variable", 1).prints(&["XILINX_XRT is not set, and this release of XRT does not"]);
    step("no-link", 0).prints(&["lists 1 device"]);
    step("unlisted", 1).prints(&["does not list zocl:0"]);
    step("no-folder", 1).prints(&["/dev/dri/by-path"]);
    step("wrong-app", 1).prints(&["it needs the app vadd"]);
    step("vadd", 0);
    step("rust", 0).prints(&["zocl:0 ran bins/vadd.xclbin", "zocl:0 ran on vadd_1"]);
    step("rust-native", 0).prints(&["zocl:0 ran bins/vadd.xclbin"]);
    step("native", 0).prints(&["ran bins/vadd.xclbin"]);
    step("opencl", 0).prints(&["ran bins/vadd.xclbin"]);
    step("python", 0).prints(&["ran bins/vadd.xclbin"]);
    step("wheel", 0).prints(&["already_loaded"]);
    assert_eq!(step("logic", 0).out, "start\n".repeat(6));
}
