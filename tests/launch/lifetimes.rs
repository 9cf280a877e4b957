//! Whatever a program drops, forgets or lets time out.

use std::mem;
use std::time::Duration;

use xclmatch::ErrorKind;

use crate::{
    CARDS, LONG, MOMENT, end_steering, load, on_two_cards, operands, request, says, wait_until,
};

fn is_leased() -> bool {
    load(request().device(CARDS[0])).is_err_and(|error| error.kind() == ErrorKind::Busy)
}

#[test]
fn no_buffer_is_touched_until_its_run_has_ended() {
    on_two_cards(|host| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let [mut a, b, mut out] = operands(&vadd);
        host.steer(CARDS[0], "hold", "");
        let run = vadd.start((&a, &b, &mut out, 3)).unwrap();
        for limit in [Duration::ZERO, MOMENT] {
            says(run.wait(limit), &["vadd on 0000:3b:00.1 has not ended"]);
        }
        assert_eq!(out.to_vec().unwrap_err().kind(), ErrorKind::Busy);
        assert_eq!(out.as_slice().unwrap_err().kind(), ErrorKind::Busy);
        assert_eq!(a.overwrite().unwrap_err().kind(), ErrorKind::Busy);
        says(
            a.write(0, &[5]),
            &["a run on 0000:3b:00.1 still uses this buffer", "fix: wait for that run"],
        );
        end_steering(host, "hold");
        run.wait(LONG).unwrap();
        assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);

        host.steer(CARDS[0], "hold", "");
        mem::forget(vadd.start((&b, &b, &mut out, 3)).unwrap());
        drop((b, vadd));
        assert_eq!(out.to_vec().unwrap_err().kind(), ErrorKind::Busy);
        end_steering(host, "hold");
        wait_until(|| out.to_vec().is_ok());
        assert_eq!(out.to_vec().unwrap(), [20, 40, 60]);
    });
}

#[test]
fn a_buffer_or_a_run_keeps_its_card_leased() {
    on_two_cards(|host| {
        let launcher =
            || load(request().device(CARDS[0]).wait(LONG)).unwrap()[0].launcher("vadd").unwrap();
        let [a, ..] = operands(&launcher());
        assert!(is_leased());
        assert_eq!(a.to_vec().unwrap(), [1, 2, 3]);
        drop(a);
        assert!(!is_leased());

        let vadd = launcher();
        let [a, b, out] = operands(&vadd);
        host.steer(CARDS[0], "hold", "");
        drop((vadd.start((&a, &b, &out, 3)).unwrap(), a, b, out, vadd));
        assert!(is_leased());
        end_steering(host, "hold");
        drop(launcher());
        assert!(!is_leased());
    });
}

#[test]
fn a_process_ends_well_with_a_kernel_that_hangs() {
    on_two_cards(|host| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let [a, b, mut out] = operands(&vadd);
        host.steer(CARDS[0], "hold", "");
        says(vadd.start((&a, &b, &mut out, 3)).unwrap().wait(MOMENT), &["has not ended"]);
    });
}

#[test]
fn a_process_can_exit_while_its_runs_are_watched() {
    on_two_cards(|_| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let [a, b, mut out] = operands(&vadd);
        let runs: Vec<_> = (0..500).map(|_| vadd.start((&a, &b, &mut out, 3)).unwrap()).collect();
        runs[0].wait(LONG).unwrap();
        mem::forget((runs, a, b, out, vadd));
    });
}

#[test]
fn two_loads_of_one_card_launch_side_by_side() {
    on_two_cards(|_| {
        let shared = || load(request().device(CARDS[0]).lease(false)).unwrap();
        let first = shared()[0].launcher("vadd").unwrap();
        let second = shared()[0].launcher("vadd").unwrap();
        let [a, b, mut out] = operands(&second);
        says(first.run((&a, &b, &mut out, 3)), &["from another load of it"]);
        drop(first);
        second.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);
    });
}
