//! Why a chosen device does not hold its binary.

use std::fmt;

use nix::errno::Errno;
use uuid::Uuid;

use crate::backend::{Fault, Refusal, Step, driver_error};
use crate::device::state::OWN_HANDLES;
use crate::error::Problem;
use crate::ids::Family;
use crate::ids::platform::PlatformName;
use crate::matching::Reason;
use crate::plan::signature;
use crate::text;

#[derive(Debug, Clone)]
pub(crate) enum Cause {
    /// The binary could not be read again, or had changed.
    File(Problem),
    /// The bytes that were to be sent depart from a wanted signature.
    Signature(String),
    /// A rule stands between the device, as it is now, and those bytes.
    Rule(Reason),
    /// A sysroot shows another card than this host has at the address.
    OtherCard {
        here: PlatformName,
        matched: PlatformName,
    },
    Vanished,
    /// XRT reported success.
    NotHeld {
        held: Vec<Uuid>,
        wanted: Uuid,
    },
    /// The caller has not released what an earlier load gave it.
    OwnHandles,
    Xrt(Family, Fault),
}

impl Cause {
    /// Whether another card might do better with the same binary.
    pub(crate) fn lies_with_the_card(&self) -> bool {
        !matches!(self, Self::File(_) | Self::Signature(_) | Self::Xrt(_, Fault::Short(_)))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cause, fix) = match self {
            Self::File(problem) => return problem.fmt(f),
            Self::Signature(difference) => (difference.clone(), signature::REBUILD),
            Self::Rule(reason) => {
                (reason.message.clone(), reason.fix.as_deref().unwrap_or_default())
            }
            Self::OtherCard { here, matched } => (
                format!("XRT calls this card {here}, but it was matched as {matched}"),
                "use a sysroot that shows this very host",
            ),
            Self::Vanished => (
                "the card disappeared during the load, as in a reset".into(),
                "see `dmesg`, and load it again once `xclmatch devices` lists it",
            ),
            Self::NotHeld { held, wanted } => {
                let held = if held.is_empty() { "nothing".into() } else { text::join(held, ", ") };
                (
                    format!("XRT reported success, but the card holds {held} and not {wanted}"),
                    "see `dmesg`, and load it again",
                )
            }
            Self::OwnHandles => (OWN_HANDLES.0.into(), OWN_HANDLES.1),
            Self::Xrt(family, fault) => fault_words(*family, fault),
        };
        f.write_str(&text::lines([cause, format!("fix: {fix}")]))
    }
}

fn fault_words(family: Family, fault: &Fault) -> (String, &'static str) {
    const START_AGAIN: &str = "run `xclmatch doctor`, or start the program again";
    match fault {
        Fault::Refused(refusal) => refusal_words(family, refusal),
        Fault::Unlisted => (
            "XRT does not list this card; it sees only the cards that were ready when the process \
             first used it"
                .into(),
            START_AGAIN,
        ),
        Fault::StaleList => (
            "XRT's list of devices is not the one in sysfs; it is made once, when a process first \
             uses XRT"
                .into(),
            START_AGAIN,
        ),
        Fault::TimedOut(limit) => (
            format!("the download did not end within {} s", limit.as_secs_f64()),
            "see `dmesg`, and reset the card with `xrt-smi reset`; if it is only slow, raise the timeout",
        ),
        Fault::Died(fate) => {
            (format!("XRT {fate}"), "see `dmesg`, and load the cards one at a time with --device")
        }
        Fault::Short(shortage) => shortage.words(),
    }
}

fn refusal_words(
    family: Family,
    Refusal { step, errno, words }: &Refusal,
) -> (String, &'static str) {
    let task = match step {
        Step::Open => "open the device",
        Step::Download => "download the binary",
        Step::Kernel => "create the kernel",
    };
    let said = if words.is_empty() { String::new() } else { format!(" (it says: {words:.300})") };
    match driver_error::meaning(family, *errno) {
        _ if *step == Step::Open => (
            format!("XRT could not {task}{said}"),
            "run `xclmatch doctor`; XRT sees only the devices that were ready when the process first used it",
        ),
        Some((cause, fix)) => {
            let name = Errno::from_raw(*errno);
            (
                format!(
                    "XRT could not {task}{said}; the likely cause is that {cause} ({name:?}, err = -{errno})"
                ),
                fix,
            )
        }
        None => (
            format!(
                "XRT could not {task}{said}, although no rule fails and the device is ready; the \
                 likely cause is a damaged bitstream, or a device that needs a reset"
            ),
            "XRT's `err = -N` log line and `dmesg` have the driver's own error",
        ),
    }
}
