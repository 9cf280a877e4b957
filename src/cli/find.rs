//! `xclmatch find`

use super::Status;
use super::args::{Binaries, Choosing, Devices};
use super::context::Context;
use super::render::screen;
use super::report::Report;
use crate::device::inventory::Inventory;
use crate::error::Error;
use crate::load::image;
use crate::load::pipeline::Purpose;
use crate::load::request::Request;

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
    let request = Request {
        inventory: args.devices.saved(context.config)?,
        ..context.request(&args.binaries, &args.devices.selectors, &args.choosing)
    };
    let request = request.one_device(true).lease(false);
    let pipeline = context.enter(&request, Purpose::Find)?;
    let reservation = pipeline.reserver().reserve()?;
    let choice = &reservation.plan.choices[0];
    let (binary, device) = (pipeline.binary(choice), reservation.device(choice));
    let drift = pipeline.drift(&reservation.plan);
    if context.json {
        let (catalog, binaries) = (&context.config.catalog, [image::describe_fully(binary)?]);
        let inventory = Inventory {
            devices: vec![device.clone()],
            warnings: [pipeline.device_warnings.as_slice(), &drift].concat(),
            unread_files: Vec::new(),
        };
        let report = Report::of_binaries(&binaries, catalog).with_troubles(&pipeline.scan);
        context.screen.json(&report.against(&binaries, &inventory, catalog));
    } else {
        context.screen.path(&binary.path);
    }
    context.screen.flush();
    drift.iter().for_each(screen::warning);
    choice.remark().iter().for_each(|remark| screen::note(&format!("for {}, {remark}", device.id)));
    Ok(Status::YES)
}
