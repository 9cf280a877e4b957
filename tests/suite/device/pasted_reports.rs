//! The vendor tools' reports of every release, and what pasting does to them.

use std::fs;

use kit::Xclbin;
use kit::shells::{U50, U55C, U250_BASE, U250_SHELL};
use proptest::prelude::*;
use serde_json::json;
use xclmatch::device::State;
use xclmatch::{Config, Inventory};

use crate::support::{Desk, corpus, seeded};

/// Returns each device as its id, board and state, and the start of the last identifier that it offers.
fn read(report: &str) -> Result<Vec<String>, String> {
    let inventory = Inventory::from_bytes("report", report.as_bytes(), &Config::default());
    let brief = |device: &xclmatch::Device| {
        let interface = device.card().interface_uuids.last().map(|uuid| format!(" {uuid:.4}"));
        let timestamp = device.card().rom_timestamp.map(|time| format!(" {time:x}"));
        let columns = device.npu().map(|npu| format!(" {}", npu.columns));
        let kind = device.board.clone().unwrap_or(device.family.to_string());
        format!(
            "{} {kind} {}{}",
            device.id,
            device.state,
            interface.or(timestamp).or(columns).unwrap_or_default()
        )
    };
    Ok(inventory.map_err(|error| error.to_string())?.devices.iter().map(brief).collect())
}

#[test]
fn the_cases_from_public_reports_are_read() {
    let Some(corpus) = corpus() else { return };
    let case =
        |name: &str| read(&fs::read_to_string(corpus.with_file_name("cases").join(name)).unwrap());
    for (name, expected) in [
        ("xbmgmt-u250.txt", &["0000:3b:00.0 u250 ready a888"][..]),
        ("xbmgmt-examine.txt", &["0000:b3:00.0 u55n ready 2848"]),
        ("xbutil-one-device.txt", &["0000:65:00.1 u55c ready b7ac"]),
        ("xbmgmt-flash-scan.txt", &["0000:c3:00.0 u50 ready 862c"]),
        (
            "xbutil-list.txt",
            &[
                "0000:3b:00.1 u200 ready 5dccb0ca",
                "0000:5e:00.1 u50 ready",
                "0000:af:00.1 u250 ready 5d14fbe6",
                "0000:d8:00.1 u280 ready 5e278820",
            ],
        ),
        ("edge.txt", &["zocl:0 edge ready"]),
        ("edge-two-devices.txt", &["zocl:0 edge ready", "zocl:1 edge ready"]),
        ("npu-krackan.txt", &["0000:c2:00.1 npu6 ready 8"]),
        ("npu-old-table.txt", &["0000:c5:00.1 npu1 ready 5"]),
    ] {
        assert_eq!(case(name).unwrap(), expected, "{name}");
    }
    assert!(case("wrapped-not-ready.txt").unwrap_err().contains("wrapped"));
}

#[test]
fn xbmgmt_gives_the_interfaces_that_run_and_not_those_installed() {
    let partition = |name: &str, logic: &str, interface: &str| {
        format!("  Platform : {name}\n  Platform UUID : {logic}\n  Interface UUID : {interface}\n")
    };
    let base = partition(U250_BASE.name, U250_BASE.logic, U250_BASE.interfaces[0]);
    let shell = partition(U250_SHELL.name, U250_SHELL.logic, U250_SHELL.interfaces[1]);
    let report = |running: &str| {
        format!(
            "------\n[0000:3b:00.0] : {}\n------\nFlashable partitions running on FPGA\n{running}\n\
             Flashable partitions installed in system\n{base}{shell}",
            U250_BASE.name
        )
    };
    assert_eq!(read(&report(&base)).unwrap(), ["0000:3b:00.0 u250 base-shell-only 807a"]);
    assert_eq!(read(&report(&(base.clone() + &shell))).unwrap(), ["0000:3b:00.0 u250 ready a888"]);
    let unlisted = partition("acme_x9_base_1", &"1".repeat(32), &"2".repeat(32));
    assert_eq!(read(&report(&unlisted)).unwrap(), ["0000:3b:00.0 x9 ready 2222"]);
    assert!(read(&report(&base.replace("7aa787", "\n7aa787"))).unwrap_err().contains("wrapped"));
}

#[test]
fn json_reports_of_one_device_are_read() {
    let partition = |shell: kit::Shell| json!({"vbnv": shell.name, "logic-uuid": shell.logic, "interface-uuid": shell.interfaces.last(), "id": "0x0"});
    let managed = |partitions| {
        let platform = json!({"bdf": "0000:3b:00.0", "current_shell": partition(U250_BASE), "current_partitions": partitions});
        json!({"schema_version": {}, "devices": [{"device_id": "0000:3b:00.0", "platform": platform}]}).to_string()
    };
    assert_eq!(read(&managed(json!(""))).unwrap(), ["0000:3b:00.0 u250 base-shell-only 807a"]);
    assert_eq!(
        read(&managed(json!([partition(U250_SHELL)]))).unwrap(),
        ["0000:3b:00.0 u250 ready a888"]
    );
    let region = json!({"static_region": {"vbnv": U55C.name, "logic_uuid": U55C.logic}});
    let user = json!({"schema_version": {}, "devices": [{"device_id": "0000:65:00.1", "platforms": [region]}]});
    assert_eq!(read(&user.to_string()).unwrap(), ["0000:65:00.1 u55c ready b7ac"]);
}

