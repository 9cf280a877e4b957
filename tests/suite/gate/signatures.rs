//! Kernels as their sources declare them, as Vitis records them, and as XRT names their units.

use kit::shells::{U50, U55C};
use kit::{Kernel, Xclbin};

use crate::support::{Desk, run};

fn mover(stream: &str) -> Kernel {
    Kernel::new("mm2s").args(&[
        "void* in_r",
        &format!("hls::stream<{stream}>& m2s"),
        "unsigned int samples",
    ])
}

#[test]
fn a_declaration_is_taken_as_its_source_has_it() {
    let desk = Desk::with_card(&U50);
    Xclbin::holding(&U50, [mover("ap_axis<32, 0, 0, 0>, 0")]).write(desk.path("a.xclbin"));
    let status = |declaration: &str| run(desk.command("check a.xclbin -k").arg(declaration)).code;
    for taken in [
        "mm2s(ap_uint<DWIDTH> *in, hls::stream<axis> &m2s, unsigned int samples)",
        "mm2s(const int in[1024], int samples)",
        "mm2s(data_t* __restrict__ in, STREAM_T& m2s, count_t samples);",
        "extern \"C\" {\r\nvoid mm2s(int* in, // what is read, (all) of it\r\n\t/* out */ hls::stream<pkt>& m2s,\r\n unsigned samples\r\n) {\r\n#pragma HLS x(\r\n",
        "__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void mm2s(__global int* in, uint samples)",
        "mm2s:{mm2s_1}(void*, unsigned)",
    ] {
        assert_eq!(status(taken), Some(0), "{taken}");
    }
    for refused in [
        "mm2s(int* out, unsigned samples)",
        "mm2s(int* in, float samples)",
        "mm2s(int* in, long samples)",
        "mm2s(int* in, count_t* samples)",
        "mm2s(int* in, unsigned samples, hls::stream<axis>& m2s)",
        "mm2s(int* in, hls::stream<axis>& m2s)",
        "mm2s(int* in)",
    ] {
        assert_eq!(status(refused), Some(1), "{refused}");
    }
}

#[test]
fn a_kernel_may_be_named_with_its_units() {
    let desk = Desk::with_card(&U50);
    Xclbin::holding(&U50, [Kernel::new("cmac_0").units(2)]).write(desk.path("b/two.xclbin"));
    desk.run("find b -k cmac_0:{cmac_0_1}").exits(0).prints(&["b/two.xclbin"]);
    desk.run("check b -k cmac_0:{cmac_0_1,cmac_0_2}").exits(0);
    desk.run("find b -k cmac_0:{cmac_0_3}")
        .exits(1)
        .complains(&["no unit cmac_0_3; it has cmac_0_1, cmac_0_2"]);
    Xclbin::new(&U50, &["cmac_0"]).write(desk.path("b/one.xclbin"));
    desk.run("check b -k cmac_0:{cmac_0_2}").exits(1).prints(&["b/one.xclbin: cmac_0 has no unit"]);
}

#[test]
fn what_no_host_passes_breaks_no_host() {
    let desk = Desk::new();
    let old = mover("ap_axis<32, 0, 0, 0>, 0");
    let mut new = mover("hls::axis<ap_int<32>, 0, 0, 0>, 0");
    new.args.push(("hls::stream<int>&".into(), "debug".into()));
    Xclbin::holding(&U50, [old.clone()]).write(desk.path("r/old"));
    Xclbin::holding(&U50, [new.clone()]).write(desk.path("new"));
    desk.run("diff r/old new").exits(0).prints(&["hls::axis"]);
    Xclbin::holding(&U55C, [new]).write(desk.path("r/u55c"));
    desk.run(&format!("check r --shell {} --shell {}", U50.name, U55C.name)).exits(0);

    // Before Vitis 2020.1, a binary had the types of the source.
    let typed = old.clone().args(&["int* in_r", "hls::stream<int>& m2s", "int samples"]);
    Xclbin::holding(&U50, [typed]).write(desk.path("typed"));
    desk.run("diff typed r/old").exits(0);

    // A stream that goes takes the place from the arguments after it.
    Xclbin::holding(&U50, [old.args(&["void* in_r", "unsigned int samples"])])
        .write(desk.path("new"));
    desk.run("diff r/old new").exits(1).prints(&["(changed-arguments)"]);
}
