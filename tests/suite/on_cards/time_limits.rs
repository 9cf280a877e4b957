//! `run --time-limit`, and the config's `max_time`.

use std::fs;

use kit::needs;
use nix::sys::signal::Signal;

use super::{equal_cards, is_gone, job, lease, signal, start};
use crate::support::{Desk, eventually, on_cards, run};

#[test]
fn every_process_gets_sigterm_and_those_that_ignore_it_get_sigkill() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let script = r#"
        setsid sh -c 'trap "echo child >> terms; exit" TERM; while :; do sleep 0.05; done' &
        sh -c 'trap "" TERM; echo $$ > stubborn; exec sleep 600' &
        trap 'echo command >> terms; exit 0' TERM; while :; do sleep 0.05; done"#;
    run(&mut job(&host, "--time-limit 2s", script)).exits(124).complains(&["time limit of 2s"]);
    let terms = fs::read_to_string(host.path("terms")).unwrap();
    assert!(terms.contains("child") && terms.contains("command"), "{terms}");
    assert!(is_gone(fs::read_to_string(host.path("stubborn")).unwrap().trim()));
    assert!(lease(&host, 0).is_null());
}

#[test]
fn a_job_that_ends_in_time_keeps_its_status_and_its_wait_does_not_count() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let (mut holder, _) = start(&mut job(&host, "", "echo ready; sleep 4"));
    run(&mut job(&host, "--wait forever --time-limit 3", "exit 7")).exits(7);
    holder.wait().unwrap();
}

#[test]
fn the_limit_holds_for_what_a_command_leaves_behind_and_for_a_stopped_job() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let left = run(&mut job(&host, "--time-limit 1", "sleep 600 >&- 2>&- & echo $!")).exits(0).out;
    eventually("the card is free", || is_gone(left.trim()) && lease(&host, 0).is_null());

    let (mut stopped, _) = start(&mut job(&host, "--time-limit 2", "echo ready; kill -STOP $$"));
    signal(&stopped, Signal::SIGSTOP);
    eventually("the card is free", || lease(&host, 0).is_null());
    signal(&stopped, Signal::SIGCONT);
    assert_eq!(stopped.wait().unwrap().code(), Some(124));
}

#[test]
fn no_flag_and_no_users_config_lifts_the_systems_limit() {
    let desk = Desk::with_card(&kit::shells::U50);
    desk.write("etc/xclmatch/config.toml", "max_time = 1");
    desk.write("own.toml", "max_time = '1h'");
    for options in ["", "--config own.toml", "--config /dev/null"] {
        let words = format!("run --no-load --no-confine {options} -- sleep 600");
        desk.run(&words).exits(124).complains(&["time limit of 1s"]);
    }
    desk.run("run --no-load --no-confine --time-limit 2h -- sleep 600")
        .exits(124)
        .complains(&["max_time"]);
    for value in ["0", "-1", "'soon'", "true", "'forever'"] {
        desk.write("own.toml", format!("\nmax_time = {value}"));
        desk.run("jobs --config own.toml").exits(2).complains(&["line 2: `max_time`", "\"8h\""]);
    }
}

#[test]
fn a_sysroot_does_not_lift_the_systems_limit() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    kit::write(host.path("system/xclmatch/config.toml"), "max_time = 1");
    let script = r#"mount --bind system /etc && exec "$0" run --no-load --sysroot . -- sleep 600"#;
    let mut command = host.command("unshare");
    run(command.args(["-rm", "sh", "-c", script, crate::support::XCLMATCH])).exits(124);
}

#[test]
fn a_time_that_is_none_is_refused_with_the_forms_that_are() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    for option in ["--wait=soon", "--wait=-1", "--timeout=forever", "--time-limit=1x"] {
        run(&mut job(&host, option, "true")).exits(2).complains(&["10m"]);
    }
    run(&mut job(&host, "--time-limit 0", "true")).exits(2).complains(&["above 0"]);
    run(&mut on_cards(&host, "load bins --wait forever --timeout 2m")).exits(0);
    run(&mut on_cards(&host, "devices --all --timeout 1m")).exits(0);
}

#[test]
fn the_terminal_is_restored_after_a_shell_has_been_killed_on_it() {
    needs!(VirtualCards);
    let (host, _) = equal_cards(1);
    let pty = nix::pty::openpty(None, None).unwrap();
    // The last command fails unless the script has the terminal back.
    let script = format!(
        "stty -g >before; {} run --time-limit 1 bins -- bash --norc; stty -g >after; stty echo",
        crate::support::XCLMATCH
    );
    let mut command = host.command("setsid");
    command.args(["--wait", "--ctty", "sh", "-c", &script]);
    let stream = || pty.slave.try_clone().unwrap();
    let status = command.stdin(stream()).stdout(stream()).stderr(stream()).status().unwrap();
    assert_eq!(fs::read(host.path("before")).unwrap(), fs::read(host.path("after")).unwrap());
    assert!(status.success());
}
