//! Input past a limit is refused by name, and input just within one is read, in 256 MB.

use kit::shells::U50;
use kit::{Xclbin, kind};

use crate::support::{Desk, XCLMATCH, run};

fn with(kind: u32, content: impl Into<Vec<u8>>) -> Vec<u8> {
    Xclbin { uuid: Some(1), ..Xclbin::new(&U50, &[]) }.with(kind, content).bytes()
}

fn in_core(xml: &str) -> Vec<u8> {
    with(
        kind::XML,
        format!("<project><platform><device><core>{xml}</core></device></platform></project>"),
    )
}

fn in_kernel(xml: &str) -> Vec<u8> {
    in_core(&format!("<kernel name='k'>{xml}</kernel>"))
}

/// Returns a binary whose kernels each have as many arguments as one may have.
fn with_arguments(kernels: usize) -> Vec<u8> {
    let args: String =
        (0..4096).map(|id| format!("<arg id='{id}' name='a' type='int' port='p'/>")).collect();
    in_core(&format!("<kernel name='k'>{args}</kernel>").repeat(kernels))
}

#[test]
fn binaries_past_a_limit_are_refused_by_name() {
    let desk = Desk::with_card(&U50);
    let mut sections = in_core("");
    sections[kit::header::SECTION_COUNT..][..4].copy_from_slice(&65_537u32.to_le_bytes());
    for (image, limit) in [
        (sections, "65536 sections"),
        (with(kind::BUILD, vec![b' '; 33 << 20]), "33554432 bytes of metadata"),
        (with(kind::XML, "<a>".repeat(100_000)), "256 levels of XML nesting"),
        (in_core(&"<kernel name='k'/>".repeat(4097)), "4096 kernels"),
        (in_kernel(&"<arg id='1'/>".repeat(5000)), "4096 arguments, ports and units in a kernel"),
        (with_arguments(33), "131072 arguments, ports and units in a binary"),
        (with(kind::CONNECTIVITY, 70_000u32.to_le_bytes()), "65536 connections"),
        (in_core(&format!("<kernel name='{}'/>", "k".repeat(5000))), "4096 bytes in a name"),
        (with(kind::MEMORY, u32::MAX.to_le_bytes()), "4096 entries in one table"),
        (with(kind::PARTITION, kit::device_tree(&[U50.interfaces[0]; 65])), "64 interface UUIDs"),
    ] {
        desk.write("a", image);
        for command in ["scan a", "info a"] {
            desk.run_capped(command)
                .exits(2)
                .complains(&[&format!("a: over the limit of {limit}")]);
        }
    }
    desk.write("a", with(kind::BUILD, "[".repeat(100_000)));
    desk.run_capped("info a")
        .exits(0)
        .complains(&["BUILD_METADATA is not shown: over the limit of 64 levels of JSON nesting"]);
}

#[test]
fn binaries_just_within_the_limits_are_read() {
    let desk = Desk::with_card(&U50);
    desk.write("bins/args", with_arguments(32));
    desk.write(
        "bins/values",
        with(kind::KEY_VALUES, format!("[{}0]", r#"{"a":[0,0,0,0,0,0,0]},"#.repeat(99_000))),
    );
    desk.write("bins/large", in_core(&" ".repeat(31 << 20)));
    desk.run_capped("scan bins").exits(0).prints(&["3 binaries"]);
    desk.run_capped("info bins --json > /dev/null").exits(0);
}

#[test]
fn entities_are_not_expanded() {
    let desk = Desk::new();
    let laughs: String = (1..30)
        .map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10)))
        .collect();
    let kernels = "<kernel name='&e29;'/><kernel name='&file;'/>";
    let doctype = format!(
        "<!DOCTYPE project [<!ENTITY e0 'ha'><!ENTITY file SYSTEM 'etc/hostname'>{laughs}]>"
    );
    desk.write("a", with(kind::XML, format!("{doctype}<project><platform><device><core>{kernels}</core></device></platform></project>")));
    desk.run_capped("scan a").exits(0).prints(&["&e29;, &file;"]);
}

#[test]
fn inventories_and_configs_past_a_limit_are_refused_by_name() {
    let desk = Desk::new();
    let devices = |count| {
        format!(
            r#"{{"schema": 1, "devices": [{}{{"id": "x"}}]}}"#,
            (1..count).map(|id| format!(r#"{{"id": "{id}"}},"#)).collect::<String>()
        )
    };
    for (content, limit) in [
        (format!("{{\"a\": {}", "[".repeat(100_000)), "64 levels of JSON nesting"),
        (format!("{{\"a\": [{}0]}}", "0,".repeat(1_000_000)), "1000000 JSON values"),
        (devices(100_001), "100000 JSON objects"),
        (devices(20_001), "20000 devices"),
        (r#"{"Platform": {"Boards": [{"NumBoards": "4000000000", "Devices": [{"Name": "a"}]}]}}"#.into(), "20000 devices"),
        (format!("[0000:3b:00.1] : {}", "a".repeat(300)), "255 bytes in the name"),
    ] {
        desk.write("a", content);
        desk.run_capped("devices --cards a").exits(2).complains(&[&format!("over the limit of {limit}")]);
    }
    desk.run_capped("devices --cards /dev/zero")
        .exits(2)
        .complains(&["16777216 bytes in an inventory"]);
    desk.run_capped("devices --config /dev/zero")
        .exits(2)
        .complains(&["262144 bytes in a config file"]);
    desk.write("a", format!("paths = {}", "[".repeat(100_000)));
    desk.run_capped("devices --config a").exits(2).complains(&["line 1"]);
    desk.write("a", devices(20_000));
    desk.run_capped("devices --cards a --json > /dev/null").exits(0);
}

#[test]
fn a_scan_reads_the_metadata_and_not_the_bitstream() {
    let desk = Desk::new();
    let binary = Xclbin { uuid: Some(1), ..Xclbin::new(&U50, &["vadd"]) }
        .with(kind::BITSTREAM, vec![1; 20 << 20]);
    binary.write(desk.path("bins/a"));
    let read = |folder: &str| {
        // Linux adds a child's count to its parent's.
        let script = format!("{XCLMATCH} scan --json {folder} > /dev/null; cat /proc/$$/io");
        let counts = run(desk.program("sh").args(["-c", &script])).out;
        counts.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
    };
    // A folder with no binary shows what the command reads in any case.
    let read_from_binary = read("bins") - read("etc");
    assert!((1_000..30_000).contains(&read_from_binary), "{read_from_binary}");
}
