//! `xclmatch load`

use xclmatch::backend::XrtHelper;
use xclmatch::load::{Outcome, Rollout};
use xclmatch::{Error, ErrorKind};

use super::Status;
use super::args::{Binaries, Choosing, Devices, Downloads};
use super::context::Context;
use super::json::report::{LoadEntry, Report};
use super::render::{loads, screen};
use super::reporter::while_loading;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    binaries: Binaries,
    #[command(flatten)]
    devices: Devices,
    /// Print the plan, and touch no card
    #[arg(long, short = 'n')]
    dry_run: bool,
    #[command(flatten)]
    choosing: Choosing,
    #[command(flatten)]
    downloads: Downloads,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    if !args.dry_run && !args.devices.is_this_host() {
        return Err(Error::usage(
            "--cards, --shell and --like describe devices that are not here; add --dry-run",
        ));
    }
    let request = context.request(&args.binaries, &args.devices.selectors, &args.choosing);
    let mut request =
        args.downloads.apply_to(request).search(args.binaries.search().details(context.json));
    if let Some(saved) = args.devices.saved(context.config)? {
        request = request.inventory(saved);
    }
    let helper = XrtHelper::default();
    let (rollout, _) = while_loading(request, &helper, context, |request, reporter| {
        if args.dry_run {
            request.plan_rollout(reporter)
        } else {
            request.roll_out(&helper, reporter)
        }
    });
    let Rollout { candidates, loads, doubts, mut shortfall, .. } = rollout?;
    context.warn(candidates.problems().chain(&candidates.scan.warnings).chain(&doubts));
    if let Some(shortfall) = &mut shortfall {
        context.warn(&shortfall.take_notes());
    }

    let failed = loads.values().filter(|load| load.outcome == Outcome::Failed);
    let failures: Vec<&Error> = failed.flat_map(|load| &load.note).collect();
    // An XRT that does not start fails every card, and is the error of the whole command.
    let unstarted = failures.iter().copied().find(|failure| failure.kind() == ErrorKind::Setup);
    let error = unstarted.or(shortfall.as_ref()).map(ToString::to_string);
    if context.json {
        let catalog = context.config.catalog();
        let scan = &candidates.scan;
        // The devices are shown as they are now, with what was loaded.
        let mut now = candidates.devices();
        now.warnings.extend(doubts);
        let report = Report::of_scan(scan, catalog).against(&scan.binaries, &now, catalog);
        let loads = Some(loads.iter().map(|(device, load)| LoadEntry::new(device, load)).collect());
        context.screen.json(&Report { loads, error: error.clone(), ..report });
    } else if !loads.is_empty() {
        loads::print(&loads, context.screen);
    }
    context.screen.flush();
    if !failures.is_empty() {
        screen::xrt_log(&helper.log());
    }
    if let Some(error) = &error {
        screen::error(error);
    } else if failures.is_empty() {
        return Ok(Status::YES);
    }
    let is_only_busy =
        failures.into_iter().chain(&shortfall).all(|one| one.kind() == ErrorKind::Busy);
    Ok(if is_only_busy { Status(args.choosing.busy_exit_code) } else { Status::NO })
}
