//! `diff` of designs and models, which a host program opens by their paths.

use std::fs;

use kit::companions::{mlir_aie, model, stream};
use kit::instructions::Channel::Read0;
use kit::instructions::{Stream, Transfer};
use kit::shells::U50;
use kit::{NpuDesign, Xclbin};

use super::releases::breaking;
use crate::archive::packers::shell;
use crate::support::{Desk, verdicts};

/// Returns two like releases of two models, which share the code of `attn` and of `mm`.
pub fn two_models() -> Desk {
    let desk = Desk::new();
    for (folder, layer) in [("llama", 3), ("qwen", 4)] {
        for (name, code) in [("attn", 1), ("mm", 2), ("layer", layer)] {
            mlir_aie(4, code).write(desk.path(format!("old/{folder}/{name}.xclbin")));
        }
    }
    shell(&desk, "cp -r old new");
    desk
}

/// Changes the new release, and returns what that breaks. A baseline must give the same.
#[track_caller]
fn after(desk: &Desk, script: &str) -> Vec<String> {
    shell(desk, &format!("rm -r new; cp -a old new; cd new; {script}"));
    desk.write("old.json", desk.run("info old --json").out);
    let changes = |old: &str| desk.run(&format!("diff {old} new --json")).json()["changes"].take();
    assert_eq!(changes("old.json"), changes("old"));
    breaking(desk, "new")
}

#[test]
fn a_design_is_lost_moved_or_replaced_although_its_code_lies_elsewhere() {
    let desk = two_models();
    assert_eq!(after(&desk, "true"), [""; 0]);
    assert_eq!(
        after(&desk, "rm -r qwen"),
        ["attn", "layer", "mm"].map(|name| format!("design qwen/{name}.xclbin: lost"))
    );
    assert_eq!(
        after(&desk, "cd qwen; mv attn.xclbin t; mv mm.xclbin attn.xclbin; mv t mm.xclbin"),
        [
            "design qwen/attn.xclbin: replaced by another that was at llama/mm.xclbin",
            "design qwen/mm.xclbin: replaced by another that was at llama/attn.xclbin"
        ]
    );
    assert_eq!(
        after(&desk, "cp llama/layer.xclbin qwen"),
        ["design qwen/layer.xclbin: replaced by another that was at llama/layer.xclbin"]
    );
    desk.run("diff old new --allow replaced-design").exits(0);
    assert_eq!(
        after(&desk, "mv qwen/mm.xclbin qwen/gemm.xclbin"),
        ["design qwen/mm.xclbin: moved to qwen/gemm.xclbin"]
    );
    desk.run("diff old new --allow moved-design").exits(0);
}

#[test]
fn a_rebuild_passes_even_as_anothers_code_unless_the_two_are_swapped() {
    let desk = two_models();
    let rebuild = |path: &str, code, uuid| {
        Xclbin { uuid: Some(uuid), ..mlir_aie(4, code) }.write(desk.path(path));
    };
    rebuild("new/llama/mm.xclbin", 9, 1);
    rebuild("new/qwen/layer.xclbin", 3, 2);
    desk.run("diff old new").exits(0).prints(&["2 files: NPU code differs"]);
    rebuild("new/llama/layer.xclbin", 4, 3);
    desk.run("diff old new").exits(1).prints(&["2 designs replaced by another"]);
}

#[test]
fn a_link_is_a_path_like_any_other() {
    let desk = two_models();
    for script in ["ln -sf ../llama/mm.xclbin qwen", "ln -f llama/mm.xclbin qwen"] {
        assert_eq!(after(&desk, script), [""; 0]);
    }
    shell(&desk, "cd old; ln -sf ../llama/mm.xclbin qwen; ln -s qwen latest; ln -s . here");
    assert_eq!(after(&desk, "rm latest").len(), 3);
    assert_eq!(
        after(&desk, "rm qwen/mm.xclbin"),
        ["design latest/mm.xclbin: lost", "design qwen/mm.xclbin: lost"]
    );
    shell(&desk, "tar -cf old.tar old");
    desk.run("diff old old.tar").exits(0).prints(&["No difference", "9 files before, and 9 now"]);
}

#[test]
fn the_version_in_an_archives_names_is_no_part_of_a_path() {
    let desk = two_models();
    shell(
        &desk,
        "mkdir one two; cp -r old app-1; cp -r old app-2
         tar -czf one/app-1.tgz app-1; tar -czf two/app-2.tgz app-2
         rm app-2/qwen/mm.xclbin; tar -czf less.tgz app-2",
    );
    for sides in ["one two", "one/app-1.tgz two/app-2.tgz", "old two"] {
        desk.run(&format!("diff {sides}")).exits(0).prints(&["No difference"]);
    }
    desk.run("diff one less.tgz").exits(1).prints(&["1 design lost"]);
}

