//! `xclmatch check`

use super::Status;
use super::context::{Binaries, Context, Devices};
use super::render::binaries::{self, Detail};
use super::render::{Screen, Tone, cards};
use super::report::Report;
use crate::matching::Survey;
use crate::{Device, Error, text};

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
    let total = scan.binaries.len();
    let misfits: Vec<usize> = (0..total).filter(|&binary| !survey.fits_somewhere(binary)).collect();
    let unserved = if args.every_device { survey.unserved() } else { Vec::new() };

    let failures: Vec<String> = [
        (!scan.problems.is_empty())
            .then(|| format!("{} damaged or unreadable", text::count(scan.problems.len(), "file"))),
        missing.into_iter().next().or_else(|| (total == 0).then(|| "no binary was found".into())),
        match inventory.devices.is_empty() {
            true => Some(
                "there is no device to check against; give --cards FILE or --shell NAME".into(),
            ),
            false => (!misfits.is_empty()).then(|| {
                format!(
                    "{} of {} compatible with no device",
                    misfits.len(),
                    text::count(total, "binary")
                )
            }),
        },
        (!unserved.is_empty())
            .then(|| format!("{} unserved", text::count(unserved.len(), "device"))),
    ]
    .into_iter()
    .flatten()
    .collect();

    if context.json {
        context.screen.json(&Report {
            passed: Some(failures.is_empty()),
            unserved: args
                .every_device
                .then(|| unserved.iter().map(|device| device.id.as_str()).collect()),
            ..Report::of_scan(&scan, catalog).against(&scan.binaries, &inventory, catalog)
        });
    } else {
        let screen = &mut *context.screen;
        if !inventory.devices.is_empty() {
            cards::summary(&inventory.devices, survey.counter(), screen);
            screen.end_line();
        }
        let shown = if total > LISTED { misfits } else { (0..total).collect() };
        if !shown.is_empty() {
            binaries::print(&survey, shown.into_iter(), Detail::Nearest, catalog, screen);
            screen.end_line();
        }
        print_unserved(&unserved, cards::hosts(&inventory.devices).len() > 1, screen);
        match failures.as_slice() {
            [] => screen.line(
                Tone::Good,
                &format!(
                    "passed: {} checked, each compatible with a device",
                    text::count(total, "binary")
                ),
            ),
            failures => screen.paragraph(0, Tone::Bad, &format!("failed: {}", failures.join("; "))),
        }
    }
    context.screen.flush();
    Ok(match context.show_problems(&scan) {
        Status::YES => Status::of(failures.is_empty()),
        status => status,
    })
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
