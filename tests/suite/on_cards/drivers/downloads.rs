//! What xclmatch does while a card downloads, when a download fails, and when a buffer is left.

use std::io::Read;
use std::process::{Child, Stdio};
use std::time::Duration;

use xclmatch::device::State;
use xclmatch::{ErrorKind, Request};

use super::{
    FIRST_U55C, SECOND_U55C, address, build, command, devices, file, held_by, keep_open,
    make_sure_that_it_holds, on_either_driver, use_card, xclmatch,
};
use crate::support::{assert_says, eventually};

#[test]
fn a_download_of_xclmatch_that_does_not_end_holds_up_nothing_else() {
    on_either_driver(|rig| {
        let (slow, other) = (address(FIRST_U55C), address(SECOND_U55C));
        let path = file(&build(FIRST_U55C, 8));
        let hold = rig.hold_download(FIRST_U55C);
        let mut download =
            command(&format!("load -d {slow} {path}")).stdout(Stdio::null()).spawn().unwrap();
        eventually("the download begins", || devices()[FIRST_U55C]["state"] == "downloading");

        // Each of these ends while the download is still held.
        xclmatch(&format!("run {path} -- echo {{bdf}}")).exits(0).prints(&[other]);
        xclmatch(&format!("load --busy-exit-code 75 -d {slow} {path}")).exits(75);
        assert_eq!(devices()[FIRST_U55C]["state"], "downloading");
        assert!(download.try_wait().unwrap().is_none());
        drop(hold);
        assert!(download.wait().unwrap().success());
    });
}

/// Returns all that a command prints, without waiting for its process to end.
fn printed_by(words: &str, processes: &mut Vec<Child>) -> String {
    let (mut reader, writer) = std::io::pipe().unwrap();
    processes
        .push(command(words).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap());
    let mut printed = String::new();
    reader.read_to_string(&mut printed).unwrap();
    printed
}

#[test]
fn a_download_of_another_program_holds_up_no_output_job_or_lease() {
    on_either_driver(|rig| {
        let (slow, other) = (address(FIRST_U55C), address(SECOND_U55C));
        let binary = build(FIRST_U55C, 2);
        let path = file(&binary);
        let hold = rig.hold_download(FIRST_U55C);
        let download = use_card(FIRST_U55C, &binary).stdout(Stdio::null()).spawn().unwrap();
        let config = xclmatch::Config::default();
        let state = || xclmatch::Inventory::host(&config).devices[FIRST_U55C].state;
        eventually("the download begins", || state() == State::Downloading);

        // The second job gets the card that the first has had.
        let mut processes = vec![download];
        for _ in 0..2 {
            assert_says(
                &printed_by(&format!("run {path} -- echo {{bdf}}"), &mut processes),
                &[other],
            );
        }
        assert_says(&printed_by("devices", &mut processes), &["downloading"]);
        let refusal = printed_by(&format!("run --wait 1 -d {slow} {path} -- true"), &mut processes);
        assert_says(&refusal, &["a download to the card is under way"]);
        let mut refused = processes.pop().unwrap();
        let request = Request::new("vadd").path(&path).device(slow).wait(Duration::from_secs(1));
        assert_eq!(request.select().unwrap_err().kind(), ErrorKind::Busy);

        processes
            .push(command(&format!("run --wait 100 -d {slow} {path} -- true")).spawn().unwrap());
        assert!(processes[0].try_wait().unwrap().is_none());
        drop(hold);
        assert!(processes.iter_mut().all(|process| process.wait().unwrap().success()));
        assert_eq!(refused.wait().unwrap().code(), Some(1));
    });
}

#[test]
fn load_ends_at_its_time_limit_although_the_download_does_not() {
    on_either_driver(|rig| {
        let card = address(FIRST_U55C);
        let hold = rig.hold_download(FIRST_U55C);
        xclmatch(&format!("load --timeout 3 -d {card} {}", file(&build(FIRST_U55C, 3))))
            .exits(1)
            .prints(&["the download did not end within 3 s"]);
        // The stand-in's download lives in the process that asked for it, and so has ended with that.
        if let super::Rig::Real(_) = rig {
            assert_eq!(devices()[FIRST_U55C]["state"], "downloading");
        }
        drop(hold);
        eventually("the download ends", || devices()[FIRST_U55C]["state"] == "ready");
    });
}

#[test]
fn a_failed_download_says_that_the_card_is_now_empty() {
    on_either_driver(|rig| {
        let old = build(FIRST_U55C, 0);
        make_sure_that_it_holds(FIRST_U55C, &old);
        let _broken = rig.break_port(FIRST_U55C);
        let empty = format!("the card is now empty, and no longer holds {}", old.uuid_text());
        xclmatch(&format!("load -d {} {}", address(FIRST_U55C), file(&build(FIRST_U55C, 4))))
            .exits(1)
            .prints(&["programming port", "ETIMEDOUT", &empty]);
        assert_eq!(held_by(FIRST_U55C), None);
    });
}

#[test]
fn a_job_waits_for_a_program_that_holds_only_a_buffer() {
    on_either_driver(|_| {
        let mut user = keep_open(SECOND_U55C, &build(SECOND_U55C, 0), "buffer");
        assert_eq!(devices()[SECOND_U55C]["state"], "in-use");
        let binary = build(SECOND_U55C, 5);
        let job = format!("-d {} {} -- true", address(SECOND_U55C), file(&binary));
        xclmatch(&format!("run --wait 1 --busy-exit-code 75 {job}"))
            .exits(75)
            .complains(&["in use"]);
        let mut waiter = command(&format!("run --wait 100 {job}")).spawn().unwrap();
        assert!(user.wait().unwrap().success() && waiter.wait().unwrap().success());
        assert_eq!(held_by(SECOND_U55C), Some(binary.uuid_text()));
    });
}
