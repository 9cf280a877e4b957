//! An NPU's designs, whose instructions the launcher supplies and checks the buffers against.

use std::fs::File;
use std::process::Command;
use std::time::Duration;

use kit::assembler::{full_elf, full_vadd, instructions_elf};
use kit::companions::{in_hex, mlir_aie, mlir_aie_of};
use kit::fixtures::NPU;
use kit::instructions::{Channel, Step, Stream, Transfer};
use kit::{NpuDesign, VirtualHost, Xrt};
use nix::fcntl::{Flock, FlockArg};
use xclmatch::load::Native;
use xclmatch::{Cards, Error, ErrorKind, Launcher, Request};

use crate::says;

/// Runs a test on a Phoenix, or on a Strix. XRT 2.13 knows no NPU.
pub fn on_npu(
    is_strix: bool,
    write_files: impl FnOnce(&VirtualHost),
    body: impl FnOnce(&VirtualHost),
) {
    if Xrt::under_test() == Xrt::Old {
        return;
    }
    let set_up = || {
        let host = VirtualHost::default();
        let _ = if is_strix { host.strix(NPU) } else { host.npu(NPU) };
        write_files(&host);
        host
    };
    kit::on_virtual_cards(set_up, body);
}

/// Writes a design for Phoenix into a folder of its own below `b`, for each of these instructions.
fn write_designs(host: &VirtualHost, files: impl IntoIterator<Item = (&'static str, Vec<u8>)>) {
    for (design, (folder, content)) in files.into_iter().enumerate() {
        mlir_aie(3, design).write(host.path(&format!("b/{folder}/final.xclbin")));
        kit::write(host.path(&format!("b/{folder}/insts.bin")), content);
    }
}

/// Counts the requests for a context that were `created`, `refused` or `failed`.
pub fn contexts(host: &VirtualHost, outcome: &str) -> usize {
    host.journal("context").iter().filter(|line| line[2] == outcome).count()
}

/// Gives another process so many contexts of one column, for as long as the files are open.
pub fn contexts_of_others(host: &VirtualHost, count: usize) -> Vec<Flock<File>> {
    let context = |number| {
        let file = File::create(host.path(&format!("virtual/{NPU}/npu-1.{number}.1.1"))).unwrap();
        Flock::lock(file, FlockArg::LockExclusive).unwrap()
    };
    (0..count).map(context).collect()
}

fn load(design: &str) -> Result<Cards<Native>, Error> {
    Request::any_kernel().path("b").design(design).load_native()
}

fn launcher(design: &str) -> Result<Launcher, Error> {
    load(design)?[0].launcher("MLIR_AIE")
}

/// Returns what a launcher makes of three pairs of numbers. `first` is the name of its first buffer.
pub fn sums(vadd: &Launcher, first: &str) -> Vec<i32> {
    let a = vadd.buffer(first, &[1, 2, 3]).unwrap();
    let b = vadd.buffer(first, &[10, 20, 30]).unwrap();
    let mut out = vadd.zeroed::<i32>(first, 3).unwrap();
    vadd.run((&a, &b, &mut out)).unwrap();
    out.to_vec().unwrap()
}

#[test]
fn the_caller_passes_only_data() {
    let write_files = |host: &VirtualHost| {
        let files = [
            ("binary", Stream::vadd(3, 2).long()),
            ("short", Stream::vadd(3, 1).short()),
            ("hex", in_hex(&Stream::vadd(3, 3).long()).into()),
            ("elf", instructions_elf(&Stream::vadd(3, 2).long())),
            ("strix", Stream::vadd(4, 3).long()),
            ("old", Stream::vadd(3, 3).old().into()),
            ("none", "notes".into()),
            ("unrouted", Stream::vadd(3, 3).transfer(Channel::Write1, Transfer::new(4, 1)).long()),
        ];
        write_designs(host, files);
        let packed =
            Command::new("tar").args(["czf", "b.tgz", "b"]).current_dir(host.path("")).status();
        assert!(packed.unwrap().success());
    };
    on_npu(false, write_files, |host| {
        let cases = [
            ("binary", [11, 22, 0]),
            ("short", [11, 0, 0]),
            ("hex", [11, 22, 33]),
            ("elf", [11, 22, 0]),
        ];
        for (design, expected) in cases {
            let vadd = launcher(design).unwrap();
            assert_eq!(sums(&vadd, "bo0"), expected, "{design}");
            assert_eq!(sums(&vadd, "bo0"), expected, "{design}, with other buffers");
            let a = vadd.buffer("bo0", &[1]).unwrap();
            says(vadd.run((3u64, &a, &a)), &["`void* bo0`", "takes a buffer"]);
            if cfg!(feature = "archives") {
                let npus =
                    Request::any_kernel().path("b.tgz").design(design).load_native().unwrap();
                assert_eq!(sums(&npus[0].launcher("MLIR_AIE").unwrap(), "bo0"), expected);
            }
        }

        let earlier = cases.len() * if cfg!(feature = "archives") { 3 } else { 2 };
        assert_eq!(host.journal("execute").len(), earlier);

        // Neither a command that is used again nor a new one keeps a buffer that it was not given.
        let vadd = launcher("hex").unwrap();
        let buffer = || vadd.buffer("bo0", &[1, 2, 3]).unwrap();
        let (a, mut out) = (buffer(), buffer());
        for _ in 0..2 {
            vadd.run((&a, &a, &mut out, &buffer(), &buffer())).unwrap();
            vadd.run((&a, &a, &mut out)).unwrap();
        }
        let runs = host.journal("execute");
        let addresses: Vec<&str> = runs[earlier..].iter().map(|run| &*run[2]).collect();
        assert_eq!(addresses, ["5", "3", "5", "3"]);
        drop((a, out, vadd));

        says(launcher("strix"), &["are for npu4"]);
        says(launcher("old"), &["the old layout"]);
        says(launcher("none"), &["no instruction stream"]);
        says(launcher("unrouted"), &["S2MM 1 of column 0", "no route"]);
    });
}

/// Checks a launcher whose instructions add 64 numbers. `names` are those of its first three buffers.
fn refuses_wrong_buffers(vadd: &Launcher, names: [&str; 3], host: &VirtualHost) {
    let earlier = host.journal("execute").len();
    let buffer = |length| vadd.zeroed::<i32>(names[0], length).unwrap();
    let whole = buffer(64);
    says(
        vadd.run((&whole, &buffer(63), &mut buffer(64))),
        &[names[1], "252 bytes", "reads 256 bytes"],
    );
    says(vadd.run((&whole, &whole, &mut buffer(16))), &[names[2], "64 bytes", "writes 256 bytes"]);
    says(vadd.run((&whole, &whole)), &[names[2], "256 bytes", "got none"]);
    says(vadd.start(()), &[names[0], "256 bytes", "got none"]);
    says(
        vadd.run((&whole, &mut buffer(64), &buffer(65))),
        &[names[2], "260 bytes", "256", "`&mut`"],
    );
    assert_eq!(vadd.run((&whole,)).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!((host.journal("execute").len(), host.journal("fault").len()), (earlier, 0));
    vadd.run((&whole, &buffer(2000), &mut buffer(64))).unwrap();
}

#[test]
fn a_buffer_that_is_small_missing_or_only_lent_is_refused() {
    let write_files = |host: &VirtualHost| {
        let stream = Stream::vadd(3, 64).long();
        let eighth = Stream::new(3).transfer(Channel::Read0, Transfer::new(7, 1)).long();
        write_designs(
            host,
            [("elf", instructions_elf(&stream)), ("stream", stream), ("eighth", eighth)],
        );
    };
    on_npu(false, write_files, |host| {
        for design in ["stream", "elf"] {
            refuses_wrong_buffers(&launcher(design).unwrap(), ["bo0", "bo1", "bo2"], host);
        }
        says(launcher("eighth"), &["use buffer 7", "declares only 5"]);
    });
}

/// The virtual NPU finds each address by stepping counters, and the product has a formula. A run must
/// succeed with a buffer of just the size that the product gives. In a larger one, it must touch the
/// last word of that size, and none beyond.
#[test]
fn the_sizes_are_just_what_the_npu_touches() {
    const CASES: u32 = 40;
    let write_files = |host: &VirtualHost| {
        mlir_aie(3, 0).write(host.path("b/shapes.xclbin"));
        let mut seed = 0x2545_f491_u32;
        let mut below = |bound: u32| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (seed >> 8) % bound
        };
        for case in 0..CASES {
            let mut stream = Stream::new(3);
            for (number, next) in [(5, Some(9)), (9, None)] {
                let transfer = Transfer {
                    offset: (4 * below(50)).into(),
                    wraps: [below(6), below(5)],
                    steps: [1 + below(40), 1 + below(40), 1 + below(40)],
                    iterations: 1 + below(5),
                    iteration_step: 1 + below(300),
                    next,
                    ..Transfer::new(1, 1 + below(90))
                };
                stream = stream.step(Step::Describe(0, number, transfer));
            }
            for _ in 0..=below(2) {
                stream = stream.step(Step::Start(0, 5, Channel::Write0, 1 + below(3)));
            }
            kit::write(host.path(&format!("b/shapes_{case}.insts.bin")), stream.long());
        }
    };
    on_npu(false, write_files, |_| {
        let npus = load("shapes").unwrap();
        assert_eq!(npus[0].binary().companions.len(), CASES as usize);
        for file in &npus[0].binary().companions {
            let launcher = npus[0].launcher_with("MLIR_AIE", file.path.to_str().unwrap()).unwrap();
            let words = file.footprint.buffers.as_ref().unwrap()[0].written as usize / 4;
            let unused = launcher.zeroed::<u32>("bo0", 1).unwrap();
            for length in [words, words + 2000] {
                let mut out = launcher.buffer("bo1", &vec![7u32; length]).unwrap();
                launcher.run((&unused, &mut out)).unwrap();
                let last = out.to_vec().unwrap().iter().rposition(|&word| word != 7);
                assert_eq!(last, Some(words - 1), "{}", file.path.display());
            }
        }
    });
}

#[test]
fn one_of_several_streams_is_chosen_and_a_kernel_may_be_renamed() {
    let write_files = |host: &VirtualHost| {
        let mut binary = mlir_aie(3, 0);
        binary.kernels[0].name = "gemm".into();
        binary.write(host.path("b/gemm.xclbin"));
        for size in [1, 2] {
            kit::write(
                host.path(&format!("b/gemm_m{size}.insts.bin")),
                Stream::vadd(3, size).long(),
            );
        }
    };
    on_npu(false, write_files, |_| {
        let npus = Request::new("gemm").path("b").load_native().unwrap();
        let both = ["gemm_m1.insts.bin, gemm_m2.insts.bin", "launcher_with"];
        says(npus[0].launcher("gemm"), &both);
        says(npus[0].launcher_with("gemm", "gemm_*"), &both);
        says(npus[0].launcher_with("gemm", "*m3*"), &both);
        let small = npus[0].launcher_with("gemm", "gemm_m1.insts.bin").unwrap();
        let large = npus[0].launcher_with("gemm", "*m2*").unwrap();
        assert_eq!([sums(&small, "bo0"), sums(&large, "bo0")], [[11, 0, 0], [11, 22, 0]]);
    });
}

#[test]
fn a_full_elf_is_loaded_and_launched() {
    let write_files = |host: &VirtualHost| {
        kit::write(host.path("b/wide/aie.elf"), full_vadd(64));
        let sizes = [("two", Stream::vadd(4, 2)), ("three", Stream::vadd(4, 3))];
        let kernels = [("add", &sizes[..]), ("first", &[("only", Stream::vadd(4, 1))])];
        kit::write(host.path("b/many/aie.elf"), full_elf(&NpuDesign::new(2, 4), &kernels));
    };
    on_npu(true, write_files, |host| {
        let wide = Request::new("main").path("b").load_native().unwrap();
        refuses_wrong_buffers(
            &wide[0].launcher("main").unwrap(),
            ["argv0", "argv1", "argv2"],
            host,
        );
        assert_eq!(host.journal("execute"), [[NPU, "64", "3"]]);
        says(wide[0].launcher_with("main", "insts.bin"), &["takes no file of instructions"]);

        for wanted in ["add", "add:three"] {
            let many = Request::new(wanted).path("b").load_native().unwrap();
            says(many[0].launcher("add"), &["add:three, add:two"]);
            says(many[0].launcher("add:four"), &["no kernel `add:four`"]);
            for (name, expected) in
                [("add:two", [11, 22, 0]), ("add:three", [11, 22, 33]), ("first", [11, 0, 0])]
            {
                assert_eq!(sums(&many[0].launcher(name).unwrap(), "argv0"), expected, "{name}");
            }
            let units = many[0].units().unwrap();
            assert_eq!(sums(&units[1].launcher("add").unwrap(), "argv0"), [11, 22, 0]);
        }
        let columns: Vec<_> =
            host.journal("context").into_iter().map(|line| line[1].clone()).collect();
        assert_eq!(columns, ["4", "2", "2"]);
    });
}

#[test]
fn a_wait_is_for_columns_and_contexts_and_never_for_a_design_that_is_too_wide() {
    let write_files = |host: &VirtualHost| {
        for columns in [1, 4] {
            mlir_aie_of(&NpuDesign::new(columns, 3))
                .write(host.path(&format!("b/w{columns}.xclbin")));
        }
    };
    on_npu(false, write_files, |host| {
        let patient =
            |design| Request::any_kernel().path("b").design(design).wait(Duration::from_secs(100));
        let waits_for = |design, mut holders: Vec<Flock<File>>, cause| {
            let refusal = load(design).unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::Busy, "{refusal}");
            says(Err::<(), _>(refusal), &[cause, "aie-partitions"]);
            let earlier = contexts(host, "refused");
            std::thread::scope(|scope| {
                let waiter = scope.spawn(|| patient(design).load_native().map(drop));
                while contexts(host, "refused") == earlier && !waiter.is_finished() {
                    std::thread::sleep(Duration::from_millis(5));
                }
                // The waiter counts the contexts just after its refusal, and one may end meanwhile.
                holders.pop();
                waiter.join().unwrap().unwrap();
            });
        };
        waits_for("w4", contexts_of_others(host, 1), "no free columns");
        waits_for("w1", contexts_of_others(host, 6), "as many contexts as it allows (EINVAL");
        host.steer(NPU, "out-of-tree", "");
        waits_for("w1", contexts_of_others(host, 6), "as many contexts as it allows (ENOENT");

        // A driver may offer fewer columns than the NPU has.
        for (errno, cause) in
            [(28, "waiting cannot help"), (22, "too wide"), (62, "did not answer")]
        {
            host.steer(NPU, "fail", errno);
            let refusal = patient("w4").load_native().unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::Device, "{refusal}");
            says(Err::<(), _>(refusal), &[cause]);
        }
        assert_eq!(contexts(host, "failed"), 3);
    });
}

