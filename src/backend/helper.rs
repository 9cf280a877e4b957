//! The backend for a program that only loads. XRT and other OpenCL vendors run in a fresh copy of that
//! program, so that
//! their crashes, hangs, log lines and contexts all end with it.

use std::collections::BTreeSet;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::resource::{Resource, setrlimit};
use nix::unistd;
use serde::{Deserialize, Serialize};
use xclbin::Family;

use super::installation::{Installation, Release};
use super::start::{START_LIMIT, StartFault};
use super::{Backend, Download, Fault, Place, Refusal, Risk, Step};
use crate::binary::Binary;
use crate::config::Config;
use crate::device::Device;
use crate::os::helper::{Helper, HelperFailure};
use crate::os::{self, locked};
use crate::pci::PciAddress;

/// The only argument of a helper.
pub(crate) const ARGUMENT: &str = "--serve-as-helper";

#[derive(Serialize, Deserialize)]
pub(super) enum HelperRequest {
    /// Answered with a `Result<XrtView, StartFault>`, then with a `Finished` for each card.
    Program { cards: Vec<(Risk, (Place, RawFd))>, limit: Duration },
    /// Answered with the platforms of one vendor's library.
    ListPlatforms { library: String, is_xrt: bool },
}

/// What XRT sees once it has started.
#[derive(Serialize, Deserialize)]
pub(crate) struct XrtView {
    pub release: Option<Release>,
    pub devices: usize,
    /// Missing where XRT's count of devices is not that of sysfs.
    pub cards: Option<Vec<PciAddress>>,
}

/// A card's place in the request, and how it fared.
pub(super) type Finished = (usize, Result<(), Fault>);

/// Returns a command that runs a helper, which inherits `descriptors` and ends with this thread.
pub(super) fn command(descriptors: Vec<RawFd>) -> Command {
    let parent = unistd::getpid();
    let prepare = move || {
        os::process::end_with(parent)?;
        for &descriptor in &descriptors {
            // SAFETY: the parent keeps each of them open until the helper has started.
            let file = unsafe { BorrowedFd::borrow_raw(descriptor) };
            fcntl(file, FcntlArg::F_SETFD(FdFlag::empty()))?;
        }
        Ok(setrlimit(Resource::RLIMIT_CORE, 0, 0)?)
    };
    let mut command = Command::new("/proc/self/exe");
    command.arg0("xclmatch").arg(ARGUMENT);
    // SAFETY: the closure makes only system calls, and allocates nothing.
    unsafe { command.pre_exec(prepare) };
    command
}

/// Makes a helper call XRT's library itself, with no OpenCL loader between.
pub(super) fn bypass_loader(command: &mut Command) {
    command.env("OPENCL_DYLIB_PATH", Installation::find().opencl);
}

fn start_xrt(downloads: &[Download], limit: Duration) -> Result<(Helper, XrtView), StartFault> {
    let mut cards = Vec::new();
    let mut descriptors = Vec::new();
    for download @ Download { lease, risk, .. } in downloads {
        let image = &download.payloads[0].image.bytes;
        cards.push((*risk, (download.place(), image.descriptor())));
        descriptors.push(image.descriptor());
        // If this process is killed, the card stays leased until the helper has let go of it too.
        descriptors.extend(lease.iter().flat_map(|lease| lease.descriptors()));
    }
    let mut command = command(descriptors);
    bypass_loader(&mut command);
    // The helper may see another xrt.ini than the job's command. If it left a flat bitstream out,
    // zocl would still record the UUID, and then program nothing for the command either.
    if let Some(board) = downloads.iter().find(|download| download.device.is_zocl()) {
        command.env("Runtime.enable_flat", board.device.edge().programs_flat.to_string());
    }
    let mut helper = Helper::spawn(command).map_err(|error| StartFault::of_spawn(&error))?;
    helper.send(&HelperRequest::Program { cards, limit });
    let answer =
        helper.receive(START_LIMIT).unwrap_or_else(|failure| Err(StartFault::Died(failure)));
    Ok((helper, answer.map_err(StartFault::or_shortage)?))
}

/// Starts XRT and opens no device.
pub(crate) fn try_xrt() -> Result<XrtView, StartFault> {
    Ok(start_xrt(&[], Duration::ZERO)?.1)
}

