//! Runs that are started before earlier ones have ended.

use std::thread;

use kit::Kernel;
use xclmatch::{Launcher, Request};

use crate::{
    CARDS, LONG, MOMENT, end_steering, load, masks, operands, request, wait_until, with_kernels,
};

/// Two kernels that add, and that reach the same bank.
fn adders() -> [Kernel; 2] {
    [Kernel::new("vadd"), Kernel::new("vadd2")]
}

fn launchers() -> [Launcher; 2] {
    let cards = load(request()).unwrap();
    ["vadd", "vadd2"].map(|name| cards[0].launcher(name).unwrap())
}

#[test]
fn a_run_follows_the_one_that_writes_its_input_and_readers_overlap() {
    with_kernels(adders(), |host| {
        let [first, second] = launchers();
        let [a, mut b, mut middle] = operands(&first);
        let ([.., mut out], [.., mut beside]) = (operands(&first), operands(&first));
        host.steer(CARDS[0], "hold", "");
        first.start((&a, &b, &mut middle, 3)).unwrap();
        second.start((&middle, &b, &mut out, 3)).unwrap();
        second.start((&a, &b, &mut beside, 3)).unwrap();
        // This one overwrites what the three before it read.
        let last = first.start((&a, &a, &mut b, 3)).unwrap();
        thread::sleep(MOMENT);
        assert_eq!(masks(host), ["0b1", "0b10"]);

        // The others start though nobody waits for them.
        end_steering(host, "hold");
        wait_until(|| last.duration().is_some());
        assert_eq!(out.to_vec().unwrap(), [21, 42, 63]);
        assert_eq!(beside.to_vec().unwrap(), [11, 22, 33]);
        assert_eq!(b.to_vec().unwrap(), [2, 4, 6]);
    });
}

#[test]
fn a_mailbox_takes_one_run_at_a_time_and_each_has_its_own_arguments() {
    with_kernels([Kernel { features: r#"mailbox="both""#, ..Kernel::new("vadd") }], |host| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let ([a, b, mut out], [.., mut beside]) = (operands(&vadd), operands(&vadd));
        host.steer(CARDS[0], "hold", "");
        vadd.start((&a, &b, &mut out, 3)).unwrap();
        let last = vadd.start((&a, &a, &mut beside, 3)).unwrap();
        thread::sleep(MOMENT);
        let started = masks(host).len();
        end_steering(host, "hold");
        assert_eq!(started, 1);
        last.wait(LONG).unwrap();
        assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);
        assert_eq!(beside.to_vec().unwrap(), [2, 4, 6]);
    });
}

/// Two launchers for one unit have a command each, and both commands write to the same mailbox.
#[cfg(feature = "xrt")]
#[test]
fn a_mailbox_keeps_no_argument_of_another_launcher() {
    with_kernels([Kernel { features: r#"mailbox="both""#, ..Kernel::new("vadd") }], |_| {
        let cards = load(request()).unwrap();
        let [first, second] = ["vadd"; 2].map(|name| cards[0].launcher(name).unwrap());
        let [a, b, mut out] = operands(&first);
        first.run((&a, &b, &mut out, 3)).unwrap();
        second.run((&b, &b, &mut out, 3)).unwrap();
        first.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);
    });
}

#[test]
fn runs_that_mark_no_output_never_overlap_on_a_buffer() {
    with_kernels(adders(), |host| {
        let [first, second] = launchers();
        let [a, _, sum] = operands(&first);
        host.steer(CARDS[0], "hold", "");
        first.start((&a, &sum, &sum, 3)).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| second.run((&a, &sum, &sum, 3)).unwrap());
            thread::sleep(MOMENT);
            let started = masks(host).len();
            end_steering(host, "hold");
            assert_eq!(started, 1);
        });
        assert_eq!(sum.to_vec().unwrap(), [2, 4, 6]);
    });
}

#[test]
fn a_long_chain_over_two_kernels_gives_the_right_sum() {
    with_kernels(adders(), |host| {
        let [first, second] = launchers();
        let ([step, _, mut even], [.., mut odd]) = (operands(&first), operands(&first));
        host.steer(CARDS[0], "hold", "");
        for _ in 0..200 {
            first.start((&step, &even, &mut odd, 3)).unwrap();
            second.start((&step, &odd, &mut even, 3)).unwrap();
        }
        end_steering(host, "hold");
        first.run((&step, &even, &mut odd, 3)).unwrap();
        assert_eq!(odd.to_vec().unwrap(), [401, 802, 1203]);
    });
}

#[test]
fn data_enters_a_stream_in_the_order_of_the_calls() {
    let feeder = Kernel::new("mixed").args(&["int* in", "int tag", "hls::stream<int>& out"]);
    with_kernels([Kernel::new("vadd"), feeder], |host| {
        let cards = load(Request::new("mixed").path("bins")).unwrap();
        let [vadd, feeder] = ["vadd", "mixed"].map(|name| cards[0].launcher(name).unwrap());
        let [a, b, mut sums] = operands(&vadd);
        host.steer(CARDS[0], "hold", "");
        vadd.start((&a, &b, &mut sums, 3)).unwrap();
        feeder.start((&sums, 1)).unwrap();
        let last = feeder.start((&a, 2)).unwrap();
        end_steering(host, "hold");
        last.wait(LONG).unwrap();
        let tags: Vec<String> = host.journal("registers").iter().map(|w| w[2].clone()).collect();
        assert_eq!(tags, ["1", "2"]);
    });
}