#[test]
fn a_design_with_scratchpad_parameters_is_refused() {
    let write_files = |host: &VirtualHost| {
        let stream = Stream::with_parameter(4, 3, 0x1_d064);
        for (design, name) in ["stream", "elf"].into_iter().enumerate() {
            mlir_aie(4, design).write(host.path(&format!("b/{name}/final.xclbin")));
        }
        kit::write(host.path("b/stream/insts.bin"), stream.long());
        kit::write(host.path("b/elf/insts.elf"), instructions_elf(&stream.long()));
        let full = full_elf(&NpuDesign::new(4, 4), &[("main", &[("sequence", stream)])]);
        kit::write(host.path("b/full/aie.elf"), full);
    };
    on_npu(true, write_files, |host| {
        let words = ["takes parameters from a scratchpad", "get_ctrl_scratchpad_bo"];
        says(launcher("stream"), &words);
        says(launcher("elf"), &words);
        says(load("full").unwrap()[0].launcher("main"), &words);
        assert!(host.journal("execute").is_empty());
    });
}

#[test]
fn instructions_from_memory_get_the_checks_of_a_file() {
    let write_files = |host: &VirtualHost| {
        mlir_aie(3, 0).write(host.path("b/bare.xclbin"));
        kit::write(host.path("made.elf"), instructions_elf(&Stream::vadd(3, 64).long()));
    };
    on_npu(false, write_files, |host| {
        let npus = load("bare").unwrap();
        let with = |bytes: &[u8]| npus[0].launcher_with_bytes("MLIR_AIE", bytes);
        let stream = Stream::vadd(3, 64).long();
        for sound in [&stream, &std::fs::read("made.elf").unwrap()] {
            refuses_wrong_buffers(&with(sound).unwrap(), ["bo0", "bo1", "bo2"], host);
        }
        let unrouted = Stream::vadd(3, 3).transfer(Channel::Write1, Transfer::new(4, 1));
        says(with(&unrouted.long()), &["from memory", "no route"]);
        says(with(&Stream::vadd(4, 64).long()), &["are for npu4"]);
        says(with(&stream[..stream.len() - 8]), &["cut short"]);
        says(with(b"notes"), &["holds no instructions"]);
        says(with(b""), &["holds no instructions"]);
    });
}
