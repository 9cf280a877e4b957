//! The saved output of `info --json` as the old side of `diff`.

use super::designs::two_models;
use crate::archive::packers::shell;
use crate::support::{Desk, corpus};

#[test]
fn a_baseline_is_read_as_people_save_it() {
    let desk = two_models();
    let json = desk.run("info ./old/ --json").exits(0).out;
    let utf16 = format!("\u{feff}{json}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let pasted = format!("$ xclmatch info old --json\n{json}$ ").replace('\n', "\r\n").into_bytes();
    let of_files = desk.run("info old/llama/attn.xclbin old/llama/mm.xclbin old/qwen --json").out;
    for saved in [json.clone().into_bytes(), utf16, pasted] {
        desk.write("saved", saved);
        desk.run("diff saved new").exits(0).prints(&["No difference"]);
    }
    desk.write("some", of_files);
    desk.run("diff some new").exits(0).prints(&["new/llama/layer.xclbin: design added"]);
    std::fs::remove_dir_all(desk.path("new/llama")).unwrap();
    desk.run("diff saved new").exits(1);
    desk.run("diff saved new --exclude llama").exits(0).prints(&["No difference"]);

    for (saved, cause) in [
        (json[..json.len() / 2].to_owned(), "the baseline is damaged: line"),
        (json.replace("\"kernels\"", "\"kernel\""), "missing field `kernels`"),
        (json.replace("\"schema\": 1", "\"schema\": 2"), "upgrade xclmatch"),
        (json.repeat(2), "several JSON documents"),
        (desk.run("scan old --json").out, "not the output of `info --json`"),
    ] {
        desk.write("saved", saved);
        desk.run("diff saved new").exits(2).complains(&["saved", cause]);
    }
}

#[test]
fn a_baseline_that_lacks_an_archive_is_refused_and_a_cut_binary_is_no_baseline() {
    let desk = two_models();
    shell(&desk, "tar -cf old/more.tar -C new qwen; head -c 3000 new/qwen/mm.xclbin >cut");
    desk.write("saved", desk.run("info old --json").out);
    desk.run("diff saved new").exits(2).complains(&["lacks what old/more.tar held", "--archives"]);
    desk.run("diff saved new --exclude *.tar").exits(0);
    desk.run("diff cut new").exits(2).complains(&["copy it again"]);
}

#[test]
fn a_baseline_of_one_binary_gives_the_changes_that_the_binary_gives() {
    let desk = Desk::mixed();
    desk.write("one.json", desk.run("info bins/old/vadd.xclbin --json").out);
    let from_file = desk.run("diff bins/old/vadd.xclbin bins/kernels.bin").exits(1).out;
    desk.run("diff bins/kernels.bin one.json").exits(2).complains(&["as the OLD of `diff`"]);
    assert_eq!(desk.run("diff one.json bins/kernels.bin").exits(1).out, from_file);
}

#[test]
fn a_baseline_of_the_corpus_shows_no_change_that_the_corpus_does_not() {
    let Some(corpus) = corpus() else { return };
    let desk = Desk::new();
    std::os::unix::fs::symlink(corpus, desk.path("corpus")).unwrap();
    desk.write("corpus.json", desk.run("info corpus --archives --json").out);
    let changes =
        |old: &str| desk.run(&format!("diff {old} corpus --json")).json()["changes"].take();
    assert_eq!(changes("corpus.json"), changes("corpus"));
}
