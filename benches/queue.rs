//! `cargo bench --bench queue`: `run` among other jobs, on virtual cards with 500 ms downloads.

#[allow(dead_code)]
mod support;

use std::collections::HashMap;
use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use kit::shells::U50;
use kit::{VirtualHost, Xclbin};
use support::{figure, figures, median, race};

const JOBS: usize = 40;
/// Each job notes its card, its binary, and when it starts and ends.
const JOB: &str = "a=$EPOCHREALTIME; sleep 0.3; echo {bdf} {uuid} $a $EPOCHREALTIME >> jobs";

fn xclmatch(host: &VirtualHost, words: &str) -> Command {
    let mut command = host.command(env!("CARGO_BIN_EXE_xclmatch"));
    command.args(words.split(' ')).stderr(Stdio::null());
    command
}

/// Returns the milliseconds from one job's end to the next one's start, where no download lay between.
fn handovers(log: &str) -> Vec<f64> {
    let mut last_job_on_card = HashMap::new();
    let mut gaps = Vec::new();
    for line in log.lines() {
        let [card, uuid, start, end] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("a job wrote {line:?}");
        };
        let [start, end] = [start, end].map(|time| time.parse::<f64>().unwrap());
        if let Some((last_uuid, last_end)) = last_job_on_card.insert(card, (uuid, end))
            && last_uuid == uuid
        {
            gaps.push((start - last_end) * 1e3);
        }
    }
    gaps
}

/// Starts all the jobs together, with these kernels in turn, and returns their handovers.
fn run_jobs(host: &VirtualHost, kernels: &[&str]) -> Vec<f64> {
    let start = |kernel: &&str| {
        let words = format!("run --wait 600 --kernel {kernel} bins -- bash -c");
        xclmatch(host, &words).arg(JOB).spawn().unwrap()
    };
    for mut job in kernels.iter().cycle().take(JOBS).map(start).collect::<Vec<_>>() {
        assert!(job.wait().unwrap().success());
    }
    let log = fs::read_to_string(host.path("jobs")).unwrap();
    fs::remove_file(host.path("jobs")).unwrap();
    handovers(&log)
}

fn print_handovers(measure: &str, gaps: Vec<f64>) {
    let longest = gaps.iter().copied().fold(0.0, f64::max);
    figure(measure, format_args!("{:.0} ms, and at most {longest:.0} ms", median(gaps)));
}

/// Returns the milliseconds that the ended children of a process have run.
fn time_of_children(process: &Child) -> f64 {
    const MILLISECONDS_PER_TICK: f64 = 10.0;
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    let user_and_system = stat.split(' ').skip(15).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() * MILLISECONDS_PER_TICK
}

/// Returns how often these processes have woken from a sleep, and the milliseconds that they and their
/// children have run.
fn activity(processes: &[Child]) -> (f64, f64) {
    let mut wake_ups = 0.0;
    let mut nanoseconds = 0.0;
    for process in processes {
        for task in fs::read_dir(format!("/proc/{}/task", process.id())).unwrap() {
            let task = task.unwrap().path();
            let status = fs::read_to_string(task.join("status")).unwrap();
            let sleeps =
                status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
            wake_ups += sleeps.unwrap().trim().parse::<f64>().unwrap();
            let times = fs::read_to_string(task.join("schedstat")).unwrap();
            nanoseconds += times.split(' ').next().unwrap().parse::<f64>().unwrap();
        }
    }
    (wake_ups, nanoseconds / 1e6 + processes.iter().map(time_of_children).sum::<f64>())
}

/// Measures twenty jobs that wait behind four, which hold their cards until their input ends.
fn idle_waiters(host: &VirtualHost) {
    const SECONDS: f64 = 20.0;
    let start = |command: &str| {
        let words = format!("run --wait 600 --kernel vadd bins -- {command}");
        xclmatch(host, &words).stdin(Stdio::piped()).spawn().unwrap()
    };
    let holders: Vec<Child> = (0..4).map(|_| start("cat")).collect();
    thread::sleep(Duration::from_secs(2));
    let waiters: Vec<Child> = (0..20).map(|_| start("true")).collect();
    thread::sleep(Duration::from_secs(2));
    let before = activity(&waiters);
    thread::sleep(Duration::from_secs_f64(SECONDS));
    let after = activity(&waiters);
    for mut job in holders.into_iter().chain(waiters) {
        assert!(job.wait().unwrap().success());
    }
    let wake_ups = (after.0 - before.0) / SECONDS;
    let share_of_a_core = (after.1 - before.1) / (SECONDS * 1e3) * 100.0;
    figure("Wake-ups of 20 idle waiters together", format_args!("{wake_ups:.0} a second"));
    figure("Processor time of those waiters", format_args!("{share_of_a_core:.0}% of one core"));
}

fn main() {
    kit::Need::VirtualCards.demand();
    let host = VirtualHost::default();
    for address in (0x10..0x14).map(|bus| format!("0000:{bus:02x}:00.1")) {
        host.card(&address, &U50);
        host.steer(&address, "delay", 500);
    }
    let kernels = ["vadd", "vmul"];
    for kernel in kernels {
        Xclbin::new(&U50, &[kernel]).write(host.path("bins").join(kernel));
    }
    let gaps = run_jobs(&host, &kernels);
    figures();
    figure("Downloads for the 40 jobs", format_args!("{}", host.loaded().len()));
    print_handovers("A handover among those jobs", gaps);

    let mut load = xclmatch(&host, "load --kernel vadd bins");
    assert!(load.stdout(Stdio::null()).status().unwrap().success());
    let downloads = host.loaded().len();
    print_handovers("A handover while no card downloads", run_jobs(&host, &["vadd"]));
    assert_eq!(host.loaded().len(), downloads);
    let [run] = race(51, [&|| xclmatch(&host, "run --kernel vadd bins -- /bin/true")]);
    figure("`run` of `true`, on a loaded card", format_args!("{run:.0} ms"));
    idle_waiters(&host);
}
