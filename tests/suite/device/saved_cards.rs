//! `--cards`: inventories, vendor reports, and the ways in which people save them.

use kit::Xclbin;
use serde_json::Value;

use crate::support::{Desk, column, verdicts};

fn report(name: &str) -> String {
    std::fs::read_to_string(kit::project().join("fixtures/reports").join(name)).unwrap()
}

#[test]
fn an_inventory_gives_the_very_same_report() {
    let desk = Desk::mixed();
    crate::matching::oracle::populate(&desk.host);
    desk.host.management("0000:65:00", "0xd000").set("mfg", "1");
    desk.host.npu("0000:c5:00.1", "0x1502", "0x00");
    desk.host.edge_board("xilinx_kv260_base_1_0", "");
    Xclbin::npu(4, 3).write(desk.path("bins/npu"));
    desk.write("c.toml", "[[ban]]\nname = 'u200'");
    desk.write("saved", desk.run("devices --json --config c.toml").exits(0).out);
    assert_eq!(desk.json("scan bins --cards saved"), desk.json("scan bins --config c.toml"));
}

#[test]
fn vendor_reports_give_verdicts_through_the_catalog() {
    let desk = Desk::mixed();
    for name in ["xbutil.txt", "xrt-smi.txt", "xrt-smi.json"] {
        desk.write("report", report(name));
        let found =
            verdicts(&desk.json(
                "scan bins/final.xclbin bins/kernels.bin bins/vadd_u50.xclbin --cards report",
            ));
        // Each of the three binaries meets three cards, and each fits one of them.
        let mut near: Vec<_> = found.iter().map(String::as_str).enumerate().collect();
        near.retain(|(_, found)| !found.starts_with("incompatible"));
        assert_eq!(
            near,
            [
                (0, "compatible interface-uuid"),
                (5, "blocked not-ready"),
                (7, "compatible rom-timestamp")
            ],
            "{name}"
        );
    }
}

#[test]
fn a_name_in_a_report_proves_nothing() {
    let desk = Desk::mixed();
    for row in
        ["", "0x0 user(inst=128) Yes", "11111111-25B4-C06A-EC6D-0B479D3FEBE8 user(inst=128) Yes"]
    {
        desk.write(
            "report",
            format!("Devices present\n  [0000:3b:00.1] : xilinx_u50_gen3x16_xdma_base_5 {row}\n"),
        );
        assert_eq!(
            verdicts(&desk.json("scan bins/final.xclbin --cards report")),
            ["unknown platform-name"]
        );
    }
}

#[test]
fn a_reported_base_partition_comes_with_its_fix() {
    let desk = Desk::mixed();
    for id in ["", "F8DAC62E-49D9-B0AA-E9FC-6F260D9D0DFB"] {
        desk.write("report", format!("[0000:17:00.1] : xilinx_u250_gen3x16_base_4  {id}"));
        let ran = desk.run("check bins/fft.xclbin --cards report --json").exits(1);
        assert_eq!(
            verdicts(&ran.prints(&["xbmgmt program --shell"]).json()),
            ["blocked base-shell-only"]
        );
    }
    desk.write(
        "report",
        "[0000:17:00.1] : xilinx_u250_gen3x16_xdma_shell_4_1  12C8FAFB-0632-499D-B1C0-C6676271B8A6",
    );
    desk.run("check bins/fft.xclbin --cards report").exits(0);
}

