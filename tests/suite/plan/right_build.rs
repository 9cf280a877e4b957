//! The build that a plain command takes is the one that its user means, or the command fails.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use kit::shells::{U50, U55C, U55C_OLD, U200};
use kit::{Kernel, Xclbin, kind};
use xclmatch::{Config, ErrorKind, Request};

use crate::support::{CARD, Desk, assert_says, column, run};

fn built(time: u64) -> Xclbin {
    Xclbin { built: time, ..Xclbin::new(&U50, &["vadd"]) }
}

fn request(desk: &Desk, kernel: &str) -> Request {
    let config = Config::load(None, Some(&desk.host.root)).unwrap();
    Request::new(kernel).path(desk.path("bins")).config(config)
}

#[test]
fn a_rebuild_wins_over_the_build_that_the_cards_hold() {
    let desk = Desk::new();
    for card in [CARD, "0000:5e:00.1"] {
        desk.host.card(card, &U50).set("xclbinuuid", &built(1).uuid_text());
    }
    built(1).write(desk.path("bins/old"));
    built(2).write(desk.path("bins/new"));
    assert_eq!(desk.run("find bins").exits(0).out, "bins/new\n");
    let plan = desk.json("load -n bins");
    assert_eq!(column(&plan["loads"], "binary"), ["bins/new"; 2]);
    assert_eq!(column(&plan["loads"], "outcome"), ["planned"; 2]);
    let both = request(&desk, "vadd").count(2.try_into().unwrap()).select().unwrap();
    assert!(both.iter().all(|chosen| chosen.binary.path.ends_with("new")));
}

#[test]
fn among_cards_the_one_that_holds_the_newest_build_goes_first() {
    let desk = Desk::new();
    desk.host.card(CARD, &U50).set("xclbinuuid", &built(1).uuid_text());
    desk.host.card("0000:5e:00.1", &U50).set("xclbinuuid", &built(2).uuid_text());
    built(1).write(desk.path("bins/old"));
    built(2).write(desk.path("bins/new"));
    assert_eq!(column(&desk.json("find bins")["devices"], "id"), ["0000:5e:00.1"]);
}

#[test]
fn a_card_that_is_in_use_with_an_older_build_is_busy() {
    let desk = Desk::new();
    desk.host.card(CARD, &U50).set("xclbinuuid", &built(1).uuid_text()).in_use_by(77);
    built(1).write(desk.path("bins/old"));
    desk.run("find bins").exits(0).prints(&["bins/old"]);
    built(2).write(desk.path("bins/new"));
    for command in ["find", "load -n"] {
        desk.run(&format!("{command} bins --busy-exit-code 75"))
            .exits(75)
            .complains(&["in use by process 77"]);
    }
}

/// Returns a host with a U50 whose `vadd` is the usual one, and a U200 whose `vadd` has these arguments.
fn drifted(arguments: &[&str]) -> Desk {
    let desk = Desk::with_card(&U50);
    desk.host.card("0000:af:00.1", &U200);
    Xclbin::new(&U50, &["vadd"]).write(desk.path("bins/a"));
    Xclbin::holding(&U200, [Kernel::new("vadd").args(arguments)]).write(desk.path("bins/b"));
    desk
}

#[test]
fn builds_that_differ_in_their_arguments_are_refused_until_a_signature_is_given() {
    let usual = "vadd(int* in1, int* in2, int* out, unsigned int size)";
    for arguments in [
        &["int* in1", "int* out", "unsigned int size"][..],
        &["int* in1", "int* in2", "int* out", "float size"],
        &["int* out", "int* in2", "int* in1", "unsigned int size"],
    ] {
        let desk = drifted(arguments);
        let both = [&format!("bins/a: {usual}")[..], &format!("vadd({})", arguments.join(", "))];
        for command in ["find -k vadd bins", "load -n bins", "run -k vadd bins -- true"] {
            desk.run(command).exits(2).complains(&both);
        }
        let error = request(&desk, "vadd").select().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Usage);
        assert_says(&error.to_string(), &both);
        assert_eq!(run(desk.command("find bins -k").arg(usual)).exits(0).out, "bins/a\n");
        desk.run("find -k vadd bins --device u200").exits(0).prints(&["bins/b"]);
        desk.run("check bins").exits(1).prints(&["bins/b: argument", "(different-arguments)"]);
    }
}

