//! Instruction streams, NPU programs and Vitis AI models.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use kit::companions::{field, in_hex, mlir_aie, model, program, root_subgraph, stream, varint};
use kit::needs;
use proptest::prelude::*;

use crate::load::kria::metadata_only;
use crate::support::{Desk, XCLMATCH, column, run, seeded};

const B3136: u64 = 0x101000016010406;
const B4096: u64 = 0x101000016010407;

/// Returns a host with a Strix NPU, and these files in `b`. The binaries are designs of their own.
pub fn npu_with(binaries: &[&str], files: &[(&str, Vec<u8>)]) -> Desk {
    let desk = Desk::new();
    desk.host.npu("0000:c5:00.1", "0x17f0", "0x10");
    for (design, name) in binaries.iter().enumerate() {
        mlir_aie(4, design).write(desk.path(format!("b/{name}.xclbin")));
    }
    for (name, content) in files {
        desk.write(format!("b/{name}"), content);
    }
    desk
}

/// The names of each binary's companions.
pub fn owned(desk: &Desk, path: &str) -> Vec<String> {
    let report = desk.json(&format!("scan {path}"));
    let names = |binary: &serde_json::Value| {
        let paths = column(&binary["companions"], "path");
        paths.iter().map(|path| path.rsplit('/').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    report["binaries"].as_array().unwrap().iter().map(names).collect()
}

#[test]
fn each_binary_gets_its_own_instructions_or_none() {
    let layouts: [(&[&str], &[&str], &[&str]); 9] = [
        (&["final"], &["insts.bin"], &["insts.bin"]),
        (&["aie"], &["sequence.dat"], &["sequence.dat"]),
        (
            &["conv", "gemm"],
            &["conv.insts.txt", "gemm.insts.bin"],
            &["conv.insts.txt", "gemm.insts.bin"],
        ),
        (
            &["final_g_512", "final_g_64"],
            &["insts_g_512.txt", "insts_g_64.bin"],
            &["insts_g_512.txt", "insts_g_64.bin"],
        ),
        (&["conv", "gemm"], &["gemm.insts.bin"], &["", "gemm.insts.bin"]),
        (&["conv", "gemm"], &["insts.bin"], &["", ""]),
        (&["final"], &["insts_a.bin", "insts_b.bin"], &[""]),
        (&["final"], &["insts.bin", "insts.txt"], &[""]),
        (&["gemm"], &["conv.insts.bin"], &[""]),
    ];
    for (binaries, streams, expected) in layouts {
        let files: Vec<_> =
            streams.iter().zip(0..).map(|(&name, word)| (name, stream(4, &[word]))).collect();
        let desk = npu_with(binaries, &files);
        run(desk.program("tar").args(["czf", "b.tgz", "b"])).exits(0);
        for place in ["b", "b.tgz!/b"] {
            assert_eq!(owned(&desk, place), expected, "{place}: {streams:?}");
            assert_eq!(owned(&desk, &format!("{place}/{}.xclbin", binaries[0])), expected[..1]);
        }
    }
}

#[test]
fn content_says_what_a_file_is() {
    let words = stream(4, &[1, 2]);
    let as_saved_on_windows = format!("\u{feff}{}\r\n", in_hex(&words).replace('\n', "\r\n"));
    for (name, content, description) in [
        ("insts.txt", words.clone(), "stream of 6 words, for npu4"),
        ("insts.txt", in_hex(&words).into(), "stream of 6 words in hex, for npu4"),
        ("insts.txt", as_saved_on_windows.into(), "stream of 6 words in hex, for npu4"),
        ("insts.txt", "00000011\n01000405\n".into(), "a generation that it does not show"),
        ("insts.TXT", "00000011\n01000405\n".into(), "a generation that it does not show"),
        ("final.elf", program(".ctrltext.0.0"), "NPU program in ELF"),
    ] {
        let desk = npu_with(&["final"], &[(name, content)]);
        assert_eq!(owned(&desk, "b"), [name]);
        desk.run(&format!("info b/{name}")).exits(0).prints(&[description]);
        desk.run("check b").exits(0);
    }
    for (name, content) in [
        ("insts.bin", "notes".into()),
        ("data.txt", "00000011\n".into()),
        ("final.elf", program(".text")),
    ] {
        assert_eq!(owned(&npu_with(&["final"], &[(name, content)]), "b"), [""]);
    }
}

#[test]
fn wrong_instructions_fail_check_and_stop_run() {
    let whole = stream(4, &[1, 2, 3]);
    for (content, fault) in [
        (stream(3, &[1]), "are for npu1 (Phoenix)"),
        (whole[..22].to_vec(), "cut short, at 20 of 28 bytes"),
        (whole[..9].to_vec(), "cut short"),
        (in_hex(&whole)[..50].into(), "cut short"),
        (Vec::new(), "empty"),
        (program(".ctrltext")[..200].to_vec(), "cut short"),
    ] {
        let desk = npu_with(&["final"], &[("insts.bin", content)]);
        desk.run("check b").exits(1).prints(&["b/insts.bin", fault, "fix:"]);
        desk.run("check b --format github").exits(1).prints(&["::error file=b/insts.bin", fault]);
        desk.run("run b -- touch ran").exits(1).complains(&[fault]);
        assert!(!desk.path("ran").exists());
        let companion = &desk.json("scan b")["binaries"][0]["companions"][0];
        assert!(companion["fault"].as_str().unwrap().contains(fault));
    }
}

#[test]
fn run_names_the_instructions_and_the_folder_or_says_why_not() {
    let files = [("insts.bin", stream(4, &[7])), ("data/weights", "heavy".into())];
    let desk = npu_with(&["final"], &files);
    run(desk.program("tar").args(["czf", "b.tgz", "b"])).exits(0);
    fs::create_dir(desk.path("scratch")).unwrap();
    for place in ["b", "b.tgz"] {
        for script in [
            "cmp {insts} b/insts.bin && cat {dir}/data/weights",
            r#"cmp "$XCLMATCH_INSTS" b/insts.bin && cat "$XCLMATCH_DIR/data/weights""#,
        ] {
            let mut command = desk.command(&format!("run {place} -- sh -c"));
            run(command.arg(script).env("TMPDIR", desk.path("scratch")))
                .exits(0)
                .prints(&["heavy"]);
        }
    }
    assert_eq!(fs::read_dir(desk.path("scratch")).unwrap().count(), 0);

    desk.write("b/insts.txt", in_hex(&stream(4, &[8])));
    desk.run("run b -- echo {insts}").exits(1).complains(&["not plain", "insts.bin", "insts.txt"]);
    desk.run("check b").exits(1).prints(&["not plain"]);
    desk.run("run b --exclude insts.* -- echo {insts}")
        .exits(1)
        .complains(&["no instruction stream"]);
    desk.run("run b --exclude insts.* -- true").exits(0);
}

#[test]
fn an_unpacked_folder_keeps_its_modes_and_what_the_job_writes_there() {
    needs!(Programs("zip"));
    let files = [
        ("insts.bin", stream(4, &[7])),
        ("go.sh", b"#!/bin/sh\necho sums >$1/out/result; echo b >$1/log".to_vec()),
        ("log", b"a\n".to_vec()),
        ("out/README", Vec::new()),
    ];
    for (archive, packer) in [("b.tgz", "tar czf b.tgz b"), ("b.zip", "zip -qr b.zip b")] {
        let desk = npu_with(&["final"], &files);
        crate::support::set_mode(desk.path("b/go.sh"), 0o4750);
        run(desk.program("sh").args(["-c", packer])).exits(0);
        fs::create_dir(desk.path("scratch")).unwrap();
        let mut command = desk.command(&format!("run {archive} -- sh -c"));
        command.arg("stat -c %a {dir}/go.sh && {dir}/go.sh {dir}");
        let ran = run(command.env("TMPDIR", desk.path("scratch"))).exits(0);
        assert_eq!(ran.out, "750\n");

        let kept = fs::read_dir(desk.path("scratch")).unwrap().next().unwrap().unwrap().path();
        ran.complains(&["is kept in", kept.to_str().unwrap()]);
        assert_eq!(fs::read_to_string(kept.join("out/result")).unwrap(), "sums\n");
        assert_eq!(fs::read_to_string(kept.join("log")).unwrap(), "b\n");
        assert!(!kept.join("final.xclbin").exists());
    }
}

#[test]
fn an_unpacked_folder_is_what_tar_would_leave() {
    needs!(Programs("zip"));
    let making = "mkdir b/empty b/lib64 common; echo w >b/lib64/w; echo shared >common/c; cd b; \
                  zip -qr weights.zip lib64; tar czf more.tar.gz lib64; echo no >broken.zip; \
                  ln -s lib64 lib; ln -s lib/w w; ln -s absent dangling; ln lib64/w hard; \
                  ln -s ../common/c outside; echo old >replaced; cd ..; tar cf b.tar b common; \
                  rm b/replaced; ln -s w b/replaced; tar rf b.tar b/replaced; \
                  tar czf b.tgz b common; zip -qry b.zip b common; zip -q outer.zip b.tgz";
    let desk = npu_with(&["final"], &[("insts.bin", stream(4, &[7]))]);
    run(desk.program("sh").args(["-ec", making])).exits(0);
    fs::create_dir(desk.path("scratch")).unwrap();
    for archive in ["b.tar", "b.tgz", "b.zip", "outer.zip!/b.tgz"] {
        let mut command = desk.command(&format!("run {archive}!/b/final.xclbin -- sh -c"));
        command.arg(r#"diff -r --no-dereference -x outside b "$XCLMATCH_DIR" && cat "$XCLMATCH_DIR/outside""#);
        assert_eq!(run(command.env("TMPDIR", desk.path("scratch"))).exits(0).out, "shared\n");
    }
    assert_eq!(fs::read_dir(desk.path("scratch")).unwrap().count(), 0);
}

fn dpu_app() -> Desk {
    let desk = Desk::new();
    metadata_only(&["DPUCZDX8G"]).write(desk.path("app/dpu.xclbin"));
    desk.write("app/models/net/net.xmodel", model(&[B3136], "DPUCZDX8G_ISA1_B3136"));
    for file in ["dpu.bit.bin", "dpu.dtbo", "shell.json"] {
        desk.write(format!("app/{file}"), "content");
    }
    desk
}

#[test]
fn a_model_must_have_the_dpus_fingerprint() {
    needs!(Programs("zip"));
    let desk = dpu_app();
    let check = |more: &str| desk.run(&format!("check app --shell kv260 {more}"));
    check("").exits(1).prints(&["1 model not checked", "--dpu", "arch.json"]);
    let both = ["0x101000016010406", "0x101000016010407", "compile it again"];
    check("--dpu 0x101000016010407").exits(1).prints(&both);
    assert_eq!(check("--dpu 0x101000016010406").exits(0).err, "");

    desk.write("app/arch.json", r#"{"fingerprint":"0x101000016010407"}"#);
    check("").exits(1).prints(&both);
    check(&format!("--dpu {B3136}")).exits(0);
    desk.run("check app/dpu.xclbin --shell kv260").exits(1).prints(&both);
    run(desk.program("zip").args(["-qr", "app.zip", "app"])).exits(0);
    desk.run("check app.zip --shell kv260 --format junit").exits(1).prints(&both);
    desk.run("check app/models --dpu app/arch.json").exits(1).prints(&both);
    desk.run("check app/models --dpu 0x101000016010406").exits(0).prints(&["1 model checked"]);

    // A name can show a mismatch, and never a match.
    desk.write("app/arch.json", r#"{"target": "DPUCZDX8G_ISA1_B4096"}"#);
    check("").exits(1).prints(&["B3136", "B4096"]);
    desk.write("app/arch.json", r#"{"target": "DPUCZDX8G_ISA1_B3136"}"#);
    check("").exits(1).prints(&["not checked"]);
    desk.write("app/arch.json", "{}");
    check("").exits(1).prints(&["not checked"]).complains(&["app/arch.json"]);
    check("--dpu app/arch.json").exits(2).complains(&["no DPU's fingerprint"]);
}

#[test]
fn the_dpu_is_read_from_reports_as_they_are_pasted() {
    let desk = dpu_app();
    let query = "kria:~$ sudo xdputil query\r\n{\r\n \"a\":\"b\"\r\n \"kernels\":[{\r\n \"DPU Arch\":\"DPUCZDX8G_ISA1_B4096\",\r\n \"fingerprint\":\"0x101000016010407\"}]}\r\nkria:~$";
    let show_dpu = "device_core_id=0 device= 0 core = 0 fingerprint = 0x101000016010407 batch = 1";
    for report in [query, show_dpu] {
        desk.write("pasted", report);
        desk.run("check app --shell kv260 --dpu pasted").exits(1).prints(&["0x101000016010407"]);
    }
}

#[test]
fn models_are_known_by_content_and_a_broken_one_is_not_passed() {
    let desk = dpu_app();
    desk.write("app/renamed.bin", model(&[B4096], "DPU\x1b[31m"));
    desk.write("app/quantized.xmodel", model(&[], ""));
    assert_eq!(owned(&desk, "app"), ["net.xmodel quantized.xmodel renamed.bin"]);
    let info = desk.run("info app").prints(&["not compiled", "0x101000016010407"]);
    assert!(!info.out.contains('\x1b'));
    fs::remove_file(desk.path("app/renamed.bin")).unwrap();
    desk.run("check app --shell kv260 --dpu 0x101000016010406").exits(0);

    desk.write("app/cut.xmodel", &model(&[B3136], "")[..320]);
    desk.run("check app --shell kv260 --dpu 0x101000016010406").exits(1).prints(&["cut short"]);
    let nested = (0..100).fold(Vec::new(), |inner, _| field(10, &inner));
    desk.write("app/cut.xmodel", nested);
    desk.run("info app/cut.xmodel").prints(&["over the limit of 64 levels"]);
}

#[test]
fn a_model_of_500_mb_is_judged_in_32_mb() {
    needs!(Programs("time"));
    let desk = Desk::new();
    let mut file = File::create(desk.path("big.xmodel")).unwrap();
    for _ in 0..50 {
        file.write_all(&[varint(5 << 3 | 2), varint(10_000_000)].concat()).unwrap();
        file.seek(SeekFrom::Current(10_000_000)).unwrap();
    }
    file.write_all(&root_subgraph(&[B3136], "DPU")).unwrap();
    let mut timed = desk.program("time");
    let ran = run(timed.args([
        "-f",
        "%M",
        XCLMATCH,
        "check",
        "big.xmodel",
        "--dpu",
        "0x101000016010407",
    ]));
    let ran = ran.exits(1).prints(&["0x101000016010406"]);
    let kilobytes: u64 = ran.err.lines().last().unwrap().parse().unwrap();
    assert!(kilobytes < 32_000, "{kilobytes} KB");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_stream_is_sound_only_when_it_is_whole(body: Vec<u32>, cut in 4..200usize, is_text: bool) {
        let whole = stream(4, &body);
        let kept = &whole[..cut.min(whole.len())];
        let content = if is_text { in_hex(kept).into() } else { kept.to_vec() };
        let desk = npu_with(&["final"], &[("insts.bin", content)]);
        let scan = xclmatch::scan([desk.path("b")]).unwrap();
        prop_assert_eq!(scan.binaries[0].companions[0].fault.is_none(), kept == whole);
    }

    #[test]
    fn no_damage_to_a_companion_upsets_a_scan(kind in 0..3usize, edits: Vec<(prop::sample::Index, u8)>) {
        let mut content = [stream(4, &[1, 2]), program(".ctrltext"), model(&[B3136, B4096], "DPU")][kind].clone();
        for (place, byte) in edits.iter().take(6) {
            let place = place.index(content.len());
            content[place] = *byte;
        }
        // Where the damage also makes it start as a full ELF, each copy is a damaged binary.
        let is_damaged_binary = xclbin::NpuElf::starts_as_full(&content) && xclbin::NpuElf::parse(&content).is_err();
        let desk = npu_with(&["final"], &[("insts.bin", content.clone()), ("net.xmodel", content)]);
        let scan = xclmatch::scan([desk.path("b")]).unwrap();
        prop_assert_eq!((scan.binaries.len(), scan.problems.len()), (1, if is_damaged_binary { 2 } else { 0 }));
    }
}