#[test]
fn npus_and_golden_images_are_read_from_reports() {
    let desk = Desk::new();
    desk.write("text", "Device(s) Present\n|BDF |Name |\n|[0000:c5:00.1]  |NPU Strix Halo  |\n|[0000:c6:00.1]  |RyzenAI-npu1 |aie2 |6x5 |\n[0000:c7:00.0] : xilinx_u250_GOLDEN_5 n/a n/a No\n");
    let devices = &desk.json("devices --cards text")["devices"];
    assert_eq!(
        (column(devices, "board"), column(devices, "state").remove(2)),
        (vec!["npu5".into(), "npu1".into(), "u250".into()], "golden-image".into())
    );
    desk.write("json", r#"{"system": {"host": {"devices": [{"bdf": "0000:c5:00.1", "name": "RyzenAI-npu4", "is_ready": "true"}]}}}"#);
    assert_eq!(desk.json("devices --cards json")["devices"][0]["npu"]["columns"], 8);
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let desk = Desk::mixed();
    let inventory = desk.run("devices --json").out;
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    for clean in [
        report("xbutil.txt"),
        report("xrt-smi.txt"),
        report("xrt-smi.json"),
        report("emconfig.json"),
        inventory,
    ] {
        let read = |bytes: &[u8]| -> Value {
            desk.write("saved", bytes);
            desk.json("devices --cards saved")
        };
        let expected = read(clean.as_bytes());
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let respelled = clean
            .replace("16e2362f82d2feab35529da27134b76d", "16E2362F-82D2-FEAB-3552-9DA27134B76D")
            .replace("44654095-25B4-C06A-EC6D-0B479D3FEBE8", "4465409525b4c06aec6d0b479d3febe8")
            .replace("0x5d1211e8", "0X5D1211E8")
            .replace("0000:af", "0000:AF");
        for variant in [
            utf16(&windows, u16::to_le_bytes),
            utf16(&windows, u16::to_be_bytes),
            windows.clone().into_bytes(),
            respelled.into_bytes(),
            clean.replace('\n', "\r").into_bytes(),
            clean.replace("  ", "\u{a0} ").into_bytes(),
            format!("\x1b[01;32m[me@node {{x}}]$\x1b[0m xrt-smi examine\nWARNING: Unexpected xocl version\n{clean}\n[me@node]$ ").into_bytes(),
        ] {
            assert_eq!(read(&variant), expected, "{}", String::from_utf8_lossy(&variant));
        }
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_the_cause() {
    let desk = Desk::new();
    let table = report("xbutil.txt");
    for (content, cause) in [
        ("", "it is empty"),
        ("hello", "it is not an inventory"),
        ("$ cat\n{\n\"schema\": 1,\n\"devices\": [", "line 4: broken JSON"),
        (r#"{"schema": 2, "devices": []}"#, "schema 2"),
        (r#"{"schema": 1, "devices": [{"name": "x"}]}"#, "device 1: it has no `id`"),
        (
            r#"{"schema": 1, "devices": [{"id": "a", "interface_uuids": ["12"]}]}"#,
            "`interface_uuids[0]`: `12` is not a UUID",
        ),
        (r#"{"schema": 1, "devices": [{"id": "a"}, {"id": "a"}]}"#, "lists a twice"),
        (
            "{\"schema\": 1, \"devices\": []}\n{\"schema\": 1, \"devices\": []}",
            "several JSON documents",
        ),
        ("Devices present\n", "has no rows"),
        (
            &table[..table.find("user(inst=130)").unwrap()],
            "line 13: 0000:d8:00.1: a row is cut short",
        ),
        (&format!("{table}[0000:af:00.1] : xilinx_u250_xdma_201830_2 0x1 Yes"), "appears twice"),
        (&format!("{table}{}", table.replace("0000:", "0001:")), "several reports"),
    ] {
        desk.write("saved", content);
        desk.run("devices --cards saved").exits(2).complains(&["error: saved:", cause, "fix:"]);
    }
    nix::unistd::mkfifo(&desk.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    desk.run("devices --cards pipe").exits(2).complains(&["it is empty"]);
}

#[test]
fn several_hosts_keep_every_card_apart() {
    let desk = Desk::mixed();
    let inventory = desk.run("devices --json --device u200").out;
    desk.write("fleet/a.json", &inventory);
    desk.write("fleet/again.json", &inventory);
    desk.write("fleet/clash.json", desk.run("devices --json --device u55c").out);
    desk.write("fleet/pasted.txt", report("xbutil.txt"));
    let ran = desk
        .run("devices --json --cards fleet")
        .exits(0)
        .complains(&["another file describes host desk too"]);
    let ids = [
        "clash/0000:d8:00.1",
        "desk/0000:af:00.1",
        "pasted/0000:3b:00.1",
        "pasted/0000:af:00.1",
        "pasted/0000:d8:00.1",
    ];
    assert_eq!(column(&ran.json()["devices"], "id"), ids);
    desk.write("merged.json", &ran.out);
    assert_eq!(desk.json("devices --cards merged.json")["devices"], ran.json()["devices"]);
}