#[test]
fn an_npu_of_a_new_name_goes_by_its_columns_and_a_new_architecture_by_nothing() {
    let row = |cells: &str| {
        read(&format!("|BDF |Name |Architecture |Topology |\n|[0000:c2:00.1] |{cells} |")).unwrap()
    };
    assert_eq!(row("NPU Gorgon Point 2 |aie2p |6x8"), ["0000:c2:00.1 npu4 ready 8"]);
    assert_eq!(row("NPU Strix Halo |aie2p |6x8"), ["0000:c2:00.1 npu5 ready 8"]);
    assert_eq!(row("Newer |aie2p |6x4"), ["0000:c2:00.1 npu ready 4"]);
    assert_eq!(row("Newest |aie4 |6x3"), ["0000:c2:00.1 npu ready"]);
}

const TABLE: &str = "\
Devices present
BDF             :  Shell                            Platform UUID                         Device ID       Device Ready*
-----------------------------------------------------------------------------------------------------------------------
[0000:3b:00.1]  :  xilinx_u50_gen3x16_xdma_base_5   44654095-25B4-C06A-EC6D-0B479D3FEBE8  user(inst=128)  Yes
[0000:af:00.1]  :  xilinx_u200_xdma_201830_2        0x5d1211e8                            user(inst=129)  No
[0000:d8:00.1]  :  xilinx_u55c_gen3x16_xdma_base_3  97088961-FEAE-DA91-52A2-1D9DFD63CCEF  user(inst=130)  No
";

const LIST: &str = "\
INFO: Found total 3 card(s), 1 are usable
 [0] 0000:3b:00.1 xilinx_u50_gen3x16_xdma_201920_3(ID=0xf465b0a3ae8c64f6) user(inst=128)
*[1] 0000:af:00.1 xilinx_u200_xdma_201830_2(ts=0x5d1211e8) user(inst=129)
*[2] 0000:d8:00.1 xilinx_u280_xdma_201920_3(ID=0x5e278820) user(inst=130)
";

#[test]
fn a_report_wrapped_at_any_width_is_read_right_or_refused() {
    for report in [TABLE, LIST, &TABLE.replace("  :  ", " |").replace("\n[", "\n|[")] {
        let whole = read(report).unwrap();
        assert_eq!(
            whole.iter().map(|device| device.contains(" ready ")).collect::<Vec<_>>(),
            [true, false, false]
        );
        for width in 20..130 {
            let lines = report.lines().flat_map(|line| line.as_bytes().chunks(width));
            let wrapped = lines.map(String::from_utf8_lossy).collect::<Vec<_>>().join("\n");
            if let Ok(devices) = read(&wrapped) {
                assert_eq!(devices, whole, "{wrapped}");
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_report_with_line_ends_lost_or_added_is_read_right_or_refused(
        report in prop::sample::select(&[TABLE, LIST][..]),
        joins in prop::collection::vec(any::<bool>(), 6),
        breaks in prop::collection::vec(any::<prop::sample::Index>(), 0..3),
    ) {
        let ends = joins.iter().map(|&is_joined| if is_joined { " " } else { "\n" });
        let mut pasted: String = report.lines().zip(ends).flat_map(<[&str; 2]>::from).collect();
        let spaces: Vec<usize> = pasted.match_indices(' ').map(|(at, _)| at).collect();
        for at in breaks.iter().map(|index| *index.get(&spaces)) {
            pasted.replace_range(at..=at, "\n");
        }
        if let Ok(devices) = read(&pasted) {
            prop_assert_eq!(devices, read(report).unwrap(), "{}", pasted);
        }
    }
}

#[test]
fn one_bad_file_in_a_folder_is_named_and_hides_no_other() {
    let desk = Desk::new();
    desk.write("hosts/good.txt", TABLE);
    desk.write("hosts/empty.txt", "");
    Xclbin::new(&U50, &["vadd"]).write(desk.path("a.xclbin"));
    desk.run("scan a.xclbin --cards hosts")
        .exits(0)
        .prints(&["1 compatible"])
        .complains(&["empty.txt: it is empty"]);
    desk.run("check a.xclbin --cards hosts")
        .exits(2)
        .prints(&["failed: 1 inventory could not be read"]);
    let inventory = Inventory::from_files([desk.path("hosts")], &Config::default()).unwrap();
    assert_eq!((inventory.devices[0].state, inventory.warnings.len()), (State::Ready, 1));
}
