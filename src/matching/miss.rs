//! Finds the nearest miss, and says why nothing fits.

use std::cmp::Reverse;

use super::{Groups, KernelSpec, Outcome, Verdict, Wish, explain};
use crate::catalog::Catalog;
use crate::{Binary, Device, Target, text};

pub(super) fn same_board(binary: &Binary, device: &Device) -> bool {
    binary
        .platform
        .board()
        .zip(device.board.as_deref())
        .is_some_and(|(own, other)| own.eq_ignore_ascii_case(other))
}

/// Orders pairs, so that the greatest is the best fit or the nearest miss.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Closeness {
    pub verdict: Verdict,
    same_board: bool,
    same_target: bool,
    same_family: bool,
}

impl Closeness {
    pub(crate) fn new(binary: &Binary, device: &Device, outcome: Outcome) -> Self {
        let same_family = binary.family == device.family;
        Self {
            verdict: outcome.verdict,
            // All NPU binaries name one placeholder board.
            same_board: same_board(binary, device) || (same_family && device.npu.is_some()),
            same_target: (binary.target == Target::Hw) == device.emulation.is_none(),
            same_family,
        }
    }

    /// Whether a person might have expected this pair to work.
    pub(crate) fn is_near(self) -> bool {
        self.verdict > Verdict::Incompatible || self.same_board
    }
}

/// Why no binary serves `wish` on any of `devices`, as lines for a person.
pub(crate) fn nothing_fits(
    binaries: &[Binary],
    devices: &[Device],
    wish: &Wish,
    catalog: &Catalog,
) -> Vec<String> {
    if binaries.is_empty() {
        return vec!["no binary was found".into()];
    }
    if let Some(lines) = missing_kernel(binaries, wish) {
        return lines;
    }
    // A binary that fits and has the kernel, but with other arguments, is the nearest miss of all.
    let fits = |binary: &&Binary| {
        devices.iter().any(|device| super::decide(binary, device, catalog).admits(wish.force))
    };
    let differing = |kernel: &KernelSpec| {
        other_signature(
            binaries.iter().filter(|binary| kernel.difference(binary).is_some()).filter(fits),
            kernel,
        )
    };
    wish.kernels
        .iter()
        .find_map(differing)
        .or_else(|| nearest_miss(binaries, devices, wish, catalog))
        .unwrap_or_else(|| {
            vec![if devices.is_empty() {
                "there is no device to match against; `xclmatch doctor` says why".into()
            } else {
                format!(
                    "no one binary holds all of {}",
                    text::join(wish.kernels.iter().map(|k| &k.name), ", ")
                )
            }]
        })
}

/// The pair that comes nearest to fitting, with its reasons. `None` where there is no pair.
pub(crate) fn nearest_miss(
    binaries: &[Binary],
    devices: &[Device],
    wish: &Wish,
    catalog: &Catalog,
) -> Option<Vec<String>> {
    let groups = Groups::new(devices);
    let pairs = binaries.iter().enumerate().filter(|(_, binary)| wish.considers(binary)).flat_map(
        |(index, binary)| {
            groups
                .outcomes(binary, catalog)
                .enumerate()
                .map(move |(group, outcome)| (index, group, outcome))
        },
    );
    let nearest = pairs.max_by_key(|&(binary, group, outcome)| {
        (
            Closeness::new(&binaries[binary], groups.members[group][0], outcome),
            Reverse((binary, group)),
        )
    });
    let (binary, group, _) = nearest?;
    let (binary, device) = (&binaries[binary], groups.members[group][0]);
    let found = explain(binary, device, catalog);
    let path = text::path(&binary.path);
    let mut lines = vec![format!(
        "nothing fits; the nearest miss is {path} on {} ({})",
        device.id, found.verdict
    )];
    for reason in found.reasons.iter().filter(|reason| reason.verdict != Verdict::Compatible) {
        lines.push(format!("{}: {}", reason.rule, reason.message));
        lines.extend(reason.fix.iter().map(|fix| format!("fix: {fix}")));
    }
    Some(lines)
}

fn other_signature<'a>(
    mut binaries: impl Iterator<Item = &'a Binary>,
    kernel: &KernelSpec,
) -> Option<Vec<String>> {
    let (binary, difference) =
        binaries.find_map(|binary| Some((binary, kernel.difference(binary)?)))?;
    Some(vec![
        format!("{}: {difference}", text::path(&binary.path)),
        "fix: rebuild the kernel or the host program, so that the two agree".into(),
    ])
}

/// Says which wanted kernel no binary holds, if there is one.
pub(crate) fn missing_kernel(binaries: &[Binary], wish: &Wish) -> Option<Vec<String>> {
    let kernel =
        wish.kernels.iter().find(|kernel| !binaries.iter().any(|binary| kernel.is_in(binary)))?;
    if let Some(lines) = other_signature(binaries.iter(), kernel) {
        return Some(lines);
    }
    let names = || binaries.iter().flat_map(Binary::kernel_names);
    let hint = match text::similar(&kernel.name, names()).as_slice() {
        [] if names().next().is_none() => "they hold no kernels".into(),
        [] => format!(
            "there are {}",
            text::some(names().collect::<std::collections::BTreeSet<_>>(), 10)
        ),
        similar => format!("did you mean {}?", similar.join(" or ")),
    };
    Some(vec![format!("no binary holds kernel `{}`; {hint}", kernel.name)])
}
