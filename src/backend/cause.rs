//! Why a chosen device does not hold its binary.

use std::fmt::Display;
use std::process;

use nix::errno::Errno;
use uuid::Uuid;
use xclbin::{Family, PlatformName};

use super::{Fault, Refusal, Step, npu_contexts};
use crate::device::trouble::{self, OWN_HANDLES};
use crate::device::{Device, State};
use crate::error::{Error, ErrorKind};
use crate::matching::Reason;
use crate::os::shortage::Shortage;
use crate::text::terms::{DEVICE, QUEUE, WAIT};
use crate::{messages, text};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Cause {
    /// The binary could not be read again, or had changed.
    File(Error),
    /// XRT did not start.
    Setup(Error),
    /// A rule stands between the bytes and the device, which is now in this state.
    Rule(Reason, State),
    /// A sysroot shows another card than this host has at the address.
    OtherCard {
        here: PlatformName,
        matched: PlatformName,
    },
    /// A sysroot hides this line of the system's config.
    Banned(String),
    Vanished,
    /// The card went down, as for a reset, before its download began.
    WentDown,
    /// XRT reported success, and the card does not hold the binary.
    NotHeld {
        held: Vec<Uuid>,
        wanted: Uuid,
    },
    /// The caller has not released what an earlier load gave it.
    OwnHandles,
    Xrt(Family, Fault),
    /// An NPU has as many contexts as it allows, although its driver does not say so.
    NoContextLeft,
    /// An NPU has no room for a design, and all its contexts are this process's own.
    OwnContexts(usize),
    /// These processes have an edge board open, so its app must stay.
    Opened(Vec<u32>),
    /// An edge board's app was not switched.
    Switch(Error),
}

/// A device that did not get its binary.
#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub cause: Cause,
    /// The binary that the card held before, if the failed download has left it empty.
    pub lost: Option<Uuid>,
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self { cause, lost: None }
    }
}

impl Failure {
    pub(crate) fn error(&self) -> Error {
        let mut error = self.cause.error();
        if let Some(lost) = self.lost {
            error.message += &format!("; the card is now empty, and no longer holds {lost}");
        }
        error
    }

    /// Returns true if the binary may be at fault, or has cost a card its own whoever is at fault.
    pub(crate) fn counts_against_binary(&self) -> bool {
        self.lost.is_some() || self.cause.blame() == Blame::CardOrBinary
    }
}

/// Where the fault lies, which says what else is worth trying.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blame {
    /// The same card may serve later.
    OtherProgram,
    /// The same card may serve once its reset has ended.
    Reset,
    /// Another card may serve.
    Card,
    /// Another card may serve, or may fail in the same way.
    CardOrBinary,
    /// Neither waiting nor another card helps.
    FileOrProcess,
}

impl Cause {
    /// Returns what lies behind a fault that no rule explains. `was_open` is whether this process
    /// had the device open beforehand.
    pub(crate) fn of_fault(fault: Fault, device: &Device, was_open: bool) -> Self {
        if let Fault::Refused(Refusal { step: Step::Download, errno, message }) = &fault
            && device.family == Family::Npu
            && *errno == Errno::ENOPKG as i32
        {
            // A C++ exception has the errno's own text after the advice.
            let fix = message.split(": ").next().unwrap_or_default();
            return Self::Setup(Error::setup("XRT is too old to load this binary").with_fix(fix));
        }
        if let Fault::Refused(refusal) = &fault
            && let Some(cause) = Self::lack_of_room(refusal, device)
        {
            return cause;
        }
        let cause = Self::Xrt(device.family, fault);
        let may_be_busy = cause.lacks_errno() || cause.blame() == Blame::OtherProgram;
        if may_be_busy && was_open && device.is_for_opencl() && !device.loaded_uuids.is_empty() {
            return Self::OwnHandles;
        }
        let shortage = match &cause {
            Self::Xrt(_, Fault::Died(_)) => Shortage::now(),
            Self::Xrt(family, Fault::Refused(refusal)) => match Errno::from_raw(refusal.errno) {
                Errno::EMFILE | Errno::ENFILE => Some(Shortage::Descriptors),
                _ if messages::of_download(*family, refusal.errno).is_some() => None,
                _ => Shortage::now(),
            },
            _ => None,
        };
        shortage.map_or(cause, |shortage| Self::Xrt(device.family, Fault::Short(shortage)))
    }

