//! Devices that are selected for, and not programmed: edge boards and emulated devices.

use kit::shells::U50;
use kit::{Shell, Xclbin};
use serde_json::json;

use crate::support::{Desk, column, run, verdicts};

const KRIA: Shell = Shell::timestamped("xilinx_kv260_base_202310_1", "xck26", 0);

#[test]
fn an_edge_board_is_found_and_selected_for() {
    let desk = Desk::new();
    let binary = Xclbin::new(&KRIA, &["dpu"]);
    desk.host.edge_board("xilinx:kv260:base:202310.1", &binary.uuid_text());
    let board = &desk.json("devices")["devices"][0];
    assert_eq!(
        [&board["id"], &board["family"], &board["loaded_uuids"][0]],
        ["zocl:0", "edge", &binary.uuid_text()]
    );
    assert_eq!(desk.judge(&binary.clone().ps_kernel(62)), ["incompatible elf-machine"]);
    assert_eq!(desk.judge(&binary.clone().ps_kernel(183)), ["compatible platform-name"]);
    desk.run("run --kernel dpu one.xclbin -- echo {bdf} {index}").exits(0).prints(&["zocl:0 0"]);
    desk.judge(&binary);
    desk.run("load one.xclbin").exits(0).prints(&["already_loaded"]);
    let config = xclmatch::Config::load(Some("/dev/null".as_ref()), Some(&desk.host.root)).unwrap();
    let request = xclmatch::Request::new("dpu").path(desk.path("one.xclbin")).config(config);
    let loaded = request.load_with(|download| Ok((download.device().address, download.index())));
    assert_eq!(*loaded.unwrap().into_iter().next().unwrap(), (None, 0));
    desk.write("sys/firmware/devicetree/base/compatible", "xlnx,zynq-7000\0");
    let binary = Xclbin { part: "xc7z020".into(), ..binary };
    assert_eq!(desk.judge(&binary.ps_kernel(183)), ["incompatible elf-machine"]);
}

#[test]
fn emulation_replaces_the_cards_and_goes_by_mode_name_and_processor() {
    let desk = Desk::with_card(&U50);
    let binary = || Xclbin::new(&U50, &["vadd"]);
    let other = Xclbin { platform: "xilinx_u280_xdma_201920_3".into(), ..binary() };
    let all = [
        binary(),
        binary().sw_emu(62),
        Xclbin { mode: 4, ..binary() },
        binary().sw_emu(183),
        other.sw_emu(62),
    ];
    for (index, binary) in all.iter().enumerate() {
        binary.write(desk.path(format!("bins/{index}")));
    }
    let emulating = |mode, words| {
        let folder = kit::project().join("fixtures/reports");
        run(desk.command(words).env("XCL_EMULATION_MODE", mode).env("EMCONFIG_PATH", folder))
    };
    let target = "incompatible target";
    let fits = "compatible platform-name";
    let scan = |mode| verdicts(&emulating(mode, "scan bins --json --device emu:1").json());
    assert_eq!(
        scan("sw_emu"),
        [target, fits, target, "incompatible elf-machine", "incompatible platform-name"]
    );
    assert_eq!(scan("hw_emu"), [target, target, fits, target, target]);
    assert_eq!(
        column(&emulating("sw_emu", "devices --json").json()["devices"], "id"),
        ["emu:0", "emu:1"]
    );
    emulating("hw_emu", "run --kernel vadd bins --device emu:1 -- echo {xclbin} {index}")
        .exits(0)
        .prints(&["bins/2 1"]);

    let lost = run(desk.command("devices --json").env("XCL_EMULATION_MODE", "sw_emu"));
    assert_eq!(
        lost.exits(0).complains(&["emconfig.json", "set EMCONFIG_PATH"]).json()["devices"],
        json!([])
    );
}
