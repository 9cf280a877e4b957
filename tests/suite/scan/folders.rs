//! Folders as they really are, and binaries inside executables.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use kit::shells::U50;
use kit::{Xclbin, kind, needs};

use crate::support::{Desk, assert_says, column, run, set_mode};

fn vadd() -> Xclbin {
    Xclbin::new(&U50, &["vadd"])
}

/// Compiles a program that holds `image`, and also the magic as a mere string.
pub fn embed(program: &Path, image: &[u8]) -> PathBuf {
    let bytes: String = image.iter().map(|byte| format!("{byte},")).collect();
    let source = format!(
        "const char magic[] = \"xclbin2\"; const unsigned char image[] = {{{bytes}}}; int main(void) {{ return 0; }}"
    );
    run(Command::new("cc")
        .arg("-o")
        .arg(program)
        .arg(kit::write(program.with_extension("c"), source)))
    .exits(0);
    program.to_owned()
}

#[test]
fn links_are_followed_and_each_file_is_reported_once_by_its_real_path() {
    let desk = Desk::new();
    vadd().write(desk.path("bins/real/one"));
    vadd().write(desk.path("elsewhere/two"));
    vadd().write(desk.path("far/three"));
    fs::hard_link(desk.path("bins/real/one"), desk.path("bins/real/same")).unwrap();
    for (link, target) in [
        ("a-link", "real/one"),
        ("b-folder", "real"),
        ("real/up", ".."),
        ("itself", "itself"),
        ("dangling", "absent"),
        ("gone.xclbin", "absent"),
        ("to-two", "../elsewhere/two"),
        ("to-far", "../far"),
        ("kernel", "/proc"),
    ] {
        symlink(target, desk.path("bins").join(link)).unwrap();
    }
    let report = desk.json("scan bins bins/real bins");
    assert_eq!(
        column(&report["binaries"], "path"),
        ["bins/real/one", "bins/to-far/three", "bins/to-two"]
    );
    assert_eq!(column(&report["problems"], "message"), ["a dangling link to absent"]);
    assert_eq!(
        column(&desk.json("scan bins/a-link bins/real")["binaries"], "path")[0],
        "bins/a-link"
    );
}

#[test]
fn pipes_sockets_and_devices_are_never_opened() {
    let desk = Desk::new();
    vadd().write(desk.path("bins/a"));
    for pipe in ["bins/pipe", "bins/pipe.xclbin"] {
        nix::unistd::mkfifo(&desk.path(pipe), nix::sys::stat::Mode::S_IRWXU).unwrap();
    }
    let _socket = std::os::unix::net::UnixListener::bind(desk.path("bins/socket")).unwrap();
    symlink("/dev/zero", desk.path("bins/zero")).unwrap();
    let report = desk.json("scan bins");
    assert_eq!(
        (column(&report["binaries"], "path"), column(&report["problems"], "path")),
        (vec!["bins/a".into()], vec!["bins/pipe.xclbin".into()])
    );
    desk.run("info bins/pipe").exits(2).complains(&["a pipe, socket or device"]);
}

#[test]
fn an_unreadable_folder_or_file_is_a_problem_and_stops_nothing() {
    let desk = Desk::new();
    for path in ["bins/a", "bins/closed/b", "bins/secret"].iter() {
        vadd().write(desk.path(path));
    }
    for path in ["bins/closed", "bins/secret"].iter() {
        set_mode(desk.path(path), 0);
    }
    let report =
        desk.run_unprivileged("scan bins --json").exits(0).complains(&["permission denied"]).json();
    assert_eq!(column(&report["binaries"], "path"), ["bins/a"]);
    assert_eq!(column(&report["problems"], "path"), ["bins/closed", "bins/secret"]);
    desk.run_unprivileged("scan bins/closed").exits(2);
    set_mode(desk.path("bins/closed"), 0o755);
}

