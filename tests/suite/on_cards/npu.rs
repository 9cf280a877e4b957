//! Host programs on a virtual NPU, under XRT 2.25. XRT 2.13 knows no NPU.

use kit::companions::mlir_aie;
use kit::instructions::{Channel, Stream, Transfer};
use kit::{VirtualHost, Xrt, needs};

use super::on_cards;
use crate::support::run;

/// Returns a host with a Phoenix, and with an mlir-aie host program as `host`.
fn phoenix() -> VirtualHost {
    let host = VirtualHost::on(Xrt::New);
    host.npu(kit::fixtures::NPU);
    let source = kit::project().join("tests/programs/npu_host.cpp");
    run(host.command("c++").arg(source).args(["-o", "host"]).args(kit::XRT_FLAGS)).exits(0);
    host
}

fn second_words(host: &VirtualHost, event: &str) -> Vec<String> {
    host.journal(event).into_iter().map(|line| line[1].clone()).collect()
}

#[test]
fn an_mlir_aie_host_gets_its_design_with_its_instructions() {
    needs!(VirtualCards);
    let host = phoenix();
    for (folder, hw_gen, size) in [("gemm/npu1", 3, 11), ("gemm/npu2", 4, 12), ("conv/npu1", 3, 21)]
    {
        mlir_aie(hw_gen.into(), size as usize)
            .write(host.path(&format!("builds/{folder}/final.xclbin")));
        kit::write(
            host.path(&format!("builds/{folder}/insts.bin")),
            Stream::vadd(hw_gen, size).long(),
        );
    }
    run(&mut on_cards(&host, "run builds -- ./host {xclbin} {insts}")).exits(2);
    for design in ["gemm", "conv"] {
        let words = format!("run --design {design} builds -- ./host {{xclbin}} {{insts}}");
        run(&mut on_cards(&host, &words)).exits(0);
    }

    let eighth = Stream::new(3).transfer(Channel::Read0, Transfer::new(7, 1));
    kit::write(host.path("builds/conv/npu1/insts.bin"), eighth.long());
    let refused = run(&mut on_cards(&host, "run --design conv builds -- ./host {xclbin} {insts}"));
    refused.exits(1).complains(&["use buffer 7", "declares only 5"]);
    assert_eq!(second_words(&host, "execute"), ["11", "21"]);
}

#[test]
fn the_virtual_npu_fails_an_overrun_and_a_buffer_of_the_wrong_kind() {
    needs!(VirtualCards);
    let host = phoenix();
    mlir_aie(3, 0).write(host.path("final.xclbin"));
    // The program's buffers hold 1,024 numbers.
    for (numbers, variant, status) in [
        (1024, "", 0),
        (1024, "bytes", 0),
        (1025, "", 1),
        (8, "plain-stream", 1),
        (8, "cacheable-data", 1),
    ] {
        kit::write(host.path("insts.bin"), Stream::vadd(3, numbers).long());
        run(host.command("./host").args(["final.xclbin", "insts.bin", variant])).exits(status);
    }
    assert_eq!(second_words(&host, "fault"), ["overrun", "not-cacheable", "overrun"]);
}