#[test]
fn instructions_keep_their_names() {
    let desk = Desk::new();
    for (folder, size) in [("small", 1), ("large", 2)] {
        mlir_aie(4, 1).write(desk.path(format!("old/{folder}/final.xclbin")));
        desk.write(format!("old/{folder}/insts.bin"), stream(4, &[size]));
    }
    desk.write("old/spare/insts.bin", stream(4, &[3]));
    shell(&desk, "mkdir new");
    assert_eq!(
        after(&desk, "mv small/insts.bin small/final.insts.bin"),
        ["instructions: moved from insts.bin to final.insts.bin"]
    );
    assert_eq!(
        after(&desk, "cp small/insts.bin large"),
        ["design large/final.xclbin: replaced by another that was at small/final.xclbin"]
    );
    assert_eq!(after(&desk, "rm -r spare"), ["instructions spare/insts.bin: lost"]);
    desk.write("other.bin", stream(3, &[1]));
    assert!(after(&desk, "cp ../other.bin small/insts.bin")[0].contains("are for npu1"));
}

#[test]
fn a_model_that_vanishes_or_is_for_another_dpu_is_a_break() {
    let desk = Desk::with_card(&U50);
    Xclbin::new(&U50, &["DPUCADF8H"]).write(desk.path("old/dpu.xclbin"));
    desk.write("old/models/net.xmodel", model(&[0x700_0000_0000_0000], "DPUCADF8H_ISA0"));
    desk.write("other.xmodel", model(&[0x700_0000_0000_0001], "DPUCADF8H_ISA0"));
    shell(&desk, "mkdir new");
    assert_eq!(after(&desk, "rm -r models"), ["model models/net.xmodel: lost"]);
    assert_eq!(after(&desk, "mv models m"), ["model models/net.xmodel: moved to m/net.xmodel"]);
    desk.run("diff old new --allow lost-model").exits(0);
    assert_eq!(
        after(&desk, "cp ../other.xmodel models/net.xmodel"),
        [
            "model models/net.xmodel: has another fingerprint, 0x700000000000000 -> 0x700000000000001"
        ]
    );
    desk.run("diff old/dpu.xclbin new/dpu.xclbin").exits(1).prints(&["(changed-model)"]);
    desk.run("diff old new --allow changed-model").exits(0);

    desk.run("check old/dpu.xclbin").exits(1).prints(&["(unchecked-models)"]);
    desk.run("check old/dpu.xclbin --exclude models").exits(0);
}

#[test]
fn a_stream_may_not_use_a_buffer_that_its_kernel_lacks() {
    let desk = Desk::new();
    mlir_aie(4, 1).write(desk.path("b/final.xclbin"));
    let using = |buffer| Stream::new(4).transfer(Read0, Transfer::new(buffer, 16)).long();
    desk.write("b/insts.bin", using(4));
    desk.run("check b --shell strix").exits(0);
    desk.write("b/insts.bin", using(5));
    desk.run("check b --shell strix").exits(1).prints(&[
        "use buffer 5, counted from 0, and their kernel declares only 5 buffers",
        "(faulty-instructions)",
    ]);

    // `run` and the launcher choose so, also a file that no scan has met.
    let other = desk.write("elsewhere/seven.bin", using(7));
    let binary = xclmatch::scan([desk.path("b")]).unwrap().binaries.remove(0);
    for choice in [None, other.to_str()] {
        let refusal = binary.choose_instructions(choice, None).unwrap_err();
        assert!(refusal.message().contains("XRT would crash"), "{refusal}");
    }
}

#[test]
fn the_stream_shows_the_generation_of_a_design_with_no_cores() {
    let desk = Desk::new();
    let judge = || verdicts(&desk.json("scan b --shell phoenix --shell strix"));
    kit::companions::mlir_aie_of(&NpuDesign::without_code(1, &[1]))
        .write(desk.path("b/final.xclbin"));
    assert!(judge().iter().all(|verdict| verdict.starts_with("unknown")));
    for (hw_gen, expected) in
        [(3, ["compatible", "incompatible"]), (4, ["incompatible", "compatible"])]
    {
        desk.write("b/insts.bin", stream(hw_gen, &[1]));
        assert_eq!(
            judge().iter().map(|one| one.split(' ').next().unwrap()).collect::<Vec<_>>(),
            expected
        );
    }
    fs::remove_file(desk.path("b/insts.bin")).unwrap();
    desk.write("b/final_a.insts.bin", stream(3, &[1]));
    desk.write("b/final_b.insts.bin", stream(4, &[1]));
    assert!(judge().iter().all(|verdict| verdict.starts_with("unknown")));
}
