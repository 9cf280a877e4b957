//! One table of what the drivers do with a binary. The real drivers and the stand-in must both do just
//! that, and xclmatch must have known it beforehand.

use std::fs;

use kit::shells::{U50, U55C, U200, U250};
use kit::{Kernel, Xclbin, Xrt, clock_table, kind};
use nix::errno::Errno::{self, EBUSY, EDOM, EINVAL, ENODATA, ENODEV, EOPNOTSUPP, EPERM, ETIMEDOUT};

use self::Afterwards::{Empty, New, Old, Stuck};
use self::Before::{BrokenPort, BufferOnly, Idle, KernelOpen};
use super::{
    FIRST_U55C, ONLY_U200, Rig, address, attribute, build, file, held_by, keep_open,
    make_sure_that_it_holds, on_either_driver, use_card, xclmatch,
};
use crate::support::{run, verdicts};

/// The card's state. In each, it holds an older binary.
#[derive(Clone, Copy, PartialEq)]
enum Before {
    Idle,
    KernelOpen,
    BufferOnly,
    BrokenPort,
}

/// What the card holds after the download.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Afterwards {
    New,
    Old,
    Empty,
    /// It is empty, and takes nothing until it is reset.
    Stuck,
}

/// A name, the card and its state, the binary, the driver's refusal, what the card holds afterwards,
/// and xclmatch's verdict with its rule.
type Case = (&'static str, usize, Before, Xclbin, Option<Errno>, Afterwards, &'static str);

#[rustfmt::skip]
fn cases(xrt: Xrt) -> Vec<Case> {
    let (u55c, u200) = (FIRST_U55C, ONLY_U200);
    let new = |card| build(card, 1);
    let clocks = |card, kinds: &[&str]| {
        let clocks: Vec<_> = kinds.iter().map(|&kind| (kind, 300)).collect();
        new(card).with(kind::CLOCKS, clock_table(&clocks))
    };
    let units = |count| Xclbin::holding(&U55C, [Kernel::new("vadd").units(count)]);
    let cut_bitstream = kit::bit_file(U55C.part, &[0; 99])[..99].to_vec();
    let long_table = [new(u55c).section(kind::MEMORY), vec![0; 8]].concat();
    let by_release = |old, new| Some(if xrt == Xrt::Old { old } else { new });
    let after_too_many_units = if xrt == Xrt::Old { Empty } else { Stuck };
    // The older driver runs such a binary at the clocks of the one before it.
    let without_clocks = if xrt == Xrt::Old { (None, New) } else { (Some(EINVAL), Empty) };
    vec![
        ("the same binary, in use", u55c, KernelOpen, build(u55c, 0), None, Old, "compatible interface-uuid"),
        ("another binary, in use", u55c, KernelOpen, new(u55c), Some(EBUSY), Old, "blocked in-use"),
        ("a buffer is left", u55c, BufferOnly, new(u55c), Some(EPERM), Old, "blocked in-use"),
        ("another interface", u55c, Idle, Xclbin::new(&U50, &["vadd"]), Some(EINVAL), Old, "incompatible interface-uuid"),
        ("a timestamp too", u55c, Idle, Xclbin { timestamp: U200.timestamp, ..new(u55c) }, Some(EOPNOTSUPP), Old, "unknown rom-timestamp"),
        ("another major version", u55c, Idle, Xclbin { xrt_major: 3, ..new(u55c) }, Some(EINVAL), Old, "incompatible xrt-version"),
        ("a null UUID", u55c, Idle, Xclbin { uuid: Some(0), ..new(u55c) }, Some(EINVAL), Old, "incompatible null-uuid"),
        ("a long memory table", u55c, Idle, new(u55c).with(kind::MEMORY, long_table), Some(EINVAL), Old, "incompatible metadata"),
        ("no bitstream", u55c, Idle, new(u55c).without(kind::BITSTREAM), by_release(EINVAL, ENODATA), Empty, "incompatible bitstream"),
        ("a cut bitstream", u55c, Idle, new(u55c).with(kind::BITSTREAM, cut_bitstream), Some(EINVAL), Empty, "incompatible bitstream"),
        ("no memory table", u55c, Idle, new(u55c).without(kind::MEMORY).without(kind::CONNECTIVITY), Some(ENODEV), Empty, "incompatible metadata"),
        ("no IP_LAYOUT", u55c, Idle, new(u55c).without(kind::IP_LAYOUT).without(kind::CONNECTIVITY), Some(ENODEV), Empty, "incompatible metadata"),
        ("a broken port", u55c, BrokenPort, new(u55c), Some(ETIMEDOUT), Empty, "compatible interface-uuid"),
        ("no clocks to set", u55c, Idle, clocks(u55c, &["DATA"]), None, New, "compatible interface-uuid"),
        ("64 units", u55c, Idle, units(64), None, New, "compatible interface-uuid"),
        ("65 units", u55c, Idle, units(65), Some(EINVAL), after_too_many_units, "incompatible compute-units"),
        ("another timestamp", u200, Idle, Xclbin::new(&U250, &["vadd"]), Some(EOPNOTSUPP), Old, "incompatible rom-timestamp"),
        ("no kernel clock", u200, Idle, clocks(u200, &["DATA"]), Some(EDOM), Empty, "incompatible clocks"),
        ("an unused clock first", u200, Idle, clocks(u200, &["UNUSED", "DATA", "KERNEL"]), Some(EDOM), Empty, "incompatible clocks"),
        ("five clocks", u200, Idle, clocks(u200, &["DATA", "KERNEL", "SYSTEM", "SYSTEM", "SYSTEM"]), Some(EDOM), Empty, "incompatible clocks"),
        ("clocks in another order", u200, Idle, clocks(u200, &["SYSTEM", "KERNEL", "DATA"]), None, New, "compatible rom-timestamp"),
        ("no clock table", u200, Idle, new(u200).without(kind::CLOCKS), without_clocks.0, without_clocks.1, "incompatible clocks"),
    ]
}

