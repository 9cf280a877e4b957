//! Designs beyond one `vadd` in DDR: HBM, host memory, work-groups, and kernels that XRT does not
//! start.

use kit::{Kernel, VirtualHost};
use xclmatch::Request;

use crate::{load, masks, operands, request, says, with_kernels};

#[test]
fn a_buffer_for_some_banks_of_hbm_serves_an_argument_that_has_more() {
    let narrow = Kernel { wires: &["HBM[0:1]"; 3], ..Kernel::new("vadd") };
    let wide = Kernel { wires: &["HBM[0:3]"; 3], ..Kernel::new("vadd_wide") };
    with_kernels([narrow, wide], |_| {
        let cards = load(request()).unwrap();
        let [narrow, wide] = ["vadd", "vadd_wide"].map(|name| cards[0].launcher(name).unwrap());
        let [a, b, mut out] = operands(&narrow);
        wide.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);

        let [anywhere, ..] = operands(&wide);
        says(narrow.run((&anywhere, &b, &mut out, 3)), &["in HBM[0], HBM[1], and got", "HBM[3]"]);
    });
}

#[test]
fn host_memory_works_beside_device_memory() {
    let vadd = Kernel { wires: &["HOST[0]", "HBM[1]", "HOST[0]"], ..Kernel::new("vadd") };
    with_kernels([vadd], |_| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let [a, b, mut out] = operands(&vadd);
        vadd.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!(out.as_slice().unwrap(), [11, 22, 33]);
        says(vadd.run((&b, &a, &mut out, 3)), &["in HOST[0], and got one in HBM[1]"]);
    });
}

/// Returns each command's `group_id`, `global_id`, `global_size`, `local_size` and `work_dim`.
fn work_groups(host: &VirtualHost) -> Vec<String> {
    let line = |words: Vec<String>| {
        words[1..].chunks(3).map(|axes| axes.join(",")).collect::<Vec<_>>().join(" ")
    };
    host.journal("work-group").into_iter().map(line).collect()
}

#[test]
fn an_opencl_kernel_runs_every_work_group() {
    let kernel =
        |name, size| Kernel { work_group: Some(size), ..Kernel::new(name) }.args(&["int* x"]);
    with_kernels([kernel("fixed", [16, 1, 1]), kernel("free", [0; 3])], |host| {
        let cards = load(Request::new("fixed").path("bins")).unwrap();
        let [mut fixed, mut free] = ["fixed", "free"].map(|name| cards[0].launcher(name).unwrap());
        let mut x = fixed.zeroed::<i32>("x", 1).unwrap();
        says(free.run((&mut x,)), &["names no work-group size", "set_work_size"]);
        says(fixed.set_work_size([32], [8]), &["compiled for work-groups of [16, 1, 1]"]);
        says(free.set_work_size([30], [8]), &["multiple of its local size"]);
        says(free.set_work_size([8], [0]), &["multiple of its local size"]);
        says(free.set_work_size([16, 16], [16, 8]), &["largest work-group is [64, 0, 0]"]);
        says(free.set_work_size([1; 4], [1; 4]), &["1 to 3 dimensions"]);

        fixed.run((&mut x,)).unwrap();
        free.set_work_size([8, 6], [4, 3]).unwrap();
        free.run((&mut x,)).unwrap();
        let expected = [
            "0,0,0 0,0,0 16,1,1 16,1,1 1",
            "0,0,0 0,0,0 8,6,1 4,3,1 2",
            "1,0,0 4,0,0 8,6,1 4,3,1 2",
            "0,1,0 0,3,0 8,6,1 4,3,1 2",
            "1,1,0 4,3,0 8,6,1 4,3,1 2",
        ];
        assert_eq!(work_groups(host), expected);

        // These are more groups than the driver is given at a time.
        fixed.set_work_size([16 * 300], [16]).unwrap();
        fixed.start((&mut x,)).unwrap().wait(crate::LONG).unwrap();
        assert_eq!(masks(host).len(), 5 + 300);
        assert_eq!(work_groups(host)[304], "299,0,0 4784,0,0 4800,1,1 16,1,1 1");
    });
}

fn unstarted_kernels() -> [Kernel; 3] {
    let filter = Kernel::new("filter").args(&["hls::stream<int>& in", "hls::stream<int>& out"]);
    let counter = Kernel::new("counter").args(&["int* out", "unsigned int count", "uint64_t seed"]);
    [
        Kernel::new("vadd"),
        Kernel { protocol: "user_managed", ..counter },
        Kernel { protocol: "ap_ctrl_none", ..filter },
    ]
}

#[test]
fn kernels_that_xrt_does_not_start_load_and_get_no_launcher() {
    with_kernels(unstarted_kernels(), |_| {
        for only in ["filter", "counter"] {
            let cards = load(Request::new(only).path("bins")).unwrap();
            says(cards[0].launcher("filter"), &["`filter` is free-running", "feed and drain"]);
            says(cards[0].launcher("counter"), &["`counter` is user-managed", "`registers`"]);
            #[cfg(not(feature = "xrt"))]
            assert!(cards[0].kernel().num_args().is_err());
        }
        let cards = load(request().kernel("filter").kernel("counter")).unwrap();
        let units = cards[0].units().unwrap();
        assert_eq!(units.iter().map(|unit| unit.name()).collect::<Vec<_>>(), ["vadd_1"]);
        let vadd = units[0].launcher("vadd").unwrap();
        let [a, b, mut out] = operands(&vadd);
        vadd.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);
    });
}

#[cfg(feature = "xrt")]
#[test]
fn a_user_managed_unit_offers_its_registers() {
    use std::os::unix::fs::FileExt;

    with_kernels(unstarted_kernels(), |host| {
        let cards = load(Request::new("counter").path("bins")).unwrap();
        says(cards[0].registers("vadd"), &["XRT itself drives", "use a launcher"]);
        says(cards[0].registers("filter"), &["filter_1 is free-running, and has no registers"]);
        says(cards[0].registers("timer"), &["no kernel `timer`"]);
        let mut counter = cards[0].registers("counter").unwrap();
        let mut out = counter.buffer("out", &[1, 2]).unwrap();
        counter.write("out", &out).unwrap();
        counter.write("count", 2).unwrap();
        counter.write("seed", 7u64 << 32 | 9).unwrap();
        counter.write_at(0, 1).unwrap();

        // The second unit's registers are the third page of the virtual node.
        let node = std::fs::File::open(host.path("dev/dri/renderD128")).unwrap();
        let on_the_card = |offset: u64| {
            let mut word = [0; 4];
            node.read_exact_at(&mut word, 2 * 4096 + offset).unwrap();
            u32::from_le_bytes(word)
        };
        assert_eq!([0, 0x1c, 0x28, 0x2c].map(on_the_card), [1, 2, 9, 7]);
        assert_ne!(on_the_card(0x10), 0);
        assert_eq!(counter.read::<u64>("seed").unwrap(), 7 << 32 | 9);
        assert_eq!(counter.read_at(0x1c).unwrap(), 2);

        says(counter.write("count", -1), &["does not fit"]);
        says(counter.write("out", 0x1000), &["takes a buffer"]);
        says(counter.write_at(0x14, 0), &["holds the address for argument `int* out`"]);
        says(counter.read::<u32>("seed"), &["has 8 bytes, unlike u32"]);
        says(counter.read_at(1 << 20), &["could not read register 0x100000 of counter_1"]);
        says(out.as_slice(), &["in a register"]);
        assert_eq!(out.to_vec().unwrap(), [1, 2]);
        drop(counter);
        assert_eq!(out.as_slice().unwrap(), [1, 2]);
    });
}