#[test]
fn the_refusal_does_not_depend_on_which_card_is_free() {
    let desk = drifted(&["int* out"]);
    desk.write(format!("sys/bus/pci/devices/{CARD}/kdsstat"), "contexts: 1\nclient pid: 77");
    // A wait of a year would hang this test.
    for options in ["", "--wait 31536000"] {
        desk.run(&format!("run -k vadd bins --no-confine {options} -- true"))
            .exits(2)
            .complains(&["different arguments"]);
    }
}

#[test]
fn a_renamed_argument_is_only_warned_of() {
    let desk = drifted(&["int* in1", "int* in2", "int* sum", "unsigned int size"]);
    let warning = "argument 2 of vadd is `int* sum` here, and `int* out` in";
    desk.run("find bins").exits(0).complains(&[warning]);
    assert_eq!(column(&desk.json("load -n bins")["warnings"], "path"), ["bins/b"]);
    let chosen = request(&desk, "vadd").select().unwrap();
    assert_says(chosen[0].warnings[0].message(), &[warning]);
}

#[test]
fn a_damaged_file_that_may_be_the_newest_build_fails_the_call() {
    let whole = built(2).bytes();
    let mut cut_bitstream = built(2).section(kind::BITSTREAM);
    cut_bitstream.truncate(cut_bitstream.len() - 8);
    for content in [
        whole[..whole.len() - 8].to_vec(),
        whole[..1000].to_vec(),
        whole[..460].to_vec(),
        whole[..100].to_vec(),
        Vec::new(),
        built(2).with(kind::XML, "<project").bytes(),
        built(2).with(kind::BITSTREAM, cut_bitstream).bytes(),
        b"version https://git-lfs.github.com/spec/v1\n".to_vec(),
    ] {
        let desk = Desk::with_card(&U50);
        built(1).write(desk.path("bins/old.xclbin"));
        desk.write("bins/new.xclbin", content);
        let named = ["error: bins/new.xclbin: it may be a newer build than bins/old.xclbin"];
        for command in ["find -k vadd bins", "load -n bins", "run bins -- true"] {
            assert_eq!(desk.run(command).exits(2).complains(&named).out, "");
        }
        let error = request(&desk, "vadd").select().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input);
        assert_says(&error.to_string(), &["new.xclbin: it may be a newer build"]);
        desk.run("find bins --exclude new.xclbin").exits(0);
        desk.run("find bins --design old").exits(0);

        run(desk.program("tar").args(["czf", "dist.tgz", "bins"])).exits(0);
        desk.run("find dist.tgz").exits(2).complains(&["error: dist.tgz!/bins/new.xclbin"]);
    }
}

#[test]
fn a_damaged_file_that_cannot_be_the_wanted_build_is_a_warning_in_every_call() {
    let newer = |shell, kernel| Xclbin { built: 9, ..Xclbin::new(shell, &[kernel]) };
    let good = Xclbin { built: 5, ..Xclbin::new(&U55C, &["vadd"]) };
    let cut = |binary: &Xclbin| binary.bytes()[..1000].to_vec();
    let other_kernel = newer(&U55C, "fft").bytes();
    for content in [
        cut(&Xclbin { built: 4, ..good.clone() }),
        cut(&good),
        cut(&newer(&U50, "vadd")),
        cut(&newer(&U55C_OLD, "vadd")),
        cut(&newer(&U55C, "vadd").sw_emu(62)),
        other_kernel[..other_kernel.len() - 8].to_vec(),
        Vec::new(),
    ] {
        let desk = Desk::with_card(&U55C);
        good.write(desk.path("bins/good.xclbin"));
        let damaged = desk.write("bins/bad.xclbin", &content);
        if content.is_empty() {
            // No build is later than the last write to its file.
            File::open(&damaged)
                .unwrap()
                .set_modified(UNIX_EPOCH + Duration::from_secs(4))
                .unwrap();
        }
        desk.run("find -k vadd bins").exits(0).complains(&["warning: bins/bad.xclbin"]);
        let chosen = request(&desk, "vadd").select().unwrap();
        assert_eq!(chosen[0].warnings[0].path().unwrap(), damaged);
    }
}

#[test]
fn a_rollout_does_not_pass_over_the_card_whose_only_build_is_damaged() {
    let desk = Desk::with_card(&U50);
    desk.host.card("0000:af:00.1", &U200);
    built(1).write(desk.path("bins/a.xclbin"));
    desk.write("bins/b.xclbin", &Xclbin::new(&U200, &["vadd"]).bytes()[..1000]);
    desk.run("load -n bins")
        .exits(2)
        .complains(&["b.xclbin: it may be the build for 0000:af:00.1"]);
    desk.run("find bins").exits(0).prints(&["a.xclbin"]);
}