    /// Asks an NPU that has refused a design for its contexts, and returns what those add to the errno.
    fn lack_of_room(refusal: &Refusal, device: &Device) -> Option<Self> {
        let npu = device.npu().filter(|_| refusal.may_lack_room_on_npu())?;
        let holders = npu_contexts::holders(device);
        // One of them may have ended since the refusal.
        let is_full = holders.len() + 1 >= npu.most_contexts();
        let errno = Errno::from_raw(refusal.errno);
        let lacks_columns = matches!(errno, Errno::ENODEV | Errno::EBUSY) && !holders.is_empty();
        if (is_full || lacks_columns) && holders.iter().all(|&pid| pid == u64::from(process::id()))
        {
            return Some(Self::OwnContexts(holders.len()));
        }
        (is_full && errno == Errno::EINVAL).then_some(Self::NoContextLeft)
    }

    /// Returns the driver's error for a refused download, if that is what this is.
    fn refused_download(&self) -> Option<(Family, i32)> {
        match self {
            Self::Xrt(family, Fault::Refused(Refusal { step: Step::Download, errno, .. })) => {
                Some((*family, *errno))
            }
            _ => None,
        }
    }

    /// Returns true for a refused download that came with no error that the driver gives.
    pub(crate) fn lacks_errno(&self) -> bool {
        let refusal = self.refused_download();
        refusal.is_some_and(|(family, errno)| messages::of_download(family, errno).is_none())
    }

    pub(crate) fn blame(&self) -> Blame {
        if let Some((family, errno)) = self.refused_download() {
            return match Errno::from_raw(errno) {
                Errno::EBUSY => Blame::OtherProgram,
                Errno::ENODEV | Errno::ENOENT if family == Family::Npu => Blame::OtherProgram,
                Errno::EPERM if family != Family::Npu => Blame::OtherProgram,
                Errno::ENXIO => Blame::Reset,
                Errno::EIO | Errno::ETIME | Errno::ETIMEDOUT | Errno::EDEADLK => Blame::Card,
                _ => Blame::CardOrBinary,
            };
        }
        match self {
            Self::Rule(_, state) if state.is_busy() => Blame::OtherProgram,
            Self::Opened(_) | Self::NoContextLeft => Blame::OtherProgram,
            Self::WentDown => Blame::Reset,
            Self::File(_)
            | Self::Setup(_)
            | Self::Switch(_)
            | Self::OwnHandles
            | Self::OwnContexts(_)
            | Self::Xrt(_, Fault::Short(_)) => Blame::FileOrProcess,
            Self::OtherCard { .. }
            | Self::Banned(_)
            | Self::Xrt(_, Fault::Unlisted | Fault::StaleList | Fault::Spared)
            | Self::Xrt(_, Fault::Refused(Refusal { step: Step::Open, .. })) => Blame::Card,
            // A card that hangs, crashes XRT or goes down may have been brought down by the binary.
            _ => Blame::CardOrBinary,
        }
    }

    fn kind(&self) -> ErrorKind {
        match self {
            Self::File(_) => ErrorKind::Input,
            Self::Setup(_) => ErrorKind::Setup,
            Self::OwnHandles | Self::OwnContexts(_) => ErrorKind::Busy,
            _ if self.blame() == Blame::OtherProgram => ErrorKind::Busy,
            _ => ErrorKind::Device,
        }
    }

    /// Returns the error for it, with its kind and its fix.
    pub(crate) fn error(&self) -> Error {
        self.explain().with_kind(self.kind())
    }

