//! `cargo bench --bench scan`: the command against XRT's reader and against the floor. With
//! `-- growth`, it measures only how the time grows with a release.

#[path = "support/floor.rs"]
mod floor;
mod support;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kit::companions::{mlir_aie, stream};
use kit::shells::{U50, U55C, U200};
use kit::{Kernel, NpuDesign, Xclbin, header, kind};
use serde_json::json;
use support::{figure, figures, race, row, table};

const XCLMATCH: &str = env!("CARGO_BIN_EXE_xclmatch");

fn command(program: impl AsRef<OsStr>, words: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    // Cargo adds folders in which each start of a program would look for its libraries in vain.
    command.args(words.split_whitespace()).current_dir(folder).env_remove("LD_LIBRARY_PATH");
    command
}

/// Writes binaries with two kernels of 16 arguments each, 100 to a folder. No two share their XML.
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
        image[header::UUID..][..8].copy_from_slice(&(index as u64).to_le_bytes());
        let attribute = br#"<arg name=""#;
        let name = memchr::memmem::find(image, attribute).unwrap() + attribute.len();
        image[name..][..8].copy_from_slice(format!("a{index:07}").as_bytes());
        kit::write(folder.join(format!("build{}/kernel{index}.xclbin", index / 100)), image)
    };
    (0..count).map(write).collect()
}

/// Writes 1,000 NPU binaries. As in real ones, some kilobytes of other commands come before the first program.
fn write_npu_binaries(folder: &Path) {
    let mut design = NpuDesign { data: 4096, ..NpuDesign::new(4, 4) };
    design.pdis[0] = vec![design.pdis[0][0].repeat(24); 64];
    let mut image = Xclbin::for_npu(&design, None).bytes();
    for index in 0..1000u64 {
        image[header::UUID..][..8].copy_from_slice(&index.to_le_bytes());
        kit::write(folder.join(format!("build{}/{index}.xclbin", index / 100)), &image);
    }
}

/// Writes an inventory of hosts with four cards each. It has ten shells, and the binaries fit three.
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

/// Writes a log of 100 MB, whose last line is its only error.
fn write_log(path: &Path) {
    let mut log = String::new();
    while log.len() < 100_000_000 {
        let step = log.len();
        log += &format!("Jan 01 10:00:00 far host[7]: step {step} of a.xclbin has ended well\n");
    }
    kit::write(path, log + "[XRT] ERROR: See dmesg log for details. err = -22\n");
}

/// Returns the peak resident megabytes of a command, as GNU time reports them.
fn peak_memory(command: &Command) -> f64 {
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
    timed.current_dir(command.get_current_dir().unwrap()).stdout(Stdio::null());
    let report = String::from_utf8(timed.output().unwrap().stderr).unwrap();
    let kibibytes: f64 = report.lines().last().unwrap().parse().unwrap();
    kibibytes * 1024.0 / 1e6
}

/// Returns the bytes that a command reads. Linux adds a child's count to its parent's.
fn bytes_read(mut command: Command) -> f64 {
    let read_so_far = || -> f64 {
        let counts = fs::read_to_string("/proc/self/io").unwrap();
        counts.split_whitespace().nth(1).unwrap().parse().unwrap()
    };
    let before = read_so_far();
    assert!(command.stdout(Stdio::null()).status().unwrap().success());
    read_so_far() - before
}

fn main() {
    let mut buffer = Vec::new();
    match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [mode, folder] if mode == "floor" => {
            floor::walk(folder.as_ref(), &mut |file| _ = floor::metadata(file, &mut buffer))
        }
        [mode, folder] if mode == "magic" => floor::walk(folder.as_ref(), &mut floor::magic),
        [mode, ..] if mode == "growth" => growth(),
        _ => {
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let bench = Bench::new(folder.path());
            bench.against_xrt();
            bench.against_the_floor();
            bench.at_scale();
            growth();
        }
    }
}

/// Times releases of two sizes, each of NPU designs that lie in one folder with their streams.
fn growth() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let data = folder.path();
    for count in [500, 5000] {
        for (side, rebuild) in [("old", 0), ("new", 1)] {
            for design in 0..count {
                let stem = data.join(format!("{side}{count}/design{design}"));
                let uuid = Some(u128::from(1 + 2 * design + rebuild));
                Xclbin { uuid, ..mlir_aie(3, 0) }.write(stem.with_extension("xclbin"));
                kit::write(stem.with_extension("insts.bin"), stream(3, &[design, rebuild]));
            }
        }
    }
    table("500 designs");
    for (name, words) in [
        ("scan", "scan old# --shell npu1"),
        ("check", "check old# --shell npu1"),
        ("find", "find old# --shell npu1 --design design7"),
        ("diff", "diff old# new#"),
    ] {
        let of = |count: &str| command(XCLMATCH, &words.replace('#', count), data);
        let [large, small] = race(11, [&|| of("5000"), &|| of("500")]);
        row(&format!("`{name}` of 5,000 designs"), "ms", large, small);
    }
}

/// A folder that holds the data of every row.
struct Bench<'a> {
    data: &'a Path,
    large_binaries: Vec<PathBuf>,
}

