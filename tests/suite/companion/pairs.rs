//! Which instructions are a binary's, by their names and by its routes.

use kit::NpuDesign;
use kit::companions::{mlir_aie, mlir_aie_of};
use kit::instructions::Channel::{Read0, Write1};
use kit::instructions::Step::{Describe, Raw, Start, Write};
use kit::instructions::{Stream, Transfer};

use crate::companion::instructions_and_models::{npu_with, owned};
use crate::support::{Desk, run};

fn plain(numbers: u32) -> Vec<u8> {
    Stream::vadd(4, numbers).long()
}

/// A traced build has one more channel, which writes buffer 4.
fn traced() -> Stream {
    Stream::vadd(4, 8).transfer(Write1, Transfer::new(4, 2048))
}

fn write_trace_build(desk: &Desk, name: &str) {
    let mut design = NpuDesign::new(1, 4);
    design.routes.push((0, Write1));
    mlir_aie_of(&design).write(desk.path(format!("b/{name}.xclbin")));
}

/// Checks each binary's instructions in the folder and in an archive, and when it is named alone.
fn assert_owned(desk: &Desk, expected: &[(&str, &str)]) {
    run(desk.program("tar").args(["czf", "b.tgz", "b"])).exits(0);
    for place in ["b", "b.tgz!/b"] {
        assert_eq!(owned(desk, place), Vec::from_iter(expected.iter().map(|(_, own)| *own)));
        for (binary, own) in expected {
            assert_eq!(owned(desk, &format!("{place}/{binary}.xclbin")), [*own], "{place}");
        }
    }
}

#[test]
fn a_channel_without_a_route_fails_check_and_stops_run() {
    let elsewhere =
        Stream::vadd(4, 8).step(Describe(1, 0, Transfer::new(0, 1))).step(Start(1, 0, Read0, 1));
    for (stream, channel) in [(traced(), "S2MM 1 of column 0"), (elsewhere, "MM2S 0 of column 1")] {
        for content in [stream.long(), stream.short(), stream.old().into()] {
            let desk = npu_with(&["final"], &[("insts.txt", content)]);
            desk.run("check b").exits(1).prints(&[channel, "no route", "faulty-instructions"]);
            desk.run("run b -- touch ran").exits(1).complains(&[channel]);
            assert!(!desk.path("ran").exists());
        }
    }
}

#[test]
fn routes_count_only_where_the_one_pdi_settles_them() {
    let sets_a_route = traced().step(Write(0x3_f014, 1 << 31));
    let loads_a_pdi = traced().step(Raw(vec![8, 0, 0, 0]));
    let is_not_understood = traced().step(Raw(vec![0x86, 8]));
    let uses_fewer = Stream::new(4).transfer(Read0, Transfer::new(0, 1));
    for stream in [sets_a_route, loads_a_pdi, is_not_understood, uses_fewer] {
        npu_with(&["final"], &[("insts.bin", stream.long())]).run("check b").exits(0);
    }

    let desk = npu_with(&[], &[("insts.bin", traced().long())]);
    let design = NpuDesign::new(1, 4);
    mlir_aie_of(&NpuDesign { pdis: vec![design.pdis[0].clone(); 2], ..design.clone() })
        .write(desk.path("b/final.xclbin"));
    desk.run("check b").exits(0);

    let whole = mlir_aie_of(&design).bytes();
    let place_of = |word: &[u8]| whole.windows(4).rposition(|bytes| bytes == word).unwrap();
    // One says that it has more commands than it has, and one lets control packets into its shim.
    for (place, word) in
        [(place_of(b"CDO\0") + 8, 1 << 20), (place_of(&0x3_f010u32.to_le_bytes()), 0x3_f000u32)]
    {
        let mut bytes = whole.clone();
        bytes[place..place + 4].copy_from_slice(&word.to_le_bytes());
        desk.write("b/final.xclbin", bytes);
        desk.run("check b").exits(0);
    }
}

#[test]
fn the_default_names_of_aiecc_and_of_a_trace_build_are_paired() {
    let files = [("insts_main_sequence.bin", plain(1)), ("insts_4096.bin", traced().long())];
    let desk = npu_with(&["aie"], &files);
    write_trace_build(&desk, "final_trace_4096");
    assert_owned(
        &desk,
        &[("aie", "insts_main_sequence.bin"), ("final_trace_4096", "insts_4096.bin")],
    );
    desk.run("check b").exits(0);
}

