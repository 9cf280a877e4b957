//! A download that fails leaves its card empty, and no file may do that to more than two.

use std::fs;

use kit::shells::U50;
use kit::{VirtualHost, Xclbin, needs};
use nix::libc::{EBUSY, EIO, ENODEV, ETIMEDOUT};
use xclmatch::Request;

use super::equal_cards;
use crate::support::{assert_says, column, on_cards, on_virtual_cards, run};

const OLD: &str = "00000000-0000-0000-0000-000000000007";

/// Returns a host with five cards that hold another binary. Each fails with its errno, unless that is 0.
fn loaded_cards(errnos: [i32; 5]) -> VirtualHost {
    let (host, cards) = equal_cards(5);
    for (card, errno) in cards.iter().zip(errnos) {
        fs::write(host.path(&format!("sys/bus/pci/devices/{card}/xclbinuuid")), OLD).unwrap();
        if errno != 0 {
            host.steer(card, "fail", errno);
        }
    }
    host
}

fn empty_cards(host: &VirtualHost) -> usize {
    let devices = run(&mut on_cards(host, "devices --json")).json()["devices"].take();
    column(&devices, "loaded_uuids").iter().filter(|uuids| *uuids == "[]").count()
}

#[test]
fn no_command_empties_a_third_card_whatever_the_error() {
    needs!(VirtualCards);
    for words in
        ["load bins", "load --wait 1 bins", "run bins -- true", "run --count 3 bins -- true"]
    {
        for errno in [ENODEV, EIO, ETIMEDOUT] {
            let host = loaded_cards([errno; 5]);
            let ran = run(&mut on_cards(&host, words)).exits(1);
            let emptied = format!("the card is now empty, and no longer holds {OLD}");
            assert_says(&(ran.out + &ran.err), &[&emptied, "not tried"]);
            assert_eq!((empty_cards(&host), host.downloads().len()), (2, 2), "{words} {errno}");
        }
    }
}

#[test]
fn the_library_empties_no_third_card() {
    on_virtual_cards(
        || loaded_cards([EIO; 5]),
        |host| {
            let error = Request::new("vadd").path("bins").load().unwrap_err();
            assert_says(&error.to_string(), &["now empty", "still holds what it held"]);
            assert_eq!(empty_cards(host), 2);
        },
    );
}

#[test]
fn one_broken_card_and_two_busy_ones_keep_no_other_from_its_binary() {
    needs!(VirtualCards);
    let host = loaded_cards([EIO, EBUSY, EBUSY, 0, 0]);
    let report = run(&mut on_cards(&host, "load bins --json")).exits(1).json();
    assert_eq!(
        column(&report["loads"], "outcome"),
        ["failed", "failed", "failed", "loaded", "loaded"]
    );
    assert_eq!(empty_cards(&host), 1);
}

#[test]
fn a_card_that_hangs_keeps_no_other_waiting_for_its_turn() {
    needs!(VirtualCards);
    let host = loaded_cards([0; 5]);
    // The first card's download ends only once the last card has its binary.
    let uuid = Xclbin::new(&U50, &["vadd"]).uuid_text();
    let script =
        format!("until grep -q '05:00.1 download {uuid}' virtual/journal; do sleep 0.02; done");
    host.steer("0000:01:00.1", "on-download", script);
    run(&mut on_cards(&host, "load bins --timeout 60")).exits(0);
    assert_eq!(host.loaded().len(), 5);
}
