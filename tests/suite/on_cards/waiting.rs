//! What can happen while a job waits or downloads, and how a busy card is told from no fit.

use std::fs;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use kit::shells::U50;
use kit::{VirtualHost, Xclbin, needs};

use super::{await_waiters, equal_cards, job, start};
use crate::support::{assert_says, eventually, on_cards, run};

/// Returns a host with one card, a job that holds it until its input ends, and a job that waits for
/// it.
fn holder_and_waiter(options: &str) -> (VirtualHost, String, Child, Child) {
    let (host, mut cards) = equal_cards(1);
    let (holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    let waiter = job(&host, options, "echo first >> order").stderr(Stdio::piped()).spawn().unwrap();
    await_waiters(&host, 1);
    (host, cards.remove(0), holder, waiter)
}

fn assert_gives_up(waiter: Child, phrase: &str) {
    let output = waiter.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(&String::from_utf8_lossy(&output.stderr), &[phrase]);
}

#[test]
fn a_job_keeps_its_place_while_its_card_is_off_the_bus_or_down() {
    needs!(VirtualCards);
    for (selector, entry) in [
        ("", "sys/bus/pci/drivers/xocl/CARD"),
        ("--device 01:00.1", "sys/bus/pci/drivers/xocl/CARD"),
        ("--device 0", "dev/dri/renderD128"),
        ("", "sys/bus/pci/devices/CARD/ready"),
    ] {
        let (host, card, mut holder, mut waiter) =
            holder_and_waiter(&format!("--wait 60 {selector}"));
        let mut second = job(&host, "--wait 60", "echo second >> order").spawn().unwrap();
        await_waiters(&host, 2);
        let entry = host.path(&entry.replace("CARD", &card));
        fs::rename(&entry, host.path("gone")).unwrap();
        holder.wait().unwrap();
        sleep(Duration::from_millis(700));
        assert!(!host.path("order").exists());
        fs::rename(host.path("gone"), &entry).unwrap();
        assert!(waiter.wait().unwrap().success() && second.wait().unwrap().success());
        assert_eq!(fs::read_to_string(host.path("order")).unwrap(), "first\nsecond\n");
    }
}

#[test]
fn a_card_that_never_comes_back_is_named_when_the_time_is_up() {
    needs!(VirtualCards);
    let (host, card, mut holder, waiter) = holder_and_waiter("--wait 5 --busy-exit-code 75");
    fs::remove_file(host.path(&format!("sys/bus/pci/drivers/xocl/{card}"))).unwrap();
    holder.wait().unwrap();
    assert_gives_up(waiter, "left the bus or went down during the wait");
}

#[test]
fn a_card_that_is_banned_during_the_wait_is_not_taken() {
    needs!(VirtualCards);
    for (config, phrase) in [
        ("[[ban]]\nname = 'u50'\n", "banned by"),
        ("[[allow]]\nname = 'u200'\n", "not on the allow list"),
        ("[[ban]]\nnam = 'u50'\n", "the config may ban it, and is now broken"),
    ] {
        let (host, _, mut holder, waiter) = holder_and_waiter("--wait 5");
        kit::write(host.path("config/xclmatch/config.toml"), config);
        holder.wait().unwrap();
        assert_gives_up(waiter, phrase);
        assert!(!host.path("order").exists());
    }
}

#[test]
fn a_card_that_only_its_driver_knows_to_be_busy_is_waited_for() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(1);
    Xclbin::new(&U50, &["fft"]).write(host.path("other"));
    run(&mut on_cards(&host, "load other")).exits(0);
    // A hardware context with no unit open does not show in sysfs.
    host.steer(&cards[0], "context-4711", "held");
    run(&mut job(&host, "--busy-exit-code 75", "true")).exits(75).complains(&["EBUSY"]);
    run(&mut on_cards(&host, "load bins --busy-exit-code 75")).exits(75);
    let tries = host.downloads().len();
    let mut waiter = job(&host, "--wait 60", "true").spawn().unwrap();
    eventually("the driver has refused twice", || host.downloads().len() >= tries + 2);
    fs::remove_file(host.path(&format!("virtual/{}/context-4711", cards[0]))).unwrap();
    assert!(waiter.wait().unwrap().success());
}

#[test]
fn a_binary_that_two_cards_refuse_is_offered_to_no_third() {
    needs!(VirtualCards);
    for errno in [22, 129, 14] {
        let (host, cards) = equal_cards(4);
        for card in cards.iter() {
            host.steer(card, "fail", errno);
        }
        run(&mut job(&host, "--wait 60", "true"))
            .exits(1)
            .complains(&["two cards have refused bins/a"]);
        assert_eq!(host.downloads().len(), 2);
    }
    // Cards that do not respond say nothing of the binary.
    let (host, cards) = equal_cards(4);
    for card in cards.iter() {
        host.steer(card, "fail", 5);
    }
    run(&mut job(&host, "", "true")).exits(1);
    assert_eq!(host.downloads().len(), 4);
}

#[test]
fn busy_can_have_an_exit_code_of_its_own() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(1);
    Xclbin::new(&U50, &["fft"]).write(host.path("other"));
    let status = |words: &str| {
        let (command, rest) = words.split_once(' ').unwrap();
        run(&mut on_cards(&host, &format!("{command} --busy-exit-code 75 {rest}"))).code.unwrap()
    };
    let (mut holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    assert_eq!(
        ["run bins -- true", "run --wait 0.1 bins -- true", "load other"].map(status),
        [75; 3]
    );
    run(&mut job(&host, "", "true")).exits(1);
    holder.wait().unwrap();
    host.steer(&cards[0], "client-4711", "held");
    assert_eq!(["find other", "load other", "run other -- true"].map(status), [75; 3]);
    assert_eq!(
        ["find -k vmul bins", "load -k vmul bins", "run --count 2 bins -- true"].map(status),
        [1; 3]
    );
    kit::write(host.path(&format!("sys/bus/pci/devices/{}/ready", cards[0])), "0x0");
    assert_eq!(status("run bins -- true"), 1);
}

#[test]
fn a_limit_on_file_size_is_named() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    for words in ["load bins", "run bins -- true"] {
        let script = format!("ulimit -f 2; exec {} {words} 2>&1", crate::support::XCLMATCH);
        run(host.command("sh").args(["-c", &script]))
            .exits(1)
            .prints(&["the limit is 1024 bytes", "ulimit -f"]);
    }
    // The command itself still meets the limit as it would without `run`.
    run(&mut job(&host, "", "ulimit -f 1; head -c 9000 /dev/zero > big; echo $?")).prints(&["153"]);
}

#[test]
fn a_card_is_loaded_although_xrt_ini_turns_hardware_contexts_off() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    kit::write(host.path("xrt.ini"), "[Runtime]\nhw_context = false\n");
    // Recent releases ignore the current folder's file for root, and never the variable.
    run(on_cards(&host, "load bins").env("Runtime.hw_context", "false")).exits(0);
    Xclbin::new(&U50, &["fft"]).write(host.path("other"));
    run(&mut on_cards(&host, "load other")).exits(0);
    assert_eq!(host.loaded().len(), 2);
}
