//! Binaries whose kernels all have a toolchain's one name, and `--design`.

use std::collections::BTreeSet;

use kit::companions::{mlir_aie, stream};
use kit::shells::U50;
use kit::{Xclbin, kind};

use crate::load::kria::metadata_only;
use crate::support::{CARD, Desk, XCLMATCH, run};

/// Two designs for Strix, of which `conv` is the newer, and `gemm` for Phoenix too.
fn builds() -> Desk {
    let desk = Desk::new();
    mlir_aie(4, 1).write(desk.path("builds/gemm/strix/final.xclbin"));
    mlir_aie(3, 1).write(desk.path("builds/gemm/phoenix/final.xclbin"));
    Xclbin { built: 1_800_000_000, ..mlir_aie(4, 2) }.write(desk.path("builds/conv.xclbin"));
    desk
}

#[test]
fn no_design_is_picked_by_chance() {
    let desk = builds();
    for kernel in ["", "--kernel MLIR_AIE"] {
        let find = format!("find builds --shell strix {kernel}");
        desk.run(&find).exits(2).complains(&["2 designs", "conv, gemm/strix/final", "--design"]);
        desk.run(&format!("{find} --newest")).exits(0).prints(&["conv.xclbin"]);
    }
    desk.run("find builds --shell phoenix").exits(0).prints(&["gemm/phoenix"]);

    for design in 3..70 {
        mlir_aie(4, design).write(desk.path(format!("builds/more/d{design}.xclbin")));
    }
    assert!(
        desk.run("find builds --shell strix").complains(&["69 designs", "and 61 more"]).err.len()
            < 400
    );
}

#[test]
fn a_design_is_named_by_its_stem_or_a_folder_below_the_path() {
    let desk = builds();
    for (design, npu, expected) in [
        ("gemm", "strix", "gemm/strix"),
        ("gemm", "phoenix", "gemm/phoenix"),
        ("gemm/", "krackan", "gemm/strix"),
        ("c*v", "npu2", "conv.xclbin"),
        ("gemm/strix/final", "strix", "gemm/strix"),
    ] {
        desk.run(&format!("find builds --shell {npu} --design {design}"))
            .exits(0)
            .prints(&[expected]);
    }
    desk.run("find builds --shell strix --design builds")
        .exits(1)
        .complains(&["no binary is of design"]);
    desk.run("find builds --shell strix --design gemn").exits(1).complains(&["did you mean gemm"]);
    desk.run("find builds --design [").exits(2).complains(&["no pattern"]);
    desk.run("check builds --shell strix --design conv --design fft").exits(1).prints(&["`fft`"]);
    assert_eq!(desk.json("scan builds --design gemm")["binaries"].as_array().unwrap().len(), 2);
    desk.run("fleet constraint builds --design conv").exits(0).prints(&["npu-gen4"]);
    desk.run("fleet constraint builds --design fft").exits(1);

    run(desk.program("tar").args(["czf", "gemm.tgz", "builds"])).exits(0);
    desk.run("find gemm.tgz --shell strix --design conv").exits(0).prints(&["conv.xclbin"]);
    desk.run("find gemm.tgz --shell strix --design gemm*").exits(0).prints(&["gemm/strix"]);
}

/// Returns the values of `--design` that an error lists after these words.
fn advised(error: &str, after: &str) -> Vec<String> {
    let error = error.split_whitespace().collect::<Vec<_>>().join(" ");
    let listing = error.split_once(after).unwrap().1.split(';').next().unwrap();
    listing.split(", ").map(|entry| entry.split(" (").next().unwrap().to_owned()).collect()
}

#[test]
fn each_design_that_an_error_lists_can_be_picked_by_that_very_word() {
    let layouts: [(&str, &[&str]); 6] = [
        ("b", &["b/gemm/final", "b/big/gemm/final"]),
        ("b", &["b/gemm", "b/gemm/other", "b/conv"]),
        ("x/build y/build", &["x/build/final", "y/build/final"]),
        ("b", &["b/gemm[1]", "b/-f", "b/it's mine", "b/{a}"]),
        ("b", &["b/a.xclbin/final", "b/a/final"]),
        ("b --design g*", &["b/g1/small", "b/g1/large", "b/conv/small"]),
    ];
    for (words, files) in layouts {
        let desk = Desk::new();
        for (design, file) in files.iter().enumerate() {
            mlir_aie(4, design).write(desk.path(format!("{file}.xclbin")));
        }
        let paths = words.split(" --").next().unwrap();
        let ambiguous = desk.run(&format!("find --shell strix {words}")).exits(2);
        // They were all built in the same second.
        assert!(!ambiguous.err.contains("--newest"));
        let missing = desk.run(&format!("find --shell strix {paths} --design qqqqqqqq")).exits(1);
        for choices in [advised(&ambiguous.err, "MLIR_AIE: "), advised(&missing.err, "there are ")]
        {
            let mut found = BTreeSet::new();
            for choice in &choices {
                let script = format!("{XCLMATCH} find --shell strix {paths} --design {choice}");
                found.insert(run(desk.program("sh").args(["-c", &script])).exits(0).out);
            }
            assert!(found.len() == choices.len() && found.len() >= 2, "{choices:?}");
        }
    }
}

