//! Binaries inside archives, as the usual tools pack them.

use std::fs;

use kit::shells::{U50, U55C};
use kit::{Xclbin, bit_file, header, kind, needs};
use serde_json::Value;

use crate::support::{Desk, column, run};

/// Each kind of archive, with the command that packs the folder `pack` as it.
const KINDS: [(&str, &str); 10] = [
    ("d.tar", "tar -cf d.tar -C pack ."),
    ("d.tar.gz", "tar -czf d.tar.gz -C pack ."),
    ("d.tar.xz", "tar --format=pax -cJf d.tar.xz -C pack ."),
    ("d.tar.zst", "tar --zstd -cf d.tar.zst -C pack ."),
    ("p.tar.zst", "tar -c -C pack . | pzstd -q >p.tar.zst"),
    ("d.zip", "cd pack && zip -qr ../d.zip ."),
    ("stored.whl", "cd pack && zip -qr0 ../stored.whl ."),
    ("d.deb", "deb xz d.deb"),
    ("z.deb", "deb zstd z.deb"),
    ("plain.deb", "deb none plain.deb"),
];

const DEB: &str = r#"deb() {
  rm -rf deb && cp -a pack deb && mkdir -m755 deb/DEBIAN
  printf 'Package: p\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n' >deb/DEBIAN/control
  dpkg-deb -Z"$1" "${@:3}" -b deb "$2" && rm -r deb
}"#;

#[track_caller]
pub fn shell(desk: &Desk, script: &str) {
    run(desk.program("bash").args(["-ec", &format!("{DEB}\n{script}")])).exits(0);
}

fn packed() -> Desk {
    let desk = Desk::with_card(&U50);
    Xclbin::new(&U50, &["vadd"]).ps_kernel(183).write(desk.path("pack/lib/a.xclbin"));
    Xclbin::npu(4, 4).write(desk.path(format!("pack/{}/npu.bin", "long".repeat(40))));
    desk.write("pack/README", "text");
    for (_, script) in KINDS {
        shell(&desk, script);
    }
    desk
}

#[test]
fn a_member_reads_like_the_file_that_was_packed() {
    needs!(Programs("xz zip zstd"));
    let desk = packed();
    let read = |path: &str| -> Vec<Value> {
        let mut binaries =
            desk.json(&format!("info {path}"))["binaries"].as_array().unwrap().clone();
        for binary in &mut binaries {
            binary["path"] = Value::Null;
        }
        binaries
    };
    let files = read("pack");
    for (name, _) in KINDS {
        assert_eq!(read(name), files, "{name}");
        assert_eq!(read(&format!("{name}!/lib/a.xclbin")), files[..1], "{name}");
        assert_eq!(read(&format!("{name}!/lib")), files[..1], "{name}");
        assert_eq!(
            desk.run(&format!("find -k vadd {name}")).exits(0).out,
            format!("{name}!/lib/a.xclbin\n")
        );
        desk.run(&format!("diff pack/lib/a.xclbin {name}!/lib/a.xclbin")).exits(0);
        desk.run(&format!("check {name} --exclude longlong*")).exits(0);
        desk.run(&format!("info {name}!/lib/b.xclbin")).exits(2).complains(&["no such binary"]);
    }
    desk.run("info d.tar!/README").exits(2).complains(&["d.tar!/README: not an xclbin"]);
    desk.run("info pack/README!/a").exits(2).complains(&["is no archive"]);
    desk.run("check d.tar!/x d.tar!/y")
        .exits(2)
        .prints(&["no such binary (damaged-file): d.tar!/x, d.tar!/y"]);
    desk.run("check pack/lib/a.xclbin pack/lib/a.xclbin!/x").exits(2).complains(&["no archive"]);
}

#[test]
fn archives_in_a_folder_are_counted_and_opened_on_request() {
    needs!(Programs("xz zip zstd"));
    let desk = packed();
    desk.write("object.xo", fs::read(desk.path("d.zip")).unwrap());
    desk.run("scan .").exits(0).complains(&["10 archives not opened", "--archives"]);
    desk.run("scan . d.tar").exits(0).complains(&["9 archives not opened"]);
    let all = desk.json("scan . --archives");
    assert_eq!(
        (column(&all["binaries"], "path").len(), column(&all["warnings"], "path").len()),
        (22, 0)
    );
    // The file of its own stands for its copies.
    desk.run("find -k vadd . --archives").exits(0).prints(&["./pack/lib/a.xclbin"]);
}

