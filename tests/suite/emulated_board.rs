//! The arm64 build under XRT's edge build, on Debian's arm64 kernel in QEMU. `scripts/check-arm64`
//! builds what it needs. The zocl driver and dfx-mgr are stand-ins.

use std::collections::HashMap;
use std::{env, fs};

use crate::kria::{APPS, Kria, metadata_only};
use crate::support::{Ran, corpus, run, set_mode};

const START: &str = r####"#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /tmp /work
mount -t proc proc /proc
mount -t devtmpfs dev /dev
mkdir -p /xrt/lib
ln -s /usr/lib/aarch64-linux-gnu/libxrt_core.so.2 /xrt/lib
cd /work
export PATH=/tools:/usr/bin:/bin BOARD_ROOT=/. VIRTUAL_CARD_ROOT=/ XILINX_XRT=/xrt
export LD_PRELOAD=/usr/lib/libvirtual_card.so
step() {
  sh -c "$2" >/tmp/output 2>&1
  echo "### $1 $?"
  cat /tmp/output
}
"####;

/// Boots the board, and runs each named shell command on it in turn.
fn boot(kria: &Kria, steps: &[(&str, &str)]) -> HashMap<String, Ran> {
    let lines: String =
        steps.iter().map(|(name, line)| format!("step {name} '{line}'\n")).collect();
    set_mode(
        kria.desk.write("init", format!("{START}{lines}echo '### end 0'\npoweroff -f\n")),
        0o755,
    );
    let script = r#"
        for folder in "$0" .; do (cd "$folder" && find . | cpio --quiet -o -H newc); done >"$2"
        timeout 900 qemu-system-aarch64 -M virt -cpu cortex-a53 -smp 2 -m 2G -nographic -nic none \
            -no-reboot -kernel "$1" -initrd "$2" -append 'quiet loglevel=0 panic=-1'"#;
    let built = ["XCLMATCH_ARM64_SYSTEM", "XCLMATCH_ARM64_KERNEL"]
        .map(|name| env::var(name).expect("scripts/check-arm64 sets it"));
    let disk = tempfile::NamedTempFile::new().unwrap();
    let console = run(kria.desk.program("sh").args(["-ec", script]).args(built).arg(disk.path()));
    let console = console.exits(0).prints(&["### end"]).out.replace('\r', "");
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
    kria.install("vadd", &metadata_only(&["vadd"]).bytes());
    kria.desk.write("work/bins/vadd.xclbin", metadata_only(&["vadd"]).bytes());

    let smartcam = format!("/{APPS}/kv260-smartcam/kv260-smartcam.xclbin");
    let while_open = r#"open-kernel /other/reid.xclbin 0 DPUCZDX8G "xclmatch load -k DPUCZDX8G --busy-exit-code 75; test \$? = 75 && ! xclmatch load --switch-app -k vadd""#;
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
            (
                "refused",
                "echo 16 >/virtual/renderD128/fail; xclmatch load -k DPUCZDX8G --busy-exit-code 75",
            ),
            (
                "again",
                "rm /virtual/renderD128/fail; xclmatch load -k DPUCZDX8G && xclmatch load -k DPUCZDX8G",
            ),
            ("doctor", "xclmatch doctor"),
            ("no-variable", "unset XILINX_XRT; xclmatch doctor"),
            ("no-link", "rm /dev/dri/by-path/*; xclmatch doctor"),
            (
                "unlisted",
                "mv /sys/class/drm/renderD128 /sys/class/drm/renderD129; mv /dev/dri/renderD128 /dev/dri/renderD129; xclmatch doctor",
            ),
            (
                "back",
                "mv /sys/class/drm/renderD129 /sys/class/drm/renderD128; mv /dev/dri/renderD129 /dev/dri/renderD128",
            ),
            ("no-folder", "rmdir /dev/dri/by-path; xclmatch load -k DPUCZDX8G"),
            ("wrong-app", "mkdir /dev/dri/by-path; native-example"),
            ("vadd", "xclmatch load --switch-app bins"),
            ("rust", "rust-example"),
            ("rust-native", "rust-native-example"),
            ("native", "native-example"),
            ("opencl", "opencl-example"),
            ("journal", "grep -c execute /virtual/journal"),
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
    step("refused", 75).prints(&["the board's slot"]);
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
    step("journal", 0).prints(&["5"]);
}