#[test]
fn the_routes_tell_whether_a_stream_is_the_plain_builds_or_the_traced_ones() {
    for (content, expected) in [
        (plain(8), [("final", "insts.bin"), ("final_trace", "")]),
        (traced().long(), [("final", ""), ("final_trace", "insts.bin")]),
        (traced().step(Raw(vec![0x86, 8])).long(), [("final", ""), ("final_trace", "")]),
    ] {
        let desk = npu_with(&["final"], &[("insts.bin", content)]);
        write_trace_build(&desk, "final_trace");
        assert_owned(&desk, &expected);
        assert!(!desk.run("check b").exits(1).prints(&["no-instructions"]).out.contains("faulty"));
    }

    // With the same routes nothing tells, however the files are dated.
    let desk = npu_with(&["final"], &[("insts.bin", plain(8))]);
    kit::Xclbin { built: 1_800_000_000, ..mlir_aie(4, 1) }.write(desk.path("b/final_trace.xclbin"));
    assert_owned(&desk, &[("final", ""), ("final_trace", "")]);
    desk.run("run b --design final -- echo {insts}").exits(1).complains(&["not plain", "--insts"]);
    desk.run("run b --design final --insts insts.bin -- echo {insts}")
        .exits(0)
        .prints(&["b/insts.bin"]);
}

#[test]
fn routes_rule_out_streams_whose_names_say_nothing() {
    let desk = npu_with(&["final"], &[("insts_a.bin", traced().long()), ("insts_b.bin", plain(8))]);
    assert_owned(&desk, &[("final", "insts_b.bin")]);
    desk.run("check b").exits(0);
    desk.run("run b --insts insts_a.bin -- true").exits(1).complains(&["no route"]);

    let desk = npu_with(&["conv"], &[("insts.bin", traced().long())]);
    write_trace_build(&desk, "gemm");
    assert_owned(&desk, &[("conv", ""), ("gemm", "insts.bin")]);
}

#[test]
fn one_binary_has_several_streams_and_run_takes_the_one_that_is_chosen() {
    let files = [
        ("gemm_m128.insts.bin", plain(128)),
        ("gemm_m256.insts.bin", plain(256)),
        ("gemm_big_m512.insts.bin", plain(512)),
    ];
    let desk = npu_with(&["gemm", "gemm_big"], &files);
    let both = "gemm_m128.insts.bin gemm_m256.insts.bin";
    assert_owned(&desk, &[("gemm", both), ("gemm_big", "gemm_big_m512.insts.bin")]);
    desk.run("check b").exits(0);

    desk.write("elsewhere.bin", plain(1));
    for place in ["b", "b.tgz"] {
        let job = |choice: &str, command: &str| {
            desk.run(&format!("run {place} --design gemm {choice} -- {command}"))
        };
        for choice in ["", "--insts gemm_*", "--insts *m64*"] {
            job(choice, "echo {insts}").exits(2).complains(&[&both.replace(' ', ", "), "--insts"]);
        }
        job("", "printenv XCLMATCH_INSTS").exits(2);
        job("", "true").exits(0);
        for choice in
            ["gemm_m256.insts.bin", "*m256*", "b/gemm_m256.insts.bin", "./b/gemm_m256.insts.bin"]
        {
            job(&format!("--insts {choice}"), "cmp {insts} b/gemm_m256.insts.bin").exits(0);
        }
        job("--insts elsewhere.bin", "cmp {insts} elsewhere.bin").exits(0);
        job("--insts b.tgz", "true").exits(1).complains(&["holds no instructions"]);
        job("--insts [", "true").exits(2).complains(&["no pattern"]);
    }

    desk.write("b/gemm_m256.insts.bin", traced().long());
    desk.run("check b").exits(1).prints(&["gemm_m256.insts.bin", "no route"]);
    desk.run("run b --design gemm --insts *256* -- true").exits(1).complains(&["no route"]);
    desk.run("run b --design gemm -- echo {insts}").exits(0).prints(&["gemm_m128.insts.bin"]);
}

#[test]
fn a_namesake_stays_the_default_beside_further_streams() {
    let desk =
        npu_with(&["gemm"], &[("gemm.insts.bin", plain(1)), ("gemm_m2.insts.bin", plain(2))]);
    desk.run("run b -- echo {insts}").exits(0).prints(&["b/gemm.insts.bin"]);
    desk.run("run b --insts *m2* -- echo {insts}").exits(0).prints(&["b/gemm_m2.insts.bin"]);
}

#[test]
fn a_renamed_kernel_is_known_by_its_arguments() {
    let desk = npu_with(&[], &[("small/insts.bin", plain(1))]);
    for (design, folder) in ["small", "large"].into_iter().enumerate() {
        let mut binary =
            kit::Xclbin { built: 1_700_000_000 + design as u64, ..mlir_aie(4, design) };
        binary.kernels[0].name = "gemm".into();
        binary.write(desk.path(format!("b/{folder}/final.xclbin")));
    }
    desk.run("find b --kernel gemm").exits(2).complains(&["2 designs", "large, small"]);
    desk.run("check b").exits(1).prints(&["large/final.xclbin", "no-instructions"]);
}