/// Returns the verdict, the driver's refusal, and what the card holds afterwards.
fn attempt(
    rig: &Rig,
    card: usize,
    before: Before,
    binary: &Xclbin,
) -> (String, Option<Errno>, Afterwards) {
    let old = build(card, 0);
    make_sure_that_it_holds(card, &old);
    let user = match before {
        KernelOpen => Some(keep_open(card, &old, "kernel")),
        BufferOnly => Some(keep_open(card, &old, "buffer")),
        Idle | BrokenPort => None,
    };
    let _steering = (before == BrokenPort).then(|| rig.break_port(card));

    let scan = xclmatch(&format!("scan --json --device {} {}", address(card), file(binary)));
    let verdict = verdicts(&scan.json()).remove(0);
    let answer = run(&mut use_card(card, binary));
    let errno = answer.out.rsplit("errno ").next().unwrap().trim().parse().unwrap();
    assert!(errno != 0 || answer.code == Some(0), "XRT itself has refused it: {answer:?}");
    if let Some(mut user) = user {
        assert!(user.wait().unwrap().success());
    }

    let is_stuck =
        fs::read(attribute(card, "device_bad_state")).is_ok_and(|state| state[0] == b'1');
    let afterwards = match held_by(card) {
        None if is_stuck => Stuck,
        None => Empty,
        Some(uuid) if uuid == old.uuid_text() => Old,
        Some(uuid) => {
            assert_eq!(uuid, binary.uuid_text());
            New
        }
    };
    if is_stuck {
        rig.reset(&[card]);
    }
    (verdict, (errno != 0).then(|| Errno::from_raw(errno)), afterwards)
}

#[test]
fn the_driver_and_the_verdict_agree_with_the_table() {
    on_either_driver(|rig| {
        let mut departures = Vec::new();
        for (name, card, before, binary, refusal, afterwards, verdict) in cases(Xrt::under_test()) {
            // Only a fault of the card itself may come as a surprise.
            let is_foreseen = refusal.is_none() || !verdict.starts_with("compatible");
            assert!(is_foreseen || before == BrokenPort, "{name}");
            let seen = attempt(rig, card, before, &binary);
            if seen != (verdict.into(), refusal, afterwards) {
                departures.push(format!("{name}: {seen:?}"));
            }
        }
        assert!(departures.is_empty(), "{departures:#?}");
    });
}
