//! Shells that the catalog lacks: from packages, from binaries, and from what is installed.

use std::fs;

use kit::shells::{U50, U55C, U200};
use kit::{Shell, Xclbin, kind};
use serde_json::json;

use crate::archive::packers::shell;
use crate::support::{Desk, column, corpus, verdicts};

const BASE: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";
const OWN: &str = "cccccccccccccccccccccccccccccccc";
const NEW: Shell = Shell {
    name: "xilinx_u50_gen4x8_xdma_shell_9",
    platform: "xilinx_u50_gen4x8_xdma_9_202610_1",
    interfaces: &[BASE, OWN],
    logic: "dddddddddddddddddddddddddddddddd",
    ..U50
};
const NEW_BASE: Shell = Shell {
    name: "xilinx_u50_gen4x8_base_9",
    interfaces: &[BASE],
    logic: "eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee",
    ..U50
};

fn package(shell: &Shell) -> Xclbin {
    let interfaces = shell.interfaces.iter().map(|&uuid| uuid.into()).collect();
    let package = Xclbin { interfaces, platform: shell.name.into(), ..Xclbin::new(shell, &[]) };
    package.without(kind::XML).with(kind::MCS, "flash image")
}

fn desk() -> Desk {
    let desk = Desk::new();
    Xclbin::new(&NEW, &["vadd"]).write(desk.path("bins/new"));
    Xclbin::new(&U200, &["vadd"]).write(desk.path("bins/old"));
    desk
}

fn fits(desk: &Desk, source: &str) -> Vec<bool> {
    let found = column(&desk.json(&format!("scan bins {source}"))["matches"], "verdict");
    found.iter().map(|verdict| verdict == "compatible").collect()
}

#[test]
fn cards_takes_a_package_its_metadata_or_the_vendors_archive() {
    let desk = desk();
    package(&NEW).write(desk.path("pack/shell/partition.xsabin"));
    let interfaces = [json!({"interface_uuid": BASE}), json!({"interface_uuid": OWN})];
    let metadata =
        json!({"partition_metadata": {"logic_uuid": NEW.logic, "interfaces": interfaces}});
    desk.write("pack/shell/partition_metadata.json", metadata.to_string());
    desk.write("pack/shell/LICENSE", "text");
    package(&NEW_BASE).write(desk.path("pack/base/partition.xsabin"));
    Xclbin::new(&NEW, &["verify"]).write(desk.path("pack/shell/test/verify.xclbin"));
    shell(&desk, "deb gzip shell.deb; tar -czf vendor.tar.gz shell.deb; tar -cf none.tar bins");
    for source in [
        "pack/shell/partition.xsabin",
        "pack/shell/partition_metadata.json",
        "pack/shell",
        "shell.deb",
        "vendor.tar.gz",
        "shell.deb!/shell/partition.xsabin",
    ] {
        assert_eq!(fits(&desk, &format!("--cards {source}")), [true, false], "{source}");
    }
    package(&U200).write(desk.path("10ee-5000-000e-000000005d1211e8.dsabin"));
    assert_eq!(fits(&desk, "--cards 10ee-5000-000e-000000005d1211e8.dsabin"), [false, true]);
    desk.run("scan bins --cards none.tar")
        .exits(2)
        .complains(&["none.tar: the archive holds no .xsabin"]);
    desk.run("scan bins --cards bins/new")
        .exits(2)
        .complains(&["a user binary", "--like bins/new"]);
}

#[test]
fn like_stands_for_the_shell_of_a_binary_or_its_emulation_build() {
    let desk = desk();
    Xclbin::new(&NEW, &["other"]).sw_emu(62).write(desk.path("emulated"));
    assert_eq!(fits(&desk, "--like emulated"), [true, false]);
    assert_eq!(fits(&desk, "--like bins/old --like bins/old"), [false, true]);
    Xclbin::new(&Shell { interfaces: &[BASE], ..NEW }, &["k"]).write(desk.path("namesake"));
    assert_eq!(fits(&desk, "--like emulated --like namesake"), [true, false, false, false]);
    Xclbin::new(&U50, &["k"]).without(kind::PARTITION).write(desk.path("bare"));
    desk.run("check bins --like bare").exits(2).complains(&["bare: it does not show its shell's"]);
    Xclbin::npu(4, 4).write(desk.path("npu"));
    desk.run("check npu --like npu").exits(0);
    desk.run("load bins --like emulated").exits(2).complains(&["--dry-run"]);
}

