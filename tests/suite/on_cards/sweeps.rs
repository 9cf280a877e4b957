//! Long queues: what their waiters cost, and which of them are passed.

use std::fs;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use kit::needs;
use nix::sys::signal::Signal;

use super::{await_waiters, equal_cards, job, signal, start};
use crate::support::{XCLMATCH, on_cards, run};

#[test]
fn two_hundred_jobs_that_start_at_once_all_get_their_turn() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(4);
    let script = format!(
        "for _ in $(seq 200); do {XCLMATCH} run --wait 5m bins -- sh -c 'mkdir {{bdf}} && rmdir {{bdf}} && echo' & done; wait"
    );
    assert_eq!(run(host.command("sh").args(["-c", &script])).exits(0).out.len(), 200);
}

/// Returns how many reads a process and its ended children have made.
fn reads(process: &Child) -> u64 {
    let counts = fs::read_to_string(format!("/proc/{}/io", process.id())).unwrap();
    counts.lines().find_map(|line| line.strip_prefix("syscr: ")).unwrap().parse().unwrap()
}

#[test]
fn a_job_far_back_in_the_queue_looks_at_nothing_but_the_job_before_it() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(4);
    let (holder, _) = start(&mut job(&host, "--count 4", "echo ready; cat"));
    let mut jobs = vec![holder];
    for place in 1..=12 {
        jobs.push(job(&host, "--wait 5m", "true").stderr(Stdio::null()).spawn().unwrap());
        await_waiters(&host, place);
    }
    sleep(Duration::from_secs(2));
    let before = reads(&jobs[12]);
    sleep(Duration::from_secs(3));
    // One look at the four cards takes over a hundred reads.
    assert!(reads(&jobs[12]) - before < 50, "{} reads", reads(&jobs[12]) - before);
    assert!(jobs.iter_mut().all(|job| job.wait().unwrap().success()));
}

#[test]
fn a_job_that_gets_no_processor_keeps_its_place() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    kit::compile("tests/programs/starved.c", &host.path("starved.so"), &["-shared", "-fPIC"]);
    let (mut holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    let script = format!(
        "LD_PRELOAD=\"$LD_PRELOAD $PWD/starved.so\" exec {XCLMATCH} run --wait 5m bins -- sh -c 'echo 1 >>order'"
    );
    let mut first = host.command("sh").args(["-c", &script]).spawn().unwrap();
    await_waiters(&host, 1);
    let mut second = job(&host, "--wait 5m", "echo 2 >>order").spawn().unwrap();
    await_waiters(&host, 2);
    kit::write(host.path("starve"), "");
    holder.wait().unwrap();
    sleep(Duration::from_secs(12));
    fs::remove_file(host.path("starve")).unwrap();
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
    assert_eq!(fs::read_to_string(host.path("order")).unwrap(), "1\n2\n");
}

#[test]
fn a_stopped_job_in_another_pid_namespace_holds_nobody_up() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let (mut holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    let mut stopped = job(&host, "--wait 5m", "true").spawn().unwrap();
    await_waiters(&host, 1);
    let mut inside = host.command("unshare");
    let words = format!("-rpf --mount-proc {XCLMATCH} run --wait 60 bins -- true");
    let mut next = inside.args(words.split(' ')).spawn().unwrap();
    await_waiters(&host, 2);
    signal(&stopped, Signal::SIGSTOP);
    holder.wait().unwrap();
    let has_run = next.wait().unwrap().success();
    signal(&stopped, Signal::SIGCONT);
    assert!(has_run && stopped.wait().unwrap().success());
}

#[test]
fn looking_at_the_cards_starts_no_process() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(4);
    let mut devices = on_cards(&host, "devices");
    run(devices.env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", host.path("etc/log"))).exits(0);
    let libraries = run(host.command("sh").args(["-c", "cat etc/log.*"])).exits(0).out;
    let programs = libraries.lines().filter_map(|line| line.split_once("initialize program: "));
    let mut names = programs.map(|(_, name)| name).filter(|name| !name.ends_with("/enter"));
    assert_eq!((names.next(), names.next()), (Some(XCLMATCH), None));
}
