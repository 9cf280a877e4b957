//! The command's backend. XRT and other OpenCL vendors run in a fresh copy of the command, so that
//! their crashes, hangs, log lines and contexts all end with it.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::{libc, unistd};
use serde::{Deserialize, Serialize};

use super::installation::{Installation, Release};
use super::opencl::Runtime;
use super::start::{START_LIMIT, StartFault};
use super::{Backend, Download, Fault, Refusal, Step, driver_error, platforms};
use crate::ids::Family;
use crate::ids::pci::PciAddress;
use crate::os::helper::{Fate, Helper, send};
use crate::os::sealed::Sealed;
use crate::os::shortage::Shortage;
use crate::os::{self, locked};

/// The only argument of a helper.
pub(crate) const ARGUMENT: &str = "--serve-as-helper";

#[derive(Serialize, Deserialize)]
pub(super) enum Errand {
    /// Answered with a `Result<XrtView, StartFault>`, then with a `Finished` for each card.
    Program(Vec<(Option<PciAddress>, RawFd)>),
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

/// A card's place in the errand, and how it fared.
type Finished = (usize, Result<(), Fault>);

/// A command that runs a helper, which inherits `descriptors` and ends with this thread.
pub(super) fn command(descriptors: Vec<RawFd>) -> Command {
    let parent = unistd::getpid();
    let prepare = move || {
        os::end_with(parent)?;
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

fn start_xrt(cards: Vec<(Option<PciAddress>, RawFd)>) -> Result<(Helper, XrtView), StartFault> {
    let mut command = command(cards.iter().map(|&(_, image)| image).collect());
    bypass_loader(&mut command);
    let mut helper = Helper::spawn(command).map_err(|error| StartFault::of_spawn(&error))?;
    helper.send(&Errand::Program(cards));
    let answer = helper.receive(START_LIMIT).unwrap_or_else(|fate| Err(StartFault::Died(fate)));
    Ok((helper, answer.map_err(StartFault::or_shortage)?))
}

/// Starts XRT and opens no device.
pub(crate) fn try_xrt() -> Result<XrtView, StartFault> {
    Ok(start_xrt(Vec::new())?.1)
}

/// Programs cards and lets go of them.
#[derive(Default)]
pub(crate) struct InHelper {
    downloading: Mutex<Option<Downloading>>,
    log: Mutex<String>,
}

/// How far the downloads have come.
#[derive(Clone, Copy)]
pub(crate) struct Downloading {
    pub cards: usize,
    pub ended: usize,
    pub since: Instant,
}

impl InHelper {
    pub(crate) fn downloading(&self) -> Option<Downloading> {
        *locked(&self.downloading)
    }

    /// What XRT printed during the last downloads.
    pub(crate) fn log(&self) -> String {
        locked(&self.log).clone()
    }

    /// The helper's answer for each card. One that it is silent on shares the helper's fate.
    fn collect(
        &self,
        helper: &mut Helper,
        cards: usize,
        limit: Duration,
    ) -> Vec<Result<(), Fault>> {
        let (since, mut answers) = (Instant::now(), vec![None; cards]);
        helper.restart_clock();
        let fate = (0..cards).find_map(|ended| {
            *locked(&self.downloading) = Some(Downloading { cards, ended, since });
            let answer = helper.receive::<Finished>(limit);
            answer.map(|(place, result)| answers[place] = Some(result)).err()
        });
        *locked(&self.downloading) = None;
        let fault = match fate {
            Some(ended @ Fate::Ended { .. }) => Fault::Died(ended),
            _ => Fault::TimedOut(limit),
        };
        answers.into_iter().map(|answer| answer.unwrap_or_else(|| Err(fault.clone()))).collect()
    }
}

impl Backend for InHelper {
    type Handles = ();

    fn program(
        &self,
        downloads: Vec<Download>,
        limit: Duration,
    ) -> Result<Vec<Result<(), Fault>>, StartFault> {
        let card = |download: &Download| (download.device.address, download.image.descriptor());
        let (mut helper, _) = start_xrt(downloads.iter().map(card).collect())?;
        let results = self.collect(&mut helper, downloads.len(), limit);
        let log = helper.log();
        locked(&self.log).clone_from(&log);
        Ok(results
            .into_iter()
            .map(|result| result.map_err(|fault| with_log(fault, &log)))
            .collect())
    }

    fn salvaged() -> Option<()> {
        Some(())
    }
}

/// Takes the driver's error from XRT's log, if that names just one. XRT's first log line prints a
/// banner, which can overwrite the thread's own error.
fn with_log(fault: Fault, log: &str) -> Fault {
    let number = |line: &str| line.rsplit_once("err = -")?.1.trim().parse().ok();
    let errors: Vec<i32> =
        log.lines().filter_map(number).collect::<BTreeSet<_>>().into_iter().collect();
    match (fault, errors.as_slice()) {
        (Fault::Refused(Refusal { step: Step::Download, errno, words }), &[logged])
            if driver_error::meaning(Family::Alveo, errno).is_none() =>
        {
            Fault::Refused(Refusal::new(Step::Download, logged, words))
        }
        (fault, _) => fault,
    }
}

/// The helper's own side.
pub(crate) fn serve() -> io::Result<()> {
    let _ = prctl::set_name(c"xclmatch");
    for crash in [libc::SIGSEGV, libc::SIGBUS] {
        // Rust's own handlers would swallow one that a library raises on purpose.
        os::restore_default(crash);
    }
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut line = String::new();
    BufReader::new(&channel).read_line(&mut line)?;
    match serde_json::from_str(&line)? {
        Errand::ListPlatforms { library, is_xrt } => {
            send(&channel, &platforms::query(&library, is_xrt))
        }
        Errand::Program(cards) => serve_downloads(&channel, &cards),
    }
}

fn serve_downloads(channel: &UnixStream, cards: &[(Option<PciAddress>, RawFd)]) -> io::Result<()> {
    let runtime = match Runtime::start(&Installation::find()) {
        Ok(runtime) => runtime,
        Err(fault) => return send(channel, &Err::<XrtView, _>(fault.or_shortage())),
    };
    let Runtime { release, ref devices, cards: ref listed } = runtime;
    let view = XrtView { release, devices: devices.len(), cards: listed.clone() };
    send(channel, &Ok::<_, StartFault>(view))?;

    let mut images = HashMap::new();
    for descriptor in cards.iter().map(|&(_, image)| image).collect::<BTreeSet<_>>() {
        // SAFETY: the parent has handed this descriptor down, and it is taken once.
        images.insert(descriptor, Sealed::seal(unsafe { File::from_raw_fd(descriptor) })?);
    }
    let channel = Mutex::new(channel);
    let report = |finished: Finished| {
        let _ = send(&locked(&channel), &finished);
    };
    thread::scope(|scope| {
        for (place, &(card, image)) in cards.iter().enumerate() {
            let (runtime, image) = (&runtime, images[&image].bytes());
            let download = move || report((place, runtime.program(card, image).map(drop)));
            if thread::Builder::new().spawn_scoped(scope, download).is_err() {
                report((place, Err(Fault::Short(Shortage::Processes))));
            }
        }
    });
    Ok(())
}
