//! `info` and `diff`.

use kit::shells::{U50, U55C};
use kit::{Kernel, Xclbin, kind};

use crate::support::{Desk, column};

#[test]
fn info_shows_each_units_banks_the_clocks_and_the_authors_pairs() {
    let desk = Desk::new();
    let clocks = r#"{"system_diagram_metadata": {"xsa": {"clocks": [{"orig_name": "ulp", "type": "SCALABLE",
        "spec_frequency": 300, "requested_frequency": "300", "achieved_frequency": 287.5}]}}}"#;
    Xclbin { signed: true, ..Xclbin::holding(&U50, [Kernel::new("vadd").units(2)]) }
        .with(kind::SYSTEM, clocks)
        .with(kind::KEY_VALUES, r#"{"key_values": [{"key": "commit", "value": "abc123"}]}"#)
        .write(desk.path("a"));
    desk.run("info a").exits(0).prints(&[
        "shell xilinx_u50_gen3x16_xdma_base_5",
        "signed yes",
        "built 2023-11-14 22:13:20 UTC",
        "Kernel vadd(int* in1, int* in2, int* out, unsigned int size)",
        "vadd_1 at 0x1400000, vadd_2 at 0x1410000",
        "2 out int* 0x28 M_AXI_GMEM vadd_1: DDR[0], vadd_2: DDR[1]",
        "1 DDR[1] DDR4 0x400000000 16 GiB yes 2-3 DDR[2] to DDR[3] DDR4 0x800000000 16 GiB each no",
        "DATA_CLK data 300",
        "287.5 achieved, 300 requested",
        "commit abc123",
    ]);
}

#[test]
fn diff_tells_what_breaks_from_what_does_not() {
    let vadd = || Kernel::new("vadd").args(&["int* a", "int* b", "int n"]).units(2);
    let with = |kernel: Kernel| Xclbin::holding(&U50, [kernel]);
    for (new, breaks, phrase) in [
        (Xclbin::holding(&U55C, [vadd()]), "card", "xilinx_u55c_gen3x16_xdma_base_3"),
        (Xclbin { mode: 4, ..with(vadd()) }, "card", "hw -> hw_emu"),
        (Xclbin { uuid: Some(0), ..with(vadd()) }, "card", "all zeros"),
        (with(Kernel::new("vmul")), "host", "kernel vadd removed"),
        (with(vadd().args(&["int* b", "int* a", "int n"])), "host", "`a` moved to position 1"),
        (with(vadd().args(&["int* a", "float* b", "int n"])), "host", "int* -> float*"),
        (with(vadd().args(&["int* a", "int* b"])), "host", "`int n` removed"),
        (with(vadd().args(&["int* a", "int* b", "int n", "int m"])), "host", "`int m` added"),
        (with(vadd().units(1)), "host", "vadd_1, vadd_2 -> vadd_1"),
        (with(Kernel { bank: 2, ..vadd() }), "host", "memory of vadd_1.a DDR[0] -> DDR[2]"),
        (
            with(Kernel { bank: 2, ..vadd().args(&["int* x", "int* y", "int n"]) }),
            "host",
            "DDR[0] -> DDR[2]",
        ),
        (with(vadd().units(3)), "nothing", "vadd_3"),
        (
            with(vadd().args(&["void* first", "const int* b", "int32_t n"])),
            "nothing",
            "renamed from `a` to `first`",
        ),
        (Xclbin::holding(&U50, [vadd(), Kernel::new("fft")]), "nothing", "kernel fft added"),
        (Xclbin { mhz: 250, ..with(vadd()) }, "nothing", "300 MHz -> 250 MHz"),
        (
            Xclbin { platform: "xilinx_u50_gen3x16_xdma_5_202220_1".into(), ..with(vadd()) },
            "nothing",
            "202220_1",
        ),
    ] {
        let desk = Desk::new();
        with(vadd()).write(desk.path("a"));
        new.write(desk.path("b"));
        let code = if breaks == "nothing" { 0 } else { 1 };
        desk.run("diff a b").exits(code).prints(&[phrase]);
        assert_eq!(
            column(&desk.run("diff a b --json").exits(code).json()["changes"], "breaks")[0],
            breaks,
            "{phrase}"
        );
    }
    let desk = Desk::mixed();
    desk.run("diff bins/final.xclbin bins/final.xclbin").exits(0).prints(&["No difference"]);
    desk.run("diff bins bins/final.xclbin").exits(2).complains(&["it holds 6 binaries"]);
}
