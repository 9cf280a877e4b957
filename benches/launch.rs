//! The launcher of each language beside the fastest bare calls that do the same work. `scripts/bench`
//! installs the C library and the wheel in `target/bench` for it.
//!
//! Each side fills one buffer in place, launches `vadd` a number of times, and reads the last sum.
//! It does that once to warm up, and then times itself, so that loading is left out.

#[allow(dead_code)]
mod support;

use std::path::Path;
use std::time::Instant;

use kit::companions::mlir_aie;
use kit::instructions::Stream;
use kit::shells::U50;
use kit::{VirtualHost, XRT_FLAGS, Xclbin, Xrt};
use support::{row, table};
use xclmatch::{Launcher, Request};

/// Single runs vary by a quarter, so it takes many to show a difference of a few percent.
const ROUNDS: usize = 45;

/// Each kind of work, with the elements of its buffers and the number of its launches.
const WORK: [(&str, &str, &str); 2] =
    [("10,000 small launches", "16", "10000"), ("A round trip of 64 MB", "16000000", "1")];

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

/// Runs a program on a new virtual host, and returns the time that it prints. `npu/final.xclbin` is for
/// an NPU, and `vadd.xclbin` for a card.
fn milliseconds(xrt: Xrt, program: &Path, arguments: &[&str]) -> f64 {
    kit::Need::VirtualCards.demand();
    let host = VirtualHost::on(xrt);
    if arguments.contains(&"npu/final.xclbin") {
        host.npu(kit::fixtures::NPU);
        mlir_aie(3, 0).write(host.path("npu/final.xclbin"));
        kit::write(host.path("npu/insts.bin"), Stream::vadd(3, 16).long());
    } else {
        host.card("0000:3b:00.1", &U50);
        Xclbin::new(&U50, &["vadd"]).write(host.path("vadd.xclbin"));
    }
    let mut command = host.command(program);
    command.args(arguments).env("PYTHONPATH", kit::project().join("target/bench/site"));
    let output = command.env_remove("LD_LIBRARY_PATH").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8_lossy(&output.stdout);
    let microseconds: f64 = printed.lines().last().unwrap().parse().unwrap();
    microseconds / 1e3
}

/// Returns the best time of each side. The sides take turns.
///
/// On a virtual machine, a page that the hypervisor has taken back can triple a run's time. That hits
/// the bare side most, so a median would flatter the launcher.
fn race<const N: usize>(sides: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let mut best = [f64::INFINITY; N];
    for _ in 0..ROUNDS {
        for (side, best) in sides.iter().zip(&mut best) {
            *best = best.min(side());
        }
    }
    best
}

fn compiled_languages() {
    let prefix = kit::project().join("target/bench");
    let compile = |name: &str, more: &[&str]| {
        let flags = [XRT_FLAGS, &["-O3"], more].concat();
        kit::compile(&format!("tests/programs/{name}.cpp"), &prefix.join(name), &flags)
    };
    let bare = compile("bare_launch", &[]);
    let flags = ["-I%/include", "-L%/lib", "-Wl,-rpath,%/lib", "-lxclmatch"]
        .map(|flag| flag.replace('%', prefix.to_str().unwrap()));
    let header = compile("header_launch", &flags.each_ref().map(String::as_str));
    let this = std::env::current_exe().unwrap();
    table("The bare calls");
    for (work, elements, launches) in WORK {
        let time = |program, side: &[&str]| {
            milliseconds(Xrt::Old, program, &[side, &["vadd.xclbin", elements, launches]].concat())
        };
        let [loaded, native, cpp, bare] = race([
            &|| time(&this, &["load"]),
            &|| time(&this, &["native"]),
            &|| time(&header, &[]),
            &|| time(&bare, &[]),
        ]);
        row(&format!("{work}, Rust after `load`"), "ms", loaded, bare);
        row(&format!("{work}, Rust after `load_native`"), "ms", native, bare);
        row(&format!("{work}, C++"), "ms", cpp, bare);
    }
}

fn python() {
    let script = kit::project().join("tests/programs/launch.py");
    let time = |arguments: [&str; 4]| {
        let arguments = [&[script.to_str().unwrap()], &arguments[..]].concat();
        milliseconds(Xrt::New, Path::new("/usr/bin/python3"), &arguments)
    };
    table("Plain `pyxrt`");
    for (work, elements, launches) in WORK {
        let time = |side| time([side, "vadd.xclbin", elements, launches]);
        let [loaded, native, bare] =
            race([&|| time("load"), &|| time("xrt.load"), &|| time("pyxrt")]);
        row(&format!("{work}, after `xclmatch.load`"), "ms", loaded, bare);
        row(&format!("{work}, after `xclmatch.xrt.load`"), "ms", native, bare);
    }
    let time = |side| time([side, "npu/final.xclbin", "16", "300"]);
    let [own, bare] = race([&|| time("xrt.load"), &|| time("pyxrt")]);
    row("300 small launches on an NPU", "ms", own, bare);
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
    compiled_languages();
    python();
}
