//! The helper process's own side: it does one request, answers, and ends.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::Duration;

use nix::libc;
use nix::sys::prctl;

use super::helper::{Finished, HelperRequest, XrtView};
use super::installation::Installation;
use super::opencl::Runtime;
use super::start::StartFault;
use super::{Place, Risk, parallel, platforms};
use crate::os;
use crate::os::helper::send;
use crate::os::sealed::Sealed;

/// Does the work of an [`XrtHelper`](super::XrtHelper), if this process was started as one. It then
/// returns the status to exit with.
pub fn serve_if_asked() -> Option<ExitCode> {
    let is_asked = std::env::args_os().skip(1).eq([super::helper::ARGUMENT]);
    is_asked.then(|| if serve().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn serve() -> io::Result<()> {
    let _ = prctl::set_name(c"xclmatch");
    for crash in [libc::SIGSEGV, libc::SIGBUS] {
        // Rust's own handlers would swallow one that a library raises on purpose.
        os::process::restore_default(crash);
    }
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut line = String::new();
    BufReader::new(&channel).read_line(&mut line)?;
    match serde_json::from_str(&line)? {
        HelperRequest::ListPlatforms { library, is_xrt } => {
            send(&channel, &platforms::query(&library, is_xrt))
        }
        HelperRequest::Program { cards, limit } => serve_downloads(&channel, cards, limit),
    }
}

fn serve_downloads(
    channel: &UnixStream,
    cards: Vec<(Risk, (Place, RawFd))>,
    limit: Duration,
) -> io::Result<()> {
    let runtime = match Runtime::start(&Installation::find()) {
        Ok(runtime) => runtime,
        Err(fault) => return send(channel, &Err::<XrtView, _>(fault.or_shortage())),
    };
    let Runtime { release, ref devices, cards: ref listed } = runtime;
    let view = XrtView { release, devices: devices.len(), cards: listed.clone() };
    send(channel, &Ok::<_, StartFault>(view))?;

    let mut images = HashMap::new();
    for descriptor in cards.iter().map(|&(_, (_, image))| image).collect::<BTreeSet<_>>() {
        // SAFETY: the parent has handed this descriptor down, and it is taken once.
        images.insert(descriptor, Sealed::seal(unsafe { File::from_raw_fd(descriptor) })?);
    }
    let download = move |&(card, image): &(Place, RawFd)| {
        runtime.program(card, images[&image].bytes()).map(drop)
    };
    parallel::each(cards, limit, download, |place, result| {
        let finished: Finished = (place, result);
        let _ = send(channel, &finished);
    });
    Ok(())
}