#[test]
fn a_cut_or_spoiled_archive_is_never_a_pass() {
    needs!(Programs("xz zip zstd"));
    let desk = packed();
    for (name, _) in KINDS {
        let whole = fs::read(desk.path(name)).unwrap();
        // A plain tar ends in padding, which a reader need not see.
        let is_plain = ["d.tar", "plain.deb"].contains(&name);
        let used = if is_plain {
            whole.iter().rposition(|&byte| byte != 0).unwrap().next_multiple_of(512) + 511
        } else {
            whole.len() - 2
        };
        for length in (0..used).step_by(if is_plain { 512 } else { 173 }).chain([used]) {
            desk.write(format!("cut/{name}"), &whole[..length]);
            desk.run("check cut --archives --shell npu4 --shell xilinx_u50_gen3x16_xdma_base_5")
                .exits(1)
                .prints(&["1 file damaged"]);
        }
        fs::remove_dir_all(desk.path("cut")).unwrap();
    }
    for name in ["d.tar.gz", "d.tar.xz", "d.tar.zst"] {
        let mut bytes = fs::read(desk.path(name)).unwrap();
        // This byte lies in the check at the end of the stream.
        let from_the_end = if name == "d.tar.gz" { 6 } else { 3 };
        let place = bytes.len() - from_the_end;
        bytes[place] ^= 1;
        desk.write("spoiled", bytes);
        desk.run("check spoiled").exits(2).complains(&["spoiled: the archive is"]);
    }
}

#[test]
fn a_damaged_member_is_named_and_hides_no_other() {
    let desk = Desk::with_card(&U50);
    let whole = Xclbin::new(&U50, &["vadd"]).write(desk.path("pack/good.xclbin"));
    desk.write("pack/cut.xclbin", &fs::read(whole).unwrap()[..2000]);
    desk.write("pack/lfs.xclbin", "version https://git-lfs.github.com/spec/v1\n");
    desk.write("pack/._good.xclbin", "\0\x05\x16\x07");
    shell(&desk, "tar -czf d.tar.gz -C pack .");
    desk.run("check d.tar.gz")
        .exits(1)
        .prints(&["good.xclbin", "2 files damaged"])
        .prints(&["d.tar.gz!/cut.xclbin: truncated", "LFS"]);
}

#[test]
fn the_later_of_two_members_with_one_path_counts() {
    let desk = Desk::with_card(&U50);
    for shell_of_binary in [U50, U55C] {
        Xclbin::new(&shell_of_binary, &["vadd"]).write(desk.path("a.xclbin"));
        shell(&desk, "tar -rf d.tar a.xclbin");
    }
    desk.run("check d.tar").exits(1).prints(&["1 of 1 binary"]);
}

#[test]
fn whatever_is_appended_over_a_member_replaces_it() {
    needs!(Programs("xz zip zstd"));
    let desk = Desk::with_card(&U50);
    Xclbin::new(&U50, &["vadd"]).write(desk.path("old/a.bin"));
    Xclbin::new(&U55C, &["vadd"]).write(desk.path("other.xclbin"));
    shell(&desk, "cd old; zip -q inner.zip a.bin");
    for (name, replace) in [
        ("a.bin", "ln -s other.xclbin a.bin"),
        ("a.bin", "ln other.xclbin a.bin"),
        ("a.bin", "echo text >a.bin"),
        ("a.bin", "mkdir a.bin"),
        ("inner.zip", "zip -q inner.zip other.xclbin"),
    ] {
        shell(&desk, &format!("rm -rf {name}; tar -cf d.tar other.xclbin -C old {name}"));
        desk.run("find -k vadd d.tar").exits(0);
        shell(&desk, &format!("{replace}; tar -rf d.tar other.xclbin {name}; gzip -kf d.tar"));
        desk.run("find -k vadd d.tar").exits(1);
        desk.run("find -k vadd d.tar.gz").exits(1);
    }
}

