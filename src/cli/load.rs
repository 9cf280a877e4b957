//! `xclmatch load`

use super::Status;
use super::context::{Binaries, Context, Devices};
use super::render::{self, Cell, Screen, Table, Tone};
use super::report::{Load, Outcome, Report};
use crate::load::{Claim, Reservation, Task, detached};
use crate::matching::{Choice, Wish};
use crate::{Error, Inventory, text};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    binaries: Binaries,
    #[command(flatten)]
    devices: Devices,
    /// Print the plan, and touch no card
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Also send pairs whose verdict is `unknown`. A wrong download can crash the host
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    if !args.dry_run && !args.devices.is_this_host() {
        return Err(Error::Usage(
            "--cards and --shell describe devices that are not here; add --dry-run".into(),
        ));
    }
    let inventory = args.devices.inventory(context.config)?;
    let wish = Wish::new(&args.binaries.kernels, false, args.force)?;
    let scan = context.scan_or_stop(&args.binaries.paths, wish.depth())?;
    let claim = if args.dry_run { Claim::Nothing } else { Claim::Changed };
    let task = Task {
        binaries: &scan.binaries,
        wish,
        config: context.config,
        claim,
        programmable_only: true,
    };
    let reservation = task.reserve(&|| {
        if args.dry_run { Ok(inventory.clone()) } else { args.devices.look(context.config) }
    })?;

    let mut loads: Vec<Load> =
        (0..reservation.devices.len()).map(|device| planned(&task, &reservation, device)).collect();
    let pending: Vec<&Choice> = reservation
        .plan
        .choices
        .iter()
        .filter(|choice| loads[choice.device].outcome == Outcome::Planned)
        .collect();
    let mut error = (!reservation.plan.is_complete()).then(|| task.shortfall(&reservation));
    let mut log = String::new();
    if !args.dry_run && !pending.is_empty() {
        let done = detached::load(&task, &reservation, &pending).unwrap_or_else(|cause| {
            error = Some(cause.to_string());
            detached::Detached {
                results: vec![Err(cause.to_string()); pending.len()],
                log: String::new(),
            }
        });
        for (choice, result) in pending.iter().zip(done.results) {
            let load = &mut loads[choice.device];
            load.outcome = if result.is_ok() { Outcome::Loaded } else { Outcome::Failed };
            load.message = result.err().or(load.message.take());
        }
        log = done.log;
    }

    let has_failures = loads.iter().any(|load| load.outcome == Outcome::Failed);
    if context.json {
        let catalog = &context.config.catalog;
        // The devices are shown as they are now, with what was loaded.
        let now = if pending.is_empty() || args.dry_run {
            None
        } else {
            args.devices.look(context.config).ok()
        };
        let now = now.unwrap_or_else(|| Inventory {
            devices: reservation.devices.clone(),
            warnings: inventory.warnings,
        });
        let report = Report::of_scan(&scan, catalog).against(&scan.binaries, &now, catalog);
        context.screen.json(&Report { loads: Some(&loads), error: error.clone(), ..report });
    } else if !loads.is_empty() {
        print(&loads, error.as_deref(), context.screen);
    }
    context.screen.flush();
    if has_failures {
        render::xrt_log(&log);
    }
    error.iter().for_each(|error| render::error(error));
    Ok(Status::of(error.is_none() && !has_failures))
}

/// What the plan holds for one device.
fn planned(task: &Task, reservation: &Reservation, index: usize) -> Load {
    let device = &reservation.devices[index];
    let (binary, outcome, message) =
        match reservation.plan.choices.iter().find(|choice| choice.device == index) {
            None => (None, Outcome::Skipped, Some(task.why_skipped(reservation, index))),
            Some(choice) => {
                let binary = &task.binaries[choice.binary];
                let outcome = if device.holds(binary.uuid) {
                    Outcome::AlreadyLoaded
                } else {
                    Outcome::Planned
                };
                (Some(text::path(&binary.path).into_owned()), outcome, choice.remark())
            }
        };
    Load { device: device.id.clone(), binary, outcome, message }
}

/// A failure that is also the command's `error`, and so every card's, is left to standard error.
fn print(loads: &[Load], error: Option<&str>, screen: &mut Screen) {
    let mut table = Table::new(&["DEVICE", "OUTCOME", "BINARY"]);
    for load in loads {
        let tone = match load.outcome {
            Outcome::Failed => Tone::Bad,
            Outcome::Skipped => Tone::Doubt,
            _ => Tone::Good,
        };
        table.row([
            load.device.as_str().into(),
            Cell::new(tone, load.outcome.as_str()),
            load.binary.as_deref().unwrap_or("-").into(),
        ]);
        let message = load
            .message
            .as_deref()
            .filter(|&message| load.outcome != Outcome::Failed || Some(message) != error);
        message.into_iter().flat_map(str::lines).for_each(|line| table.note(Tone::Plain, line));
    }
    table.print(screen);
}
