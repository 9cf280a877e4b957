//! Whatever packed it, an archive gets the verdict of the tree that it was made from.

use std::fs;
use std::os::unix::fs::symlink;

use kit::shells::{U50, U55C};
use kit::{Xclbin, bit_file, kind, needs};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use crate::archive::packers::shell;
use crate::support::{Desk, seeded};

/// Each command packs the folder `pack` as the file `out`.
const PACKERS: [&str; 21] = [
    "tar -cf out -C pack .",
    "tar -Scf out -C pack .",
    "tar -Sczf out -C pack .",
    "tar -S --format=pax -cf out -C pack .",
    "tar -S --format=pax --sparse-version=0.0 -czf out -C pack .",
    "tar -S --format=pax --sparse-version=0.1 -cf out -C pack .",
    "tar -V label -cf out -C pack .",
    "tar -V label --format=pax -czf out -C pack .",
    "tar --format=v7 -cf out -C pack .",
    "bsdtar -cf out -C pack .",
    "bsdtar -czf - -C pack . | cat >out",
    "bsdtar -cJf - -C pack . | cat >out",
    "bsdtar --zstd -cf - -C pack . | cat >out",
    "bsdtar --format=zip -cf - -C pack . | cat >out",
    "tar -c -C pack . | zstd -q --long >out",
    "tar -c -C pack . | zstd -q --ultra -22 --zstd=hlog=16,clog=16 >out",
    "tar -c -C pack . | xz --lzma2=dict=128MiB,mf=hc3,mode=fast >out",
    "cd pack; zip -qry - . >../out",
    "cd pack; zip -qry0 - . >../out",
    "deb gzip out",
    "deb zstd out -z22",
];

const FOLDERS: [&str; 4] = ["pkg", "_x", "old", "pkg/old"];
const FILES: [&str; 4] = ["a.xclbin", "b.xclbin", "c.bin", "insts.bin"];
const EXCLUSIONS: [&str; 5] =
    ["", "--exclude _x*", "--exclude /old", "--exclude old", "--exclude a.xclbin"];

#[derive(Debug, Clone)]
enum Node {
    Fitting,
    ForAnotherCard,
    WithHoles,
    Npu,
    Instructions,
    CutShort,
    Text,
    /// These two lead to one of the earlier files.
    HardLink(Index),
    SymbolicLink(Index),
    LinkToFolder(&'static str),
}

fn node() -> impl Strategy<Value = Node> {
    use Node::*;
    prop_oneof![
        5 => select(vec![Fitting, ForAnotherCard, WithHoles, Npu, Instructions, CutShort, Text]),
        2 => any::<Index>().prop_map(HardLink),
        2 => any::<Index>().prop_map(SymbolicLink),
        1 => select(&FOLDERS[..]).prop_map(LinkToFolder),
    ]
}

/// Makes the folder `pack`. A name that is taken already is passed over.
fn make_tree(desk: &Desk, nodes: &[(&str, &str, Node)]) {
    let mut files = vec!["pkg/first.xclbin".to_owned()];
    Xclbin::new(&U50, &["first"]).write(desk.path("pack/pkg/first.xclbin"));
    for folder in FOLDERS {
        desk.write(format!("pack/{folder}/README"), "text");
    }
    for (number, (folder, file, node)) in nodes.iter().enumerate() {
        let name = format!("{folder}/{file}");
        let path = desk.path("pack").join(&name);
        if path.symlink_metadata().is_ok() {
            continue;
        }
        let kernel = format!("kernel{number}");
        let fitting = Xclbin::new(&U50, &[&kernel]);
        let to_root = "../".repeat(folder.split('/').count());
        let content = match node {
            Node::Fitting => fitting.bytes(),
            Node::ForAnotherCard => Xclbin::new(&U55C, &[&kernel]).bytes(),
            Node::WithHoles => {
                fitting.with(kind::BITSTREAM, bit_file("xcu50", &[0; 70_000])).bytes()
            }
            Node::Npu => Xclbin::npu(4, 4).bytes(),
            Node::Instructions => kit::companions::stream(4, &[number as u32]),
            Node::CutShort => fitting.bytes()[..1000].to_vec(),
            Node::Text => b"text".to_vec(),
            Node::HardLink(index) => {
                fs::hard_link(desk.path("pack").join(index.get(&files)), path).unwrap();
                continue;
            }
            Node::SymbolicLink(index) => {
                symlink(to_root + index.get(&files).as_str(), path).unwrap();
                continue;
            }
            Node::LinkToFolder(target) => {
                symlink(to_root + target, path).unwrap();
                continue;
            }
        };
        fs::write(path, content).unwrap();
        files.push(name);
    }
    shell(desk, "find pack -type f -size +20k -exec fallocate --dig-holes {} ';'");
}

/// Returns the exit code and the whole report of `check`, with `root` taken out of its paths.
fn check(desk: &Desk, path: &str, root: &str, exclusion: &str) -> (Option<i32>, Value) {
    let ran = desk.run(&format!("check {path} {exclusion} --json"));
    let report = ran.json().to_string().replace(root, "");
    (ran.code, serde_json::from_str(&report).unwrap())
}

fn compare(nodes: &[(&str, &str, Node)], packer: &str, exclusion: &str) {
    let desk = Desk::with_card(&U50);
    make_tree(&desk, nodes);
    shell(&desk, packer);
    let archive = check(&desk, "out", "out!/", exclusion);
    let tree = check(&desk, "pack", "pack/", exclusion);
    assert_eq!(archive, tree, "{packer}");
}

#[test]
fn every_packer_keeps_the_verdict_of_a_tree_with_holes_and_links() {
    needs!(Programs("bsdtar xz zip zstd"));
    let desk = Desk::with_card(&U50);
    make_tree(
        &desk,
        &[("_x", "a.xclbin", Node::WithHoles), ("old", "b.xclbin", Node::ForAnotherCard)],
    );
    shell(&desk, "cd pack; ln _x/a.xclbin pkg; ln -s ../old/b.xclbin pkg");
    let exclusion = "--exclude _x* --exclude /old";
    let tree = check(&desk, "pack", "pack/", exclusion);
    assert_eq!((tree.0, tree.1["binaries"].as_array().unwrap().len()), (Some(1), 3));
    for packer in PACKERS {
        shell(&desk, &format!("rm -f out; {packer}"));
        assert_eq!(check(&desk, "out", "out!/", exclusion), tree, "{packer}");
    }
}

#[test]
fn any_tree_and_its_archive_get_one_report() {
    needs!(Programs("bsdtar xz zip zstd"));
    let trees = prop::collection::vec((select(&FOLDERS[..]), select(&FILES[..]), node()), 1..10);
    let packers = select(&PACKERS[..20]);
    let exclusions = select(&EXCLUSIONS[..]);
    proptest!(seeded(150), |(nodes in trees, packer in packers, exclusion in exclusions)| {
        // A zip has no hard links. It holds a copy for each name, and each copy is reported.
        let has_hard_link = nodes.iter().any(|(.., node)| matches!(node, Node::HardLink(_)));
        prop_assume!(!(has_hard_link && packer.contains("zip")));
        compare(&nodes, packer, exclusion);
    });
}