#[test]
fn an_inner_archive_that_cannot_be_read_is_named_and_can_be_left_out() {
    needs!(Programs("xz zip zstd"));
    let desk = Desk::with_card(&U50);
    Xclbin::new(&U50, &["vadd"]).write(desk.path("pack/a.xclbin"));
    desk.write("manual.txt", "text ".repeat(500));
    for (make, cause) in [
        ("zip -qP secret pack/docs.zip manual.txt", "its member manual.txt is encrypted"),
        ("zip -qZ bzip2 pack/docs.zip manual.txt", "its member manual.txt is not compressed with"),
        ("tar -cz manual.txt | head -c 60 >pack/docs.zip", "the archive is cut short"),
        (": >pack/docs.zip", "an empty file"),
    ] {
        shell(&desk, &format!("rm -f pack/docs.zip; {make}; tar -czf d.tgz -C pack ."));
        desk.run("check d.tgz")
            .exits(1)
            .prints(&["a.xclbin"])
            .prints(&[&format!("d.tgz!/docs.zip: {cause}")]);
        desk.run("check d.tgz --exclude docs.zip").exits(0);
        desk.run("check d.tgz!/a.xclbin").exits(0);
    }
}

#[test]
fn a_link_in_an_archive_can_be_named_and_one_that_leads_nowhere_is_a_problem() {
    let desk = Desk::with_card(&U50);
    Xclbin::new(&U50, &["vadd"]).write(desk.path("pack/opt/v2/a.xclbin"));
    shell(
        &desk,
        "cd pack; ln -s /opt/v2 current; ln -s current/a.xclbin a.xclbin; ln -s . self
         ln -s loop.xclbin loop.xclbin; ln -s ../outside.xclbin out.xclbin; tar -czf ../d.tgz .",
    );
    for name in ["a.xclbin", "current", "current/a.xclbin", "self/self/a.xclbin"] {
        desk.run(&format!("check d.tgz!/{name}")).exits(0);
    }
    desk.run("check d.tgz").exits(1).prints(&[
        "d.tgz!/loop.xclbin: a link to loop.xclbin, which is not in the archive",
        "d.tgz!/out.xclbin: a link to ../outside.xclbin",
    ]);
}

#[test]
fn a_zip_from_windows_has_folders_and_a_leading_slash_anchors_an_exclusion() {
    needs!(Programs("xz zip zstd"));
    let desk = Desk::with_card(&U50);
    for name in ["old/a.xclbin", "new/old/a.xclbin"] {
        Xclbin::new(&U50, &[name.split('/').next().unwrap()]).write(desk.path("pack").join(name));
    }
    shell(
        &desk,
        r"cd pack; cp old/a.xclbin 'old\a.xclbin'; cp new/old/a.xclbin 'new\old\a.xclbin'
                   zip -qm ../d.zip *.xclbin",
    );
    for (path, kept) in [("pack", "pack/new/old/a.xclbin"), ("d.zip", "d.zip!/new/old/a.xclbin")] {
        let scan = desk.json(&format!("scan {path} --exclude /old"));
        assert_eq!(column(&scan["binaries"], "path"), [kept]);
    }
}