    fn explain(&self) -> Error {
        match self {
            Self::File(problem) | Self::Setup(problem) | Self::Switch(problem) => problem.clone(),
            Self::Rule(reason, _) => {
                failure(&reason.message, reason.fix.as_deref().unwrap_or_default())
            }
            Self::OtherCard { here, matched } => failure(
                format!("XRT calls this card {here}, but it was matched as {matched}"),
                "use a sysroot that shows this very host",
            ),
            Self::Banned(ban) => {
                failure(format!("the device is {ban}"), "change that line of the config")
            }
            Self::Vanished => failure(
                "the card disappeared during the load, as in a reset",
                "see `dmesg`, and load it again once `xclmatch devices` lists it",
            ),
            Self::WentDown => failure(
                "the card went offline before its download, as for a reset",
                format!("load it again once `xclmatch devices` shows it as ready, or give {WAIT}"),
            ),
            Self::NotHeld { held, wanted } => {
                let held = if held.is_empty() { "nothing".into() } else { text::join(held, ", ") };
                failure(
                    format!("XRT reported success, but the card holds {held} and not {wanted}"),
                    "see `dmesg`, and load it again",
                )
            }
            Self::Opened(users) => failure(
                format!("{}, so its app is not switched", trouble::in_use_by(users)),
                format!("end that program, or queue with {QUEUE}"),
            ),
            Self::NoContextLeft => failure(
                "the NPU has as many contexts as it allows (EINVAL, err = -22)",
                messages::of_download(Family::Npu, Errno::ENOENT as i32).map_or("", |it| &it.fix),
            ),
            Self::OwnContexts(count) => failure(
                format!(
                    "the NPU has no room for it, and this process itself holds {} there",
                    text::count(*count, "context")
                ),
                "close a card or a context that you no longer need; a design stays open once you have \
                 taken XRT's own handles from it",
            ),
            Self::OwnHandles => failure(OWN_HANDLES.0, OWN_HANDLES.1),
            Self::Xrt(family, fault) => {
                let refusal = self.refused_download().filter(|_| !self.lacks_errno());
                explain_fault(*family, fault).with_errno(refusal.map(|(_, errno)| errno))
            }
        }
    }
}

fn failure(cause: impl Display, fix: impl AsRef<str>) -> Error {
    Error::of_device(cause).with_fix(fix)
}

fn explain_fault(family: Family, fault: &Fault) -> Error {
    const START_AGAIN: &str = "run `xclmatch doctor`, or start the program again";
    match fault {
        Fault::Refused(refusal) => {
            let (cause, fix) = explain_refusal(family, refusal);
            failure(cause, fix)
        }
        Fault::Unlisted => failure(
            "XRT does not list this card; it sees only the cards that were ready when the process \
             first used it",
            START_AGAIN,
        ),
        Fault::StaleList => failure(
            "XRT's list of devices is not the one in sysfs; it is made once, when a process first \
             uses XRT",
            START_AGAIN,
        ),
        Fault::TimedOut(limit) => failure(
            format!("the download did not end within {} s", limit.as_secs_f64()),
            "see `dmesg`, and reset the card with `xrt-smi reset`; if it is only slow, raise the timeout",
        ),
        Fault::Died(how) => failure(
            format!("XRT {how}"),
            format!("see `dmesg`, and load the cards one at a time with {DEVICE}"),
        ),
        Fault::Short(shortage) => {
            let (cause, fix) = shortage.cause_and_fix();
            failure(cause, fix)
        }
        Fault::Spared => failure(
            "it was not tried, since the binary has failed on two cards; it still holds what it held",
            format!("see why those failed; to try this card all the same, name it with {DEVICE}"),
        ),
    }
}

fn explain_refusal(
    family: Family,
    Refusal { step, errno, message }: &Refusal,
) -> (String, &'static str) {
    let task = match step {
        Step::Open => "open the device",
        Step::Download => "download the binary",
        Step::Kernel => "create the kernel",
    };
    let said =
        if message.is_empty() { String::new() } else { format!(" (it says: {message:.300})") };
    match messages::of_download(family, *errno) {
        _ if *step == Step::Open => (
            format!("XRT could not {task}{said}"),
            "run `xclmatch doctor`; XRT sees only the devices that were ready when the process first used it",
        ),
        Some(messages::Cause { cause, fix, .. }) => {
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
