//! `xclmatch check`

use std::mem::ManuallyDrop;

use super::Status;
use super::args::{Devices, Listed};
use super::context::{Context, Listing};
use super::json::report::Report;
use super::render::binaries::{self, Copies, Detail};
use super::render::cards;
use super::render::ci::{self, Case};
use super::render::screen::{Screen, Tone};
use crate::catalog::Catalog;
use crate::device::Device;
use crate::error::{Error, Problem};
use crate::load::gather;
use crate::matching::survey::Survey;
use crate::plan::gate::Gate;
use crate::text;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    listed: Listed,
    #[command(flatten)]
    devices: Devices,
    /// Also fail unless every device has a compatible binary
    #[arg(long)]
    every_device: bool,
    /// Give the reasons for every distinct device, not only for the nearest
    #[arg(long)]
    why: bool,
    /// Judge the fit alone, whatever state a device is in or was saved in
    #[arg(long)]
    ignore_state: bool,
    /// Write GitHub's annotations or a JUnit report in place of the table
    #[arg(long, value_enum, default_value = "text", conflicts_with = "json")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Github,
    Junit,
}

/// Above this many binaries, only those that fail are listed.
const LISTED: usize = 40;

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    // A CI system must find a report, also when the check could not start.
    check(args, context).inspect_err(|error| {
        write_for_ci(args.format, &[ci::stopped(&error.to_string())], &[], context.screen);
    })
}

fn check(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let catalog = &context.config.catalog;
    let mut inventory = args.devices.inventory(context.config)?;
    if args.ignore_state {
        inventory.devices = inventory
            .devices
            .into_iter()
            .map(|device| device.whatever_its_state(catalog))
            .collect();
    }
    let Listing { mut scan, demand, missing, copies } = context.list(&args.listed)?;
    let binaries = ManuallyDrop::new(std::mem::take(&mut scan.binaries));
    let survey = Survey::new(&binaries, &inventory.devices, catalog);
    scan.warnings.extend(gather::drift(survey.newest_for_each_kernel(), &demand));
    let unread = inventory.unread_files.as_slice();
    let gate = Gate::new(&survey, scan.problems.len(), unread.len(), missing, args.every_device);
    if context.json {
        let unserved = || gate.unserved.iter().map(|device| device.id.as_str()).collect();
        let report = Report::of_binaries(&binaries, catalog).with_troubles(&scan);
        context.screen.json(&Report {
            passed: Some(gate.has_passed()),
            unserved: args.every_device.then(unserved),
            ..report.against(&binaries, &inventory, catalog)
        });
    } else if args.format == Format::Text {
        print(&survey, &copies, &gate, args.why, catalog, context.screen);
        scan.unopened()
            .iter()
            .for_each(|note| context.screen.paragraph(0, Tone::Doubt, &note.message));
    } else {
        let problems = [scan.problems.as_slice(), unread].concat();
        let warnings: Vec<_> = scan.warnings.iter().cloned().chain(scan.unopened()).collect();
        write_for_ci(
            args.format,
            &ci::cases(&survey, &gate, &problems, catalog),
            &warnings,
            context.screen,
        );
        if args.format == Format::Github && gate.has_passed() {
            print_outcome(&survey, &gate, context.screen);
        }
    }
    context.screen.flush();
    if args.format == Format::Text {
        context.show_problems(&scan);
    }
    let has_bad_input = scan.refused.is_some() || !unread.is_empty();
    Ok(if has_bad_input { Status::BAD_INPUT } else { Status::of(gate.has_passed()) })
}

fn write_for_ci(format: Format, cases: &[Case], warnings: &[Problem], screen: &mut Screen) {
    match format {
        Format::Text => {}
        Format::Github => ci::github(cases, warnings, screen),
        Format::Junit => ci::junit(cases, warnings, screen),
    }
}

fn print(
    survey: &Survey,
    copies: &Copies,
    gate: &Gate,
    why: bool,
    catalog: &Catalog,
    screen: &mut Screen,
) {
    if !survey.devices.is_empty() {
        cards::summary(survey.devices, survey.counter(), screen);
        screen.end_line();
    }
    let total = survey.binaries.len();
    let shown = if total > LISTED && !why { gate.misfits.clone() } else { (0..total).collect() };
    if !shown.is_empty() {
        binaries::print(
            survey,
            copies,
            shown.into_iter(),
            if why { Detail::All } else { Detail::Nearest },
            catalog,
            screen,
        );
        screen.end_line();
    }
    print_unserved(&gate.unserved, cards::hosts(survey.devices).len() > 1, screen);
    print_outcome(survey, gate, screen);
}

fn print_outcome(survey: &Survey, gate: &Gate, screen: &mut Screen) {
    if gate.has_passed() {
        let designs = survey.binaries.iter().filter(|binary| !binary.is_pynq_memory_map());
        let checked = text::count(designs.count(), "binary");
        screen
            .line(Tone::Good, &format!("passed: {checked} checked, each compatible with a device"));
    } else {
        screen.paragraph(0, Tone::Bad, &format!("failed: {}", text::join(&gate.failures, "; ")));
    }
}

fn print_unserved(unserved: &[&Device], by_host: bool, screen: &mut Screen) {
    for (shell, devices) in cards::by_shell(unserved.iter().copied()) {
        let places = match by_host {
            true => text::join(cards::hosts(devices.iter().copied()), ", "),
            false => {
                let host =
                    devices[0].host.as_ref().map(|host| format!(" of {host}")).unwrap_or_default();
                text::join(devices.iter().map(|device| &device.id), ", ") + &host
            }
        };
        screen.paragraph(
            0,
            Tone::Bad,
            &format!("unserved: {shell}, {} at {places}", text::count(devices.len(), "card")),
        );
    }
}
