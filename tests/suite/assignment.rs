//! Kernels in different binaries are spread over cards whenever that can be done.

use std::cell::Cell;

use kit::Xclbin;
use kit::shells::{U50, U55C, U200};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use xclmatch::{Config, Error, Request};

use crate::support::{Desk, seeded};

const KERNELS: [&str; 4] = ["a", "b", "c", "d"];
const SHELLS: [kit::Shell; 3] = [U50, U55C, U200];

/// Tries every way to give each card one of its binaries. Kernels are bits.
fn can_serve(cards: &[usize], binaries: &[(usize, u8)], missing: u8) -> bool {
    missing == 0
        || cards.split_first().is_some_and(|(card, rest)| {
            let fitting = binaries.iter().filter(|(shell, _)| shell == card).map(|(_, held)| *held);
            fitting.chain([0]).any(|held| can_serve(rest, binaries, missing & !held))
        })
}

fn names(bits: u8) -> Vec<&'static str> {
    KERNELS
        .iter()
        .enumerate()
        .filter(|(bit, _)| bits >> bit & 1 == 1)
        .map(|(_, name)| *name)
        .collect()
}

#[test]
fn every_kernel_is_served_exactly_when_brute_force_finds_a_way() {
    let held = prop_oneof![3 => (0..4).prop_map(|bit| 1u8 << bit), 1 => 1..16u8];
    let cases = (vec(0..3usize, 1..5), vec((0..3usize, held), 3..10), 1..16u8);
    let spread = Cell::new(0);
    let impossible = Cell::new(0);
    let outcome = TestRunner::new(seeded(300)).run(&cases, |(cards, binaries, wanted)| {
        let desk = Desk::new();
        for (bus, &shell) in cards.iter().enumerate() {
            desk.host.card(&format!("0000:0{bus}:00.1"), &SHELLS[shell]);
        }
        for (index, &(shell, held)) in binaries.iter().enumerate() {
            Xclbin::new(&SHELLS[shell], &names(held)).write(desk.path(format!("bins/{index}")));
        }
        let config = Config::load(Some("/dev/null".as_ref()), Some(&desk.host.root)).unwrap();
        let wanted_names = names(wanted);
        let request = wanted_names[1..]
            .iter()
            .fold(Request::new(wanted_names[0]), |request, &name| request.kernel(name));
        match request.path(desk.path("bins")).config(config.clone()).select() {
            Ok(chosen) => {
                prop_assert!(
                    wanted_names
                        .iter()
                        .all(|name| chosen.iter().any(|one| one.binary.kernel(name).is_some()))
                );
                prop_assert!(chosen.windows(2).all(|pair| pair[0].device.id < pair[1].device.id));
                prop_assert!(
                    chosen
                        .iter()
                        .all(|one| xclmatch::judge(&one.binary, &one.device, &config).verdict
                            == xclmatch::Verdict::Compatible)
                );
                spread.set(
                    spread.get()
                        + u32::from(
                            chosen.iter().any(|one| one.reason.contains("every wanted kernel")),
                        ),
                );
            }
            Err(error) => {
                prop_assert!(
                    matches!(error, Error::NoFit(_)) && !can_serve(&cards, &binaries, wanted),
                    "{error}"
                );
                impossible.set(impossible.get() + 1);
            }
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(spread.get() > 20 && impossible.get() > 20, "{spread:?} {impossible:?}");
}
