//! `xclmatch run`: choosing a free card, the lease, and standing in for the command.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use kit::fixtures::{MIXED, binaries, mixed_host};
use kit::shells::U50;
use kit::{VirtualHost, Xclbin};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{CARD, eventually, on_cards, run, set_mode, shared_copy, unprivileged};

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

fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
}

#[test]
fn the_command_gets_its_values_with_no_shell_between() {
    let host = mixed_host();
    let (path, uuid) =
        (host.path("bins/kernels.bin").display().to_string(), binaries()[2].1.uuid_text());
    let mut printf = on_cards(&host, "run --kernel vmul bins -- printf");
    let words = ["%s\\n", "{xclbin}", "-d={bdf},{index}", "{uuid}", "$HOME; {other} *"];
    assert_eq!(
        run(printf.args(words)).exits(0).out,
        format!("{path}\n-d=0000:d8:00.1,0\n{uuid}\n$HOME; {{other}} *\n")
    );
    let script =
        "echo $XCLMATCH_XCLBIN $XCLMATCH_BDF $XCLMATCH_INDEX $XCLMATCH_UUID $OCL_ICD_VENDORS";
    let expected = format!("{path} 0000:d8:00.1 0 {uuid} {}\n", host.path("vendors").display());
    // The card that holds a fitting binary is preferred, and is not loaded again.
    assert_eq!(run(&mut job(&host, "", script)).exits(0).out, expected);
    assert_eq!(host.downloads().len(), 1);
}

#[test]
fn the_index_is_xrts_own_and_the_card_is_ready_and_free_for_the_command() {
    let host = mixed_host();
    host.card("0000:c0:00.1", &U50).set("ready", "0x0");
    kit::compile("tests/programs/bare_load.c", &host.path("bare"), &["-lOpenCL"]);
    Xclbin { mhz: 1, ..Xclbin::new(&U50, &["vadd"]) }.write(host.path("another"));
    for (card, _) in MIXED {
        let script =
            "grep -q {uuid} sys/bus/pci/devices/{bdf}/xclbinuuid && ./bare {xclbin} {index} {bdf}";
        run(&mut job(&host, &format!("--device {card}"), script)).exits(0);
    }
    // Swapping the binary is refused while anything holds a context.
    run(&mut job(&host, "--device u50", "./bare another {index} {bdf}")).exits(0);
    assert_eq!(host.loaded().len(), 5);
}

#[test]
fn the_status_and_signals_pass_through() {
    let host = mixed_host();
    run(&mut job(&host, "", "exit 42")).exits(42);
    run(&mut on_cards(&host, "run --kernel vadd bins -- ./absent"))
        .exits(127)
        .complains(&["cannot run ./absent"]);
    assert_eq!(
        job(&host, "", "kill -SEGV $$").status().unwrap().signal(),
        Some(Signal::SIGSEGV as i32)
    );
    for passed in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGUSR1] {
        let script =
            format!("trap 'exit 7' {}; echo ready; while :; do sleep 0.02; done", passed as i32);
        let (mut child, _) = start(&mut job(&host, "", &script));
        signal(&child, passed);
        assert_eq!(child.wait().unwrap().code(), Some(7));
    }
}

#[test]
fn the_lease_holds_against_run_and_load_and_ends_on_sigkill() {
    let host = VirtualHost::with(&[(CARD, U50)]);
    Xclbin::new(&U50, &["vadd"]).write(host.path("bins/a"));
    Xclbin::new(&U50, &["fft"]).write(host.path("other"));
    let (mut holder, pid) = start(&mut job(&host, "", "echo $$; cat; true"));
    run(&mut job(&host, "--wait 0.2", "true")).exits(1).complains(&["another job holds its lease"]);
    run(&mut on_cards(&host, "load other"))
        .exits(1)
        .prints(&["skipped", "another job holds its lease"]);

    let _input = holder.stdin.take();
    signal(&holder, Signal::SIGKILL);
    holder.wait().unwrap();
    run(&mut job(&host, "", "true")).exits(0);
    let is_gone = || {
        fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z"))
    };
    eventually("the command ends with its lease", is_gone);
    assert_eq!(host.loaded().len(), 1);
}

#[test]
fn the_lease_holds_across_users() {
    let host = mixed_host();
    set_mode(host.path("dev/dri/renderD128"), 0o666);
    let (mut holder, _) = start(&mut job(&host, "--device 3b:00.1", "echo ready; cat"));
    let mut other = Command::new(shared_copy(&host.host.root));
    other
        .current_dir(&host.host.root)
        .args("run --kernel vadd bins --sysroot . --device 3b:00.1 -- true".split(' '));
    run(unprivileged(&mut other)).exits(1).complains(&["another job holds its lease"]);
    assert!(holder.wait().unwrap().success());
}

#[test]
fn a_card_that_a_stranger_uses_is_not_free() {
    let host = mixed_host();
    run(&mut on_cards(&host, "load bins --device 3b:00.1")).exits(0);
    host.steer(CARD, "client-4711", "held");
    run(&mut job(&host, "--device u50", "echo {bdf}")).exits(0).prints(&["0000:5e:00.1"]);
    run(&mut job(&host, "--device 3b:00.1", "true"))
        .exits(1)
        .complains(&["in use by process 4711"]);
}

#[test]
fn waiting_is_only_for_what_can_come_free() {
    // A wait of a year would hang this test.
    run(&mut on_cards(&mixed_host(), "run --kernel fft bins --wait 31536000 -- true"))
        .exits(1)
        .complains(&["nothing fits"]);
}

#[test]
fn sixteen_jobs_on_four_cards_never_share_one() {
    let host = mixed_host();
    // `mkdir` fails if another job is on the card. The first four hold theirs until all are taken.
    let script = "mkdir on.{bdf} || exit 9; touch used.{bdf}
        for i in $(seq 3000); do [ $(ls -d used.* | wc -l) = 4 ] && break; sleep 0.01; done
        sleep 0.1; rmdir on.{bdf}";
    let jobs: Vec<Child> =
        (0..16).map(|_| job(&host, "--wait 300", script).spawn().unwrap()).collect();
    let codes: Vec<_> = jobs.into_iter().map(|mut child| child.wait().unwrap().code()).collect();
    assert_eq!(codes, [Some(0); 16]);
    assert_eq!(host.loaded(), kit::fixtures::mixed_host_loaded());
}
