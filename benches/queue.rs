//! `cargo bench --bench queue`: `run` among other jobs, on virtual cards with 500 ms downloads.

mod support;

use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};

use kit::shells::U50;
use kit::{VirtualHost, Xclbin};
use support::{race, row};

const JOBS: usize = 40;
/// Each job notes its card, its binary, and when it starts and ends.
const JOB: &str = "a=$EPOCHREALTIME; sleep 0.3; echo {bdf} {uuid} $a $EPOCHREALTIME >> jobs";

fn xclmatch(host: &VirtualHost, words: &str) -> Command {
    let mut command = host.command(env!("CARGO_BIN_EXE_xclmatch"));
    command.args(words.split(' ')).stderr(Stdio::null());
    command
}

/// The milliseconds from one job's end to the next one's start, where no download lay between.
fn handovers(log: &str) -> Vec<f64> {
    let (mut last, mut gaps) = (HashMap::new(), Vec::new());
    for words in log.lines().map(|line| line.split(' ').collect::<Vec<_>>()) {
        let [start, end] = [words[2], words[3]].map(|time| time.parse::<f64>().unwrap());
        let before = last.insert(words[0], (words[1], end));
        gaps.extend(
            before.filter(|(uuid, _)| *uuid == words[1]).map(|(_, ended)| (start - ended) * 1e3),
        );
    }
    gaps.sort_by(f64::total_cmp);
    gaps
}

fn main() {
    let host = VirtualHost::default();
    for address in (0x10..0x14).map(|bus| format!("0000:{bus:02x}:00.1")) {
        host.card(&address, &U50);
        host.steer(&address, "delay", 500);
    }
    let kernels = ["vadd", "vmul"];
    for kernel in kernels {
        Xclbin::new(&U50, &[kernel]).write(host.path("bins").join(kernel));
    }
    let start = |job: usize| {
        let words =
            format!("run --confine --wait 600 --kernel {} bins -- bash -c", kernels[job % 2]);
        xclmatch(&host, &words).arg(JOB).spawn().unwrap()
    };
    for mut job in (0..JOBS).map(start).collect::<Vec<_>>() {
        assert!(job.wait().unwrap().success());
    }
    let gaps = handovers(&fs::read_to_string(host.path("jobs")).unwrap());
    support::heading();
    let downloads = host.loaded().len() as f64;
    row(
        "40 jobs of two binaries on four cards",
        "downloads",
        downloads,
        ("one a job", JOBS as f64),
    );
    row("handover, median", "ms", gaps[gaps.len() / 2], ("the longest", gaps[gaps.len() - 1]));

    assert!(
        xclmatch(&host, "load --kernel vadd bins")
            .stdout(Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    let [run, find] = race(
        51,
        [&|| xclmatch(&host, "run --confine --kernel vadd bins -- /bin/true"), &|| {
            xclmatch(&host, "find --kernel vadd bins")
        }],
    );
    row("`run --confine` of `true`, already loaded", "ms", run, ("`find`", find));
}
