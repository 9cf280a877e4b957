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
    assert_eq!((&scan["problems"], &scan["warnings"]), (&json!([]), &json!([])));
    assert_eq!(scan["binaries"].as_array().unwrap().len(), binaries.len());

    for entry in binaries.into_iter().filter(|entry| !entry["xrt"].is_null()) {
        let (file, xrt) = (entry["file"].as_str().unwrap(), &entry["xrt"]);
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
            json!({"columns": 8, "operations_per_cycle": 2048, "hw_gen": 4}),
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
        "Static UUID",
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
fn aws_binaries_fit_by_board_and_shell_version() {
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
            ["compatible", "unknown", "incompatible", "incompatible"]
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
fn edge_binaries_fit_by_their_whole_platform_name() {
    let Some(desk) = desk() else { return };
    desk.host
        .edge_board("xilinx_kv260_ispMipiRx_rpiMipiRx_DP_kv260_ispMipiRx_rpiMipiRx_DP_1_0", "");
    let found = verdicts(&desk.json("scan corpus/edge"));
    assert_eq!(
        found,
        ["unknown", "compatible", "unknown", "unknown"]
            .map(|verdict| format!("{verdict} platform-name"))
    );
}

#[test]
fn npu_binaries_fit_by_columns_and_generation() {
    let Some(desk) = desk() else { return };
    desk.host.npu("0000:c5:00.1", "0x1502", "0x00");
    desk.host.npu("0000:c6:00.1", "0x17f0", "0x11");
    let (fits, doubt) = ("compatible npu-columns", "unknown npu-generation");
    assert_eq!(
        verdicts(&desk.json("scan corpus/npu")),
        [doubt, doubt, "incompatible npu-columns", fits, fits, doubt, doubt, fits]
    );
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
        expected[2] = if row[2] == row[1] { "" } else { row[2] };
        assert_eq!(fields.map(|field| text(&shell[field])).to_vec(), expected);
    }
}

#[test]
fn the_catalog_agrees_with_the_real_reports() {
    let Some(desk) = desk() else { return };
    let catalog = desk.json("shells");
    for name in ["u200-201830_2", "u250-201830_2", "u280-201920_3", "u50-201920_3", "u50-202210_1"]
    {
        let report = fs::read_to_string(desk.path(format!("corpus/info/{name}.hw.info"))).unwrap();
        let field =
            |label| report.lines().find_map(|line| line.trim().strip_prefix(label)).map(str::trim);
        let platform = field("Platform VBNV:").unwrap();
        let mut shells = catalog["shells"].as_array().unwrap().iter();
        let shell = shells
            .find(|shell| shell["name"] == platform || shell["platform"] == platform)
            .unwrap();
        assert_eq!(shell["interface_uuid"].as_str(), field("UUID (IINTF):"));
        assert_eq!(
            shell["rom_timestamp"].as_u64().unwrap_or(0).to_string(),
            field("Feature ROM TimeStamp:").unwrap()
        );
    }
}
