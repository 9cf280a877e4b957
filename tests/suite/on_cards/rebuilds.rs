//! A binary is rebuilt while a job waits for its card, or during the download.

use std::fs;
use std::process::{Child, Output, Stdio};

use kit::shells::{U50, U55C};
use kit::{VirtualHost, Xclbin, needs};

use super::{await_waiters, equal_cards, job, start};
use crate::support::{assert_says, on_cards, run};

fn rebuilt() -> Xclbin {
    Xclbin { built: 1_800_000_000, ..Xclbin::new(&U50, &["vadd"]) }
}

/// Starts a holder and two waiters. Each waiter notes its name and its binary's UUID in `order`.
fn queue(host: &VirtualHost) -> (Child, [Child; 2]) {
    let (holder, _) = start(&mut job(host, "", "echo ready; cat"));
    let waiters = [1, 2].map(|place| {
        let script = format!(
            "grep -q {{uuid}} sys/bus/pci/devices/{{bdf}}/xclbinuuid && cp {{xclbin}} got && echo {place} {{uuid}} >> order"
        );
        let waiter = job(host, "--wait 60", &script).stderr(Stdio::piped()).spawn().unwrap();
        await_waiters(host, place);
        waiter
    });
    (holder, waiters)
}

fn ends(waiters: [Child; 2]) -> [Output; 2] {
    waiters.map(|waiter| waiter.wait_with_output().unwrap())
}

fn assert_ran_rebuilt(host: &VirtualHost, waiters: [Child; 2]) {
    let ended = ends(waiters);
    assert!(ended.iter().all(|one| one.status.success()), "{ended:?}");
    let uuid = rebuilt().uuid_text();
    assert_eq!(fs::read_to_string(host.path("order")).unwrap(), format!("1 {uuid}\n2 {uuid}\n"));
    assert_eq!(fs::read(host.path("got")).unwrap(), rebuilt().bytes());
}

#[test]
fn the_waiting_jobs_keep_their_places_and_run_the_new_build() {
    needs!(VirtualCards);
    for path in ["bins/a", "bins/under-another-name"] {
        let (host, _) = equal_cards(1);
        let (mut holder, waiters) = queue(&host);
        rebuilt().write(host.path(path));
        holder.wait().unwrap();
        assert_ran_rebuilt(&host, waiters);
    }
}

#[test]
fn a_job_whose_turn_comes_in_the_middle_of_a_copy_waits_for_its_end() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let (mut holder, waiters) = queue(&host);
    kit::write(host.path("bins/a"), &rebuilt().bytes()[..1000]);
    holder.wait().unwrap();
    let first = waiters[0].id();
    crate::support::eventually("its turn comes", || super::lease(&host, 0)["pid"] == first);
    rebuilt().write(host.path("bins/a"));
    assert_ran_rebuilt(&host, waiters);
}

#[test]
fn the_new_build_is_judged() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let (mut holder, waiters) = queue(&host);
    Xclbin::new(&U55C, &["vadd"]).write(host.path("bins/a"));
    holder.wait().unwrap();
    for ended in ends(waiters) {
        assert_eq!(ended.status.code(), Some(1));
        assert_says(&String::from_utf8_lossy(&ended.stderr), &["nothing fits", "interface-uuid"]);
    }
    assert_eq!(host.downloads().len(), 1);
}

#[test]
fn an_older_build_does_not_stand_in_for_one_that_was_deleted() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    rebuilt().write(host.path("bins/new"));
    let (mut holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    let waiter = job(&host, "--wait 60", "true").stderr(Stdio::piped()).spawn().unwrap();
    await_waiters(&host, 1);
    fs::remove_file(host.path("bins/new")).unwrap();
    holder.wait().unwrap();
    let ended = waiter.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(2));
    assert_says(&String::from_utf8_lossy(&ended.stderr), &["bins/new", "removed while this job"]);
}

#[test]
fn after_a_rebuild_during_the_download_the_command_reads_what_the_card_holds() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(1);
    fs::copy(host.path("bins/a"), host.path("before")).unwrap();
    rebuilt().write(host.path("next"));
    host.steer(&cards[0], "on-download", "cp next bins/a");
    run(&mut job(&host, "", "cmp {xclbin} before")).exits(0).complains(&["changed during"]);
}

#[test]
fn a_second_build_with_the_same_uuid_is_not_called_loaded() {
    needs!(VirtualCards);
    let host = VirtualHost::with(&[("0000:3b:00.1", U50)]);
    let first = Xclbin { uuid: Some(7), ..Xclbin::new(&U50, &["vadd"]) };
    first.write(host.path("first/a.xclbin"));
    run(&mut on_cards(&host, "load first")).exits(0);
    run(&mut on_cards(&host, "load first")).exits(0).prints(&["already_loaded"]);

    // The card's own units show that it holds another build.
    Xclbin { uuid: Some(7), ..Xclbin::new(&U50, &["vmul"]) }.write(host.path("second/b.xclbin"));
    let load = run(&mut on_cards(&host, "load second")).prints(&["failed", "the unit vadd:vadd_1"]);
    assert_ne!(load.code, Some(0));

    Xclbin { built: first.built + 1, mhz: 250, ..first }.write(host.path("first/newer.xclbin"));
    let job = run(&mut on_cards(&host, "run -k vadd first -- echo ran")).complains(&["same UUID"]);
    assert!(job.code != Some(0) && job.out.is_empty(), "{job:?}");
    assert_eq!(host.downloads().len(), 1);
}
