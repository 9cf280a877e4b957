//! The Rust API, in a process that has real XRT on virtual cards.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use kit::fixtures::{mixed_host, mixed_host_loaded};
use kit::shells::U50;
use kit::{Kernel, VirtualHost, Xclbin, needs};
use xclmatch::load::{Refusal, Step};
use xclmatch::opencl3::device::{CL_DEVICE_TYPE_CPU, Device};
use xclmatch::opencl3::platform::get_platforms;
use xclmatch::{ErrorKind, Partition, Request, partition};

use crate::support::{CARD, XCLMATCH, assert_says, eventually, on_cards, on_virtual_cards, run};

fn request(kernel: &str) -> Request {
    Request::new(kernel).path("bins")
}

fn example() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        run(Command::new(env!("CARGO")).args([
            "build",
            "--quiet",
            "--offline",
            "--example",
            "multi_card",
        ]))
        .exits(0);
        Path::new(XCLMATCH).parent().unwrap().with_file_name("debug/examples/multi_card")
    });
    &BUILT
}

#[test]
fn the_example_runs_on_every_card_and_every_unit() {
    needs!(VirtualCards);
    let host = mixed_host();
    let ran = run(&mut host.command(example())).exits(0);
    let ran = ran.prints(&[
        "0000:af:00.1 ran bins/vadd_u50.xclbin",
        "0000:5e:00.1 ran on vadd_2",
        "0000:d8:00.1 ran on vadd_1",
    ]);
    assert!(
        !ran.err.contains("local copy"),
        "a buffer was placed in another unit's bank: {}",
        ran.err
    );
    assert_eq!(host.loaded(), mixed_host_loaded());
    // It runs once on each of the four cards, and once on each of their six units.
    assert_eq!(host.journal("execute").len(), 10);
}

#[test]
fn a_host_under_run_gets_the_card_that_was_leased_for_it() {
    needs!(VirtualCards);
    let host = mixed_host();
    let ran = run(on_cards(&host, "run --kernel vadd bins --device 5e:00.1 --").arg(example()));
    ran.exits(0).prints(&["0000:5e:00.1 ran bins/final.xclbin"]);
    assert_eq!(host.opened(), ["0000:5e:00.1"]);
}

#[test]
fn the_library_needs_no_icd_file_and_never_forks_to_run_xrt() {
    needs!(VirtualCards);
    let host = mixed_host();
    let trap =
        kit::compile("tests/programs/no_fork.c", &host.path("no_fork.so"), &["-shared", "-fPIC"]);
    let script = format!("LD_PRELOAD=$LD_PRELOAD:{} exec {}", trap.display(), example().display());
    run(host.command("sh").args(["-c", &script]).env("OCL_ICD_VENDORS", host.path("etc"))).exits(0);
    assert_eq!(host.loaded(), mixed_host_loaded());
}

#[test]
fn a_broken_xrt_is_an_error_and_never_ends_the_host() {
    needs!(VirtualCards);
    let host = mixed_host();
    host.write_broken_xrts();
    let mut homes = vec!["cut", "text"];
    if host.xrt == kit::Xrt::Old {
        // Only the old release needs XILINX_XRT to lead anywhere.
        homes.extend(["", "absent"]);
    }
    for home in homes {
        // Status 1 is the example's own, from the error that it was handed.
        run(host.command(example()).env("XILINX_XRT", home)).exits(1).complains(&[
            "Error: X",
            "fix: ",
            "XILINX_XRT",
        ]);
    }
}

#[test]
fn cards_come_with_handles_descriptions_and_reasons() {
    on_virtual_cards(mixed_host, |host| {
        host.steer("0000:5e:00.1", "fail", 110);
        let cards = request("vadd").kernel("vmul").load().unwrap();
        assert_eq!(
            cards.iter().map(|card| card.device().address.unwrap().to_string()).collect::<Vec<_>>(),
            [CARD, "0000:af:00.1", "0000:d8:00.1"]
        );
        assert_says(&format!("{:?}", cards.failures), &["0000:5e:00.1", "likely cause"]);
        assert_says(cards[1].reason(), &["ROM timestamp 1561465320"]);
        assert_eq!(
            cards[2]
                .kernels()
                .map(|(_, kernel)| kernel.function_name().unwrap())
                .collect::<Vec<_>>(),
            ["vadd", "vmul"]
        );
        for card in &cards {
            assert_eq!(card.program().get_context().unwrap(), card.context().get());
            assert_eq!(card.cl_device().name().unwrap(), card.device().name.as_str());
            assert_eq!(
                (card.kernel().num_args().unwrap(), card.binary().kernels[0].args.len()),
                (4, 4)
            );
        }
        let alone = request("vadd").device("5e:00.1").load().unwrap_err();
        assert_eq!(
            (alone.kind(), alone.causes()[0].device()),
            (ErrorKind::Device, Some("0000:5e:00.1"))
        );
        assert!(alone.to_string().contains("management function"), "{alone}");
    });
}

