//! `xclmatch check`

use super::Status;
use super::context::{Binaries, Context, Devices};
use super::render::binaries::{self, Detail};
use super::render::cards;
use super::render::screen::{Screen, Tone};
use super::report::Report;
use crate::catalog::Catalog;
use crate::device::Device;
use crate::error::Error;
use crate::matching::survey::Survey;
use crate::plan::gate::Gate;
use crate::text;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    binaries: Binaries,
    #[command(flatten)]
    devices: Devices,
    /// Also fail unless every device has a compatible binary
    #[arg(long)]
    every_device: bool,
}

/// Above this many binaries, only those that fail are listed.
const LISTED: usize = 40;

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let inventory = args.devices.inventory(context.config)?;
    let (scan, missing) = context.scan_matching(&args.binaries)?;
    let catalog = &context.config.catalog;
    let survey = Survey::new(&scan.binaries, &inventory.devices, catalog);
    let gate = Gate::new(
        &survey,
        scan.problems.len(),
        inventory.files_left_out,
        missing,
        args.every_device,
    );
    if context.json {
        let unserved = || gate.unserved.iter().map(|device| device.id.as_str()).collect();
        context.screen.json(&Report {
            passed: Some(gate.has_passed()),
            unserved: args.every_device.then(unserved),
            ..Report::of_scan(&scan, catalog).against(&scan.binaries, &inventory, catalog)
        });
    } else {
        print(&survey, &gate, catalog, context.screen);
    }
    context.screen.flush();
    Ok(match context.show_problems(&scan) {
        Status::YES if inventory.files_left_out > 0 => Status::BAD_INPUT,
        Status::YES => Status::of(gate.has_passed()),
        status => status,
    })
}

fn print(survey: &Survey, gate: &Gate, catalog: &Catalog, screen: &mut Screen) {
    if !survey.devices.is_empty() {
        cards::summary(survey.devices, survey.counter(), screen);
        screen.end_line();
    }
    let total = survey.binaries.len();
    let shown = if total > LISTED { gate.misfits.clone() } else { (0..total).collect() };
    if !shown.is_empty() {
        binaries::print(survey, shown.into_iter(), Detail::Nearest, catalog, screen);
        screen.end_line();
    }
    print_unserved(&gate.unserved, cards::hosts(survey.devices).len() > 1, screen);
    if gate.has_passed() {
        let checked = text::count(total, "binary");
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
