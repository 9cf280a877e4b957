//! The tests that start XRT. `scripts/test` runs them on each release.

mod accounting;
mod api;
mod confinement;
mod doctor;
mod drivers;
mod emptying;
mod errors;
mod headers;
mod helper;
mod jobs;
mod leases;
mod loading;
mod members;
mod no_load;
mod npu;
mod operator;
mod platforms;
mod queue;
mod rebuilds;
mod resets;
mod rollout;
mod soak;
mod sweeps;
mod time_limits;
mod vendor_tools;
mod waiting;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use kit::shells::U50;
use kit::{VirtualHost, Xclbin};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{assert_says, eventually, on_cards, run};

/// Returns a shell script under `run`.
fn job(host: &VirtualHost, options: &str, script: &str) -> Command {
    let mut command = on_cards(host, &format!("run --kernel vadd bins {options} -- sh -c"));
    command.arg(script);
    command
}

/// Starts a job, and gives the first line that it prints. Its input stays open until it is dropped.
fn start(command: &mut Command) -> (Child, String) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    (child, line.trim().to_owned())
}

/// Starts a job, and returns once it has said that it waits, with that line.
fn start_waiting(command: &mut Command) -> (Child, String) {
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_says(&line, &["waiting: place"]);
    (child, line)
}

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

fn signal(child: &Child, signal: Signal) {
    kill(pid(child), signal).unwrap();
}

fn is_gone(pid: &str) -> bool {
    match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        // The state Z means that the process has ended, and its parent has not collected it yet.
        Ok(stat) => stat.contains(") Z"),
        Err(_) => true,
    }
}

/// Returns a script that ends once a file exists, or after a minute.
fn until(file: &str) -> String {
    format!("for i in $(seq 6000); do [ -e {file} ] && break; sleep 0.01; done")
}

/// Returns a host with equal cards and one `vadd` for them in `bins`, and their addresses.
fn equal_cards(count: usize) -> (VirtualHost, Vec<String>) {
    let host = VirtualHost::default();
    let cards: Vec<String> = (1..=count).map(|bus| format!("0000:0{bus}:00.1")).collect();
    for card in cards.iter() {
        host.card(card, &U50);
    }
    Xclbin::new(&U50, &["vadd"]).write(host.path("bins/a"));
    (host, cards)
}

/// Returns the `lease` of the device at this place in the list.
fn lease(host: &VirtualHost, place: usize) -> serde_json::Value {
    run(&mut on_cards(host, "devices --json")).exits(0).json()["devices"][place]["lease"].take()
}

fn await_waiters(host: &VirtualHost, count: usize) {
    eventually("the jobs are in the queue", || lease(host, 0)["waiting"] == count);
}

#[test]
#[should_panic(expected = "start this test with `needs!(VirtualCards)`")]
fn a_test_cannot_build_a_virtual_host_without_checking_for_what_that_needs() {
    VirtualHost::default();
}
