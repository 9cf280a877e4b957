//! The content of `fixtures/bins`, `fixtures/designs`, `fixtures/hosts` and `fixtures/pipeline`.

use std::path::Path;

use serde_json::json;

use crate::companions::mlir_aie;
use crate::instructions::Stream;
use crate::shells::{U50, U55C, U55C_OLD, U200, U250_BASE, U250_SHELL};
use crate::{Host, Kernel, Shell, VirtualHost, Xclbin, kind};

/// The folders of `fixtures` that [`write`] makes.
pub const FOLDERS: [&str; 4] = ["bins", "designs", "hosts", "pipeline"];

/// Four cards with three shells, of both kinds of identifier.
pub const MIXED: [(&str, Shell); 4] =
    [("0000:3b:00.1", U50), ("0000:5e:00.1", U50), ("0000:af:00.1", U200), ("0000:d8:00.1", U55C)];

/// Binaries whose names mislead, as they do in real folders.
pub fn binaries() -> [(&'static str, Xclbin); 6] {
    let vadd = |units| Kernel::new("vadd").units(units);
    let old = vadd(1).args(&["int* in1", "int* in2", "unsigned int size", "int* out"]);
    [
        ("final.xclbin", Xclbin::holding(&U50, [vadd(2)])),
        ("vadd_u50.xclbin", Xclbin::holding(&U200, [vadd(1)])),
        ("kernels.bin", Xclbin::holding(&U55C, [vadd(1), Kernel::new("vmul")])),
        ("fft.xclbin", Xclbin::new(&U250_SHELL, &["fft"])),
        (
            "old/vadd.xclbin",
            Xclbin { mhz: 250, built: 1_640_000_000, ..Xclbin::holding(&U55C_OLD, [old]) },
        ),
        ("test.xclbin", Xclbin::new(&U50, &["vadd"]).sw_emu(62)),
    ]
}

pub fn write_binaries(folder: &Path) {
    for (name, binary) in binaries() {
        binary.write(folder.join(name));
    }
}

/// Writes each of [`FOLDERS`] under `folder`.
pub fn write(folder: &Path) {
    write_binaries(&folder.join("bins"));
    let mixed = Host::new(folder.join("hosts/mixed"), "node1");
    for (address, shell) in &MIXED {
        mixed.card(address, shell);
    }

    let troubled = Host::new(folder.join("hosts/troubled"), "node2");
    troubled.card("0000:17:00.1", &U250_BASE);
    troubled
        .card("0000:3b:00.1", &U50)
        .set("xclbinuuid", "1c07625a-559f-773c-a91d-c15b0f47ad00")
        .in_use_by(4711);
    troubled.management("0000:65:00", "0xd000").set("mfg", "1");

    write_kv260(&folder.join("hosts/kv260"));
    write_designs(&folder.join("designs"));
    pipeline(195.4, 41_200).write(folder.join("pipeline/filter.xclbin"));
}

/// Returns three units that are joined by streams. Its clock has reached `mhz` of 300, and its filter takes
/// `luts` look-up tables.
pub fn pipeline(mhz: f64, luts: u32) -> Xclbin {
    let kernels = [
        Kernel {
            streams: &[("read_only", 0)],
            bank: 2,
            ..Kernel::new("write").args(&["int* out", "hls::stream<int>& s", "int size"])
        },
        Kernel {
            streams: &[("read_only", 1), ("write_only", 0)],
            bank: 1,
            ..Kernel::new("fir").args(&["int* taps", "hls::stream<int>& x", "hls::stream<int>& y"])
        },
        Kernel {
            streams: &[("write_only", 1)],
            ..Kernel::new("read").args(&["int* in", "hls::stream<int>& s", "int size"])
        },
    ];
    let unit = |name: &str, die: &str, luts: u32, dsps: u32| {
        let after = |stage, luts: u32| json!({"design_state": stage, "LUT": luts.to_string(), "DSP": dsps.to_string()});
        json!({"cu_name": name, "slr_resources": [die], "actual_resources": [after("synthesized", luts + 99), after("routed", luts)]})
    };
    let clock = json!({"orig_name": "kernel_00", "type": "SCALABLE", "spec_frequency": 300, "requested_frequency": 300, "achieved_frequency": mhz});
    let units = [
        unit("read_1", "SLR0", 1850, 0),
        unit("fir_1", "SLR1", luts, 512),
        unit("write_1", "SLR1", 2100, 0),
    ];
    let system = json!({"system_diagram_metadata": {
        "xsa": {"available_resources": {"LUT": "1182240", "REG": "", "DSP": "6840"}, "clocks": [clock]},
        "xclbin": {"user_regions": [{"compute_units": units}]},
    }});
    Xclbin { mhz: mhz as u16, ..Xclbin::holding(&U200, kernels) }
        .with(kind::SYSTEM, system.to_string())
}

/// Writes a board that has two apps installed, and runs the first.
fn write_kv260(root: &Path) {
    Host::new(root, "kria").edge_board("", "");
    let tree = root.join("sys/firmware/devicetree/base");
    crate::write(tree.join("compatible"), "xlnx,zynqmp-sk-kv260\0xlnx,zynqmp\0");
    crate::write(tree.join("fpga-full/firmware-name"), "kv260-nlp-smartvision.bit.bin\0");

    let platform = Shell::timestamped("xilinx_kv260_base_202310_1", "xck26", 0);
    let apps: [(&str, &[&str]); 2] = [
        ("kv260-nlp-smartvision", &["DPUCZDX8G"]),
        ("kv260-smartcam", &["DPUCZDX8G", "pp_pipeline_accel"]),
    ];
    for (app, kernels) in apps {
        let folder = root.join("lib/firmware/xilinx").join(app);
        let binary = Xclbin { mode: 0, ..Xclbin::new(&platform, kernels) }.without(kind::BITSTREAM);
        binary.write(folder.join(format!("{app}.xclbin")));
        crate::write(folder.join(format!("{app}.bit.bin")), "made-up firmware\n");
    }
}

/// Writes two mlir-aie designs for Strix, and one of them for Phoenix too.
fn write_designs(folder: &Path) {
    for (build, hw_gen, design) in
        [("phoenix/gemm", 3, 0), ("strix/gemm", 4, 0), ("strix/vadd", 4, 1)]
    {
        mlir_aie(hw_gen.into(), design).write(folder.join(build).join("final.xclbin"));
        crate::write(folder.join(build).join("insts.bin"), Stream::vadd(hw_gen, 64).long());
    }
}

/// Returns the mixed host as virtual cards, with the binaries in its `bins` folder.
pub fn mixed_host() -> VirtualHost {
    let host = VirtualHost::with(&MIXED);
    write_binaries(&host.path("bins"));
    host
}

pub const NPU: &str = "0000:c5:00.1";

/// Returns what the journal of the mixed host shows once every card has its `vadd`.
pub fn mixed_host_loaded() -> Vec<(String, String)> {
    let binaries = binaries();
    MIXED
        .iter()
        .zip([0, 0, 1, 2])
        .map(|((card, _), index)| ((*card).to_owned(), binaries[index].1.uuid_text()))
        .collect()
}
