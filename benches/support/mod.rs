//! Times whole processes, and prints the results as the tables of `docs/performance.md`.

use std::process::{Command, Stdio};
use std::time::Instant;

/// Returns the median milliseconds of each command. The commands take turns, so that a change in
/// the machine's speed falls on all of them. A first round warms the caches and is not measured.
pub fn race<const N: usize>(rounds: usize, commands: [&dyn Fn() -> Command; N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=rounds {
        for (command, times) in commands.iter().zip(&mut times) {
            let mut command = command();
            command.stdout(Stdio::null()).stderr(Stdio::null());
            let started = Instant::now();
            assert!(command.status().unwrap().success(), "{command:?} failed");
            if round > 0 {
                times.push(started.elapsed().as_secs_f64() * 1e3);
            }
        }
    }
    times.map(median)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Starts a table in which each row compares xclmatch with one baseline.
pub fn table(baseline: &str) {
    println!("\n| Work | xclmatch | {baseline} | Ratio |\n|---|---|---|---|");
}

pub fn row(work: &str, unit: &str, own: f64, baseline: f64) {
    let ratio = if own * 20.0 < baseline {
        format!("1/{:.0}", baseline / own)
    } else {
        format!("{:.2}", own / baseline)
    };
    println!("| {work} | {own:.1} {unit} | {baseline:.1} {unit} | {ratio} |");
}

/// Starts a table of figures that have no baseline.
pub fn figures() {
    println!("\n| Measure | Result |\n|---|---|");
}

pub fn figure(measure: &str, result: std::fmt::Arguments) {
    println!("| {measure} | {result} |");
}
