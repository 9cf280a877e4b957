//! Timing whole processes, and printing the results.

use std::process::{Command, Stdio};
use std::time::Instant;

/// Returns the median milliseconds of each command. They take turns, after one unmeasured round, so
/// that a change in the machine's speed falls on all of them.
pub fn race<const N: usize>(rounds: usize, commands: [&dyn Fn() -> Command; N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=rounds {
        for (command, times) in commands.iter().zip(&mut times) {
            let mut command = command();
            command.stdout(Stdio::null()).stderr(Stdio::null());
            let started = Instant::now();
            assert!(command.status().unwrap().success(), "{command:?} failed");
            times.extend((round > 0).then(|| started.elapsed().as_secs_f64() * 1e3));
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

pub fn heading() {
    println!("| Work | xclmatch | Compared with | Ratio |\n|---|---|---|---|");
}

/// One row of a Markdown table.
pub fn row(work: &str, unit: &str, own: f64, (name, other): (&str, f64)) {
    let ratio = match own / other {
        ratio @ ..0.01 => format!("1/{:.0}", 1.0 / ratio),
        ratio => format!("{ratio:.2}"),
    };
    println!("| {work} | {own:.1} {unit} | {name}: {other:.1} {unit} | {ratio} |");
}