#[test]
fn a_container_image_holds_what_its_layers_leave() {
    let desk = Desk::with_card(&U50);
    for name in ["kept", "replaced", "deleted", "gone/deep", "emptied/deep"] {
        Xclbin::new(&U50, &["old"]).write(desk.path(format!("lower/opt/{name}.xclbin")));
    }
    Xclbin::new(&U50, &["new"]).write(desk.path("upper/opt/replaced.xclbin"));
    for mark in [".wh.deleted.xclbin", ".wh.gone", "emptied/.wh..wh..opq"] {
        desk.write(format!("upper/opt/{mark}"), "");
    }
    desk.write("image/blobs/sha256/c0", r#"{"architecture":"amd64"}"#);
    // The upper layer's name comes first, so the order can come only from a manifest.
    shell(
        &desk,
        "ln -s kept.xclbin lower/opt/link.xclbin; cd image/blobs/sha256
         tar -cf b2 -C ../../../lower opt; tar -czf a1 -C ../../../upper opt; head -c 1024 /dev/zero >e3",
    );
    for (file, manifest) in [
        ("manifest.json", r#"[{"Layers":["blobs/sha256/b2","blobs/sha256/a1"]}]"#),
        ("blobs/sha256/d4", r#"{"layers":[{"digest":"sha256:b2"},{"digest":"sha256:a1"}]}"#),
    ] {
        let manifest = desk.write(format!("image/{file}"), manifest);
        shell(&desk, "tar -cf image.tar -C image .; gzip -kf image.tar");
        for image in ["image.tar", "image.tar.gz"] {
            let scan = desk.json(&format!("scan {image}"));
            let expected = ["a1!/opt/replaced.xclbin", "b2!/opt/kept.xclbin"];
            let expected = expected.map(|name| format!("{image}!/blobs/sha256/{name}"));
            assert_eq!(column(&scan["binaries"], "path"), expected);
            assert_eq!(scan["problems"], serde_json::json!([]));
        }
        fs::remove_file(manifest).unwrap();
    }
}

#[test]
fn a_zip_from_vivado_or_vitis_is_called_what_it_is() {
    needs!(Programs("xz zip zstd"));
    let desk = Desk::with_card(&U50);
    desk.write("xsa.json", "{}");
    desk.write("kernel.xml", "<root/>");
    shell(&desk, "zip -q top.xsa kernel.xml; zip -q top.xclbin xsa.json; zip -q k.xo kernel.xml");
    for name in ["top.xsa", "top.xclbin"] {
        let ran = desk.run(&format!("info {name}")).exits(2).complains(&["from Vivado (.xsa)"]);
        assert!(!ran.err.contains("--link"), "{}", ran.err);
    }
    desk.run("info k.xo").exits(2).complains(&["kernel object (.xo)", "v++ --link"]);
}

#[test]
fn archives_inside_archives_are_opened_up_to_a_limit() {
    needs!(Programs("xz zip zstd"));
    let desk = packed();
    shell(&desk, "tar -czf 2.tgz d.zip; zip -q 3.zip 2.tgz; tar -cf 4.tar 3.zip");
    let path = "3.zip!/2.tgz!/d.zip!/lib/a.xclbin";
    assert_eq!(desk.run("find -k vadd 3.zip").exits(0).out.trim(), path);
    desk.run(&format!("check {path}")).exits(0);
    desk.run("check 4.tar").exits(2).complains(&["limit of 3 archives inside each other"]);
}

#[test]
fn a_large_member_is_read_in_bounded_memory_whatever_the_order_of_its_sections() {
    needs!(Programs("xz zip zstd"));
    let desk = Desk::with_card(&U50);
    let bitstream = bit_file("xcu50", &vec![0; 260_000_000]);
    let mut image = Xclbin { uuid: Some(1), ..Xclbin::new(&U50, &["vadd"]) }
        .with(kind::BITSTREAM, bitstream)
        .bytes();
    let table = image[header::SECTION_TABLE..].as_chunks_mut::<{ header::SECTION_ENTRY }>().0;
    table[..8].reverse();
    desk.write("a.xclbin", image);
    shell(&desk, "tar --zstd -cf d.tar.zst a.xclbin; tar -cf d.tar a.xclbin");
    desk.run_capped("check d.tar.zst d.tar").exits(0);
}

#[test]
fn archives_past_a_limit_are_refused_under_a_cap_on_memory() {
    needs!(Programs("xz zip zstd"));
    let desk = Desk::with_card(&U50);
    let header = |kind, size| {
        let mut header = tar::Header::new_gnu();
        header.set_path("a").unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        header.as_bytes().to_vec()
    };
    let padding = vec![0; 2 << 20];
    for (content, packer, phrase) in [
        (
            [header(tar::EntryType::Regular, 1 << 40), padding.clone()].concat(),
            "gzip",
            "bytes unpacked",
        ),
        (
            [header(tar::EntryType::GNULongName, 1 << 32), padding.clone()].concat(),
            "gzip",
            "headers of a tar",
        ),
        (header(tar::EntryType::Directory, 0).repeat(200_001), "zstd", "200000 members"),
        (
            [header(tar::EntryType::Regular, 0), padding].concat(),
            "xz --lzma2=dict=512MiB,mf=hc3",
            "limit of 134217728 bytes in a decompressor's dictionary",
        ),
        (header(tar::EntryType::Directory, 0), "zstd --long=30", "decompressor's dictionary"),
    ] {
        desk.write("plain", content);
        shell(&desk, &format!("{packer} <plain >packed"));
        desk.run_capped("check packed").exits(2).complains(&["packed: ", phrase]);
    }
}