#[test]
fn a_wrong_signature_is_refused_before_loading() {
    on_virtual_cards(mixed_host, |host| {
        for (signature, difference) in [
            (
                "vadd(int* in1, int* out, int* in2, uint size)",
                "argument 1 of vadd is `int* in2`, and the host expects `int* out`",
            ),
            ("vadd(int*, int*, int*, float)", "argument 3 of vadd is `unsigned int size`"),
            ("vadd(int*, int*, int*)", "the host expects none"),
            ("vadd(int*, int*, int*, unsigned, int extra)", "argument 4 of vadd is missing"),
        ] {
            assert_says(&request(signature).load().unwrap_err().to_string(), &[difference]);
        }
        assert_eq!(host.downloads(), []);
        assert_eq!(
            request("vadd(const int*, void*, int32_t* out, uint32_t)")
                .one_device(true)
                .load()
                .unwrap()
                .len(),
            1
        );
    });
}

#[test]
fn a_signature_is_named_where_it_alone_keeps_the_fitting_binary_out() {
    on_virtual_cards(mixed_host, |_| {
        // Only the binary for the older shell has this order.
        let error = request("vadd(int*, int*, unsigned, int*)").load().unwrap_err();
        assert_says(&error.to_string(), &["argument 2 of vadd is `int* out`"]);
    });
}

#[test]
fn the_library_and_the_command_share_the_lease() {
    on_virtual_cards(mixed_host, |host| {
        let chosen = request("vmul").select().unwrap();
        assert_eq!(chosen[0].binary.kernel("vmul").unwrap().args.len(), 4);
        let job = || run(&mut on_cards(host, "run --kernel vmul bins -- true"));
        job().exits(1).complains(&["lease"]);
        assert_eq!(request("vmul").load().unwrap_err().kind(), ErrorKind::Busy);
        assert_eq!(request("vmul").lease(false).select().unwrap().len(), 1);
        assert_eq!(host.downloads(), []);
        let waiting =
            std::thread::spawn(|| request("vmul").wait(Duration::from_secs(60)).select().map(drop));
        eventually("the thread is in the queue", || super::lease(host, 3)["waiting"] == 1);
        assert!(!waiting.is_finished());
        let interrupted = request("vmul").wait(Duration::MAX).interrupt(|| true).select();
        assert_eq!(interrupted.unwrap_err().kind(), ErrorKind::Interrupted);
        drop(chosen);
        waiting.join().unwrap().unwrap();
        job().exits(0);
    });
}

#[test]
fn units_run_on_their_own_and_the_card_then_takes_another_binary() {
    let [three, other] = ["vadd", "fft"].map(|name| Kernel::new(name).args(&["int n"]));
    let binaries = [
        Xclbin::holding(&U50, [Kernel::new("idle"), three.units(3)]),
        Xclbin::holding(&U50, [other]),
    ];
    let set_up = || {
        let host = VirtualHost::with(&[(CARD, U50)]);
        for (index, binary) in binaries.iter().enumerate() {
            binary.write(host.path(&format!("bins/{index}")));
        }
        host
    };
    on_virtual_cards(set_up, |host| {
        for (kernel, names) in [
            ("vadd", &["vadd_1", "vadd_2", "vadd_3"][..]),
            ("fft", &["fft_1"]),
            ("vadd", &["vadd_1", "vadd_2", "vadd_3"]),
        ] {
            // The units outlive their card, and keep it programmed and leased.
            let units = request(kernel).load().unwrap()[0].units().unwrap();
            assert_eq!(units.iter().map(|unit| unit.name()).collect::<Vec<_>>(), names);
            assert!(request("fft").load().is_err());
            for unit in &units {
                let queue = unit.queue().unwrap();
                // SAFETY: the kernel takes one `int`.
                unsafe {
                    unit.kernel()
                        .set_arg(0, &1i32)
                        .and_then(|()| queue.enqueue_task(unit.kernel().get(), &[]))
                }
                .unwrap();
                queue.finish().unwrap();
            }
        }
        let masks: Vec<String> =
            host.journal("execute").into_iter().map(|mut words| words.remove(1)).collect();
        assert_eq!(masks, ["0b10", "0b100", "0b1000", "0b1", "0b10", "0b100", "0b1000"]);
        assert_eq!(
            host.loaded(),
            [0, 1, 0].map(|index| (CARD.into(), binaries[index].uuid_text()))
        );
    });
}

