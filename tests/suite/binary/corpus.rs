//! Real public binaries.

use std::fs;

use kit::shells::F1;
use serde_json::{Value, json};

use crate::support::{Desk, column, corpus, verdicts};

fn desk() -> Option<Desk> {
    let desk = Desk::new();
    std::os::unix::fs::symlink(corpus()?, desk.path("corpus")).unwrap();
    Some(desk)
}

fn read(desk: &Desk, file: &str) -> Value {
    desk.json(&format!("info corpus/{file}"))["binaries"][0].take()
}

#[test]
fn every_binary_agrees_with_the_manifest() {
    let Some(desk) = desk() else { return };
    let manifest: Vec<Value> =
        serde_json::from_slice(&fs::read(desk.path("corpus/manifest.json")).unwrap()).unwrap();
    let binaries: Vec<&Value> =
        manifest.iter().filter(|entry| entry.get("xrt").is_some()).collect();
    let scan = desk.json("scan corpus");
    assert_eq!(scan["problems"], json!([]));
    assert!(
        column(&scan["warnings"], "message").iter().all(|words| words.contains("bytes follow"))
    );
    assert_eq!(scan["binaries"].as_array().unwrap().len(), binaries.len());

    for entry in binaries.into_iter().filter(|entry| !entry["xrt"].is_null()) {
        let file = entry["file"].as_str().unwrap();
        let xrt = &entry["xrt"];
        let binary = read(&desk, file);
        let count = |list: &Value| list.as_array().unwrap().len();
        let brief = |kernel: &Value| {
            assert!(count(&kernel["compute_units"]) > 0, "{file}");
            json!({"name": kernel["name"], "args": count(&kernel["args"]), "ip_layout_units": count(&kernel["layout"])})
        };
        let kernels: Value = binary["kernels"].as_array().unwrap().iter().map(brief).collect();
        assert_eq!((&binary["uuid"], &kernels), (&xrt["uuid"], &xrt["kernels"]), "{file}");
        assert!(
            binary["platform"]
                .as_str()
                .unwrap()
                .starts_with(xrt["header_platform"].as_str().unwrap())
        );
        match file.split('/').next().unwrap() {
            "emulation" => assert_eq!(
                [&binary["target"], &binary["emulation_processor"]],
                ["sw_emu", "x86_64"]
            ),
            family => assert_eq!([&binary["family"], &binary["target"]], [family, "hw"], "{file}"),
        }
    }
}

#[test]
fn the_oddities_of_real_files_are_read_right() {
    let Some(desk) = desk() else { return };
    for (file, pointer, expected) in [
        (
            "aws/vector_add-2018.3.awsxclbin",
            "/platform",
            json!("xilinx_aws-vu9p-f1-04261818_dynamic_5_0"),
        ),
        ("aws/vector_add-null-uuid.awsxclbin", "/defect/rule", json!("null-uuid")),
        ("aws/vector_add-null-uuid.awsxclbin", "/kernels/0/compute_units", json!(["vector_add_1"])),
        ("aws/xdnn-v3.xclbin", "/afi", json!("agfi-0a0f092b494c89039")),
        ("aws/xdnn-v3.xclbin", "/shell", json!(F1.name)),
        ("aws/xdnn-2017.awsxclbin", "/size", json!(7302)),
        ("aws/vdot-2020.1.awsxclbin", "/kernels/0/layout/0/base_address", json!(0x20000)),
        (
            "aws/vdot-2020.1.awsxclbin",
            "/clocks/4",
            json!({"name": "KERNEL_CLK", "kind": "kernel", "mhz": 500}),
        ),
        (
            "edge/kv260-nlp-smartvision.xclbin",
            "/platform",
            json!("xilinx_kv260_ispMipiRx_rpiMipiRx_DP_kv260_ispMipiRx_rpiMipiRx_DP_1_0"),
        ),
        ("edge/kv260-smartcam.xclbin", "/has_bitstream", json!(false)),
        ("edge/kv260-smartcam.xclbin", "/system_clocks/1/default_mhz", json!(299.997)),
        ("emulation/vdot-f1.xclbin", "/platform", json!(F1.platform)),
        ("emulation/vdot-f1.xclbin", "/kernels/0/compute_units", json!(["vdot_1", "vdot_2"])),
        (
            "emulation/vec_add-xclbin0.xclbin",
            "/kernels/0/args/0/type",
            json!("class ap_uint<512>*"),
        ),
        ("emulation/vec_add-xclbin0.xclbin", "/format", json!("xclbin0")),
        ("npu/validate-npu4.xclbin", "/part", json!(null)),
        ("npu/validate-npu4.xclbin", "/kernels/0/placeholder", json!(true)),
        (
            "npu/preemption-4x8-npu4.xclbin",
            "/aie",
            json!({"columns": 8, "operations_per_cycle": 2048, "hw_gen": 4, "generation": "aie2p", "evidence": "metadata"}),
        ),
    ] {
        assert_eq!(read(&desk, file).pointer(pointer), Some(&expected), "{file} {pointer}");
    }
    desk.run("scan corpus")
        .exits(0)
        .prints(&["vec_add_kernel incompatible (format): too old to load"]);
}

