//! `xclmatch load`

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::args::{Binaries, Choosing, Devices, Downloads};
use super::context::{self, Context};
use super::json::report::{LoadOutcome, Report};
use super::render::loads::{self, Detail, Row};
use super::render::screen;
use super::{Status, progress};
use crate::backend::cause::Cause;
use crate::backend::helper::InHelper;
use crate::error::{Error, ErrorKind, Problem};
use crate::lease::holders;
use crate::load::candidates::{Candidates, Query};
use crate::load::error::LoadError;
use crate::load::program::Programmed;
use crate::load::reserve::Reserver;
use crate::load::reserved::Reserved;
use crate::load::rollout;
use crate::plan::policy::{Leasing, Policy};
use crate::plan::shortfall::Skip;
use crate::plan::standing::Exclusion;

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
        wait: if args.dry_run { Duration::ZERO } else { args.downloads.wait },
        timeout: args.downloads.timeout,
        switch_app: args.downloads.switch_app,
        ..context::query(&args.binaries, &args.devices.selectors, &args.choosing)
    };
    let policy = Policy {
        leasing: Leasing::ForDownload,
        only_looks: args.dry_run,
        only_opencl: true,
        describes_all: context.json,
        is_rollout: true,
        ..Policy::default()
    };
    let candidates = context.candidates(query, policy)?;
    let backend = InHelper::default();
    let mut record = Record::new(&candidates);
    let ended = if args.dry_run {
        Reserver::new(&candidates).reserve().map(|reserved| record.add_plan(&reserved))
    } else {
        progress::while_loading(&backend, || {
            rollout::roll_out(&candidates, &backend, |round| record.add_round(round))
        })
    };
    match ended {
        Err(error) if record.rows.is_empty() => return Err(error.into_public(&context.shown)),
        Err(error) => record.shortfall = Some(error),
        Ok(()) => {}
    }
    let Record { candidates, rows, doubts, shortfall } = record;
    context.warn(candidates.problems().chain(&candidates.scan.warnings).chain(&doubts).cloned());

    let rows: Vec<Row> = rows.into_values().collect();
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
        if args.devices.is_this_host() {
            holders::mark(&mut now.devices, context.config.root());
        }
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

/// What has become of each device, over all the rounds of a rollout.
struct Record {
    /// The scan of the last round.
    candidates: Rc<Candidates>,
    /// The rows of the table, by device id.
    rows: BTreeMap<String, Row>,
    doubts: Vec<Problem>,
    shortfall: Option<LoadError>,
}

impl Record {
    fn new(candidates: &Rc<Candidates>) -> Self {
        let candidates = Rc::clone(candidates);
        Self { candidates, rows: BTreeMap::new(), doubts: Vec::new(), shortfall: None }
    }

    /// Notes what is planned for each device that no earlier round has dealt with.
    fn add_plan(&mut self, reserved: &Reserved) {
        let Reserved { candidates, devices, allocation, .. } = reserved;
        self.candidates = Rc::clone(candidates);
        self.shortfall = reserved.shortfall();
        for doubt in reserved.doubts() {
            if !self.doubts.contains(&doubt) {
                self.doubts.push(doubt);
            }
        }
        let mut choices = reserved.choices().iter().peekable();
        for (index, device) in devices.iter().enumerate() {
            let id = device.id.clone();
            let row = if let Some(choice) = choices.next_if(|choice| choice.device == index) {
                let (_, binary) = reserved.pair(choice);
                let is_held = device.holds(binary.uuid) && choice.switch.is_none();
                let earlier = self.rows.get(&id).map(|row| row.outcome);
                let outcome = match (is_held, earlier) {
                    (true, Some(LoadOutcome::Loaded)) => LoadOutcome::Loaded,
                    (true, _) => LoadOutcome::AlreadyLoaded,
                    (false, _) => LoadOutcome::Planned,
                };
                let detail = Detail::Chosen(choice.remark());
                Row { device: id, outcome, binary: Some(binary.path.clone()), detail }
            } else if let Err(Exclusion::Done(_) | Exclusion::Failed | Exclusion::DriverBusy) =
                allocation.standings[index]
            {
                continue;
            } else {
                let skip = Skip::new(candidates.planner(), devices, allocation, index);
                let is_far_miss = matches!(&skip, Skip::NearMiss(miss) if !miss.is_near);
                let detail = if is_far_miss && allocation.plan.is_complete() {
                    Detail::ForOtherBoards(skip)
                } else {
                    Detail::Skipped(skip)
                };
                Row { device: id, outcome: LoadOutcome::Skipped, binary: None, detail }
            };
            self.rows.insert(device.id.clone(), row);
        }
    }

    fn add_round(&mut self, round: &Programmed<()>) {
        self.add_plan(&round.reserved);
        for (choice, outcome) in round.reserved.choices().iter().zip(&round.outcomes) {
            let (device, _) = round.reserved.pair(choice);
            let Some(row) = self.rows.get_mut(&device.id) else { continue };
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
}
