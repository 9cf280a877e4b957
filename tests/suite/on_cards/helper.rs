//! The process in which the command runs XRT, and what it is let near.

use std::fs;
use std::io::Read;

use kit::fixtures::{NPU, mixed_host, mixed_host_loaded};
use kit::shells::F1;
use kit::{VirtualHost, Xclbin, Xrt, kind, needs};
use nix::sys::signal::Signal;

use super::{equal_cards, is_gone, job, signal, start, until};
use crate::support::{CARD, XCLMATCH, column, eventually, on_cards, on_terminal, run, shared_copy};

/// Makes a card's download wait for the file `go`, after writing the helper's pid to `helper`.
fn stall(host: &VirtualHost, card: &str) {
    host.steer(card, "on-download", format!("echo $PPID > pid; mv pid helper; {}", until("go")));
}

fn stalled_helper(host: &VirtualHost) -> String {
    eventually("the download begins", || host.path("helper").exists());
    fs::read_to_string(host.path("helper")).unwrap().trim().to_owned()
}

#[test]
fn the_command_needs_no_loader_no_icd_file_and_on_todays_xrt_no_variable() {
    needs!(VirtualCards);
    let host = mixed_host();
    if host.xrt == Xrt::New {
        host.npu(NPU);
    }
    let mut load = on_cards(&host, "load bins");
    load.env("OCL_ICD_VENDORS", host.path("etc")).env("LD_DEBUG", "files");
    run(load.env("LD_DEBUG_OUTPUT", host.path("etc/libraries"))).exits(0);
    assert_eq!(host.loaded(), mixed_host_loaded());
    let logs = run(host.command("sh").args(["-c", "cat etc/libraries.*"])).out;
    assert!(logs.contains("libxilinxopencl") && !logs.contains("libOpenCL"));
}

#[test]
fn only_the_chosen_cards_are_opened() {
    needs!(VirtualCards);
    let host = mixed_host();
    host.npu(NPU);
    kit::write(host.path("config/xclmatch/config.toml"), "[[ban]]\nname = 'u200'\n");
    Xclbin { built: 2_000_000_000, ..kit::fixtures::binaries()[0].1.clone() }
        .write(host.path("new/a"));
    let (mut holder, _) = start(&mut job(&host, "--device 3b:00.1", "echo ready; cat"));
    kit::write(host.path("virtual/journal"), "");
    run(&mut on_cards(&host, "doctor")).prints(&["starts, and lists"]);
    run(&mut on_cards(&host, "load new bins/vadd_u50.xclbin")).exits(1);
    assert_eq!(host.opened(), ["0000:5e:00.1"]);
    holder.wait().unwrap();
}

#[test]
fn the_helper_is_a_fresh_process_that_shares_one_sealed_copy_and_ends_with_its_parent() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(2);
    stall(&host, &cards[0]);
    fs::create_dir(host.path("temporary")).unwrap();
    let mut load =
        on_cards(&host, "load bins").env("TMPDIR", host.path("temporary")).spawn().unwrap();
    let helper = stalled_helper(&host);
    let read = |name: &str| fs::read_to_string(format!("/proc/{helper}/{name}")).unwrap();
    assert_eq!(read("cmdline"), "xclmatch\0--serve-as-helper\0");
    assert_eq!(read("maps").matches("memfd:xclmatch-image").count(), 1);
    let mut open =
        fs::read_dir(format!("/proc/{helper}/fd")).unwrap().map(|entry| entry.unwrap().path());
    let image = open.find(|file| {
        file.read_link().is_ok_and(|name| name.ends_with("memfd:xclmatch-image (deleted)"))
    });
    assert!(fs::write(image.unwrap(), "changed").is_err());

    signal(&load, Signal::SIGKILL);
    load.wait().unwrap();
    eventually("the helper ends", || is_gone(&helper));
    // The script that stalls the virtual driver has inherited the leases.
    kit::write(host.path("go"), "");
    eventually("the leases end", || !run(&mut on_cards(&host, "devices")).out.contains("leased"));
    run(&mut on_cards(&host, "load bins")).exits(0);
    assert_eq!(host.path("temporary").read_dir().unwrap().count(), 0);
}

