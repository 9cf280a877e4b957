//! Jobs that wait: their order, several cards at once, and cards that fail.

use std::fs;
use std::process::Child;

use kit::fixtures::mixed_host;
use kit::shells::U50;
use kit::{VirtualHost, Xclbin, needs};
use nix::sys::signal::Signal;

use super::{await_waiters, equal_cards, job, signal, start, until};
use crate::support::{on_cards, run};

fn all_succeed(jobs: impl IntoIterator<Item = Child>) {
    for mut job in jobs {
        assert!(job.wait().unwrap().success());
    }
}

/// Queues one job after another behind the first card's holder. Each writes its number to `order`.
fn queue(host: &VirtualHost, options: &[&str]) -> Vec<Child> {
    let mut jobs = Vec::new();
    for (number, options) in options.iter().enumerate() {
        let mut job = on_cards(host, &format!("run --wait 120 {options} -- sh -c"));
        jobs.push(job.arg(format!("echo {number} {{bdf}} >> order")).spawn().unwrap());
        await_waiters(host, jobs.len());
    }
    jobs
}

/// Returns the numbers of the queued jobs, in the order in which they ran.
fn order(host: &VirtualHost) -> Vec<usize> {
    let lines = fs::read_to_string(host.path("order")).unwrap();
    lines.lines().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn sixteen_jobs_on_four_cards_never_share_one() {
    needs!(VirtualCards);
    let host = mixed_host();
    // `mkdir` fails if another job is on the card. The first four hold theirs until all are taken.
    let script = "mkdir on.{bdf} || exit 9; touch used.{bdf}
        for i in $(seq 3000); do [ $(ls -d used.* | wc -l) = 4 ] && break; sleep 0.01; done
        sleep 0.1; rmdir on.{bdf}";
    all_succeed(
        (0..16).map(|_| job(&host, "--wait 300", script).spawn().unwrap()).collect::<Vec<_>>(),
    );
    assert_eq!(host.loaded(), kit::fixtures::mixed_host_loaded());
}

#[test]
fn jobs_go_in_the_order_they_came_and_one_that_is_dead_or_stopped_blocks_nobody() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let (holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    let mut jobs = queue(&host, &["bins"; 8]);
    let mut dead = jobs.remove(0);
    let stopped = jobs.remove(2);
    signal(&dead, Signal::SIGKILL);
    signal(&stopped, Signal::SIGSTOP);
    dead.wait().unwrap();
    all_succeed([holder].into_iter().chain(jobs));
    signal(&stopped, Signal::SIGCONT);
    all_succeed([stopped]);
    assert_eq!(order(&host), [1, 2, 4, 5, 6, 7, 3]);
}

#[test]
fn a_job_whose_binary_is_loaded_goes_first_within_eight_places() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    Xclbin::new(&U50, &["fft"]).write(host.path("other"));
    let (holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    let jobs = queue(&host, &[["other"].as_slice(), &["bins"; 10]].concat());
    all_succeed([holder].into_iter().chain(jobs));
    assert_eq!(order(&host), [1, 2, 3, 4, 5, 6, 7, 8, 0, 9, 10]);
    assert_eq!(host.loaded().len(), 3);
}

#[test]
fn several_cards_come_all_or_none_and_with_one_binary() {
    needs!(VirtualCards);
    let host = mixed_host();
    let ran = run(&mut job(&host, "--count 2", "echo {bdf} {index}")).exits(0);
    let expected = match host.xrt {
        kit::Xrt::Old => "0000:5e:00.1,0000:3b:00.1 0,1\n",
        kit::Xrt::New => "0000:3b:00.1,0000:5e:00.1 0,1\n",
    };
    assert_eq!(ran.out, expected);
    // Four cards take a `vadd`, but no three take the same one. A wait would hang this test.
    run(&mut job(&host, "--count 3 --wait 31536000", "true"))
        .exits(1)
        .complains(&["3 devices that take one binary"]);
    let (holder, _) = start(&mut job(&host, "--device 3b:00.1", "echo ready; cat"));
    run(&mut job(&host, "--count 2", "true"))
        .exits(1)
        .complains(&["holds its lease", "it is free"]);
    all_succeed([holder]);
    assert_eq!(host.loaded(), kit::fixtures::mixed_host_loaded()[..2]);
    run(&mut job(&host, "--count 0", "true")).exits(2);
}

#[test]
fn jobs_for_several_cards_neither_deadlock_nor_starve() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(3);
    let hold =
        |card: &String| start(&mut job(&host, &format!("--device {card}"), "echo ready; cat")).0;
    let mut holders: Vec<Child> = cards.iter().map(hold).collect();
    let jobs = queue(&host, &["bins --count 3", "bins --count 3", "bins", "bins"]);
    // The cards that come free are kept for the first job, though later ones could use them.
    all_succeed(holders.drain(1..));
    run(&mut job(&host, "", "true")).exits(1).complains(&["goes to a job that waits"]);
    assert!(!host.path("order").exists());
    all_succeed(holders.into_iter().chain(jobs));
    assert_eq!(order(&host).len(), 4);
    assert_eq!(order(&host)[0], 0);
}

#[test]
fn a_bad_card_fails_no_job_while_another_is_left() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(4);
    let first = if host.xrt == kit::Xrt::Old { &cards[3] } else { &cards[0] };
    host.steer(first, "fail", 5);
    run(&mut job(&host, "--no-confine", "echo {index}")).exits(0).prints(&["1"]).complains(&[
        first,
        "another card is sought",
        "did not respond",
    ]);
    let script =
        format!("echo {{bdf}} >> used; [ $(wc -l < used) = 3 ] && touch go; {}", until("go"));
    let jobs: Vec<Child> =
        (0..12).map(|_| job(&host, "--wait 120", &script).spawn().unwrap()).collect();
    all_succeed(jobs);
    assert!(!fs::read_to_string(host.path("used")).unwrap().contains(first));
    // A wait would hang this test.
    run(&mut job(&host, &format!("--device {first} --wait 31536000"), "true"))
        .exits(1)
        .complains(&["its download failed"]);
}

/// Under cron or a batch system a job's process group is orphaned from the start.
#[test]
fn a_stopped_process_beside_a_job_is_not_hung_up_on() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let script = format!(
        "sleep 60 & kill -STOP $!; {} run bins -- sleep 0.1; kill -CONT $! && kill $!; wait $!; echo $?",
        crate::support::XCLMATCH
    );
    // 143 is the status after SIGTERM.
    run(host.command("setsid").args(["--wait", "bash", "-c", &script])).exits(0).prints(&["143"]);
}