impl<'a> Bench<'a> {
    fn new(data: &'a Path) -> Self {
        eprintln!("writing 6 GB of binaries, which are removed afterwards");
        kit::fixtures::write(data);
        let large_binaries = write_binaries(&data.join("large"), 40, 60_000_000);
        write_binaries(&data.join("many"), 10_000, 256);
        write_binaries(&data.join("more"), 100_000, 256);
        write_binaries(&data.join("few"), 300, 256);
        write_binaries(&data.join("cluttered"), 200, 256);
        for n in 0..100_000 {
            kit::write(data.join(format!("cluttered/objects{}/file{n}.o", n / 100)), [b'x'; 2000]);
        }
        write_npu_binaries(&data.join("npu"));
        for kernel in 0..16 {
            for shell in [U50, U200, U55C] {
                let path = data.join(format!("spread/{}/k{kernel}", shell.name));
                Xclbin::new(&shell, &[&format!("k{kernel}")]).write(path);
            }
        }
        fs::create_dir(data.join("empty")).unwrap();
        write_inventory(&data.join("1000.json"), 1000);
        write_log(&data.join("long.log"));
        assert!(Command::new("sync").status().unwrap().success());
        Self { data, large_binaries }
    }

    /// Returns the command, on a host with four cards.
    fn xclmatch(&self, words: &str) -> Command {
        command(XCLMATCH, &format!("--sysroot hosts/mixed {words}"), self.data)
    }

    /// Returns this program, which runs a floor when it is given the words for one.
    fn floor(&self, words: &str) -> Command {
        command(std::env::current_exe().unwrap(), words, self.data)
    }

    fn against_xrt(&self) {
        let source = "tests/programs/xrt_reader.cpp";
        let reader = kit::compile(source, &self.data.join("reader"), kit::XRT_FLAGS);
        let xrt = || {
            let mut xrt = command(&reader, "", self.data);
            xrt.args(&self.large_binaries);
            xrt
        };
        let scan = || self.xclmatch("scan large");
        let [xrt_time] = race(3, [&xrt]);
        let [scan_time] = race(21, [&scan]);
        table("XRT's `xrt::xclbin`");
        row("Time to read 40 binaries of 60 MB", "ms", scan_time, xrt_time);
        row("Peak memory while reading them", "MB", peak_memory(&scan()), peak_memory(&xrt()));
    }

    fn against_the_floor(&self) {
        table("The floor");
        let signature = format!("vadd({})", ["int*", "unsigned"].repeat(8).join(","));
        let by_signature = format!("find --kernel {signature} many");
        for (work, words, floor) in [
            ("`scan` of 10,000 binaries", "scan many", "floor many"),
            ("`find --kernel` among 10,000", "find --kernel vadd many", "floor many"),
            ("`find` by a signature among 10,000", &by_signature, "floor many"),
            ("`find --json` among 10,000", "find --json --kernel vadd many", "floor many"),
            ("`scan --json` of 10,000", "scan --json many", "floor many"),
            ("`check --json` of 10,000", "check --json many", "floor many"),
            ("`scan` of 40 binaries of 60 MB", "scan large", "floor large"),
            ("`scan` of 200 among 100,000 other files", "scan cluttered", "magic cluttered"),
        ] {
            let [own, floor] = race(21, [&|| self.xclmatch(words), &|| self.floor(floor)]);
            row(work, "ms", own, floor);
        }

        let source = "tests/programs/slow_files.c";
        let delay = kit::compile(source, &self.data.join("slow.so"), &["-shared", "-fPIC"]);
        let slowly = |mut command: Command| {
            command.env("LD_PRELOAD", &delay);
            command
        };
        let [own, floor] =
            race(3, [&|| slowly(self.xclmatch("scan few")), &|| slowly(self.floor("floor few"))]);
        row("`scan` of 300, where each open and read takes 1 ms", "ms", own, floor);

        let of_binaries =
            bytes_read(self.xclmatch("scan large")) - bytes_read(self.xclmatch("scan empty"));
        let first = fs::File::open(&self.large_binaries[0]).unwrap();
        let metadata = floor::metadata(&first, &mut Vec::new()) as f64;
        let per_binary = of_binaries / self.large_binaries.len() as f64;
        row("Bytes read from a binary of 60 MB", "KiB", per_binary / 1024.0, metadata / 1024.0);
    }

    fn at_scale(&self) {
        let kernels: String = (0..16).map(|kernel| format!(" --kernel k{kernel}")).collect();
        let plan = format!("load --dry-run spread --cards 1000.json {kernels}");
        figures();
        for (work, words) in [
            ("`scan` of 100,000 binaries", "scan more"),
            ("`scan` of 1,000 NPU designs of 1 MB", "scan npu --shell npu4"),
            ("`check` of 10,000 binaries against 1,000 cards", "check many --cards 1000.json"),
            ("`load --dry-run` of 16 kernels on 1,000 cards", &plan),
            ("`explain` of a log of 100 MB", "explain long.log"),
        ] {
            let [time] = race(11, [&|| self.xclmatch(words)]);
            let memory = peak_memory(&self.xclmatch(words));
            figure(work, format_args!("{time:.0} ms, in {memory:.0} MB"));
        }
    }
}
