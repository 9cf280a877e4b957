//! Kernels in different binaries are spread over cards whenever that can be done.

use std::collections::BTreeSet;

use kit::Xclbin;
use kit::shells::{U50, U55C, U200};
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use xclmatch::{Config, ErrorKind, Request, Verdict};

use crate::support::{Desk, draw, seeded};

const SHELLS: [kit::Shell; 3] = [U50, U55C, U200];

type Kernels = BTreeSet<&'static str>;

/// Some cards, some binaries and the kernels that are wanted. A shell is its place in `SHELLS`.
#[derive(Debug)]
struct Case {
    cards: Vec<usize>,
    binaries: Vec<(usize, Kernels)>,
    wanted: Kernels,
}

fn cases() -> impl Strategy<Value = Case> {
    let shell = || 0..SHELLS.len();
    let kernels = |most| btree_set(select(&["a", "b", "c", "d"][..]), 1..=most);
    let held = prop_oneof![3 => kernels(1), 1 => kernels(3)];
    (vec(shell(), 1..5), vec((shell(), held), 3..10), kernels(4))
        .prop_map(|(cards, binaries, wanted)| Case { cards, binaries, wanted })
}

/// Tries every way to give each card one of its binaries, or none.
fn can_serve(cards: &[usize], binaries: &[(usize, Kernels)], missing: &Kernels) -> bool {
    let Some((card, other_cards)) = cards.split_first() else { return missing.is_empty() };
    for (shell, held) in binaries {
        if shell == card && can_serve(other_cards, binaries, &(missing - held)) {
            return true;
        }
    }
    can_serve(other_cards, binaries, missing)
}

fn set_up(case: &Case) -> Desk {
    let desk = Desk::new();
    for (bus, &shell) in case.cards.iter().enumerate() {
        desk.host.card(&format!("0000:0{bus}:00.1"), &SHELLS[shell]);
    }
    for (index, (shell, held)) in case.binaries.iter().enumerate() {
        let held: Vec<&str> = held.iter().copied().collect();
        Xclbin::new(&SHELLS[*shell], &held).write(desk.path(format!("bins/{index}")));
    }
    desk
}

#[test]
fn every_kernel_is_served_exactly_when_brute_force_finds_a_way() {
    let mut runner = TestRunner::new(seeded(1));
    let mut spread = 0;
    let mut impossible = 0;
    for _ in 0..300 {
        let case = draw(&cases(), &mut runner);
        let desk = set_up(&case);
        let config = Config::load(Some("/dev/null".as_ref()), Some(&desk.host.root)).unwrap();
        let mut request = Request::any_kernel().path(desk.path("bins")).config(config.clone());
        for &kernel in &case.wanted {
            request = request.kernel(kernel);
        }
        let chosen = match request.select() {
            Ok(chosen) => chosen,
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::NoFit, "{error} for {case:?}");
                assert!(!can_serve(&case.cards, &case.binaries, &case.wanted), "{case:?}");
                impossible += 1;
                continue;
            }
        };
        for kernel in &case.wanted {
            assert!(chosen.iter().any(|one| one.binary.kernel(kernel).is_some()), "{case:?}");
        }
        for one in &chosen {
            let verdict = xclmatch::judge(&one.binary, &one.device, &config).verdict;
            assert_eq!(verdict, Verdict::Compatible, "{case:?}");
        }
        let has_no_card_twice = chosen.is_sorted_by(|a, b| a.device.id < b.device.id);
        assert!(has_no_card_twice, "{case:?}");
        if chosen.iter().any(|one| one.reason.contains("every wanted kernel")) {
            spread += 1;
        }
    }
    // Both outcomes must be common among the cases, or the test shows little.
    assert!(spread > 20 && impossible > 20, "{spread} {impossible}");
}
