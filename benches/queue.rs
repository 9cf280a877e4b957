//! `cargo bench --bench queue`: `run` among other jobs, on virtual cards with 500 ms downloads.

mod support;

use std::collections::HashMap;
use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use kit::shells::U50;
use kit::{VirtualHost, Xclbin};
use nix::time::ClockId;
use nix::unistd::Pid;
use support::{figure, figures, median, race, row, table};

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

/// Returns how often these processes have woken from a sleep, and the milliseconds that they have run.
fn activity(processes: &[Child]) -> (f64, f64) {
    let mut wake_ups = 0.0;
    let mut time = Duration::ZERO;
    for process in processes {
        let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
        let sleeps = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        wake_ups += sleeps.unwrap().trim().parse::<f64>().unwrap();
        // This clock also counts the threads that have ended.
        let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(process.id().cast_signed())).unwrap();
        time += Duration::from(clock.now().unwrap());
    }
    (wake_ups, time.as_secs_f64() * 1e3)
}

/// Measures a hundred jobs that wait behind four, which hold their cards until their input ends.
fn idle_waiters(host: &VirtualHost) {
    const SECONDS: f64 = 20.0;
    let start = |command: &str| {
        let words = format!("run --wait 600 --kernel vadd bins -- {command}");
        xclmatch(host, &words).stdin(Stdio::piped()).spawn().unwrap()
    };
    let holders: Vec<Child> = (0..4).map(|_| start("cat")).collect();
    thread::sleep(Duration::from_secs(2));
    let waiters: Vec<Child> = (0..100).map(|_| start("true")).collect();
    thread::sleep(Duration::from_secs(5));
    let before = activity(&waiters);
    thread::sleep(Duration::from_secs_f64(SECONDS));
    let after = activity(&waiters);
    for mut job in holders.into_iter().chain(waiters) {
        assert!(job.wait().unwrap().success());
    }
    let wake_ups = (after.0 - before.0) / SECONDS;
    let share_of_a_core = (after.1 - before.1) / (SECONDS * 1e3) * 100.0;
    figure("Wake-ups of 100 idle waiters together", format_args!("{wake_ups:.0} a second"));
    figure("Processor time of those waiters", format_args!("{share_of_a_core:.1}% of one core"));
}

/// Returns the milliseconds that each job costs, when so many jobs of 50 ms start at once. One shell
/// starts them all, as a sweep's script does, and fails if any of them does.
fn cost_in_sweep(host: &VirtualHost, jobs: usize) -> f64 {
    let script = format!(
        r#"start=$EPOCHREALTIME
        for _ in {{1..{jobs}}}; do "$0" run --wait 2m --kernel vadd bins -- sleep 0.05 & pids+=($!); done
        for pid in "${{pids[@]}}"; do wait $pid; done
        echo $start $EPOCHREALTIME"#
    );
    let mut shell = host.command("bash");
    let output = shell.args(["-ec", &script, env!("CARGO_BIN_EXE_xclmatch")]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let times: Vec<f64> =
        String::from_utf8_lossy(&output.stdout).split_whitespace().flat_map(str::parse).collect();
    (times[1] - times[0]) * 1e3 / jobs as f64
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

    let few = median((0..11).map(|_| cost_in_sweep(&host, 8)).collect());
    table("Among 8 jobs");
    row("A job among 300", "ms", cost_in_sweep(&host, 300), few);
    row("A job among 1,000", "ms", cost_in_sweep(&host, 1000), few);
}
