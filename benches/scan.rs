//! `cargo bench --bench scan`: the command against XRT's reader and against the floor.

#[path = "support/floor.rs"]
mod floor;
mod support;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kit::shells::{U50, U55C, U200};
use kit::{Kernel, NpuDesign, Xclbin, kind};
use serde_json::json;
use support::{race, row};

const XCLMATCH: &str = env!("CARGO_BIN_EXE_xclmatch");

fn command(program: impl AsRef<OsStr>, words: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(words.split_whitespace()).current_dir(folder);
    command
}

/// Binaries with two kernels of 16 arguments each, 100 to a folder.
fn write_binaries(folder: &Path, count: usize, bitstream: usize) -> Vec<PathBuf> {
    let args: Vec<String> =
        (0..16).map(|n| format!("{} argument_{n}", ["int*", "unsigned int"][n % 2])).collect();
    let kernels = ["vadd", "vmul"].map(|name| Kernel::new(name).args(&args));
    let mut images = [U50, U200, U55C].map(|shell| {
        Xclbin { uuid: Some(1), ..Xclbin::holding(&shell, kernels.clone()) }
            .with(kind::BITSTREAM, kit::bit_file(shell.part, &vec![0xa5; bitstream]))
            .bytes()
    });
    let write = |index: usize| {
        let image = &mut images[index % 3];
        image[416..424].copy_from_slice(&(index as u64).to_le_bytes());
        kit::write(folder.join(format!("build{}/kernel{index}.xclbin", index / 100)), image)
    };
    (0..count).map(write).collect()
}

/// As in real ones, some kilobytes of other commands come before the first program.
fn write_npu_binaries(folder: &Path) {
    let mut design = NpuDesign { data: 4096, ..NpuDesign::new(4, 4) };
    design.pdis[0] = vec![design.pdis[0][0].repeat(24); 64];
    let mut image = Xclbin::for_npu(&design, None).bytes();
    for index in 0..1000u64 {
        image[416..424].copy_from_slice(&index.to_le_bytes());
        kit::write(folder.join(format!("build{}/{index}.xclbin", index / 100)), &image);
    }
}

/// Ten shells, three of which the binaries fit, on hosts of up to four cards.
fn write_inventory(path: &Path, cards: usize) {
    let card = |index: usize| {
        let shell = [U50, U200, U55C].get(index % 10).copied();
        let made_up = format!("{:032x}", 1 + index % 10);
        json!({
            "id": format!("0000:{:02x}:00.1", 16 + index % 4), "host": format!("node{}", index / 4), "family": "alveo",
            "name": shell.map_or(format!("xilinx_u280_other_{}", index % 10), |shell| shell.name.into()),
            "interface_uuids": shell.map_or(vec![made_up.as_str()], |shell| shell.interfaces.to_vec()),
            "rom_timestamp": shell.map(|shell| shell.timestamp).filter(|&time| time != 0),
        })
    };
    let inventory = json!({"schema": 1, "devices": (0..cards).map(card).collect::<Vec<_>>()});
    kit::write(path, serde_json::to_string_pretty(&inventory).unwrap());
}

/// Returns the peak resident megabytes of a command, by GNU time.
fn resident(command: &Command) -> f64 {
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
    let output = timed
        .current_dir(command.get_current_dir().unwrap())
        .stdout(Stdio::null())
        .output()
        .unwrap();
    String::from_utf8(output.stderr).unwrap().lines().last().unwrap().parse::<f64>().unwrap()
        * 1.024e-3
}

/// Returns the bytes that a command reads. Linux adds a child's count to its parent's.
fn bytes_read(mut command: Command) -> f64 {
    let count = || {
        fs::read_to_string("/proc/self/io")
            .unwrap()
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    let before = count();
    assert!(command.stdout(Stdio::null()).status().unwrap().success());
    count() - before
}

fn main() {
    let mut buffer = Vec::new();
    match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [mode, folder] if mode == "floor" => {
            floor::walk(folder.as_ref(), &mut |file| _ = floor::metadata(file, &mut buffer))
        }
        [mode, folder] if mode == "magic" => floor::walk(folder.as_ref(), &mut floor::magic),
        _ => compare(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().path()),
    }
}

