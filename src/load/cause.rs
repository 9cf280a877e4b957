//! Works out why a download failed, from the card's state afterwards and the driver's error.

use std::collections::BTreeSet;

use nix::errno::Errno;

use crate::catalog::Catalog;
use crate::matching::{self, Verdict};
use crate::opencl::{Opened, Refusal};
use crate::{Binary, Device, text};

pub(super) const VANISHED: &str = "the card disappeared during the load, as in a reset\nfix: see `dmesg`, and load it again once `xclmatch devices` lists it";

pub(super) const UNLISTED: &str = "XRT does not list this card, or cannot open it; it sees only the cards that were ready when the process first used it\nfix: run `xclmatch doctor`, or start the program again";

/// With a sysroot, sysfs might describe another host's card at the same address.
pub(super) fn other_card(opened: &Opened, card: &Device) -> Option<String> {
    (!card.name.is_empty() && !opened.name.is_empty() && opened.name != card.name).then(|| {
        let cause =
            format!("XRT calls this card {}, but it was matched as {}", opened.name, card.name);
        text::lines([cause.as_str(), "fix: use a sysroot that shows this very host"])
    })
}

/// What now stands between a card and the binary that it was cleared for, if anything does.
pub(super) fn obstacle(
    binary: &Binary,
    now: &Device,
    catalog: &Catalog,
    force: bool,
) -> Option<String> {
    if matching::decide(binary, now, catalog).admits(force) {
        return None;
    }
    let reasons = matching::explain(binary, now, catalog).reasons;
    // A card that goes down loses its identifiers too; its state is the more telling reason.
    let reason =
        reasons.iter().find(|reason| reason.verdict == Verdict::Blocked).or(reasons.first())?;
    Some(format!("{}\nfix: {}", reason.message, reason.fix.as_deref().unwrap_or_default()))
}

pub(super) fn refusal(Refusal { step, errno }: Refusal) -> String {
    const DMESG: &str = "`dmesg` has the driver's own words";
    let (cause, fix) = match errno {
        Errno::EBUSY => {
            ("another program holds the binary that is on the card", "wait for that program to end")
        }
        Errno::EKEYREJECTED => (
            "the signature is missing, or its key is not trusted",
            "sign it with a key in the host's keyring",
        ),
        Errno::EOPNOTSUPP => (
            "the shell's ROM timestamp is not the binary's",
            "compare `xclmatch info` with `xclmatch devices`",
        ),
        Errno::EINVAL => ("the driver rejected the bitstream or its interface UUIDs", DMESG),
        Errno::ETIMEDOUT => (
            "the management function did not answer",
            "check that xclmgmt is loaded or, in a VM, that mpd and msd run",
        ),
        Errno::EDEADLK => ("a compute unit hangs", "reset the card with `xrt-smi reset`"),
        Errno::E2BIG => (
            "the binary needs more host-mapped memory than is reserved",
            "reserve it with `xrt-smi configure --host-mem`",
        ),
        Errno::EACCES | Errno::EPERM => {
            ("access was denied, or the binary is tied to another card's DNA", DMESG)
        }
        Errno::ENOMEM => ("the driver could not allocate a buffer for the binary", DMESG),
        Errno::EIO | Errno::ENODEV => {
            ("the card did not respond", "reset the card with `xrt-smi reset`")
        }
        _ => return unexplained(step),
    };
    format!(
        "XRT could not {step}; the likely cause is that {cause} ({errno:?}, err = -{})\nfix: {fix}",
        errno as i32
    )
}

fn unexplained(step: &str) -> String {
    format!(
        "XRT could not {step}, although no rule fails and the card is ready; the likely cause \
         is a damaged bitstream, or a card that needs a reset\n\
         fix: XRT's `err = -N` log line and `dmesg` have the driver's own error"
    )
}

/// Explains an unexplained download from XRT's log, if that names just one error of the driver.
/// XRT's first log line, which prints a banner, can overwrite the thread's own error.
pub(super) fn with_log(message: String, log: &str) -> String {
    let number = |line: &str| line.rsplit_once("err = -")?.1.trim().parse().ok();
    let errors: BTreeSet<i32> = log.lines().filter_map(number).collect();
    match errors.first() {
        Some(&errno) if errors.len() == 1 && message == unexplained(Refusal::DOWNLOAD) => {
            refusal(Refusal { step: Refusal::DOWNLOAD, errno: Errno::from_raw(errno) })
        }
        _ => message,
    }
}
