//! Results, and the unit that work goes to.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use xclmatch::{ErrorKind, Request};

use crate::{
    CARDS, LONG, MOMENT, binary, end_steering, load, masks, on_two_cards, operands, request, says,
};

#[test]
fn buffers_are_rewritten_read_in_part_and_used_again() {
    on_two_cards(|_| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let [mut a, b, mut out] = operands(&vadd);
        assert_eq!(out.to_vec().unwrap(), [0, 0, 0]);
        vadd.run((&a, &b, &mut out, 2u32)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [11, 22, 0]);

        // A write to one element leaves what the device has written beside it.
        vadd.run((&b, &b, &mut a, 3)).unwrap();
        a.write(1, &[-1]).unwrap();
        vadd.start((&a, &b, &mut out, 3)).unwrap().wait(Duration::MAX).unwrap();
        let mut last_two = [0; 2];
        out.read(1, &mut last_two).unwrap();
        assert_eq!((last_two, a.to_vec().unwrap()), ([19, 90], vec![20, -1, 60]));
        says(out.read(2, &mut last_two), &["2 elements from index 2", "buffer of 3"]);
        says(a.write(usize::MAX, &[1]), &["do not fit"]);
    });
}

#[test]
fn work_goes_to_the_unit_that_reaches_its_buffers_and_no_unit_is_lost() {
    on_two_cards(|host| {
        let cards = load(request()).unwrap();
        let vadd = cards[0].launcher("vadd").unwrap();
        let units = cards[0].units().unwrap();
        let second = units[1].launcher("vadd").unwrap();
        for maker in [&vadd, &second, &vadd, &cards[0].launcher("other").unwrap()] {
            let [a, b, mut out] = operands(maker);
            vadd.run((&a, &b, &mut out, 3)).unwrap();
            assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);
        }
        assert_eq!(masks(host), ["0b1", "0b10", "0b1", "0b10"]);

        let ([a, b, _], [.., mut out]) = (operands(&vadd), operands(&second));
        says(
            second.run((&a, &b, &mut out, 3)),
            &["on vadd_2", "`int* in1`", "in DDR[1], and got one in DDR[0]"],
        );
        says(vadd.run((&a, &b, &mut out, 3)), &["on vadd_1, argument `int* out`", "on vadd_2"]);
        says(units[1].launcher("other"), &["vadd_2 is no unit of `other`"]);
    });
}

#[test]
fn a_kernel_that_is_named_with_a_unit_runs_on_that_unit() {
    on_two_cards(|host| {
        let second = "vadd:{vadd_2}";
        let cards = load(Request::new(second).path("bins")).unwrap();
        let vadd = cards[0].launcher(second).unwrap();
        let [a, b, mut out] = operands(&vadd);
        vadd.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!((out.to_vec().unwrap(), masks(host)), (vec![11, 22, 33], vec!["0b10".into()]));
        assert!(cards[0].units().unwrap().iter().any(|unit| unit.name() == "vadd_2"));
        says(cards[0].launcher("vadd:{vadd_9}"), &["vadd has no unit vadd_9"]);
    });
}

#[test]
fn units_and_cards_run_side_by_side_from_threads() {
    on_two_cards(|host| {
        let mut launchers = Vec::new();
        for card in load(request()).unwrap() {
            let units = card.units().unwrap();
            launchers.extend(units.iter().take(2).map(|unit| unit.launcher("vadd").unwrap()));
        }
        thread::scope(|scope| {
            for vadd in launchers.iter().chain(&launchers) {
                scope.spawn(move || {
                    let [a, _, out] = operands(vadd);
                    for _ in 0..25 {
                        vadd.run((&a, &out, &out, 3)).unwrap();
                    }
                    assert_eq!(out.to_vec().unwrap(), [25, 50, 75]);
                });
            }
        });
        assert_eq!(masks(host).len(), 8 * 25);
    });
}

#[test]
fn a_binary_in_memory_is_loaded_and_no_folder_is_searched() {
    on_two_cards(|_| {
        let cards = load(Request::new("vadd").bytes("built-in", binary().bytes())).unwrap();
        assert_eq!((cards.len(), cards[0].binary().path.to_str()), (2, Some("built-in")));
        let vadd = cards[1].launcher("vadd").unwrap();
        let [a, b, mut out] = operands(&vadd);
        vadd.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);
        says(load(Request::new("vadd").bytes("cut", &binary().bytes()[..500])), &["cut: "]);

        let asked = Arc::new(AtomicUsize::new(0));
        let waiting = request().wait(Duration::from_secs(60));
        let ended = load(waiting.interrupt(move || asked.fetch_add(1, Ordering::Relaxed) > 0));
        assert_eq!(ended.unwrap_err().kind(), ErrorKind::Interrupted);
    });
}

#[cfg(not(feature = "xrt"))]
#[test]
fn the_raw_handles_come_with_a_queue() {
    on_two_cards(|_| {
        let cards = load(request()).unwrap();
        let unit = cards[0].units().unwrap().remove(1);
        assert_eq!(cards[0].queue().unwrap().device().unwrap(), cards[0].cl_device().id());
        assert_eq!(unit.queue().unwrap().device().unwrap(), unit.cl_device().id());
    });
}

#[test]
fn a_buffer_is_filled_and_read_in_place() {
    on_two_cards(|_| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let [mut a, b, mut out] = operands(&vadd);
        a.overwrite().unwrap().copy_from_slice(&[4, 5, 6]);
        assert_eq!(a.to_vec().unwrap(), [4, 5, 6]);
        vadd.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!(out.as_slice().unwrap(), [14, 25, 36]);

        // A change in place starts from what the device has written, and reaches the next run.
        vadd.run((&b, &b, &mut a, 3)).unwrap();
        a.as_mut_slice().unwrap()[0] += 1;
        a.write(2, &[0]).unwrap();
        vadd.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!(out.as_slice().unwrap(), [31, 60, 30]);
    });
}

#[test]
fn a_run_tells_how_long_it_took() {
    on_two_cards(|host| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let [a, b, mut out] = operands(&vadd);
        host.steer(CARDS[0], "hold", "");
        let before = std::time::Instant::now();
        let run = vadd.start((&a, &b, &mut out, 3)).unwrap();
        thread::sleep(MOMENT);
        assert_eq!(run.duration(), None);
        end_steering(host, "hold");
        run.wait(LONG).unwrap();
        assert!((MOMENT..=before.elapsed()).contains(&run.duration().unwrap()));
    });
}