#[test]
fn a_name_that_is_not_utf8_is_shown_escaped_and_found_exactly() {
    let desk = Desk::with_card(&U50);
    vadd().write(desk.path("bins").join(OsStr::from_bytes(b"caf\xe9")));
    assert_eq!(column(&desk.json("scan bins")["binaries"], "path"), [r"bins/caf\xe9"]);
    assert_eq!(desk.command("find --kernel vadd bins").output().unwrap().stdout, b"bins/caf\xe9\n");
}

#[test]
fn a_stand_in_for_a_binary_is_called_what_it_is() {
    needs!(Programs("zip"));
    let desk = Desk::new();
    let files: [(&str, &[u8], &str); 6] = [
        ("a.xclbin", b"", "an empty file"),
        (
            "b.xclbin",
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
            "Git LFS pointer",
        ),
        ("c.xclbin.link", br#"{"xilinx_u200": {"url": "x", "md5sum": "0"}}"#, "PYNQ .link stub"),
        ("d.awsxclbin", b"\x1f\x8b\x08\x00", "gzip"),
        ("e.XCLBIN", b"<!DOCTYPE html>", "a web page"),
        ("f.xclbin", b"xclb", "truncated"),
    ];
    for (name, content, _) in files.iter() {
        desk.write(format!("bins/{name}"), content);
    }
    // None of these promises a binary that is not there.
    for name in ["g.xclbin.info", "h.xo", "notes", "i.xclbin.link"] {
        desk.write(format!("bins/{name}"), "PK\x03\x04");
    }
    vadd().write(desk.path("bins/i.xclbin"));
    let messages = column(&desk.json("scan bins")["problems"], "message");
    assert_eq!(messages.len(), files.len());
    for (message, (.., what)) in messages.iter().zip(files) {
        assert_says(message, &[what]);
    }
    crate::archive::packers::shell(&desk, "rm bins/h.xo; zip -q bins/h.xo bins/notes");
    desk.run("info bins/h.xo").exits(2).complains(&["v++ --link"]);
}

#[test]
fn a_shell_package_is_never_offered() {
    let desk = Desk::with_card(&U50);
    vadd().write(desk.path("bins/partition.xsabin"));
    vadd().with(kind::MCS, "flash").write(desk.path("bins/renamed.xclbin"));
    assert_eq!(column(&desk.json("scan bins")["binaries"], "format"), ["shell-package"; 2]);
    desk.run("find --kernel vadd --force bins").exits(1).complains(&["a shell package"]);
}

#[test]
fn binaries_are_found_in_an_executable_that_is_named() {
    let desk = Desk::with_card(&U50);
    embed(&desk.path("bins/app"), &[vadd().bytes(), Xclbin::new(&U50, &["fft"]).bytes()].concat());
    assert!(column(&desk.json("scan bins")["binaries"], "path").is_empty());
    let report = desk.json("check bins/app");
    let first = &report["binaries"][0];
    let second = &report["binaries"][1];
    assert_eq!(
        [&first["uuid"], &second["kernels"][0]["name"], &second["embedded"]["file"]],
        [&vadd().uuid_text(), "fft", "bins/app"]
    );
    assert_eq!(
        first["path"],
        format!("bins/app@{:#x}", first["embedded"]["offset"].as_u64().unwrap())
    );
    desk.run("find --kernel vadd bins/app").exits(1).complains(&["no file of its own"]);
    embed(&desk.path("plain"), &[0]);
    desk.run("info plain").exits(2).complains(&["no binary found in it"]);
}

#[test]
fn every_thread_of_a_scan_has_ended_when_it_returns() {
    let desk = Desk::with_card(&U50);
    for index in 0..100 {
        desk.write(format!("bins/{index}.txt"), "no binary");
    }
    let source = "tests/programs/slow_threads.c";
    let slow_threads = kit::compile(source, &desk.path("slow.so"), &["-shared", "-fPIC"]);
    let ran = run(desk.command("scan bins").env("LD_PRELOAD", slow_threads));
    assert!(!ran.err.starts_with("0 threads"), "the scan started no thread");
    ran.exits(0).complains(&["threads, 0 left"]);
}
