//! `xclmatch find`

use xclmatch::backend::XrtHelper;
use xclmatch::{Error, Selection};

use super::Status;
use super::args::{Binaries, Choosing, Devices};
use super::context::Context;
use super::json::report::Report;
use super::render::screen;
use super::reporter::while_loading;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    binaries: Binaries,
    #[command(flatten)]
    devices: Devices,
    #[command(flatten)]
    choosing: Choosing,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status, Error> {
    let request = context.request(&args.binaries, &args.devices.selectors, &args.choosing);
    let mut request = request.one_device(true).lease(false);
    if let Some(saved) = args.devices.saved(context.config)? {
        request = request.inventory(saved);
    }
    let (chosen, candidates) =
        while_loading(request, &XrtHelper::default(), context, |request, reporter| {
            request.select_for(reporter)
        });
    let Selection { device, binary, remark, mut warnings, .. } = match chosen {
        Ok(mut chosen) => chosen.remove(0),
        Err(error) => return Ok(context.give_up(error, &args.choosing)),
    };
    // The scan's own problems and warnings have been shown, and have their own lists in the JSON.
    warnings.retain(|warning| !context.shown.contains(warning));
    if let (true, Some(candidates)) = (context.json, &*candidates) {
        let catalog = context.config.catalog();
        let binaries = [binary];
        let mut inventory = candidates.devices();
        inventory.devices.retain(|now| now.id == device.id);
        inventory.warnings.extend(warnings.iter().cloned());
        let report = Report::of_binaries(&binaries, catalog).with_troubles(&candidates.scan);
        context.screen.json(&report.against(&binaries, &inventory, catalog));
    } else {
        context.screen.path(&binary.path);
    }
    context.screen.flush();
    context.warn(&warnings);
    if let Some(remark) = remark {
        screen::note(&format!("for {}, {remark}", device.id));
    }
    Ok(Status::YES)
}
