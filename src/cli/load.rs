//! `xclmatch load`

use super::args::{Binaries, Choosing, Devices, Downloads};
use super::context::{self, Context};
use super::json::report::{LoadOutcome, Report};
use super::render::loads::{self, Detail, Row};
use super::render::screen;
use super::{Status, progress};
use crate::backend::cause::Cause;
use crate::backend::helper::InHelper;
use crate::error::{Error, ErrorKind};
use crate::load::candidates::Query;
use crate::load::program::Programmed;
use crate::load::reserve::Reserved;
use crate::plan::policy::{Leasing, Policy};
use crate::plan::shortfall::Skip;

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
        return Err(Error::Usage(
            "--cards, --shell and --like describe devices that are not here; add --dry-run".into(),
        ));
    }
    let query = Query {
        inventory: args.devices.saved(context.config)?,
        timeout: args.downloads.timeout,
        switch_app: args.downloads.switch_app,
        ..context::query(&args.binaries, &args.devices.selectors, &args.choosing)
    };
    let policy = Policy {
        leasing: if args.dry_run { Leasing::Never } else { Leasing::ForDownload },
        only_opencl: true,
        describes_all: context.json,
        accepts_shortfall: true,
        ..Policy::default()
    };
    let candidates = context.candidates(query, policy)?;
    let backend = InHelper::default();
    let reserved = Reserved::new(&candidates).map_err(|error| error.into_public([]))?;
    let shortfall = reserved.shortfall();
    let doubts = candidates.warnings(&reserved.allocation.plan);
    for warning in doubts.iter() {
        screen::warning(warning);
    }
    let mut rows = planned_rows(&reserved);
    if !args.dry_run {
        let programmed = progress::while_loading(&backend, || Programmed::new(reserved, &backend));
        record_outcomes(&programmed, &mut rows);
    }

    let failures: Vec<&Cause> = rows.iter().filter_map(Row::failure).collect();
    // An XRT that does not start fails every card, and is the error of the whole command.
    let error = match failures.iter().find(|cause| cause.kind() == ErrorKind::Setup) {
        Some(cause) => Some(cause.problem().to_string()),
        None => shortfall.as_ref().map(ToString::to_string),
    };
    if context.json {
        let catalog = &context.config.catalog;
        let scan = &candidates.scan;
        // The devices are shown as they are now, with what was loaded.
        let mut now = candidates.list_devices();
        now.warnings.extend(doubts);
        let report = Report::of_scan(scan, catalog).against(&scan.binaries, &now, catalog);
        let loads = Some(rows.iter().map(Row::json).collect());
        context.screen.json(&Report { loads, error: error.clone(), ..report });
    } else if !rows.is_empty() {
        loads::print(&rows, context.screen);
    }
    context.screen.flush();
    if !failures.is_empty() {
        screen::xrt_log(&backend.log());
    }
    if let Some(error) = &error {
        screen::error(error);
    } else if failures.is_empty() {
        return Ok(Status::YES);
    }
    let is_only_busy = shortfall.is_none_or(|shortfall| shortfall.is_busy())
        && failures.iter().all(|cause| cause.kind() == ErrorKind::Busy);
    Ok(if is_only_busy { Status(args.choosing.busy_exit_code) } else { Status::NO })
}

/// Returns a row for each device that says what is planned for it, before any download.
fn planned_rows(reserved: &Reserved) -> Vec<Row> {
    let Reserved { candidates, devices, allocation, .. } = reserved;
    let mut choices = reserved.choices().iter().peekable();
    let mut rows = Vec::new();
    for (index, device) in devices.iter().enumerate() {
        let Some(choice) = choices.next_if(|choice| choice.device == index) else {
            let skip = Skip::new(candidates.planner(), devices, allocation, index);
            let is_far_miss = matches!(&skip, Skip::NearMiss(miss) if !miss.is_near);
            let detail = if is_far_miss && allocation.plan.is_complete() {
                Detail::ForOtherBoards(skip)
            } else {
                Detail::Skipped(skip)
            };
            rows.push(Row {
                device: device.id.clone(),
                outcome: LoadOutcome::Skipped,
                binary: None,
                detail,
            });
            continue;
        };
        let (_, binary) = reserved.pair(choice);
        rows.push(Row {
            device: device.id.clone(),
            outcome: if device.holds(binary.uuid) && choice.switch.is_none() {
                LoadOutcome::AlreadyLoaded
            } else {
                LoadOutcome::Planned
            },
            binary: Some(binary.path.clone()),
            detail: Detail::Chosen(choice.remark()),
        });
    }
    rows
}

fn record_outcomes(programmed: &Programmed<()>, rows: &mut [Row]) {
    for (choice, outcome) in programmed.reserved.choices().iter().zip(&programmed.outcomes) {
        let row = &mut rows[choice.device];
        match outcome {
            Ok(ready) if ready.sent.is_some() => row.outcome = LoadOutcome::Loaded,
            Ok(_) => {}
            Err(cause) => {
                row.outcome = LoadOutcome::Failed;
                row.detail = Detail::Failed(cause.clone());
            }
        }
    }
}
