//! `xclmatch load`

use std::collections::HashSet;

use super::args::{Binaries, Choosing, Devices, Downloads};
use super::context::Context;
use super::render::screen::{self, Screen, Tone};
use super::render::table::{Cell, Table};
use super::report::{Load, LoadOutcome, Report};
use super::{Status, progress};
use crate::backend::helper::InHelper;
use crate::device::Device;
use crate::device::inventory::Inventory;
use crate::error::Error;
use crate::load::every_card::Ending;
use crate::load::pipeline::{Pipeline, Purpose};
use crate::load::request::Request;
use crate::text;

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
    let request = Request {
        inventory: args.devices.saved(context.config)?,
        describes_all: context.json,
        ..context.request(&args.binaries, &args.devices.selectors, &args.choosing)
    };
    let request = request.lease(!args.dry_run).timeout(args.downloads.timeout);
    let (pipeline, backend) = (context.enter(&request, Purpose::Load)?, InHelper::default());
    let reservation = pipeline.reserver().attempt()?;
    let drift = pipeline.drift(&reservation.plan);
    drift.iter().for_each(screen::warning);
    let endings = match args.dry_run {
        true => pipeline.foresee(&reservation),
        false => {
            progress::while_loading(&backend, || pipeline.load_every_card(&reservation, &backend))
        }
    };

    let error = endings.error.map(|error| error.to_string());
    let entry = |(device, ending)| entry(&pipeline, device, ending, error.as_deref());
    let loads: Vec<Load> = reservation.devices.iter().zip(&endings.devices).map(entry).collect();
    if context.json {
        let (catalog, scan) = (&context.config.catalog, &pipeline.scan);
        // The devices are shown as they are now, with what was loaded.
        let earlier =
            |_| Inventory { devices: reservation.devices.clone(), ..Inventory::default() };
        let mut now = pipeline.look().unwrap_or_else(earlier);
        now.warnings.extend(drift);
        let report = Report::of_scan(scan, catalog).against(&scan.binaries, &now, catalog);
        context.screen.json(&Report { loads: Some(&loads), error: error.clone(), ..report });
    } else if !loads.is_empty() {
        print(&loads, error.as_deref(), context.screen);
    }
    context.screen.flush();
    let has_failures = loads.iter().any(|load| load.outcome == LoadOutcome::Failed);
    if has_failures {
        screen::xrt_log(&backend.log());
    }
    error.iter().for_each(|error| screen::error(error));
    Ok(Status::of(error.is_none() && !has_failures))
}

fn entry(pipeline: &Pipeline, device: &Device, ending: &Ending, error: Option<&str>) -> Load {
    let (outcome, choice, message) = match *ending {
        Ending::Skipped(ref reason) => (LoadOutcome::Skipped, None, Some(reason.clone())),
        Ending::AlreadyLoaded(choice) => {
            (LoadOutcome::AlreadyLoaded, Some(choice), choice.remark())
        }
        Ending::Planned(choice) => (LoadOutcome::Planned, Some(choice), choice.remark()),
        Ending::Loaded(choice) => (LoadOutcome::Loaded, Some(choice), choice.remark()),
        Ending::Failed(choice, ref cause) => {
            let cause = cause.as_ref().map(ToString::to_string).or(error.map(str::to_owned));
            (LoadOutcome::Failed, Some(choice), cause)
        }
    };
    let binary = choice.map(|choice| text::path(&pipeline.binary(choice).path).into_owned());
    Load { device: device.id.clone(), binary, outcome, message }
}

/// Devices of which the same is to be said stand together, and it is said once. A failure that is
/// also the command's `error`, and so every card's, is left to standard error.
fn print(loads: &[Load], error: Option<&str>, screen: &mut Screen) {
    let mut groups: Vec<(Option<String>, Vec<&Load>)> = Vec::new();
    for load in loads {
        let is_own =
            |&message: &&str| load.outcome != LoadOutcome::Failed || Some(message) != error;
        let message = load.message.as_deref().filter(is_own);
        let message =
            message.map(|words| words.replacen(&format!(" on {} (", load.device), " (", 1));
        match groups.iter_mut().find(|(shared, _)| message.is_some() && *shared == message) {
            Some((_, members)) => members.push(load),
            None => groups.push((message, vec![load])),
        }
    }
    let (mut table, mut fixes) = (Table::new(&["DEVICE", "OUTCOME", "BINARY"]), HashSet::new());
    for (message, members) in &groups {
        for load in members {
            let tone = match load.outcome {
                LoadOutcome::Failed => Tone::Bad,
                LoadOutcome::Skipped => Tone::Doubt,
                _ => Tone::Good,
            };
            let binary = load.binary.as_deref().unwrap_or("-");
            table.row([
                load.device.as_str().into(),
                Cell::new(tone, load.outcome.as_str()),
                binary.into(),
            ]);
        }
        for (index, line) in message.iter().flat_map(|words| words.lines()).enumerate() {
            if index == 0 && members.len() > 1 {
                table.note(Tone::Plain, format!("these {}: {line}", members.len()));
            } else if !line.starts_with("fix: ") || fixes.insert(line) {
                table.note(Tone::Plain, line);
            }
        }
    }
    table.print(screen);
}
