//! `xclmatch run`

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::Command;
use std::time::Duration;

use super::context::{Binaries, Context, Selectors};
use super::{Status, render, supervise};
use crate::load::{Claim, LEASE_VARIABLE, Reservation, Task, detached};
use crate::matching::Wish;
use crate::{Error, Inventory};

#[derive(clap::Args)]
#[command(mut_arg("kernels", |arg| arg.required(true)))]
pub(super) struct Args {
    #[command(flatten)]
    binaries: Binaries,
    #[command(flatten)]
    selectors: Selectors,
    /// Queue this long for a busy device, in place of failing
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    wait: Duration,
    /// Accept a pair whose verdict is `unknown`. A wrong download can crash the host
    #[arg(long)]
    force: bool,
    /// The command. {xclbin}, {bdf}, {index} and {uuid} are replaced in it, and set as
    /// XCLMATCH_XCLBIN, XCLMATCH_BDF, XCLMATCH_INDEX and XCLMATCH_UUID
    #[arg(value_name = "CMD", last = true, required = true)]
    command: Vec<OsString>,
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number of seconds")
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    if context.json {
        return Err(Error::Usage("`run` leaves stdout to its command, so it has no --json".into()));
    }
    let config = context.config;
    args.selectors.on_host(config)?.warnings.iter().for_each(render::warning);
    let wish = Wish::new(&args.binaries.kernels, true, args.force)?;
    let scan = context.scan_for_files(&args.binaries.paths, wish.depth())?;
    let task = Task {
        binaries: &scan.binaries,
        wish,
        config,
        claim: Claim::Exclusive,
        programmable_only: false,
    };
    let reservation = task.reserve_all(&|| args.selectors.on_host(config), args.wait)?;
    let choice = &reservation.plan.choices[0];
    let (binary, device) = (&scan.binaries[choice.binary], &reservation.devices[choice.device]);
    choice.remark().iter().for_each(|remark| {
        render::note(&format!("{} on {}: {remark}", crate::text::path(&binary.path), device.id))
    });
    let index = prepare(&task, &reservation)?;

    let path = std::path::absolute(&binary.path).unwrap_or_else(|_| binary.path.clone());
    let values: [(&str, OsString); 4] = [
        ("xclbin", path.into()),
        ("bdf", device.id.as_str().into()),
        ("index", index.to_string().into()),
        ("uuid", binary.uuid.to_string().into()),
    ];
    let mut words = args.command.iter().map(|word| substitute(word, &values));
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).env(LEASE_VARIABLE, format!("{} {}", device.id, std::process::id()));
    command.envs(
        values.iter().map(|(name, value)| (format!("XCLMATCH_{}", name.to_uppercase()), value)),
    );
    Ok(supervise::supervise(command))
}

/// Loads the reserved device if it is a card, and gives XRT's index for it.
fn prepare(task: &Task, reservation: &Reservation) -> Result<usize, Error> {
    let choice = &reservation.plan.choices[0];
    let device = &reservation.devices[choice.device];
    let binary = &task.binaries[choice.binary];
    if device.is_xocl() && !device.holds(binary.uuid) {
        let mut done = detached::load(task, reservation, &[choice])?;
        let index = done.results.remove(0).inspect_err(|_| render::xrt_log(&done.log));
        let index = index.map_err(|cause| Error::Device(format!("{}: {cause}", device.id)))?;
        return index.map_or_else(|| detached::index(device), Ok);
    }
    // The file may have changed during the wait, and the command is about to read it.
    crate::load::describe_fully(binary)?;
    if device.is_xocl() {
        return detached::index(device);
    }
    // The host program loads any other device itself. XRT numbers these after its cards, and
    // emulated ones as emconfig.json lists them.
    let all = Inventory::host(task.config).devices;
    let is_listed =
        |other: &&crate::Device| matches!(other.state, crate::State::Ready | crate::State::InUse);
    let own = device.id.rsplit_once(':').and_then(|(_, number)| number.parse().ok()).unwrap_or(0);
    Ok(all.iter().filter(is_listed).filter(|other| other.is_xocl()).count() + own)
}

/// Replaces each `{name}` in one pass, so that braces in a value stay as they are.
fn substitute(word: &OsStr, values: &[(&str, OsString)]) -> OsString {
    let (mut rest, mut result) = (word.as_bytes(), Vec::new());
    while let Some((&byte, after)) = rest.split_first() {
        let value = values.iter().find_map(|(name, value)| {
            Some((value, rest.strip_prefix(format!("{{{name}}}").as_bytes())?))
        });
        result.extend(value.map_or(&[byte][..], |(value, _)| value.as_bytes()));
        rest = value.map_or(after, |(_, after)| after);
    }
    OsString::from_vec(result)
}