#[test]
fn info_shows_what_xclbinutil_shows() {
    let Some(desk) = desk() else { return };
    let shown = desk.run("info corpus/emulation/smith_waterman-2018.3.xclbin").exits(0).out;
    let report =
        fs::read_to_string(desk.path("corpus/info/smith_waterman-2018.3.sw_emu.info")).unwrap();
    let labels = [
        "UUID",
        "Kernels",
        "Board",
        "Board Vendor",
        "Board Name",
        "Created",
        "Port",
        "Argument",
        "Instance",
        "Range (bytes)",
        "Register Offset",
        "Sections",
        "Version",
    ];
    let facts = report
        .lines()
        .filter_map(|line| line.trim().split_once(':'))
        .filter(|(label, _)| labels.contains(label));
    // The report joins a platform's version with a dot, and runs a tool's version and date together.
    let words: Vec<String> = facts
        .flat_map(|(_, value)| value.split([' ', ',', '(', ')']))
        .map(|word| word.to_lowercase().replace('.', "_"))
        .collect();
    let shown = shown.to_lowercase().replace('.', "_");
    let missing: Vec<&String> = words
        .iter()
        .filter(|word| !shown.contains(*word) && !["-", "sw", "build:"].contains(&word.as_str()))
        .collect();
    assert!(words.len() > 40 && missing.is_empty(), "{missing:?}\n{shown}");
}

#[test]
fn aws_binaries_fit_by_board() {
    let Some(desk) = desk() else { return };
    let names = [
        "xilinx_aws-vu9p-f1_dynamic-shell",
        "xilinx_aws-vu9p-f1_nodma-shell-v09142114_202120_1",
        "xilinx_aws-vu47p-f2_xdma-shell-v04052421_202410_1",
    ];
    for (slot, name) in [F1.name].into_iter().chain(names).enumerate() {
        desk.host.card(&format!("0000:00:1{slot}.0"), &kit::Shell { name, ..F1 });
    }
    for file in ["hls4ml.awsxclbin", "vector_add-2018.3.awsxclbin", "xdnn-v3.xclbin"] {
        let found = verdicts(&desk.json(&format!("scan corpus/aws/{file}")));
        assert_eq!(
            found,
            ["compatible", "compatible", "compatible", "incompatible"]
                .map(|verdict| format!("{verdict} platform-name"))
        );
    }
    let all = desk.json("scan corpus --device 00:10.0");
    assert_eq!(
        column(&all["matches"], "verdict")
            .iter()
            .filter(|verdict| *verdict == "compatible")
            .count(),
        7
    );
}

#[test]
fn edge_binaries_are_for_their_own_board() {
    let Some(desk) = desk() else { return };
    let on = |board: &str| {
        column(&desk.json(&format!("scan corpus/edge --shell {board}"))["matches"], "verdict")
    };
    let yes = "compatible";
    let no = "incompatible";
    assert_eq!(on("kv260"), [yes, yes, yes, yes, no]);
    assert_eq!(on("vck190"), [no, no, no, no, yes]);
    assert_eq!(on("zcu104"), [no; 5]);
}