#[test]
fn handles_that_the_caller_has_kept_are_named_as_its_own() {
    let set_up = || {
        let host = VirtualHost::with(&[(CARD, U50)]);
        for name in ["vadd", "fft"].iter() {
            Xclbin::new(&U50, &[name]).write(host.path("bins").join(name));
        }
        host
    };
    on_virtual_cards(set_up, |_| {
        let cards = request("vadd").load().unwrap();
        assert_says(
            &request("fft").load().unwrap_err().to_string(),
            &["this process itself holds its lease"],
        );
        let kept = xclmatch::opencl3::kernel::Kernel::create(cards[0].program(), "vadd").unwrap();
        drop(cards);
        assert_says(
            &request("fft").load().unwrap_err().to_string(),
            &["this process itself still holds"],
        );
        drop(kept);
        request("fft").load().unwrap();
    });
}

#[test]
fn a_hung_download_ends_the_call_and_keeps_its_card_leased() {
    on_virtual_cards(mixed_host, |host| {
        let (release, hang) = std::sync::mpsc::channel::<()>();
        let hang = std::sync::Mutex::new(hang);
        let hung = request("vmul")
            .timeout(Duration::from_millis(50))
            .load_with(move |_| Ok(hang.lock().unwrap().recv()));
        assert_says(&hung.unwrap_err().to_string(), &["did not end within 0.05 s"]);
        assert!(!super::lease(host, 3).is_null());
        drop(release);
        eventually("the lease ends", || super::lease(host, 3).is_null());
    });
}

#[test]
fn the_hosts_own_calls_get_the_checked_bytes_and_their_failures_are_explained() {
    on_virtual_cards(mixed_host, |host| {
        let file = std::fs::read(host.path("bins/kernels.bin")).unwrap();
        let refused = request("vmul").load_with(move |download| {
            assert_eq!(
                (download.bytes(), download.kernels()),
                (&file[..], &["vmul".to_owned()][..])
            );
            assert_eq!(std::fs::read(download.path()).unwrap(), file);
            Err::<(), _>(Refusal::new(Step::Download, -129, "as XRT put it"))
        });
        assert_says(
            &refused.unwrap_err().to_string(),
            &["as XRT put it", "key is not trusted", "err = -129"],
        );
        let idle = request("vmul").load_with(|_| Ok(()));
        assert_says(
            &idle.unwrap_err().to_string(),
            &["XRT reported success, but the card holds nothing"],
        );
    });
}

#[test]
fn other_devices_are_partitioned_as_they_offer() {
    on_virtual_cards(mixed_host, |_| {
        let cards = request("vadd").device(CARD).load().unwrap();
        let refusal = partition(&cards[0].cl_device(), Partition::ByCounts(&[1, 1])).unwrap_err();
        assert_says(
            &refusal.to_string(),
            &["by counts", "it offers: equally into single compute units"],
        );

        let cpus = get_platforms()
            .unwrap()
            .into_iter()
            .flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_CPU).unwrap());
        let cpu = cpus.map(Device::new).next().unwrap();
        let units = cpu.max_compute_units().unwrap();
        let sizes = |how| {
            partition(&cpu, how).map(|parts| {
                parts
                    .iter()
                    .map(|part| Device::new(part.id()).max_compute_units().unwrap())
                    .collect::<Vec<_>>()
            })
        };
        assert_eq!(sizes(Partition::Equally(1)).unwrap(), vec![1; units as usize]);
        let counts = [units - 1, 1];
        assert_eq!(sizes(Partition::ByCounts(&counts)).unwrap(), counts);
        assert_says(
            &sizes(Partition::Equally(units + 1)).unwrap_err().to_string(),
            &[&format!("has {units} compute units")],
        );
        let parts = partition(&cpu, Partition::Equally(1)).unwrap();
        assert_says(
            &partition(&Device::new(parts[0].id()), Partition::Equally(1)).unwrap_err().to_string(),
            &["it offers: none"],
        );
    });
}
