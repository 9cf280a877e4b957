//! Jobs during a reset, in which a card loses its attributes and its node, and may come back with another.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use kit::{VirtualHost, needs};
use xclmatch::Request;

use super::{await_waiters, equal_cards, job, start, start_waiting};
use crate::support::{assert_says, eventually, on_cards, on_virtual_cards, run};

const FIRST: &str = "sys/bus/pci/devices/0000:01:00.1";
const SECOND: &str = "sys/bus/pci/devices/0000:02:00.1";

/// Moves the first card's attributes from one folder to another.
fn move_attributes(host: &VirtualHost, from: &str, to: &str) {
    fs::create_dir_all(host.path(to)).unwrap();
    for name in ["rom.u.0", "interface_uuids", "logic_uuids", "kdsstat", "drm", "ready"] {
        fs::rename(host.path(from).join(name), host.path(to).join(name)).unwrap();
    }
}

fn take_down(host: &VirtualHost) {
    fs::write(host.path(FIRST).join("dev_offline"), "-19").unwrap();
    fs::write(host.path(FIRST).join("device"), "0x5021").unwrap();
    move_attributes(host, FIRST, "gone");
}

fn bring_up(host: &VirtualHost) {
    move_attributes(host, "gone", FIRST);
    fs::write(host.path(FIRST).join("dev_offline"), "0").unwrap();
}

fn swap_nodes(host: &VirtualHost, first: &str) {
    for (from, to, node) in [(first, SECOND, "renderD128"), (SECOND, first, "renderD129")] {
        let path = |card: &str| host.path(card).join("drm").join(node);
        fs::rename(path(from), path(to)).unwrap();
    }
}

#[test]
fn a_job_that_starts_in_a_reset_queues_and_is_confined_to_the_cards_new_node() {
    needs!(VirtualCards);
    for selector in ["01:00.1", "u50", "xilinx_u50_gen3x16_xdma_base_5"] {
        let (host, _) = equal_cards(2);
        let (mut other, _) = start(&mut job(&host, "--device 02:00.1", "echo ready; cat"));
        take_down(&host);
        let mut command = job(&host, &format!("--wait 60 -d {selector}"), "echo {bdf} /dev/dri/*");
        let waiter = command.stdout(Stdio::piped()).spawn().unwrap();
        let jobs = || run(&mut on_cards(&host, "jobs --json")).json();
        eventually("the job queues", || jobs()["waiting"][0]["devices"][0] == "0000:01:00.1");
        assert_eq!(jobs()["devices"][0]["state"], "offline");
        swap_nodes(&host, "gone");
        bring_up(&host);
        let output = waiter.wait_with_output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "0000:01:00.1 /dev/dri/renderD129\n");
        other.wait().unwrap();
    }
}

#[test]
fn a_job_that_starts_before_the_driver_has_read_the_shell_again_waits() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    move_attributes(&host, FIRST, "gone");
    fs::write(host.path(FIRST).join("ready"), "0x0").unwrap();
    let (mut waiter, said) = start_waiting(&mut job(&host, "--wait 60", "true"));
    assert_says(&said, &["waiting", "0000:01:00.1 is not-ready"]);
    bring_up(&host);
    assert!(waiter.wait().unwrap().success());
}

#[test]
fn a_job_whose_card_goes_down_as_its_download_begins_waits_for_it() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(1);
    host.steer(&cards[0], "on-open", format!("echo 1 > {FIRST}/dev_offline"));
    let mut waiter = job(&host, "--wait 60", "true").spawn().unwrap();
    eventually("the driver refuses", || !host.downloads().is_empty());
    sleep(Duration::from_millis(500));
    fs::write(host.path(FIRST).join("dev_offline"), "0").unwrap();
    assert!(waiter.wait().unwrap().success());
}

#[test]
fn a_job_that_gives_up_in_a_reset_names_no_holder_that_has_ended() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(1);
    let (mut holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    host.steer(&cards[0], "client-4711", "held");
    let waiter = job(&host, "--wait 4", "true").stderr(Stdio::piped()).spawn().unwrap();
    await_waiters(&host, 1);
    sleep(Duration::from_millis(1200));
    take_down(&host);
    holder.wait().unwrap();
    let complaint = String::from_utf8(waiter.wait_with_output().unwrap().stderr).unwrap();
    let (_, error) = complaint.split_once("error:").unwrap();
    assert_says(error, &["as in a reset"]);
    assert!(!error.contains("process"), "{error}");
}

#[test]
fn a_host_program_does_not_load_through_a_node_that_is_now_another_cards() {
    on_virtual_cards(
        || equal_cards(2).0,
        |host| {
            let request = Request::new("vadd").path("bins").device("01:00.1");
            drop(request.load().unwrap());
            swap_nodes(host, FIRST);
            let downloads = host.downloads().len();
            assert_says(&request.load().unwrap_err().to_string(), &["start the program again"]);
            assert_eq!(host.downloads().len(), downloads);
        },
    );
}
