//! `cargo bench --no-default-features --features xrt --bench launch`: the launcher beside the same
//! calls made bare.
//!
//! Each side writes one buffer, launches `vadd` a number of times, and reads the sums.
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
    let input = vec![1; elements];
    let mut sums = vec![0; elements];
    let mut numbers = vadd.zeroed::<i32>("in1", elements).unwrap();
    let mut out = vadd.zeroed::<i32>("out", elements).unwrap();
    let mut trip = |launches| {
        let start = Instant::now();
        numbers.write(0, &input).unwrap();
        for _ in 0..launches {
            vadd.run((&numbers, &numbers, &mut out, elements as u32)).unwrap();
        }
        out.read(0, &mut sums).unwrap();
        start.elapsed()
    };
    trip(1);
    println!("{}", trip(launches).as_micros());
    assert_eq!(sums[elements - 1], 2);
}

/// Runs a program on a new virtual host, and returns the time that it prints.
fn milliseconds(program: &Path, arguments: [&str; 4]) -> f64 {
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
    let flags = [XRT_FLAGS, &["-lOpenCL"]].concat();
    let bare = kit::compile("tests/programs/bare_launch.cpp", &folder.path().join("bare"), &flags);
    let this = std::env::current_exe().unwrap();
    table("The bare calls");
    for (work, elements, launches) in
        [("10,000 small launches", "16", "10000"), ("A round trip of 64 MB", "16000000", "1")]
    {
        for (api, name) in [("opencl", "OpenCL"), ("native", "the native API")] {
            let arguments = [api, "vadd.xclbin", elements, launches];
            let mut own_times = Vec::new();
            let mut bare_times = Vec::new();
            for _ in 0..ROUNDS {
                own_times.push(milliseconds(&this, arguments));
                bare_times.push(milliseconds(&bare, arguments));
            }
            row(&format!("{work} through {name}"), "ms", median(own_times), median(bare_times));
        }
    }
}
