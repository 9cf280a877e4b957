//! `cargo bench --no-default-features --features xrt --bench launch`: the launcher beside the fastest
//! bare calls that do the same work.
//!
//! Each side fills one buffer in place, launches `vadd` a number of times, and reads the last sum.
//! It does that once to warm up, and then times itself, so that loading is left out.

#[allow(dead_code)]
mod support;

use std::path::Path;
use std::time::Instant;

use kit::shells::U50;
use kit::{VirtualHost, XRT_FLAGS, Xclbin};
use support::{median, row, table};
use xclmatch::{Launcher, Request};

/// Single runs vary by a quarter, so it takes many to show a difference of a few percent.
const ROUNDS: usize = 75;

fn work(vadd: &Launcher, elements: usize, launches: usize) {
    let mut numbers = vadd.zeroed::<i32>("in1", elements).unwrap();
    let mut out = vadd.zeroed::<i32>("out", elements).unwrap();
    let mut trip = |launches| {
        let start = Instant::now();
        numbers.overwrite().unwrap().fill(1);
        for _ in 0..launches {
            vadd.run((&numbers, &numbers, &mut out, elements as u32)).unwrap();
        }
        assert_eq!(out.as_slice().unwrap()[elements - 1], 2);
        start.elapsed()
    };
    trip(1);
    println!("{}", trip(launches).as_micros());
}

/// Runs a program on a new virtual host, and returns the time that it prints.
fn milliseconds(program: &Path, arguments: &[&str]) -> f64 {
    kit::Need::VirtualCards.demand();
    let host = VirtualHost::with(&[("0000:3b:00.1", U50)]);
    Xclbin::new(&U50, &["vadd"]).write(host.path("vadd.xclbin"));
    let copy = host.path("program");
    std::fs::copy(program, &copy).unwrap();
    let output = host.command(copy).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8_lossy(&output.stdout);
    let microseconds: f64 = printed.lines().last().unwrap().parse().unwrap();
    microseconds / 1e3
}

fn main() {
    if let [_, api, path, elements, launches] = std::env::args().collect::<Vec<_>>().as_slice() {
        let request = Request::new("vadd").path(path);
        let vadd = match api.as_str() {
            "native" => request.load_native().unwrap()[0].launcher("vadd"),
            _ => request.load().unwrap()[0].launcher("vadd"),
        };
        return work(&vadd.unwrap(), elements.parse().unwrap(), launches.parse().unwrap());
    }
    let folder = tempfile::tempdir().unwrap();
    let flags = [XRT_FLAGS, &["-O3"]].concat();
    let bare = kit::compile("tests/programs/bare_launch.cpp", &folder.path().join("bare"), &flags);
    let this = std::env::current_exe().unwrap();
    table("The bare calls");
    for (work, elements, launches) in
        [("10,000 small launches", "16", "10000"), ("A round trip of 64 MB", "16000000", "1")]
    {
        let mut times = [Vec::new(), Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            times[0].push(milliseconds(&this, &["load", "vadd.xclbin", elements, launches]));
            times[1].push(milliseconds(&this, &["native", "vadd.xclbin", elements, launches]));
            times[2].push(milliseconds(&bare, &["vadd.xclbin", elements, launches]));
        }
        let [loaded, native, bare] = times.map(median);
        row(&format!("{work}, after `load`"), "ms", loaded, bare);
        row(&format!("{work}, after `load_native`"), "ms", native, bare);
    }
}
