//! `devices --all`, with real PoCL, real XRT and vendors that misbehave.

use kit::VirtualHost;
use kit::fixtures::mixed_host;
use kit::needs;

use crate::support::{assert_says, column, on_cards, run};

fn add_bad_vendor(host: &VirtualHost, name: &str) {
    let library = host.path(&format!("lib{name}.so"));
    kit::compile(
        "tests/programs/bad_icd.c",
        &library,
        &["-shared", "-fPIC", &format!("-D{}", name.to_uppercase())],
    );
    kit::write(host.path(&format!("vendors/{name}.icd")), format!("{}\n", library.display()));
}

#[test]
fn a_platform_that_hangs_crashes_errs_or_aborts_is_named_and_the_rest_are_listed() {
    needs!(VirtualCards);
    let host = mixed_host();
    for name in ["crash", "error", "hang"].iter() {
        add_bad_vendor(&host, name);
    }
    host.write_broken_xrts();
    kit::write(host.path("vendors/absent.icd"), "libabsent.so\n");
    let report =
        run(on_cards(&host, "devices --all --json --timeout 5")
            .env("XILINX_XRT", host.path("text")))
        .exits(0)
        .json();
    let platforms = &report["platforms"];
    assert_eq!(
        column(platforms, "name"),
        [
            "absent.icd",
            "crash.icd",
            "error.icd",
            "hang.icd",
            "Portable Computing Language",
            "Xilinx"
        ]
    );
    let errors = [
        "cannot be loaded",
        "crashed with SIGSEGV",
        "OpenCL error -6",
        "did not answer within 5 s",
        "null",
        "XRT cannot be loaded",
    ];
    for (error, expected) in column(platforms, "error").iter().zip(errors) {
        assert_says(error, &[expected]);
    }
    assert_eq!(
        (column(&platforms[4]["devices"], "type"), column(&report["devices"], "id").len()),
        (vec!["cpu".into()], 4)
    );
    // Nor do the other vendors stand in the way of loading.
    run(&mut on_cards(&host, "load bins")).exits(0);
}

#[test]
fn types_and_bans_apply_to_every_platform() {
    needs!(VirtualCards);
    let host = mixed_host();
    for (kind, cards, cpus) in
        [("cpu", 0, 1), ("gpu", 0, 0), ("accelerator", 4, 0), ("fpga", 4, 0), ("all", 4, 1)]
    {
        let report = run(&mut on_cards(&host, &format!("devices --all --json --type {kind}")))
            .exits(0)
            .json();
        let lists = [
            &report["devices"],
            &report["platforms"][1]["devices"],
            &report["platforms"][0]["devices"],
        ];
        assert_eq!(
            lists.map(|list| list.as_array().unwrap().len()),
            [cards, cards, cpus],
            "{kind}"
        );
    }
    kit::write(
        host.path("c.toml"),
        "[[ban]]\nplatform = 'portable'\n[[ban]]\naddress = 'd8:00.1'\n",
    );
    let report = run(&mut on_cards(&host, "devices --all --json --config c.toml")).json();
    let bans = |platform: usize| {
        column(&report["platforms"][platform]["devices"], "banned").concat().replace("null", "")
    };
    assert_eq!([0, 1].map(bans), ["banned by c.toml:2", "banned by c.toml:4"]);
}

#[test]
fn properties_agree_with_clinfo() {
    needs!(VirtualCards);
    let host = VirtualHost::default();
    let clinfo =
        run(host.command("clinfo").arg("--raw").env("POCL_MEMORY_LIMIT", "1")).exits(0).out;
    let value = |key: &str| {
        clinfo
            .lines()
            .find_map(|line| line.split_once(&format!("{key} ")))
            .unwrap()
            .1
            .trim()
            .replace("CL_DEVICE_TYPE_", "")
    };
    let keys = [
        ("platform.name", "CL_PLATFORM_NAME"),
        ("platform.version", "CL_PLATFORM_VERSION"),
        ("name", "CL_DEVICE_NAME"),
        ("type", "CL_DEVICE_TYPE"),
        ("units", "CL_DEVICE_MAX_COMPUTE_UNITS"),
        ("clock", "CL_DEVICE_MAX_CLOCK_FREQUENCY"),
        ("nativevectorwidthfloat", "CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT"),
        ("maxmemory", "CL_DEVICE_GLOBAL_MEM_SIZE"),
        ("maxmemoryallocsize", "CL_DEVICE_MAX_MEM_ALLOC_SIZE"),
        ("localmemory", "CL_DEVICE_LOCAL_MEM_SIZE"),
        ("constmemory", "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE"),
    ];
    let expected: String = keys
        .iter()
        .map(|(own, theirs)| format!("opencl.device.0.{own} = {}\n", value(theirs)))
        .collect();
    assert_eq!(
        run(on_cards(&host, "devices --properties").env("POCL_MEMORY_LIMIT", "1")).exits(0).out,
        expected
    );
}
