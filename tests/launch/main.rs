//! The launcher through real XRT on virtual cards: on cards from `load`, or with the feature `xrt`
//! on cards from `load_native`.

#![forbid(unsafe_code)]

mod checks;
mod designs;
mod exclusive;
mod failures;
mod lifetimes;
#[cfg(feature = "xrt")]
mod many_designs;
#[cfg(feature = "xrt")]
mod npu;
mod order;
mod running;

use std::time::{Duration, Instant};
use std::{fs, thread};

use kit::shells::U50;
use kit::{Kernel, VirtualHost, Xclbin};
use xclmatch::{Buffer, Error, Launcher, Request};

const CARDS: [&str; 2] = ["0000:3b:00.1", "0000:5e:00.1"];
const MOMENT: Duration = Duration::from_millis(20);
const LONG: Duration = Duration::from_secs(60);

#[cfg(feature = "xrt")]
fn load(request: Request) -> Result<xclmatch::Cards<xclmatch::load::Native>, Error> {
    request.load_native()
}

#[cfg(not(feature = "xrt"))]
fn load(request: Request) -> Result<xclmatch::Cards, Error> {
    request.load()
}

fn request() -> Request {
    Request::new("vadd").path("bins")
}

/// The two units of `vadd` are wired to banks 0 and 1, `other` to bank 1, and `mixed` to bank 2.
fn binary() -> Xclbin {
    let arguments = [
        "float* x",
        "void* raw",
        "double gain",
        "short n",
        "ap_uint<512> key",
        "hls::stream<int>& feed",
        "uint64_t last",
    ];
    let mixed = Kernel { bank: 2, ..Kernel::new("mixed").args(&arguments) };
    Xclbin::holding(
        &U50,
        [Kernel::new("vadd").units(2), Kernel { bank: 1, ..Kernel::new("other") }, mixed],
    )
}

fn on_two_cards(body: impl FnOnce(&VirtualHost)) {
    let set_up = || {
        let host = VirtualHost::with(&CARDS.map(|card| (card, U50)));
        binary().write(host.path("bins/kernels.xclbin"));
        host
    };
    kit::on_virtual_cards(set_up, body);
}

/// Runs `body` with one card, and a binary of these kernels.
fn with_kernels<const N: usize>(kernels: [Kernel; N], body: impl FnOnce(&VirtualHost)) {
    let set_up = || {
        let host = VirtualHost::with(&[(CARDS[0], U50)]);
        Xclbin::holding(&U50, kernels).write(host.path("bins/kernels.xclbin"));
        host
    };
    kit::on_virtual_cards(set_up, body);
}

/// Removes a file that steers the first card.
fn end_steering(host: &VirtualHost, control: &str) {
    fs::remove_file(host.path(&format!("virtual/{}/{control}", CARDS[0]))).unwrap();
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < LONG);
        thread::sleep(MOMENT);
    }
}

/// Returns the inputs 1, 2, 3 and 10, 20, 30, and room for their sums.
fn operands(vadd: &Launcher) -> [Buffer<i32>; 3] {
    [vadd.buffer("in1", &[1, 2, 3]), vadd.buffer("in2", &[10, 20, 30]), vadd.zeroed("out", 3)]
        .map(Result::unwrap)
}

fn masks(host: &VirtualHost) -> Vec<String> {
    host.journal("execute").into_iter().map(|mut words| words.remove(1)).collect()
}

#[track_caller]
fn says<T: std::fmt::Debug>(result: Result<T, Error>, phrases: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
}
