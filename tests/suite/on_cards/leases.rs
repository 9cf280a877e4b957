//! Choosing a free card, the lease on it, and who has it.

use std::process::Command;

use kit::fixtures::{MIXED, NPU, mixed_host};
use kit::shells::U50;
use kit::{VirtualHost, Xclbin};
use nix::sys::signal::Signal;

use super::{await_waiters, equal_cards, is_gone, job, lease, signal, start};
use crate::support::{
    CARD, column, eventually, on_cards, run, set_mode, shared_copy, unprivileged, verdicts,
};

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
fn a_bare_number_selects_by_xrts_index_which_devices_shows() {
    let host = mixed_host();
    host.card("0000:c0:00.1", &U50).set("ready", "0x0");
    host.npu(NPU);
    let all = run(&mut on_cards(&host, "devices --all --json")).exits(0).json();
    let in_xrts_order = column(&all["platforms"][1]["devices"], "address");
    for (index, address) in in_xrts_order.iter().take(4).enumerate() {
        let one = run(&mut on_cards(&host, &format!("devices --json --device {index}"))).exits(0);
        assert_eq!(column(&one.json()["devices"], "id"), [address.as_str()]);
    }
    assert_eq!(column(&all["devices"], "index")[3..5], ["null", "4"]);
    run(&mut on_cards(&host, "devices --all")).exits(0).prints(&["LOADED INDEX"]);
    run(&mut on_cards(&host, "check bins/vadd_u50.xclbin --device 0"))
        .exits(1)
        .prints(&["fix: link it"]);
    run(&mut on_cards(&host, "devices --device 9"))
        .exits(2)
        .complains(&["no device is `9`", "index 0"]);
}

#[test]
fn devices_and_refusals_name_the_holder_and_no_verdict_depends_on_it() {
    let (host, _) = equal_cards(1);
    let (mut holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    let mut waiter = job(&host, "--wait 60", "true").spawn().unwrap();
    await_waiters(&host, 1);
    let lease = lease(&host, 0);
    let user = run(Command::new("id").arg("-un")).out;
    assert_eq!((&lease["pid"], &lease["user"]), (&holder.id().into(), &user.trim().into()));
    assert!(lease["command"].as_str().unwrap().ends_with("-- sh -c echo ready; cat"));
    assert!(lease["since"].as_u64().unwrap() > 1_700_000_000);
    let named = format!("process {} of {}", holder.id(), user.trim());
    run(&mut on_cards(&host, "devices")).prints(&["leased", &named, "1 job waits"]);
    run(&mut job(&host, "", "true")).exits(1).complains(&[&named]);

    kit::write(host.path("saved"), run(&mut on_cards(&host, "devices --json")).out);
    let saved = run(&mut on_cards(&host, "check bins --cards saved --json")).exits(0);
    assert_eq!(verdicts(&saved.json()), ["compatible interface-uuid"]);
    run(&mut on_cards(&host, "find bins --cards saved")).exits(0);
    assert!(holder.wait().unwrap().success() && waiter.wait().unwrap().success());
}

#[test]
fn a_lease_of_the_first_release_is_honoured_without_opening_its_card() {
    let (host, _) = equal_cards(1);
    // That release's lease is this lock.
    let (mut holder, _) =
        start(host.command("flock").args(["/dev/dri/renderD128", "sh", "-c", "echo ready; cat"]));
    kit::write(host.path("virtual/journal"), "");
    let named = format!("holds its lease: process {}", holder.id());
    run(&mut job(&host, "", "true")).exits(1).complains(&[&named]);
    run(&mut on_cards(&host, "load bins")).exits(1).prints(&[&named]);
    assert!(host.opened().is_empty());
    assert_eq!(lease(&host, 0)["pid"], holder.id());
    let mut waiter = job(&host, "--wait 60", "true").spawn().unwrap();
    await_waiters(&host, 1);
    assert!(holder.wait().unwrap().success() && waiter.wait().unwrap().success());
}

#[test]
fn a_lease_keeps_no_node_open() {
    let (host, _) = equal_cards(1);
    let script = "stat -L -c 'open %d %i' /proc/[0-9]*/fd/* 2>/dev/null; stat -c 'node %d %i' /dev/dri/renderD128";
    let listing = run(&mut job(&host, "", script)).exits(0).out;
    let node = listing.lines().find_map(|line| line.strip_prefix("node ")).unwrap();
    assert!(listing.contains("\nopen ") && !listing.contains(&format!("open {node}\n")));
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
    run(&mut job(&host, "--wait 60", "true")).exits(0);
    eventually("the command ends with its lease", || is_gone(&pid));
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
fn an_npus_physical_function_takes_no_index() {
    let desk = crate::support::Desk::with_card(&U50);
    desk.host.npu("0000:c5:00.1", "0x1502", "0x00").set("device_type", "2");
    desk.host.npu("0000:c5:00.2", "0x1502", "0x00").set("device_type", "1");
    assert_eq!(column(&desk.json("devices --device 1")["devices"], "id"), ["0000:c5:00.2"]);
}
