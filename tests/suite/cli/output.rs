//! What reaches a terminal or a pipe.

use std::fs::File;
use std::io::Read;
use std::process::{Command, Stdio};

use kit::shells::U50;
use kit::{Kernel, Shell, Xclbin, needs};

use crate::support::{Desk, assert_says, column, on_terminal, run};

fn shown(command: Command) -> String {
    let (mut child, mut terminal) = on_terminal(command);
    let mut bytes = Vec::new();
    let _ = terminal.read_to_end(&mut bytes);
    child.wait().unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn scan_fits_one_screen_and_has_colour_only_on_a_terminal() {
    let desk = Desk::mixed();
    let plain = desk.run("scan bins").exits(0).out;
    assert!(
        plain.lines().count() <= 30
            && plain.lines().all(|line| line.len() <= 100)
            && !plain.contains('\x1b'),
        "{plain}"
    );
    assert!(shown(desk.command("scan bins")).contains("\x1b[32m3b:00.1 5e:00.1\x1b[0m"));
    let mut without = desk.command("scan bins");
    without.env("NO_COLOR", "1");
    assert_eq!(shown(without).replace('\r', ""), plain);
}

#[test]
fn a_closed_pipe_changes_no_status_and_a_full_disk_is_an_error() {
    let desk = Desk::mixed();
    for (words, code) in [
        ("scan bins", 0),
        ("scan bins --json", 0),
        ("info bins", 0),
        ("shells", 0),
        ("check bins", 1),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(run(desk.command(words).stdout(closed)).exits(code).err, "");
    }
    let full = File::create("/dev/full").unwrap();
    run(desk.command("devices --json").stdout(full))
        .exits(2)
        .complains(&["cannot write the output"]);
}

#[test]
fn control_characters_never_arrive_raw() {
    const EVIL: &str = "\x1b]0;x\x07\u{9b}2J\u{202e}";
    let desk = Desk::with_card(&Shell { name: "xilinx_u50_\x1b]0;x\x07\u{9b}\nforged", ..U50 });
    let kernel = Kernel::new(&format!("k{EVIL}")).args(&[format!("int{EVIL} a{EVIL}")]);
    Xclbin {
        platform: format!("a_{EVIL}_b_1_0"),
        ..Xclbin::holding(&U50, [kernel, Kernel::new("vadd")])
    }
    .write(desk.path(format!("bins/{EVIL}\nforged")));
    Xclbin::new(&U50, &["fft"]).write(desk.path("plain"));
    desk.write(format!("bins/{EVIL}\nforged.xclbin"), "");
    desk.write("report", format!("[0000:01:00.1] : shell{EVIL}"));
    desk.write(
        "saved",
        format!(
            r#"{{"schema": 1, "devices": [{{"id": "a", "state": "{}\nforged"}}]}}"#,
            r"\u001b\u009b"
        ),
    );
    for words in [
        "scan bins --why",
        "scan bins --json",
        "info bins",
        "info bins --json",
        "devices",
        "check bins --every-device",
        "doctor",
        "find --kernel k bins",
        "find --kernel vadd bins",
        "load --dry-run bins plain",
        "diff plain bins",
        "devices --device x",
        "scan bins --cards report",
        "devices --cards saved",
        "fleet labels --format nfd",
    ] {
        let mut command = desk.command(words);
        command.env("NO_COLOR", "1");
        let text = shown(command).replace("\r\n", "\n");
        let is_raw = |c: char| c != '\n' && (c.is_control() || c == '\u{202e}');
        assert!(
            !text.is_empty()
                && !text.contains(is_raw)
                && !text.lines().any(|line| line.trim().starts_with("forged")),
            "{words}: {text:?}"
        );
    }
    assert_eq!(desk.json("info bins")["binaries"][0]["kernels"][0]["name"], format!("k{EVIL}"));
}

#[test]
fn a_slow_scan_shows_progress_on_a_terminal() {
    needs!(VirtualCards);
    let host = kit::fixtures::mixed_host();
    // The virtual driver runs this when the file is opened, which holds the scan up.
    host.steer(
        crate::support::CARD,
        "on-open",
        "for i in $(seq 3000); do [ -e go ] && break; sleep 0.01; done",
    );
    let mut command = crate::support::on_cards(&host, "scan bins /dev/dri/renderD128");
    command.stdin(Stdio::null());
    let (mut child, mut terminal) = on_terminal(command);
    let mut first = [0; 13];
    terminal.read_exact(&mut first).unwrap();
    kit::write(host.path("go"), "");
    let mut rest = Vec::new();
    let _ = terminal.read_to_end(&mut rest);
    child.wait().unwrap();
    assert_eq!(&first, b"\r\x1b[Kscanning:");
    assert_says(&String::from_utf8_lossy(&rest), &[" files, ", "\x1b[K\x1b[1mDEVICE"]);
}

#[test]
fn an_error_under_json_is_one_document_too() {
    let report = Desk::new().run("devices --json --cards absent").exits(2).json();
    assert_eq!(report["problems"][0]["path"], "absent");
}

#[test]
fn looking_needs_neither_opencl_nor_xrt() {
    let desk = Desk::mixed();
    for words in ["scan bins", "info bins", "devices", "load --dry-run bins"] {
        let loaded = run(desk.command(words).env("LD_DEBUG", "files")).exits(0).err;
        assert!(
            loaded.contains("libc.so") && !loaded.contains("OpenCL") && !loaded.contains("xrt"),
            "{loaded}"
        );
    }
}

#[test]
fn wide_characters_keep_the_columns_straight() {
    let desk = Desk::new();
    for name in ["abcdef", "加算器"] {
        kit::Xclbin::new(&kit::shells::U50, &[&format!("k{}", name.len())])
            .write(desk.path("bins").join(name));
    }
    let shown = desk.run("scan bins").exits(0).out;
    assert!(shown.contains("  abcdef  k6\n  加算器  k9\n"), "{shown}");
}

/// Several threads lay out the long lists, a batch at a time.
#[test]
fn a_long_json_report_keeps_its_order_and_its_layout() {
    needs!(Programs("python3"));
    let desk = Desk::mixed();
    let paths: Vec<String> = (0..150).map(|number| format!("many/{number:03}")).collect();
    for path in &paths {
        Xclbin::new(&U50, &[&path.replace('/', "_")]).write(desk.path(path));
    }
    let ran = desk.run("scan many --json").exits(0);
    let report = ran.json();
    assert_eq!(column(&report["binaries"], "path"), paths);
    let mut matched = column(&report["matches"], "binary");
    assert_eq!(matched.len(), 600);
    matched.dedup();
    assert_eq!(matched, paths);

    desk.write("report.json", &ran.out);
    let mut python = desk.program("python3");
    let laid_out_again = run(python.args(["-m", "json.tool", "--indent", "2", "report.json"]));
    assert!(laid_out_again.exits(0).out == ran.out);
}
