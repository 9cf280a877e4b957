//! A thousand jobs of three users on four cards, of which some get signals or outstay their time, while `jobs` watches.
//! `scripts/test-release` runs this.

use std::collections::HashSet;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use kit::Xclbin;
use kit::shells::U50;
use nix::sys::signal::{Signal, kill, killpg};

use super::{equal_cards, pid};
use crate::support::{column, on_cards, run, shared_copy};

const WORKERS: usize = 10;
const USERS: [u32; 3] = [1001, 1002, 1003];
const JOBS_EACH: usize = 100;

/// The job locks a file for each of its cards, and notes an overlap if another job has one. The
/// kernel ends such a lock only with the job's last process.
const JOB: &str = r#"
    for card in $(echo {bdf} | tr , ' '); do
        exec {lock}>on.$card; flock -n $lock || [ $? != 1 ] || echo $card >> overlaps
        grep -q {uuid} sys/bus/pci/devices/$card/xclbinuuid || [ $? != 1 ] || echo $card >> wrong
    done
    sleep 0.02"#;

#[test]
#[ignore = "takes a minute"]
fn a_thousand_jobs_with_signals_never_overlap_and_none_fails_by_itself() {
    kit::needs!(VirtualCards);
    if !nix::unistd::geteuid().is_root() {
        return crate::support::skip("only root can start jobs as several users");
    }
    let (host, cards) = equal_cards(4);
    Xclbin::new(&U50, &["fft"]).write(host.path("bins/b"));
    for card in cards.iter() {
        host.steer(card, "delay", 20);
    }
    let copy = shared_copy(&host.path(""));
    for card in &cards {
        kit::write(host.path(&format!("on.{card}")), "");
    }
    let one_job = |number: usize| {
        let kernel = ["vadd", "fft"][number % 2];
        let count = if number.is_multiple_of(7) { 2 } else { 1 };
        let outstays = number % 13 == 5;
        let (limit, rest) = if outstays { ("0.3", "; sleep 600 & wait") } else { ("10m", "") };
        let words = format!(
            "run --wait forever --time-limit {limit} --kernel {kernel} --count {count} bins -- bash -c"
        );
        let mut command = host.command_of(USERS[number / JOBS_EACH % USERS.len()], &copy);
        let job = command
            .args(words.split(' '))
            .arg(format!("{JOB}{rest}"))
            .process_group(0)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // Three jobs in eleven get a signal.
        let signal = [Signal::SIGTERM, Signal::SIGKILL, Signal::SIGINT].get(number % 11).copied();
        if let Some(signal) = signal {
            thread::sleep(Duration::from_millis((number * 37 % 400) as u64));
            // The job may have ended by now.
            let send = if number % 3 == 1 { killpg::<Signal> } else { kill::<Signal> };
            let _ = send(pid(&job), signal);
        }
        let output = job.wait_with_output().unwrap();
        let is_signalled =
            signal.is_some_and(|signal| output.status.signal() == Some(signal as i32));
        let expected = if outstays { 124 } else { 0 };
        assert!(output.status.code() == Some(expected) || is_signalled, "job {number}: {output:?}");
        assert!(
            !String::from_utf8_lossy(&output.stderr).contains("failed"),
            "job {number}: {output:?}"
        );
    };
    let mut longest_queue = 0;
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for worker in 0..WORKERS {
            workers.push(scope.spawn(move || {
                for number in 0..JOBS_EACH {
                    one_job(worker * JOBS_EACH + number);
                }
            }));
        }
        while !workers.iter().all(|worker| worker.is_finished()) {
            let report = run(&mut on_cards(&host, "jobs --json")).exits(0).json();
            let pids = column(&report["waiting"], "pid");
            assert_eq!(pids.iter().collect::<HashSet<_>>().len(), pids.len(), "{report}");
            longest_queue = longest_queue.max(pids.len());
            run(&mut on_cards(&host, "jobs")).exits(0).prints(&["DEVICE"]);
            thread::sleep(Duration::from_millis(100));
        }
    });
    assert!(longest_queue >= 4);
    run(&mut on_cards(&host, "jobs")).prints(&["No job waits."]);
    assert!(!host.path("overlaps").exists() && !host.path("wrong").exists());
    assert!(host.downloads().len() > 8);
}
