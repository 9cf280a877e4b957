//! A container image gets the verdict of the tree that its layers unpack to.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use kit::Xclbin;
use kit::companions::{mlir_aie, stream};
use kit::shells::{U50, U55C};
use proptest::prelude::*;
use proptest::sample::select;

use crate::archive::packers::shell;
use crate::support::{Desk, column, seeded};

const NAMES: [&str; 6] = ["a.xclbin", "b.xclbin", "c.bin", "d/a.xclbin", "d/b.xclbin", "d"];

#[derive(Debug, Clone, Copy)]
enum Entry {
    Fitting,
    ForAnotherCard,
    CutShort,
    Text,
    Folder,
    Link(&'static str),
    Deletion,
    EmptiedFolder,
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// Makes a folder, in place of whatever else has its name.
fn make_folder(path: &Path) {
    if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        remove(path);
        fs::create_dir_all(path).unwrap();
    }
}

/// Puts an entry into a layer's folder, and does to `tree/opt` what a container's runtime would.
fn add(desk: &Desk, layer: usize, name: &str, entry: Entry) {
    let kernel = format!("k{layer}_{}", name.replace(['/', '.'], "_"));
    for (root, is_layer) in [(format!("l{layer}"), true), ("tree".into(), false)] {
        let path = desk.path(root).join("opt").join(name);
        make_folder(path.parent().unwrap());
        if !matches!(entry, Entry::Folder) {
            remove(&path);
        }
        let mark = format!(".wh.{}", path.file_name().unwrap().display());
        match entry {
            Entry::Fitting => drop(Xclbin::new(&U50, &[&kernel]).write(path)),
            Entry::ForAnotherCard => drop(Xclbin::new(&U55C, &[&kernel]).write(path)),
            Entry::CutShort => {
                drop(kit::write(path, &Xclbin::new(&U50, &[&kernel]).bytes()[..1000]))
            }
            Entry::Text => drop(kit::write(path, "text")),
            Entry::Link(target) => {
                symlink("../".repeat(name.matches('/').count()) + target, path).unwrap()
            }
            Entry::Deletion if is_layer => drop(kit::write(path.with_file_name(mark), "")),
            Entry::Deletion => {}
            Entry::EmptiedFolder if is_layer => drop(kit::write(path.join(".wh..wh..opq"), "")),
            Entry::Folder | Entry::EmptiedFolder => make_folder(&path),
        }
    }
}

/// Packs the folders `l0`, `l1` and so on as `docker save` would.
fn pack(desk: &Desk, layers: usize) {
    let names: Vec<String> =
        (0..layers).map(|layer| format!("blobs/sha256/{}", 9 - layer)).collect();
    desk.write("image/manifest.json", serde_json::json!([{"Layers": names}]).to_string());
    let mut script = "mkdir -p image/blobs/sha256".to_owned();
    for (layer, name) in names.iter().enumerate() {
        script += &format!("; mkdir -p l{layer}/opt; tar -cf image/{name} -C l{layer} opt");
    }
    shell(desk, &format!("{script}; tar -cf image.tar -C image ."));
}

/// Returns whether `check` passes, the builds that it has found, and the names of its findings.
fn check(desk: &Desk, path: &str) -> (Option<i32>, BTreeSet<String>, BTreeSet<String>) {
    let ran = desk.run(&format!("check {path} --json"));
    let report = ran.json();
    let set = |list: &str, field| column(&report[list], field).into_iter().collect();
    (ran.code, set("binaries", "uuid"), set("findings", "name"))
}

#[test]
fn any_layers_get_the_verdict_of_their_tree() {
    use Entry::*;
    let entry = prop_oneof![
        3 => Just(Fitting),
        4 => select(vec![ForAnotherCard, CutShort, Text, Folder, Deletion, EmptiedFolder]),
        3 => select(&NAMES[..]).prop_map(Link),
    ];
    let layer = prop::collection::btree_map(select(&NAMES[..]), entry, 1..4);
    proptest!(seeded(150), |(layers in prop::collection::vec(layer, 2..5))| {
        let desk = Desk::with_card(&U50);
        add(&desk, 0, "first.xclbin", Fitting);
        for (number, entries) in layers.iter().enumerate() {
            // One layer does not both replace a folder and write into it.
            let kept = entries.iter().filter(|(name, _)| !(name.starts_with("d/") && entries.contains_key("d")));
            for (name, &entry) in kept {
                add(&desk, number, name, entry);
            }
        }
        pack(&desk, layers.len());
        prop_assert_eq!(check(&desk, "image.tar"), check(&desk, "tree"));
    });
}

#[test]
fn a_later_layer_may_link_to_a_binary_or_replace_it() {
    let desk = Desk::with_card(&U50);
    add(&desk, 0, "a.xclbin", Entry::Fitting);
    add(&desk, 0, "c.bin", Entry::Fitting);
    add(&desk, 1, "b.xclbin", Entry::Link("a.xclbin"));
    pack(&desk, 2);
    desk.run("check image.tar").exits(0);
    desk.run("diff tree image.tar").exits(0).prints(&["No difference"]);
    add(&desk, 2, "c.bin", Entry::Text);
    pack(&desk, 3);
    desk.run("check image.tar -k k0_c_bin").exits(1).prints(&["no binary holds kernel"]);
}

#[test]
fn instructions_in_one_layer_go_with_a_binary_in_another() {
    let desk = Desk::new();
    mlir_aie(4, 1).write(desk.path("l0/opt/final.xclbin"));
    desk.write("l1/opt/insts.bin", stream(4, &[1]));
    pack(&desk, 2);
    desk.run("check image.tar --shell strix").exits(0);
    shell(&desk, "mv image.tar old.tar; mv l0 t; mv l1 l0; mv t l1");
    pack(&desk, 2);
    desk.run("diff old.tar image.tar").exits(0).prints(&["No difference"]);
}
