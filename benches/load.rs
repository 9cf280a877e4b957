//! `cargo bench --bench load`: loading through real XRT, on virtual cards with 500 ms downloads.

#[allow(dead_code)]
mod support;

use kit::shells::U50;
use kit::{VirtualHost, Xclbin, kind};
use support::{race, row, table};

/// Returns a host with empty cards, whose driver sleeps through each download.
fn host(cards: usize, bitstream: usize) -> VirtualHost {
    let host = VirtualHost::default();
    for address in addresses().take(cards) {
        host.card(&address, &U50);
        host.steer(&address, "delay", 500);
    }
    let binary = Xclbin { uuid: Some(1), ..Xclbin::new(&U50, &["vadd"]) };
    binary
        .with(kind::BITSTREAM, kit::bit_file(U50.part, &vec![0xa5; bitstream]))
        .write(host.path("bins/vadd.xclbin"));
    host
}

fn addresses() -> impl Iterator<Item = String> {
    (0x10..).map(|bus| format!("0000:{bus:02x}:00.1"))
}

fn main() {
    if std::env::args().nth(1).is_some_and(|mode| mode == "host") {
        let cards = xclmatch::Request::new("vadd").path("bins").load().unwrap();
        return assert!(cards.failures.is_empty());
    }
    kit::Need::VirtualCards.demand();
    let this = std::env::current_exe().unwrap();
    table("Bare OpenCL");
    for (size, bitstream) in [("1 MB", 1_000_000), ("60 MB", 60_000_000)] {
        let one = host(1, bitstream);
        let eight = host(8, bitstream);
        let bare = kit::compile(
            "tests/programs/bare_threads.c",
            &one.path("bare"),
            &["-lOpenCL", "-pthread"],
        );
        let on = |host: &VirtualHost, program: &std::path::Path, words: &str| {
            // The cards are emptied, so that every run downloads.
            for address in addresses().take(8) {
                let _ = std::fs::write(
                    host.path(&format!("sys/bus/pci/devices/{address}/xclbinuuid")),
                    "",
                );
            }
            let mut command = host.command(program);
            command.args(words.split(' '));
            command
        };
        let command = env!("CARGO_BIN_EXE_xclmatch").as_ref();
        let [bare, bare_eight, library, library_eight, load, load_eight] = race(
            9,
            [
                &|| on(&one, &bare, "bins/vadd.xclbin 1"),
                &|| on(&eight, &bare, "bins/vadd.xclbin 8"),
                &|| on(&one, &this, "host"),
                &|| on(&eight, &this, "host"),
                &|| on(&one, command, "load bins"),
                &|| on(&eight, command, "load bins"),
            ],
        );
        // Three programs ran ten times on each host, and every run downloaded to every card.
        assert_eq!((one.loaded().len(), eight.loaded().len()), (30, 240));
        row(&format!("The library loads {size} on one card"), "ms", library, bare);
        row(&format!("The library loads {size} on eight cards"), "ms", library_eight, bare_eight);
        row(&format!("`load` loads {size} on one card"), "ms", load, bare);
        row(&format!("`load` loads {size} on eight cards"), "ms", load_eight, bare_eight);
    }
}