/// Programs cards from a fresh copy of this program, and lets go of them. The program must call
/// [`serve_if_asked`](super::serve_if_asked) before it does anything else.
#[derive(Default)]
pub struct XrtHelper {
    leaves_boards_to_command: bool,
    downloading: Mutex<Option<Downloading>>,
    log: Mutex<String>,
}

/// How far the downloads have come.
#[derive(Clone, Copy)]
pub struct Downloading {
    /// How many there are.
    pub cards: usize,
    /// How many of them have ended.
    pub ended: usize,
    /// When they began.
    pub since: Instant,
}

impl XrtHelper {
    /// Returns a helper for a job. XRT knows no sysroot, so a board that is seen through one is left to
    /// the job's command.
    pub fn for_job(config: &Config) -> Self {
        Self { leaves_boards_to_command: config.sysroot.is_some(), ..Self::default() }
    }

    /// Returns how far the downloads have come, while there are any.
    pub fn downloading(&self) -> Option<Downloading> {
        *locked(&self.downloading)
    }

    /// Returns what XRT printed during the last downloads.
    pub fn log(&self) -> String {
        locked(&self.log).clone()
    }

    /// Returns the helper's answer for each card. One that it is silent on shares the helper's
    /// failure.
    fn collect(
        &self,
        helper: &mut Helper,
        cards: usize,
        limit: Duration,
    ) -> Vec<Result<(), Fault>> {
        let since = Instant::now();
        let mut answers = vec![None; cards];
        let mut failure = None;
        for ended in 0..cards {
            *locked(&self.downloading) = Some(Downloading { cards, ended, since });
            // The helper keeps the limit itself, unless it has hung as a whole.
            helper.restart_clock();
            match helper.receive::<Finished>(limit.saturating_add(Duration::from_secs(1))) {
                Ok((place, result)) => answers[place] = Some(result),
                Err(error) => {
                    failure = Some(error);
                    break;
                }
            }
        }
        *locked(&self.downloading) = None;
        let fault = match failure {
            Some(ended @ HelperFailure::Ended { .. }) => Fault::Died(ended),
            _ => Fault::TimedOut(limit),
        };
        answers.into_iter().map(|answer| answer.unwrap_or_else(|| Err(fault.clone()))).collect()
    }
}

impl Backend for XrtHelper {
    type Handles = ();

    fn program(
        &self,
        downloads: Vec<Download>,
        limit: Duration,
    ) -> Result<Vec<Result<(), Fault>>, StartFault> {
        let (mut helper, _) = start_xrt(&downloads, limit)?;
        let results = self.collect(&mut helper, downloads.len(), limit);
        if results.contains(&Err(Fault::TimedOut(limit))) {
            helper.expect_no_end();
        }
        let log = helper.log();
        locked(&self.log).clone_from(&log);
        Ok(results
            .into_iter()
            .map(|result| result.map_err(|fault| with_log(fault, &log)))
            .collect())
    }

    /// A card or a board keeps its binary when the helper ends. Any other device is loaded by the
    /// program that uses it.
    fn without_xrt(&self, device: &Device, binary: &Binary) -> Option<()> {
        let is_left =
            !device.is_for_opencl() || (device.is_zocl() && self.leaves_boards_to_command);
        if is_left || device.holds(binary.uuid) { Some(()) } else { None }
    }
}

/// Takes the driver's error from XRT's log, if that names just one. XRT's first log line prints a
/// banner, which can overwrite the thread's own error.
fn with_log(fault: Fault, log: &str) -> Fault {
    let errors: Vec<i32> =
        log.lines().filter_map(logged_errno).collect::<BTreeSet<_>>().into_iter().collect();
    match (fault, errors.as_slice()) {
        (Fault::Refused(Refusal { step: Step::Download, errno, message }), &[logged])
            if crate::messages::of_download(Family::Alveo, errno).is_none() =>
        {
            Fault::Refused(Refusal::new(Step::Download, logged, message))
        }
        (fault, _) => fault,
    }
}

/// XRT logs a card's error as a number, and a board's in the C library's words.
fn logged_errno(line: &str) -> Option<i32> {
    if let Some((_, message)) = line.rsplit_once("failed to load xclbin: ") {
        return os::errno_described_as(message);
    }
    line.to_lowercase().rsplit_once("err = -")?.1.trim().parse().ok()
}
