//! Runs and transfers that the driver fails.

use xclmatch::ErrorKind;

use crate::{
    CARDS, LONG, end_steering, load, masks, on_two_cards, operands, request, says, wait_until,
};

#[test]
fn a_run_that_the_driver_fails_aborts_or_times_out_is_an_error() {
    on_two_cards(|host| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let [a, b, mut out] = operands(&vadd);
        for (state, cause) in [(5, "reports an error"), (6, "aborted it"), (8, "timed it out")] {
            host.steer(CARDS[0], "fail-runs", state);
            let phrases = ["vadd on 0000:3b:00.1 failed", cause];
            says(vadd.run((&a, &b, &mut out, 3)), &phrases);
            says(vadd.start((&a, &b, &mut out, 3)).and_then(|run| run.wait(LONG)), &phrases);
            says(out.to_vec(), &phrases);
        }
        end_steering(host, "fail-runs");
        says(vadd.run((&a, &b, &mut out, 1_000_000)), &["failed"]);
        vadd.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);
    });
}

#[test]
fn the_output_of_a_dropped_run_that_failed_is_an_error_until_it_is_written_again() {
    on_two_cards(|host| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let [a, b, mut out] = operands(&vadd);
        host.steer(CARDS[0], "hold", "");
        host.steer(CARDS[0], "fail-runs", 5);
        drop(vadd.start((&a, &b, &mut out, 3)).unwrap());
        end_steering(host, "fail-runs");
        end_steering(host, "hold");
        wait_until(|| out.to_vec().unwrap_err().kind() != ErrorKind::Busy);
        says(out.to_vec(), &["a buffer has no result", "vadd on 0000:3b:00.1 failed"]);
        says(out.as_slice(), &["no result"]);
        says(out.as_mut_slice(), &["no result"]);
        assert_eq!(a.to_vec().unwrap(), [1, 2, 3]);

        // No run takes it as an input, whether or not that run marks its output.
        let [.., mut spare] = operands(&vadd);
        says(vadd.run((&out, &b, &mut spare, 3)), &["was not started", "reports an error"]);
        let [c, _, spare] = operands(&vadd);
        says(vadd.run((&out, &c, &spare, 3)), &["was not started"]);
        assert_eq!(masks(host).len(), 1);

        out.write(0, &[7, 8]).unwrap();
        says(out.to_vec(), &["no result"]);
        out.write(2, &[9]).unwrap();
        assert_eq!(out.to_vec().unwrap(), [7, 8, 9]);
    });
}

#[test]
fn a_failure_passes_down_a_chain_and_the_chain_can_be_run_again() {
    on_two_cards(|host| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let ([a, b, mut middle], [.., mut out]) = (operands(&vadd), operands(&vadd));
        let mut start_chain = || {
            vadd.start((&a, &b, &mut middle, 3)).unwrap();
            vadd.start((&middle, &b, &mut out, 3)).unwrap()
        };
        host.steer(CARDS[0], "hold", "");
        host.steer(CARDS[0], "fail-runs", 6);
        let last = start_chain();
        end_steering(host, "fail-runs");
        end_steering(host, "hold");
        says(last.wait(LONG), &["was not started", "aborted it"]);
        assert_eq!((masks(host).len(), last.duration()), (1, None));

        start_chain().wait(LONG).unwrap();
        assert_eq!(out.to_vec().unwrap(), [21, 42, 63]);
    });
}

#[test]
fn a_transfer_that_fails_is_an_error() {
    on_two_cards(|host| {
        let vadd = load(request()).unwrap()[0].launcher("vadd").unwrap();
        let [mut a, mut b, mut out] = operands(&vadd);
        vadd.run((&a, &b, &mut out, 3)).unwrap();
        b.as_mut_slice().unwrap()[0] = 40;
        host.steer(CARDS[0], "fail-transfers", 5);
        let phrases = ["0000:3b:00.1: XRT could not copy a buffer"];
        says(out.to_vec(), &phrases);
        says(out.as_slice(), &phrases);
        says(vadd.buffer("in1", &[1]), &phrases);
        says(vadd.run((&a, &b, &mut out, 3)), &phrases);
        says(a.write(1, &[5]), &phrases);
        end_steering(host, "fail-transfers");

        // Only the buffer whose write has failed has lost its contents.
        assert_eq!(out.to_vec().unwrap(), [11, 22, 33]);
        says(a.to_vec(), &["no result", "could not copy"]);
        a.overwrite().unwrap().fill(1);
        vadd.run((&a, &b, &mut out, 3)).unwrap();
        assert_eq!(out.to_vec().unwrap(), [41, 21, 31]);
    });
}

#[test]
fn a_card_that_refuses_its_binary_leaves_the_other() {
    on_two_cards(|host| {
        host.steer(CARDS[1], "fail", 110);
        let cards = load(request()).unwrap();
        assert_eq!((cards.len(), cards.failures.len()), (1, 1));
    });
}
