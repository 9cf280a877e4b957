//! `load` on a host where jobs hold some of the cards.

use std::process::Stdio;

use kit::Xclbin;
use kit::needs;
use kit::shells::U50;

use super::{await_waiters, equal_cards, job, start};
use crate::support::{column, eventually, on_cards, run};

fn release(time: u64) -> Xclbin {
    Xclbin { built: 1_800_000_000 + time, ..Xclbin::new(&U50, &["vadd"]) }
}

#[test]
fn it_loads_the_free_card_names_the_leased_one_and_exits_as_busy() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(2);
    let (mut holder, _) = start(&mut job(&host, "--device 01:00.1", "echo ready; cat"));
    release(1).write(host.path("new"));
    for (options, outcome) in [("-n", "planned"), ("", "loaded"), ("--wait 0.2", "already_loaded")]
    {
        let words = format!("load new --busy-exit-code 75 --json {options}");
        let ran = run(&mut on_cards(&host, &words)).exits(75);
        let report = ran.json();
        assert_eq!(column(&report["loads"], "outcome"), ["skipped", outcome]);
        assert_eq!(column(&report["devices"], "state"), ["leased", "ready"]);
        ran.complains(&["1 card could not be loaded now", "0000:01:00.1: another job holds"]);
    }
    assert_eq!(host.loaded()[1], (cards[1].clone(), release(1).uuid_text()));
    // A leased card that holds the build already leaves nothing undone.
    run(&mut on_cards(&host, "load bins")).exits(0);
    holder.wait().unwrap();
}

#[test]
fn with_a_wait_it_loads_each_card_as_that_comes_free_and_keeps_none() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(2);
    let (mut holder, _) = start(&mut job(&host, "--device 01:00.1", "echo ready; cat"));
    release(1).write(host.path("new"));
    let load = on_cards(&host, "load new --wait 60").stdout(Stdio::piped()).spawn().unwrap();
    await_waiters(&host, 1);
    assert_eq!(host.loaded()[1], (cards[1].clone(), release(1).uuid_text()));
    // The card that is done is free for a job, and is not loaded again after that job.
    run(&mut job(&host, "--device 02:00.1", "true")).exits(0);
    holder.wait().unwrap();
    let ended = load.wait_with_output().unwrap();
    assert_eq!(
        (ended.status.code(), String::from_utf8(ended.stdout).unwrap().as_str()),
        (
            Some(0),
            "DEVICE        OUTCOME  BINARY\n0000:01:00.1  loaded   new\n0000:02:00.1  loaded   new\n"
        )
    );
    assert_eq!(host.loaded().len(), 4);
}

#[test]
fn the_card_that_comes_late_gets_the_kernel_that_is_still_unserved() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(2);
    let (mut holder, _) = start(&mut job(&host, "--device 01:00.1", "echo ready; cat"));
    let binaries = ["fft", "fir"].map(|kernel| Xclbin::new(&U50, &[kernel]));
    binaries[0].write(host.path("new/a"));
    binaries[1].write(host.path("new/b"));
    let mut load = on_cards(&host, "load -k fft -k fir new --wait 60").spawn().unwrap();
    await_waiters(&host, 1);
    holder.wait().unwrap();
    assert!(load.wait().unwrap().success());
    let [fft, fir] = binaries.map(|binary| binary.uuid_text());
    assert_eq!(host.loaded()[1..], [(cards[0].clone(), fir), (cards[1].clone(), fft)]);
}

#[test]
fn a_rebuild_during_the_wait_reaches_the_cards_that_were_loaded_first_too() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(2);
    let (mut holder, _) = start(&mut job(&host, "--device 01:00.1", "echo ready; cat"));
    release(1).write(host.path("new"));
    let mut load = on_cards(&host, "load new --wait 60").spawn().unwrap();
    await_waiters(&host, 1);
    release(2).write(host.path("new"));
    holder.wait().unwrap();
    assert!(load.wait().unwrap().success());
    for card in cards {
        assert!(host.loaded().contains(&(card, release(2).uuid_text())));
    }
}

#[test]
fn it_waits_for_a_program_that_has_no_lease() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(2);
    release(1).write(host.path("new"));
    run(&mut on_cards(&host, "load new")).exits(0);
    host.steer(&cards[0], "client-4711", "held");
    let only_the_busy_card = format!("load bins --device {} --busy-exit-code 75", cards[0]);
    run(&mut on_cards(&host, &only_the_busy_card)).exits(75).complains(&["4711"]);
    let mut load = on_cards(&host, "load bins --wait 60").spawn().unwrap();
    eventually("the free card is loaded", || host.loaded().len() == 3);
    std::fs::remove_file(host.path("virtual/0000:01:00.1/client-4711")).unwrap();
    assert!(load.wait().unwrap().success());
    assert_eq!(host.loaded().len(), 4);
}