#[test]
fn a_hung_download_fails_its_card_alone() {
    needs!(VirtualCards);
    let host = mixed_host();
    host.steer(CARD, "delay", 3_600_000);
    let ran = run(&mut on_cards(&host, "load bins --json --timeout 5")).exits(1);
    let ran = ran.prints(&["the download did not end within 5 s"]);
    assert_eq!(column(&ran.json()["loads"], "outcome"), ["failed", "loaded", "loaded", "loaded"]);
    run(&mut job(&host, "--device 3b:00.1 --timeout 0.2", "true"))
        .exits(1)
        .complains(&["within 0.2 s"]);
}

#[test]
fn a_long_download_shows_progress_on_a_terminal() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(1);
    stall(&host, &cards[0]);
    let (mut load, mut terminal) = on_terminal(on_cards(&host, "load bins"));
    let mut first = [0; 29];
    terminal.read_exact(&mut first).unwrap();
    kit::write(host.path("go"), "");
    assert_eq!(&first, b"\r\x1b[Kloading: 0 of 1 card done");
    assert!(load.wait().unwrap().success());
}

#[test]
fn an_afi_that_rescans_the_bus_loads_and_its_card_stays_leased() {
    needs!(VirtualCards);
    let host = VirtualHost::with(&[(CARD, F1)]);
    let binary = Xclbin::new(&F1, &["vadd"]).with(kind::BITSTREAM, "agfi-0123456789abcdef0");
    binary.write(host.path("bins/a"));
    host.steer(CARD, "rescan", "");
    let (mut holder, line) = start(&mut job(&host, "--timeout 60", "echo ready; cat"));
    assert_eq!((line.as_str(), host.loaded()), ("ready", vec![(CARD.into(), binary.uuid_text())]));
    assert_eq!(host.journal("rescan"), [[CARD, "begun"], [CARD, "done"]]);
    run(&mut job(&host, "", "true")).exits(1).complains(&["another job holds its lease"]);
    holder.wait().unwrap();
}

#[test]
fn the_virtual_rescan_hangs_while_a_node_is_open() {
    needs!(VirtualCards);
    let host = VirtualHost::with(&[(CARD, F1)]);
    host.steer(CARD, "rescanning", "");
    let poll = format!("cat /sys/bus/pci/devices/{CARD}/dev_hotplug_done");
    run(host.command("sh").args(["-c", &format!("{poll} 3</dev/dri/renderD128; {poll}")]));
    assert_eq!(host.journal("rescan"), [[CARD, "hangs"], [CARD, "done"]]);
}

#[test]
fn running_out_of_descriptors_is_named_at_every_step() {
    needs!(VirtualCards);
    let mut named = 0;
    let mut loaded = 0;
    for limit in 4..20 {
        let (host, _) = equal_cards(1);
        let ran = run(host
            .command("sh")
            .args(["-c", &format!("ulimit -n {limit}; exec {XCLMATCH} load bins")]));
        if ran.code == Some(0) {
            loaded += 1;
        } else {
            crate::support::assert_says(
                &(ran.out + &ran.err),
                &["has run out of file descriptors"],
            );
            named += 1;
        }
    }
    assert!(named > 2 && loaded > 0, "{named} {loaded}");
}

#[test]
fn running_out_of_processes_is_named() {
    needs!(VirtualCards);
    if !nix::unistd::geteuid().is_root() {
        return crate::support::skip("only root can run as a user that has no other process");
    }
    for limit in [1, 2] {
        let (host, _) = equal_cards(1);
        let copy = shared_copy(&host.host.root);
        let mut load = host.command_of(60_000 + std::process::id() % 5000, "prlimit");
        let ran =
            run(load.arg(format!("--nproc={limit}")).arg(copy).args(["load", "bins"])).exits(1);
        crate::support::assert_says(
            &(ran.out + &ran.err),
            &["has run out of processes", "ulimit -u"],
        );
    }
}
