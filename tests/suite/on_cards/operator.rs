//! What the operator of a shared host sees: `jobs`, the words of a waiting job, and a card that drains.

use std::io::{Read, Write};
use std::process::Stdio;

use kit::needs;
use serde_json::json;

use super::{await_waiters, equal_cards, job, start};
use crate::support::{XCLMATCH, assert_says, column, eventually, on_cards, on_terminal, run};

#[test]
fn jobs_shows_the_holders_and_then_the_queue_in_its_order_without_any_argument() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(3);
    host.steer(&cards[2], "client-4711", "held");
    let (mut holder, _) =
        start(&mut job(&host, "--count 2 --time-limit 2h", "echo ready; cat # secret"));
    let mut waiters = Vec::new();
    for options in ["--count 2", "--device 01:00.1 --time-limit 90", ""] {
        let mut command = job(&host, &format!("--wait forever {options}"), "true # secret");
        waiters.push(command.stderr(Stdio::piped()).spawn().unwrap());
        await_waiters(&host, waiters.len());
    }

    let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().unwrap().name;
    let ran = run(&mut on_cards(&host, "jobs --json")).exits(0);
    let report = ran.json();
    assert_eq!(report["devices"][1]["lease"]["time_limit"], 7200);
    assert_eq!(report["devices"][2]["clients"], json!([4711]));
    let waiting = &report["waiting"];
    let pids: Vec<String> = waiters.iter().map(|waiter| waiter.id().to_string()).collect();
    assert_eq!(column(waiting, "pid"), pids);
    assert_eq!(column(waiting, "count"), ["2", "1", "1"]);
    assert_eq!(column(waiting, "time_limit"), ["null", "90", "null"]);
    assert_eq!(waiting[1]["devices"], json!([cards[0]]));
    let binary = host.path("bins/a").display().to_string();
    let table = run(&mut on_cards(&host, "jobs")).exits(0).prints(&[
        &format!("0000:02:00.1 leased {user} {} sh", holder.id()),
        &format!(
            "2h {binary} 0000:03:00.1 in-use - 4711 - - - - a program uses it without a lease"
        ),
        &format!("1 {user} {} sh", pids[0]),
        "- 2 of 01:00.1, 02:00.1, 03:00.1",
        &format!("1m30s 01:00.1 {binary} 3"),
    ]);
    assert!(!(table.out + &ran.out).contains("secret"));
    let of_last_card = run(&mut on_cards(&host, "jobs --json --device 03:00.1")).json();
    assert_eq!(column(&of_last_card["waiting"], "pid"), [pids[0].clone(), pids[2].clone()]);

    // Each waiter is awake every two seconds, and must not repeat itself.
    std::thread::sleep(std::time::Duration::from_millis(2500));
    holder.wait().unwrap();
    for (waiter, place) in waiters.into_iter().zip([1, 2, 2]) {
        let said = String::from_utf8(waiter.wait_with_output().unwrap().stderr).unwrap();
        let holder =
            format!("0000:01:00.1 is held by process {} of {user} (`sh`), for 2h", holder.id());
        assert_says(&said, &[&format!("waiting: place {place} in the queue"), &holder]);
        assert_eq!(said.lines().count(), 1, "{said}");
    }
    run(&mut on_cards(&host, "jobs")).exits(0).prints(&["01:00.1 ready - -", "No job waits."]);
}

#[test]
fn on_a_terminal_the_line_follows_the_queue_and_then_the_download() {
    needs!(VirtualCards);
    let (host, cards) = equal_cards(1);
    kit::Xclbin::new(&kit::shells::U50, &["fft"]).write(host.path("bins/b"));
    let (mut holder, _) = start(&mut job(&host, "", "echo ready; cat"));
    let mut ahead = job(&host, "--wait 60", "true").stderr(Stdio::null()).spawn().unwrap();
    await_waiters(&host, 1);
    host.steer(&cards[0], "delay", 2500);
    let (mut waiter, mut terminal) =
        on_terminal(on_cards(&host, "run --wait 60 bins/b -- echo done"));
    let mut shown = String::new();
    let mut read_until = |phrase: &str| {
        while !shown.contains(phrase) {
            let mut bytes = [0; 512];
            let length =
                terminal.read(&mut bytes).unwrap_or_else(|_| panic!("no `{phrase}` in {shown:?}"));
            shown += &String::from_utf8_lossy(&bytes[..length]);
        }
    };
    read_until("s: place 2 in the queue; 0000:01:00.1 is held by process");
    ahead.kill().unwrap();
    read_until("s: place 1 in the queue");
    holder.wait().unwrap();
    read_until("loading: 0 of 1 card done, 2s");
    read_until("\r\x1b[Kdone");
    assert!(waiter.wait().unwrap().success() && !ahead.wait().unwrap().success());
}

#[test]
fn a_banned_card_drains_and_its_reason_is_shown_wherever_the_ban_is() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    kit::Xclbin::new(&kit::shells::U50, &["fft"]).write(host.path("bins/b"));
    // The job loads another binary after the ban, as a host program may.
    let script = format!("echo ready; read line; {XCLMATCH} run bins/b -- true");
    let (mut holder, _) = start(&mut job(&host, "", &script));
    let ban = "[[ban]]\nname = 'u50'\nreason = \"\"\"new fan\n on \\u001b[31mMonday\"\"\"";
    kit::write(host.path("config/xclmatch/config.toml"), ban);
    run(&mut on_cards(&host, "jobs")).prints(&["0000:01:00.1 draining"]);
    holder.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    assert!(holder.wait().unwrap().success());
    eventually("it has drained", || run(&mut on_cards(&host, "jobs")).out.contains("drained"));

    for words in [
        "jobs",
        "devices",
        "devices --all",
        "devices --json",
        "doctor",
        "scan bins/a --why",
        "check bins/a",
        "find bins/a",
        "load bins/a",
        "run bins/a -- true",
        "fleet labels",
        "fleet gres",
    ] {
        let ran = run(&mut on_cards(&host, words));
        let printed = ran.out + &ran.err;
        assert_says(&printed, &["config.toml:2 (new fan on", "Monday)"]);
        assert!(!printed.contains('\x1b'), "{words}");
    }
    kit::write(host.path("config/xclmatch/config.toml"), "[[allow]]\nname = 'u50'\nreason = 'x'");
    run(&mut on_cards(&host, "jobs")).exits(2).complains(&["line 3: only a ban takes a reason"]);
}