#[test]
fn npu_binaries_fit_by_columns_and_generation() {
    let Some(desk) = desk() else { return };
    desk.host.npu("0000:c5:00.1", "0x1502", "0x00");
    desk.host.npu("0000:c6:00.1", "0x17f0", "0x11");
    let fits = "compatible npu-columns";
    let wrong = "incompatible npu-generation";
    for (file, expected) in [
        // The corpus has its code zeroed, and this one has no `hw_gen` either.
        ("color_detect-npu1", ["unknown npu-generation"; 2]),
        ("mobilenet-npu4", [wrong, "unknown npu-generation"]),
        ("preemption-4x8-npu4", ["incompatible npu-columns", fits]),
        ("validate-npu1", [fits, wrong]),
        ("validate-npu4", [wrong, fits]),
    ] {
        assert_eq!(
            verdicts(&desk.json(&format!("scan corpus/npu/{file}.xclbin"))),
            expected,
            "{file}"
        );
    }
    desk.run("find --kernel DPU_PDI_0 corpus --device npu1")
        .exits(0)
        .prints(&["validate-npu1.xclbin"]);
    desk.run("find --kernel vadd corpus/npu")
        .exits(1)
        .complains(&["no binary holds kernel `vadd`"]);
}

#[test]
fn emulation_binaries_fit_their_own_emconfig() {
    let Some(desk) = desk() else { return };
    for (folder, fitting) in
        [("f1", vec!["corpus/emulation/vdot-f1.xclbin"]), ("ku3", vec![]), ("u200", vec![])]
    {
        let report =
            desk.json(&format!("scan corpus --cards corpus/emconfig/{folder}/emconfig.json"));
        let pairs = column(&report["matches"], "binary")
            .into_iter()
            .zip(column(&report["matches"], "verdict"));
        let found: Vec<String> =
            pairs.filter(|(_, verdict)| verdict != "incompatible").map(|(path, _)| path).collect();
        assert_eq!(found, fitting);
    }
}

#[test]
fn the_catalog_agrees_with_the_table_of_published_shells() {
    let Some(corpus) = corpus() else { return };
    let table = fs::read_to_string(corpus.with_file_name("shells.csv")).unwrap();
    let catalog = Desk::new().json("shells");
    let text = |value: &Value| match value {
        Value::Array(items) => {
            items.iter().map(|item| item.as_str().unwrap()).collect::<Vec<_>>().join(" ")
        }
        Value::Number(number) => number.to_string(),
        other => other.as_str().unwrap_or_default().to_owned(),
    };
    assert!(table.lines().count() > 15);
    for row in table.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
        let shell = catalog["shells"]
            .as_array()
            .unwrap()
            .iter()
            .find(|shell| shell["name"] == row[1])
            .unwrap();
        let fields = [
            "board",
            "name",
            "platform",
            "interface_uuid",
            "logic_uuids",
            "rom_timestamp",
            "needs_base",
        ];
        let mut expected = row[..7].to_vec();
        // The table leaves out some platforms' names, and repeats a name that a shell shares.
        let platform = text(&shell["platform"]);
        expected[2] = if row[2] == row[1] || row[2].is_empty() { &platform } else { row[2] };
        assert_eq!(fields.map(|field| text(&shell[field])).to_vec(), expected);
    }
}

#[test]
fn the_catalog_agrees_with_every_real_binary_and_report_that_names_a_platform() {
    let Some(desk) = desk() else { return };
    // Each real file gives a platform, its interface UUID and its ROM timestamp.
    let mut real_files: Vec<(String, Option<String>, String)> = Vec::new();
    for file in fs::read_dir(desk.path("corpus/info")).unwrap() {
        let report = fs::read_to_string(file.unwrap().path()).unwrap();
        let field = |label| {
            report.lines().find_map(|line| Some(line.trim().strip_prefix(label)?.trim().to_owned()))
        };
        let platform = field("Platform VBNV:");
        let timestamp = field("Feature ROM TimeStamp:");
        real_files.push((platform.unwrap(), field("UUID (IINTF):"), timestamp.unwrap()));
    }
    for binary in desk.json("info corpus")["binaries"].as_array().unwrap() {
        let interface = binary["interface_uuids"][0].as_str().map(str::to_owned);
        real_files.push((
            binary["platform"].as_str().unwrap().into(),
            interface,
            binary["rom_timestamp"].to_string(),
        ));
    }
    let catalog = desk.json("shells");
    let mut compared = 0;
    for shell in
        catalog["shells"].as_array().unwrap().iter().filter(|shell| shell["family"] == "alveo")
    {
        for (platform, interface, timestamp) in &real_files {
            if shell["name"] == **platform || shell["platform"] == **platform {
                assert_eq!(shell["interface_uuid"].as_str(), interface.as_deref(), "{platform}");
                assert_eq!(
                    shell["rom_timestamp"].as_u64().unwrap_or(0).to_string(),
                    *timestamp,
                    "{platform}"
                );
                compared += 1;
            }
        }
    }
    assert!(compared >= 11, "{compared}");
}