fn compare(data: &Path) {
    eprintln!("writing 6 GB of binaries, which are removed afterwards");
    kit::fixtures::write(data);
    let large = write_binaries(&data.join("large"), 40, 60_000_000);
    for (folder, count) in [("many", 10_000), ("more", 100_000), ("cluttered", 200), ("few", 300)] {
        write_binaries(&data.join(folder), count, 256);
    }
    for n in 0..100_000 {
        kit::write(data.join(format!("cluttered/objects{}/file{n}.o", n / 100)), [b'x'; 2000]);
    }
    write_npu_binaries(&data.join("npu"));
    for (index, shell) in (0..48).zip([U50, U200, U55C].iter().cycle()) {
        Xclbin::new(shell, &[&format!("k{}", index / 3)])
            .write(data.join(format!("spread/{index}")));
    }
    fs::create_dir(data.join("empty")).unwrap();
    for &cards in [10, 64, 1000].iter() {
        write_inventory(&data.join(format!("{cards}.json")), cards);
    }
    let reader =
        kit::compile("tests/programs/xrt_reader.cpp", &data.join("reader"), kit::XRT_FLAGS);
    assert!(Command::new("sync").status().unwrap().success());

    let own = |words: &str| command(XCLMATCH, &format!("--sysroot hosts/mixed {words}"), data);
    let this = |words: &str| command(std::env::current_exe().unwrap(), words, data);
    let xrt = || {
        let mut xrt = command(&reader, "", data);
        xrt.args(&large);
        xrt
    };
    support::heading();

    let [slow] = race(3, [&xrt]);
    let [scan, floor] = race(21, [&|| own("scan large"), &|| this("floor large")]);
    row("`scan`, 40 binaries of 60 MB", "ms", scan, ("`xrt::xclbin`", slow));
    row("the same", "ms", scan, ("floor", floor));
    let memory = resident(&own("scan large"));
    row("the same, resident", "MB", memory, ("`xrt::xclbin`", resident(&xrt())));
    let read = (bytes_read(own("scan large")) - bytes_read(own("scan empty"))) / 40.0;
    let metadata = floor::metadata(&fs::File::open(&large[0]).unwrap(), &mut Vec::new());
    row(
        "the same, read per binary",
        "KiB",
        read / 1024.0,
        ("its metadata", metadata as f64 / 1024.0),
    );

    let [scan, find, floor] = race(
        21,
        [&|| own("scan many"), &|| own("find --kernel vadd many"), &|| this("floor many")],
    );
    row("`scan`, 10,000 binaries, four cards", "ms", scan, ("floor", floor));
    row("`find --kernel` on those", "ms", find, ("floor", floor));
    let signature = format!("vadd({})", ["int*", "unsigned"].repeat(8).join(","));
    let [scan, check, find, by_signature, floor] = race(
        11,
        [
            &|| own("scan --json many"),
            &|| own("check --json many"),
            &|| own("find --json --kernel vadd many"),
            &|| own(&format!("find --kernel {signature} many")),
            &|| this("floor many"),
        ],
    );
    row("`scan --json` on those", "ms", scan, ("floor", floor));
    row("`check --json` on those", "ms", check, ("floor", floor));
    row("`find --json` on those", "ms", find, ("floor", floor));
    row("`find` with a signature on those", "ms", by_signature, ("floor", floor));

    let delay =
        kit::compile("tests/programs/slow_files.c", &data.join("slow.so"), &["-shared", "-fPIC"]);
    let slowly = |mut command: Command| {
        command.env("LD_PRELOAD", &delay);
        command
    };
    let [scan, floor] = race(3, [&|| slowly(own("scan few")), &|| slowly(this("floor few"))]);
    row("300 binaries, each open and read taking 1 ms", "ms", scan, ("floor", floor));

    let [scan, floor] = race(21, [&|| own("scan npu --shell npu4"), &|| this("floor npu")]);
    row("1,000 NPU binaries of 1 MB", "ms", scan, ("floor", floor));

    let kernels: String = (0..16).map(|kernel| format!(" --kernel k{kernel}")).collect();
    for (cards, shown) in [(64, "64"), (1000, "1,000")] {
        let plan =
            |kernels: &str| own(&format!("load --dry-run spread --cards {cards}.json {kernels}"));
        let [all, one] = race(11, [&|| plan(&kernels), &|| plan("--kernel k0")]);
        row(&format!("planning 16 kernels on {shown} cards"), "ms", all, ("one kernel", one));
        row(
            "the same, resident",
            "MB",
            resident(&plan(&kernels)),
            ("one kernel", resident(&plan("--kernel k0"))),
        );
    }

    let [scan, walk] = race(11, [&|| own("scan cluttered"), &|| this("magic cluttered")]);
    row("200 binaries among 100,000 other files", "ms", scan, ("8 bytes of each", walk));

    let [fleet, few] =
        race(21, [&|| own("check many --cards 1000.json"), &|| own("check many --cards 10.json")]);
    row("`check`, 10,000 binaries, 1,000 cards", "ms", fleet, ("10 cards", few));

    let [more, many] = race(11, [&|| own("scan more"), &|| own("scan many")]);
    row("`scan`, 100,000 binaries", "ms", more, ("10,000", many));
    row(
        "the same, resident",
        "MB",
        resident(&own("scan more")),
        ("10,000", resident(&own("scan many"))),
    );
}