#[test]
fn a_vitis_platform_is_named_and_points_to_like() {
    let desk = desk();
    desk.write("platform/p.xpfm", "<sdx:platform/>");
    desk.write("hw.xsa", "PK\x03\x04");
    for option in ["--cards", "--like"] {
        for path in ["platform", "platform/p.xpfm", "hw.xsa"] {
            desk.run(&format!("check bins {option} {path}"))
                .exits(2)
                .complains(&[&format!("{path}: a Vitis platform"), "--like"]);
        }
    }
}

#[test]
fn installed_shells_name_uuids_and_the_file_to_flash() {
    let desk = desk();
    desk.host.card("0000:3b:00.1", &U50);
    let file = format!("/lib/firmware/xilinx/{}/partition.xsabin", NEW.logic);
    package(&NEW).write(desk.path(&file[1..]));
    package(&NEW_BASE)
        .write(desk.path(format!("lib/firmware/xilinx/{}/partition.xsabin", NEW_BASE.logic)));
    std::os::unix::fs::symlink(NEW.logic, desk.path(format!("lib/firmware/xilinx/{OWN}"))).unwrap();
    desk.write("lib/firmware/xilinx/broken/partition.xsabin", "xclbin2\0");
    desk.run("scan bins/new").prints(&[&format!(
        "flash the card with {}, which is installed as /lib/firmware/xilinx/",
        NEW.name
    )]);
    desk.run(&format!("check bins/new --shell {}", NEW.name)).exits(0);
    desk.host.card("0000:5e:00.1", &NEW_BASE);
    assert_eq!(verdicts(&desk.json("scan bins/new"))[1], "blocked base-shell-only");
    desk.run("scan bins/new -d 5e:00.1")
        .prints(&["xbmgmt program --shell", "installed as /lib/firmware/xilinx/"]);
    assert_eq!(
        column(&desk.json("shells")["shells"], "origin")
            .iter()
            .filter(|origin| *origin == "installed")
            .count(),
        2
    );
}

#[test]
fn an_installed_shell_is_below_the_config_and_above_the_built_in_one() {
    let desk = Desk::new();
    let interface = || {
        desk.json(&format!("devices --shell {}", U55C.name))["devices"][0]["interface_uuids"][0]
            .take()
    };
    package(&Shell { interfaces: &[OWN], ..U55C })
        .write(desk.path("opt/xilinx/firmware/u55c/gen3x16-xdma/base/partition.xsabin"));
    assert_eq!(interface(), OWN);
    desk.run("shells")
        .prints(&[&format!("{OWN} installed in /opt/xilinx/firmware/u55c"), "built-in"]);
    desk.write(
        "etc/xclmatch/config.toml",
        format!("[[shell]]\nname = '{}'\ninterface_uuid = '{BASE}'", U55C.name),
    );
    assert_eq!(interface(), BASE);
    assert_eq!(
        desk.run("shells").prints(&[&format!("{BASE} config")]).out.matches(U55C.name).count(),
        1
    );
}

#[test]
fn real_files_stand_for_their_shells_and_their_platforms_are_shell_names() {
    let Some(corpus) = corpus() else { return };
    let desk = Desk::new();
    std::os::unix::fs::symlink(&corpus, desk.path("corpus")).unwrap();
    let name = |source: &str| desk.json(&format!("devices {source}"))["devices"][0]["name"].take();
    assert_eq!(name("--like corpus/emulation/topk-u250.xclbin"), kit::shells::U250_SHELL.name);
    assert_eq!(
        name("--cards corpus/platform/vck5000-partition_metadata.json"),
        "xilinx_vck5000_gen4x8_qdma_base_2"
    );
    let mut platforms =
        column(&desk.json("info corpus/aws corpus/emulation")["binaries"], "platform");
    for file in fs::read_dir(corpus.join("info")).unwrap() {
        let report = fs::read_to_string(file.unwrap().path()).unwrap();
        platforms.extend(
            report
                .lines()
                .find_map(|line| Some(line.trim().strip_prefix("Platform VBNV:")?.trim().into())),
        );
    }
    // These name no shell of the catalog.
    platforms.retain(|platform| {
        !platform.is_empty()
            && !["ku3", "xpr", "<not defined>"].iter().any(|old| platform.contains(old))
    });
    for platform in platforms
        .iter()
        .map(String::as_str)
        .chain([kit::shells::U55C_OLD.platform, "/opt/x/xilinx_u200_xdma_201830_2.xpfm"])
    {
        assert!(name(&format!("--shell {platform}")).is_string());
    }
}