#[test]
fn the_mark_that_scan_shows_picks_its_design() {
    let desk = builds();
    let scan = desk.run("scan builds").out;
    let marks = scan.split("(design ").skip(1).map(|rest| &rest[..6]);
    for (mark, (npu, file)) in
        marks.zip([("phoenix", "phoenix/final"), ("strix", "conv"), ("strix", "strix/final")])
    {
        desk.run(&format!("find builds --shell {npu} --design {mark}")).exits(0).prints(&[file]);
        desk.run(&format!("scan builds --design {mark}")).exits(0).prints(&[mark, "1 binary"]);
    }
}

#[test]
fn copies_and_rebuilds_of_one_design_are_no_ambiguity_unless_their_instructions_differ() {
    let desk = Desk::new();
    mlir_aie(4, 1).write(desk.path("builds/a/final.xclbin"));
    mlir_aie(4, 1).write(desk.path("builds/b/final.xclbin"));
    Xclbin { uuid: Some(9), built: 1_800_000_000, ..mlir_aie(4, 1) }
        .write(desk.path("builds/c/final.xclbin"));
    desk.run("find builds --shell strix").exits(0).prints(&["builds/c/"]);
    desk.run("find builds --shell strix --design b").exits(0).prints(&["builds/b/"]);

    for (folder, size) in [("a", 256), ("b", 512), ("c", 256)] {
        desk.write(format!("builds/{folder}/insts.bin"), stream(4, &[size]));
    }
    desk.run("find builds --shell strix").exits(2).complains(&["2 designs"]);
}

#[test]
fn dpus_are_designs_too_and_only_the_flag_picks_one_by_date() {
    let desk = Desk::new();
    metadata_only(&["DPUCZDX8G", "resize"]).write(desk.path("apps/camera.xclbin"));
    Xclbin { built: 1_800_000_000, ..metadata_only(&["DPUCZDX8G", "resize"]) }
        .write(desk.path("apps/reid.xclbin"));
    desk.run("find apps --shell kv260 --kernel DPUCZDX8G").exits(2).complains(&["camera, reid"]);
    desk.run("find apps --shell kv260 --kernel resize").exits(0).prints(&["reid.xclbin"]);

    let older = Xclbin::new(&U50, &["DPUCAHX8H"]);
    older.write(desk.path("bins/older.xclbin"));
    Xclbin { built: 1_800_000_000, ..older.clone() }.write(desk.path("bins/newer.xclbin"));
    let card = desk.host.card(CARD, &U50);
    desk.run("find bins").exits(2);
    card.set("xclbinuuid", &older.uuid_text());
    desk.write("etc/xclmatch/config.toml", "newest = true");
    for command in ["find bins", "run bins -- true"] {
        desk.run(command).exits(2).complains(&["2 designs fit", "newer, older"]);
    }
    desk.run("load -n bins").exits(1).complains(&["2 designs fit"]);
    desk.run("find bins --newest").exits(0).prints(&["newer.xclbin"]);
    desk.run("find bins --design older").exits(0).prints(&["older.xclbin"]);

    // Another card that takes only one of them does not answer the question.
    desk.host.card("0000:af:00.1", &kit::shells::U200);
    Xclbin::new(&kit::shells::U200, &["DPUCAHX8H"]).write(desk.path("bins/third.xclbin"));
    desk.run("find bins").exits(2).complains(&["2 designs fit"]);
}

#[test]
fn scan_info_and_diff_tell_designs_and_generations_apart() {
    let desk = builds();
    let scan = desk
        .run("scan builds")
        .prints(&["built for npu1 (Phoenix)", "built for npu4 to npu6 (Strix"])
        .out;
    let marks: Vec<&str> =
        scan.split(".xclbin").skip(1).map(|rest| &rest.trim_start()[..6]).collect();
    assert!(marks.len() == 3 && marks[1] != marks[2] && !scan.contains("unnamed"), "{scan}");
    desk.run("info builds/conv.xclbin")
        .prints(&["npu4 to npu6 (Strix, Krackan; npu2 in mlir-aie)", marks[1]]);
    desk.run("scan builds/gemm/phoenix --shell strix").prints(&["the device `npu2`"]);
    desk.run("shells").prints(&["Phoenix", "Strix Halo", "Krackan"]);

    desk.run("diff builds/conv.xclbin builds/gemm/strix/final.xclbin")
        .exits(0)
        .prints(&["NPU code"]);
    mlir_aie(4, 2).with(kind::KEY_VALUES, "{}").write(desk.path("again.xclbin"));
    assert!(
        !desk.run("diff builds/conv.xclbin again.xclbin").prints(&["UUID"]).out.contains("code")
    );
}
